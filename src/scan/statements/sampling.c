/*
 * sampling.c
 *	  Chooses the requests that go into a statement's sample.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"

#include "plan/algebra/safety.h"
#include "scan/statements/sampling.h"
#include "shmem/samples.h"

#define SAMPLES_PER_SECOND 1000
#define MAX_STRIDE 4096
#define STRIDE_WHEN_REFUSED 256

void
sample_write_value(StringInfo row, Datum value, bool is_null, ValueType type)
{
	if (!is_null && type.length == -1)
		value = PointerGetDatum(varlena_flat(value));
	value_save(row, (NullableDatum){value, is_null}, type);
}

/*
 * Every request is sampled at first.  Later the stride varies, so that it cannot keep in step with
 * a cycle in the requests.
 */
static int64
next_stride(const SharedSample *sample)
{
	const Arrivals *arrivals = &sample->arrivals;
	double stride =
		arrivals->recent_rows / Max(arrivals->recent_seconds * SAMPLES_PER_SECOND, 1e-3);

	if (sample->seen < SEGMENT_ROWS || stride < 2)
		return 1;
	return (int64) pg_prng_uint64_range(&pg_global_prng_state, 1,
										(uint64) (2 * Min(stride, MAX_STRIDE)));
}

static bool
write_parameters(StringInfo row, const Executable *executable)
{
	for (int i = 0; i < executable->nfed; i++)
	{
		const NullableDatum *value =
			&executable->batch[(Size) executable->batch_row * executable->nfed + i];

		if (!type_is_portable(program_column(executable->program, i + 1)->type))
			return false;
		sample_write_value(row, value->value, value->isnull, executable->fed[i]->type);
	}
	return true;
}

void
sample_request(StatementRef statement, const Executable *executable, uint64 hit)
{
	StatementEntry *entry = statement_entry(statement.number);
	MemoryContext previous = MemoryContextSwitchTo(executable->scratch);
	SharedSample *sample = NULL;
	StringInfoData row;
	int64 rows;
	bool is_taken;

	initStringInfo(&row);
	if (write_parameters(&row, executable))
		sample = sample_open((Source){MyDatabaseId, InvalidOid, statement}, 0, false);
	MemoryContextSwitchTo(previous);
	entry->next_sample = hit + STRIDE_WHEN_REFUSED;
	if (sample == NULL)
		return;

	rows = Max((int64) hit + 1 - sample->seen, 0);
	is_taken = (int64) hit >= sample->next_row;
	if (rows == 1 && sample->arrivals.newest != DT_NOBEGIN)
		sample_add_gap(sample, sample->touched - sample->arrivals.newest);
	if (sample->arrivals.newest != DT_NOBEGIN)
		sample->arrivals.hour_rows[hour_of_day(sample->touched)] += (double) rows;
	sample_add_arrivals(sample, rows, is_taken, sample->touched);
	sample->seen += rows;
	if (is_taken)
	{
		sample_add_row(sample, row.data, row.len);
		sample->next_row = (int64) hit + next_stride(sample);
	}
	entry->next_sample = is_taken ? hit + 1 : (uint64) sample->next_row;
	sample_close(sample, true);
}
