/*
 * drift.c
 *	  Profiles samples, and compares them.
 */
#include "postgres.h"

#include <math.h>

#include "tuning/models/drift.h"
#include "tuning/models/model.h"
#include "tuning/models/numbers.h"

#define PROFILED_COLUMNS 32
#define QUANTILES 16
#define HASH_BUCKETS 32
#define SIGNIFICANT_DRIFT 0.25

/* Chosen so that twice or half the rate is just significant */
#define RATE_TOLERANCE 0.25

/*
 * A column that rises in this fraction of its rows, as a serial number does, has a trend.  Its
 * values always move, so that is not drift.
 */
#define TREND 0.95

typedef struct Profile
{
	float4 cuts[QUANTILES - 1];
	float4 quantiles[QUANTILES];
	float4 hashes[HASH_BUCKETS];
	int32 rows;
} Profile;

typedef struct Baseline
{
	double rate;
	Profile columns[PROFILED_COLUMNS];
} Baseline;

StaticAssertDecl(sizeof(Baseline) <= BASELINE_BYTES, "a baseline must fit its place");

static double
number_at(const SampleColumn *column, int row)
{
	return column->values[row].isnull || !type_is_number(column->type) ?
			   NAN :
			   number_of(column->values[row].value, column->type);
}

static bool
has_trend(const SampleColumn *column, int nrows)
{
	int step = Max(nrows / 8, 1);
	int rises = 0;

	for (int row = step; row < nrows; row++)
		rises += number_at(column, row) > number_at(column, row - step);
	return type_is_time(column->type) || rises > (nrows - step) * TREND;
}

/* Counts the rows in each bin.  The profile's cuts between the bins must be set. */
static void
count_rows(Profile *profile, const SampleColumn *column, int first, int end)
{
	ValueType type = value_type(column->type);

	memset(profile->quantiles, 0, sizeof(profile->quantiles));
	memset(profile->hashes, 0, sizeof(profile->hashes));
	profile->rows = end - first;
	for (int row = first; row < end; row++)
	{
		float4 number = (float4) number_at(column, row);
		int bucket = 0;

		while (bucket < QUANTILES - 1 && number > profile->cuts[bucket])
			bucket++;
		profile->quantiles[bucket]++;
		profile->hashes[value_hash(column->values[row], type) % HASH_BUCKETS]++;
	}
}

static Profile
profile_of(const Sample *sample, int column, int nrows)
{
	Sample first_rows = *sample;
	const Density *density;
	Profile profile = {0};

	first_rows.nrows = nrows;
	density = column_density(&first_rows, column);
	for (int i = 0; density != NULL && i < QUANTILES - 1; i++)
		profile.cuts[i] = (float4) density->sorted[density->count * (i + 1) / QUANTILES];
	count_rows(&profile, &sample->columns[column], 0, nrows);
	return profile;
}

static double
distance(const float4 *before, const float4 *after, int buckets, double rows_before,
		 double rows_after)
{
	double by_chance = 0.4 * sqrt(buckets * (1 / rows_before + 1 / rows_after));
	double sum = 0;

	for (int i = 0; i < buckets; i++)
		sum += fabs(before[i] / rows_before - after[i] / rows_after);
	return Max(sum / 2 - by_chance, 0);
}

double
column_drift(const Sample *sample, int column)
{
	const Baseline *baseline =
		sample->shared->has_baseline ? (const Baseline *) sample->shared->baseline : NULL;
	int first = baseline ? 0 : sample->nrows / 2;
	Profile before;
	Profile after;

	if (column < 0)
		return baseline == NULL || baseline->rate == 0 || sample->rate == 0 ?
				   0 :
				   Max(1 - Min(baseline->rate, sample->rate) / Max(baseline->rate, sample->rate) -
						   RATE_TOLERANCE,
					   0);
	if (column >= PROFILED_COLUMNS || sample->nrows < 2 ||
		has_trend(&sample->columns[column], sample->nrows))
		return 0;
	after = before = baseline ? baseline->columns[column] : profile_of(sample, column, first);
	count_rows(&after, &sample->columns[column], first, sample->nrows);
	return fmax(distance(before.quantiles, after.quantiles, QUANTILES, before.rows, after.rows),
				distance(before.hashes, after.hashes, HASH_BUCKETS, before.rows, after.rows));
}

TimestampTz
source_follow_drift(const Sample *sample)
{
	bool has_drifted = false;
	Baseline *baseline;
	SharedSample *shared;
	TimestampTz drifted;

	for (int column = -1; sample->shared->has_baseline && column < sample->ncolumns; column++)
		has_drifted |= column_drift(sample, column) >= SIGNIFICANT_DRIFT;
	if (sample->shared->has_baseline && !has_drifted)
		return sample->shared->drifted;

	baseline = palloc0(sizeof(Baseline));
	baseline->rate = sample->rate;
	for (int column = 0; column < Min(sample->ncolumns, PROFILED_COLUMNS); column++)
		baseline->columns[column] = profile_of(sample, column, sample->nrows);
	if ((shared = sample_open(sample->source, sample->shared->layout, true)) == NULL)
		return 0;
	memcpy(shared->baseline, baseline, sizeof(Baseline));
	shared->has_baseline = true;
	drifted = shared->drifted = has_drifted ? shared->touched : 0;
	sample_close(shared, false);
	return drifted;
}
