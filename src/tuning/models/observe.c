/*
 * observe.c
 *	  Reads the headings of a stream's new blocks, and a few rows of some of them.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "column/hash.h"
#include "scan/statements/sampling.h"
#include "shmem/samples.h"
#include "storage/stamp.h"
#include "tuning/models/observe.h"

#define MAX_SURVEYED_ROWS (1024 * 1024)
#define LEAST_SAMPLED 256
#define ROWS_PER_SAMPLED 16
#define MAX_OPENED_BLOCKS 8
#define MAX_TAKEN_BYTES (4 * 1024 * 1024)
#define GAP_STRETCH 256

typedef struct Observation
{
	StreamReader *reader;
	AttrNumber event_time;
	int64 from;
	int64 rows;
	int64 wanted;
	pg_prng_state random;

	StringInfoData taken;
	List *ends; /* of each row there */
	int64 *gaps;
	int ngaps;
	TimestampTz earliest;
	TimestampTz latest;
	TimestampTz before; /* the newest time ahead of the open block, or DT_NOBEGIN */
	double hour_rows[HOURS];
} Observation;

uint64
stream_sample_layout(const StreamReader *reader)
{
	Relation rel = reader->directory.stream;

	return hash_word(hash_word(relation_layout(rel) + stream_options(rel).event_time) +
					 reader->state.erased);
}

static void
open_columns(OpenBatch *open, bool *is_open)
{
	if (!*is_open)
		batch_open_columns(open, NULL);
	*is_open = true;
}

static void
count_times(Observation *seen, int first, int end, bool *is_open)
{
	OpenBatch *open = &seen->reader->open;
	const ColumnHeading *heading = batch_heading(open, seen->event_time);

	if (heading == NULL || heading->flags & COLUMN_ALL_NULL || TIMESTAMP_NOT_FINITE(heading->min) ||
		TIMESTAMP_NOT_FINITE(heading->max))
		return;
	seen->earliest = Min(seen->earliest, heading->min);
	seen->latest = Max(seen->latest, heading->max);
	if (heading->max - heading->min < USECS_PER_HOUR &&
		hour_of_day(heading->min) == hour_of_day(heading->max))
	{
		seen->hour_rows[hour_of_day(heading->min)] += end - first;
		return;
	}
	open_columns(open, is_open);
	for (int row = first; row < end; row++)
		seen->hour_rows[hour_of_day(
			(TimestampTz) block_value(&open->columns[seen->event_time - 1], row))]++;
}

