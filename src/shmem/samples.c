/*
 * samples.c
 *	  The shared array of samples.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "shmem/registry.h"
#include "shmem/samples.h"

/* A source that has had no row for this long gives up its place to a new one. */
#define IDLE_MS (60 * 1000)
#define ROWS_WORTH_TUNING 512
#define CYCLE_DAYS 7

/* Apart from the samples, so that the pages of those not in use are never touched */
static Source *sources;
static SharedSample *samples;

void
samples_shmem_init(void)
{
	Size sources_bytes = CACHELINEALIGN(sizeof(Source) * (weir_max_models + 1));
	Size size = add_size(sources_bytes, mul_size(weir_max_models, sizeof(SharedSample)));
	bool is_new;

	if ((sources = segment_allocate("weir samples", size, &is_new)) == NULL)
		return;
	samples = (SharedSample *) ((char *) sources + sources_bytes);
	if (is_new)
		memset(sources, 0, sources_bytes);
}

static int
find_source(Source source)
{
	for (int i = 0; i < weir_max_models; i++)
	{
		if (sources[i].dbid == source.dbid && sources[i].relid == source.relid &&
			sources[i].statement.serial == source.statement.serial)
			return i;
	}
	return -1;
}

static bool
is_vacant(const Source *source)
{
	return !OidIsValid(source->dbid) ||
		   (!OidIsValid(source->relid) &&
			statement_entry(source->statement.number)->serial != source->statement.serial);
}

static int
find_room(TimestampTz now)
{
	int idlest = -1;

	for (int i = 0; i < weir_max_models; i++)
	{
		if (is_vacant(&sources[i]))
			return i;
		if (idlest < 0 || samples[i].touched < samples[idlest].touched)
			idlest = i;
	}
	return idlest >= 0 && TimestampDifferenceExceeds(samples[idlest].touched, now, IDLE_MS) ?
			   idlest :
			   -1;
}

static void
start_afresh(SharedSample *sample, uint64 layout, TimestampTz now)
{
	memset(sample, 0, offsetof(SharedSample, segments));
	for (int i = 0; i < SAMPLE_SEGMENTS; i++)
		sample->segments[i].rows = sample->segments[i].bytes = 0;
	sample->layout = layout;
	sample->arrivals.newest = DT_NOBEGIN;
	sample->called = now;
}

SharedSample *
sample_open(Source source, uint64 layout, bool waits)
{
	TimestampTz now = GetCurrentTimestamp();
	int known;
	int number;

	if (waits)
		LWLockAcquire(segment_lock(LOCK_SAMPLES), LW_EXCLUSIVE);
	else if (!LWLockConditionalAcquire(segment_lock(LOCK_SAMPLES), LW_EXCLUSIVE))
		return NULL;
	known = find_source(source);
	if ((number = known >= 0 ? known : find_room(now)) < 0)
	{
		LWLockRelease(segment_lock(LOCK_SAMPLES));
		return NULL;
	}
	if (known < 0 || samples[number].layout != layout)
		start_afresh(&samples[number], layout, now);
	sources[number] = source;
	samples[number].touched = now;
	return &samples[number];
}

void
sample_close(SharedSample *sample, bool is_tuned)
{
	bool calls =
		is_tuned && weir_tuning_interval_ms > 0 && sample->fresh_rows >= ROWS_WORTH_TUNING &&
		TimestampDifferenceExceeds(sample->called, sample->touched, weir_tuning_interval_ms);

	if (calls)
	{
		sample->fresh_rows = 0;
		sample->called = sample->touched;
	}
	LWLockRelease(segment_lock(LOCK_SAMPLES));
	if (calls && !RecoveryInProgress())
		database_request(MyDatabaseId, ROLE_TUNER, ALL_WORK);
}

SharedSample *
sample_copy(Source source, uint64 layout)
{
	SharedSample *copy = palloc(sizeof(SharedSample));
	bool found;
	int number;

	LWLockAcquire(segment_lock(LOCK_SAMPLES), LW_SHARED);
	if ((found = (number = find_source(source)) >= 0 && samples[number].layout == layout))
		*copy = samples[number];
	LWLockRelease(segment_lock(LOCK_SAMPLES));
	if (found)
		return copy;
	pfree(copy);
	return NULL;
}

void
samples_forget(Oid dbid, Oid relid)
{
	LWLockAcquire(segment_lock(LOCK_SAMPLES), LW_EXCLUSIVE);
	for (int i = 0; i < weir_max_models; i++)
	{
		if (sources[i].dbid == dbid && (sources[i].relid == relid || !OidIsValid(relid)))
			sources[i].dbid = InvalidOid;
	}
	LWLockRelease(segment_lock(LOCK_SAMPLES));
}

void
sample_add_row(SharedSample *sample, const char *row, int bytes)
{
	SampleSegment *segment = &sample->segments[sample->newest_segment];

	if (bytes > SEGMENT_BYTES / 4)
		return;
	if (segment->rows == SEGMENT_ROWS || segment->bytes + bytes > SEGMENT_BYTES)
	{
		sample->newest_segment = (sample->newest_segment + 1) % SAMPLE_SEGMENTS;
		segment = &sample->segments[sample->newest_segment];
		segment->rows = segment->bytes = 0;
	}
	memcpy(segment->data + segment->bytes, row, bytes);
	segment->bytes += bytes;
	segment->rows++;
	sample->fresh_rows++;
}

void
sample_add_gap(SharedSample *sample, int64 microseconds)
{
	Arrivals *arrivals = &sample->arrivals;

	arrivals->gaps[arrivals->ngaps++ % SAMPLE_GAPS] =
		(float4) ((double) Max(microseconds, 0) / USECS_PER_SEC);
}

/* Adds the time observed to each hour of the day.  Data older than about a week fades out. */
static void
add_exposure(Arrivals *arrivals, TimestampTz from, TimestampTz until)
{
	for (from = Max(from, until - USECS_PER_DAY * CYCLE_DAYS * 16); from < until;)
	{
		int hour = hour_of_day(from);
		TimestampTz end = Min(until, from + USECS_PER_HOUR -
										 (from % USECS_PER_HOUR + USECS_PER_HOUR) % USECS_PER_HOUR);

		arrivals->hour_seconds[hour] += (double) (end - from) / USECS_PER_SEC;
		from = end;
	}
	for (int hour = 0; hour < HOURS; hour++)
	{
		double kept = Min(1, CYCLE_DAYS * SECS_PER_HOUR / Max(arrivals->hour_seconds[hour], 1));

		arrivals->hour_seconds[hour] *= kept;
		arrivals->hour_rows[hour] *= kept;
	}
}

/* The rate fades as the rows of the sample are replaced. */
void
sample_add_arrivals(SharedSample *sample, int64 rows, int64 sampled, TimestampTz until)
{
	Arrivals *arrivals = &sample->arrivals;
	double kept = Max(1 - (double) sampled / (SAMPLE_ROWS / 2.0), 0);

	if (arrivals->newest != DT_NOBEGIN)
	{
		arrivals->recent_rows = arrivals->recent_rows * kept + (double) rows;
		arrivals->recent_seconds = arrivals->recent_seconds * kept +
								   (double) Max(until - arrivals->newest, 0) / USECS_PER_SEC;
		add_exposure(arrivals, arrivals->newest, until);
	}
	arrivals->newest = Max(arrivals->newest, until);
}