static int
compare_times(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

/* Rows that came out of order thin out both ends of a stretch, so those are left out. */
static void
take_gaps(Observation *seen, int first, int end)
{
	const OpenBatch *open = &seen->reader->open;
	int64 times[GAP_STRETCH];
	int count = 0;
	int margin;

	for (int row = first; row < end && count < GAP_STRETCH; row++)
	{
		times[count] = (int64) block_value(&open->columns[seen->event_time - 1], row);
		count += !block_is_null(&open->columns[seen->event_time - 1], row) &&
				 !TIMESTAMP_NOT_FINITE(times[count]);
	}
	qsort(times, count, sizeof(int64), compare_times);
	margin = count == GAP_STRETCH ? count / 4 : 0;
	if (margin == 0 && count > 0 && seen->before != DT_NOBEGIN && times[0] >= seen->before &&
		seen->ngaps < SAMPLE_GAPS)
		seen->gaps[seen->ngaps++] = times[0] - seen->before;
	for (int i = margin + 1; i < count - margin && seen->ngaps < SAMPLE_GAPS; i++)
		seen->gaps[seen->ngaps++] = times[i] - times[i - 1];
}

/* Takes one row from each of "count" equal ranges, so that none is taken twice. */
static void
take_rows(Observation *seen, int first, int end, int count)
{
	const OpenBatch *open = &seen->reader->open;
	TupleDesc desc = RelationGetDescr(open->rel);

	for (int64 i = 0; i < count; i++)
	{
		int row = first + (int) pg_prng_uint64_range(&seen->random, (end - first) * i / count,
													 (end - first) * (i + 1) / count - 1);

		if (batch_row_is_erased(open, row))
			continue;
		for (int column = 0; column < desc->natts; column++)
		{
			Form_pg_attribute attribute = TupleDescAttr(desc, column);

			if (!attribute->attisdropped)
				sample_write_value(
					&seen->taken, block_value(&open->columns[column], row),
					block_is_null(&open->columns[column], row),
					(ValueType){.length = attribute->attlen, .by_value = attribute->attbyval});
		}
		seen->ends = lappend_int(seen->ends, seen->taken.len);
		if (seen->taken.len > MAX_TAKEN_BYTES)
			return;
	}
}

static void
survey_blocks(Observation *seen)
{
	StreamReader *reader = seen->reader;
	int64 end_offset = reader->state.next_offset;
	int64 passed = 0; /* of the rows wanted */

	for (reader_seek(reader, seen->from); reader->end < end_offset && reader_next_batch(reader);)
	{
		MemoryContext previous = MemoryContextSwitchTo(reader->batch_context);
		int first = (int) Max(seen->from - reader->start, 0);
		int end = (int) (reader->end - reader->start);
		int64 due =
			Min(seen->wanted * (reader->end - seen->from) / seen->rows - passed, end - first);
		bool is_open = false;
		bool takes = due > 0 && (due >= seen->wanted / MAX_OPENED_BLOCKS || due == end - first ||
								 reader->end == end_offset);

		seen->before = Max(seen->before, seen->latest);
		if (seen->event_time != 0)
			count_times(seen, first, end, &is_open);
		if (takes)
			open_columns(&reader->open, &is_open);
		MemoryContextSwitchTo(previous);
		if (!takes)
			continue;
		take_rows(seen, first, end, (int) due);
		if (seen->event_time != 0)
			take_gaps(seen, first, end);
		passed += due;
	}
}

static void
record(SharedSample *sample, const Observation *seen)
{
	Arrivals *arrivals = &sample->arrivals;
	TimestampTz until = seen->event_time != 0 ? seen->latest : seen->reader->state.last_arrival;
	int start = 0;
	ListCell *cell;

	foreach(cell, seen->ends)
	{
		sample_add_row(sample, seen->taken.data + start, lfirst_int(cell) - start);
		start = lfirst_int(cell);
	}
	for (int i = 0; i < seen->ngaps; i++)
		sample_add_gap(sample, seen->gaps[i]);
	if (seen->from != sample->seen || arrivals->newest == DT_NOBEGIN)
		arrivals->newest = seen->earliest == DT_NOEND ? DT_NOBEGIN : seen->earliest;
	sample->seen = seen->from + seen->rows;
	if (until == DT_NOBEGIN)
		return;
	for (int hour = 0; hour < HOURS; hour++)
		arrivals->hour_rows[hour] += seen->hour_rows[hour];

	/* Without event times, rows are known only to have come in the same tick. */
	if (seen->event_time == 0 && arrivals->newest != DT_NOBEGIN)
	{
		arrivals->hour_rows[hour_of_day(until)] += (double) seen->rows;
		sample_add_gap(sample, (until - arrivals->newest) / seen->rows);
	}
	sample_add_arrivals(sample, seen->rows, list_length(seen->ends), until);
}

/*
 * Takes as many rows as the sample has room for.  Once it is full, takes a fraction of the new
 * rows.
 */
static int64
rows_wanted(const SharedSample *sample, int64 new_rows, int natts)
{
	const SampleSegment *segment = &sample->segments[0];
	int64 row_bytes = segment->rows > 0 ? segment->bytes / segment->rows :
										  natts * (int64) (sizeof(int) + sizeof(Datum));
	int64 room = Min(SAMPLE_ROWS, SAMPLE_SEGMENTS * SEGMENT_BYTES / Max(row_bytes, 1));

	if (sample->segments[SAMPLE_SEGMENTS - 1].rows == 0)
		return Min(new_rows, room);
	return Min(Min(new_rows, room), Max(new_rows / ROWS_PER_SAMPLED, LEAST_SAMPLED));
}

static void
observe(StreamReader *reader, bool is_tuned)
{
	Relation rel = reader->directory.stream;
	Source source = {MyDatabaseId, RelationGetRelid(rel), {0}};
	uint64 layout = stream_sample_layout(reader);
	Observation seen = {.reader = reader,
						.event_time = stream_options(rel).event_time,
						.earliest = DT_NOEND,
						.latest = DT_NOBEGIN};
	SharedSample *sample;

	if (reader->state.next_offset == 0 || (sample = sample_open(source, layout, true)) == NULL)
		return;
	seen.from = Max(Max(sample->seen, reader->state.first_offset),
					reader->state.next_offset - MAX_SURVEYED_ROWS);
	seen.rows = reader->state.next_offset - seen.from;
	seen.before = seen.from == sample->seen ? sample->arrivals.newest : DT_NOBEGIN;
	seen.wanted = rows_wanted(sample, seen.rows, RelationGetNumberOfAttributes(rel));
	sample_close(sample, false);
	if (seen.rows <= 0)
		return;

	pg_prng_seed(&seen.random, (uint64) seen.from);
	initStringInfo(&seen.taken);
	seen.gaps = palloc(sizeof(int64) * SAMPLE_GAPS);
	survey_blocks(&seen);
	if ((sample = sample_open(source, layout, true)) == NULL)
		return;
	record(sample, &seen);
	sample_close(sample, is_tuned);
}

void
stream_observe(Relation rel, bool is_tuned)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	StreamReader *reader = reader_begin(rel, snapshot);

	observe(reader, is_tuned);
	reader_end(reader);
	UnregisterSnapshot(snapshot);
}
