/*
 * marking.c
 *	  Marks where a tick's rows end, and clears away the marks that no query
 *	  needs.
 *
 * Old marks serve only the first fill of a new query, which wants a cut now and
 * then.  So those that every query has passed are merged, up to a block's rows
 * or a minute.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "stream/consumer.h"
#include "stream/tick.h"

#define MERGE_EVERY 256
#define MOST_MERGED (4 * MERGE_EVERY)
#define LONGEST_MERGED_US USECS_PER_MINUTE

static void
add_mark(Tick *tick, MomentSpan span, int64 end)
{
	StreamState *state = &tick->state;

	mark_insert(&tick->directory, ++state->marks,
				(Mark){span, state->marked_offset, end, tick->now});
	state->marked_offset = end;
}

void
tick_begin_marks(Tick *tick)
{
	DirectoryScan scan;
	Record record;

	tick->before_rows = LAST_MOMENT;
	directory_scan_begin(&scan, &tick->directory, tick->snapshot, RECORD_RECEIPT,
						 tick->state.inbox_start);
	while (directory_scan_next(&scan, &record))
		tick->receipts =
			lappend(tick->receipts, memcpy(palloc(sizeof(record)), &record, sizeof(record)));
}

static void
take_receipts_before(Tick *tick, int64 arrival, int64 end)
{
	for (; tick->receipts_taken < list_length(tick->receipts); tick->receipts_taken++)
	{
		const Record *receipt = list_nth(tick->receipts, tick->receipts_taken);

		if (receipt->number >= arrival)
			break;
		add_mark(tick, *(MomentSpan *) receipt->data, end);
		directory_delete(&tick->directory, receipt);
		tick->memory->dead_records++;
		tick->arrivals++;
	}
}

void
tick_mark_batch(Tick *tick, const Record *record, int64 offset)
{
	take_receipts_before(tick, record->number, offset);
	tick->before_rows = Min(tick->before_rows, moment_before_batch(record));
}

/* Of rows that came with no receipt */
static MomentSpan
span_of_rows(const Tick *tick, const StreamState *before)
{
	const TickMoment *moment = tick->moment;
	int64 absent = Max(tick->before_rows, Max(before->last_moment, tick->memory->last_moment));

	absent = tick->is_derived ? 0 : Min(absent, moment_before_unmarked(before));
	return (MomentSpan){absent >= moment->previous ? moment->number : absent + 1, moment->number};
}

void
tick_end_marks(Tick *tick, const StreamState *before)
{
	StreamState *state = &tick->state;

	take_receipts_before(tick, PG_INT64_MAX, state->next_offset);
	if (state->marked_offset < state->next_offset)
		add_mark(tick, span_of_rows(tick, before), state->next_offset);
	if (state->marks != before->marks)
		state->last_moment = tick->moment->number;
	tick->memory->last_moment = tick->moment->number;
}

static void
delete_mark(Tick *tick, const Record *record)
{
	directory_delete(&tick->directory, record);
	tick->memory->dead_records++;
}

static void
expire_marks(Tick *tick, Snapshot snapshot, int64 needed)
{
	StreamState *state = &tick->state;
	DirectoryScan scan;
	Record record;

	directory_scan_begin(&scan, &tick->directory, snapshot, RECORD_MARK, state->first_mark);
	while (directory_scan_next(&scan, &record) && record.number < needed &&
		   ((Mark *) record.data)->end <= state->first_offset)
	{
		delete_mark(tick, &record);
		state->first_mark = record.number + 1;
		pfree(record.data);
	}
	directory_scan_end(&scan);
}

static Mark *
mark_at(const Record *records, int n)
{
	return records[n].data;
}

/* The mark from "first" to before "last" that the highest gap follows */
static int
highest_gap(const Record *records, int first, int last)
{
	int best = first;
	int best_rank = -1;

	for (int n = first; n < last; n++)
	{
		int64 before = mark_at(records, n)->span.last;
		int rank = before == 0 ? -1 : gap_rank(before, mark_at(records, n + 1)->span.first);

		if (rank >= best_rank)
		{
			best = n;
			best_rank = rank;
		}
	}
	return best;
}

/* Recurses no deeper than MOST_MERGED. */
static void
merge_marks(Tick *tick, Record *records, int first, int last)
{
	Mark *merged = mark_at(records, last);

	if (first == last)
		return;
	if (merged->end - mark_at(records, first)->start > BLOCK_ROWS ||
		merged->sealed - mark_at(records, first)->sealed > LONGEST_MERGED_US)
	{
		int cut = highest_gap(records, first, last);

		merge_marks(tick, records, first, cut);
		merge_marks(tick, records, cut + 1, last);
		return;
	}
	merged->start = mark_at(records, first)->start;
	for (int n = first; n < last; n++)
	{
		merged->span = span_union(merged->span, mark_at(records, n)->span);
		delete_mark(tick, &records[n]);
	}
	directory_store(&tick->directory, &records[last]);
}

/* Stops at the highest gap, where other streams are likely to keep a cut too. */
static void
merge_old_marks(Tick *tick, Snapshot snapshot, int64 needed)
{
	StreamState *state = &tick->state;
	Record *records = palloc(sizeof(Record) * MOST_MERGED);
	DirectoryScan scan;
	int count = 0;
	int last;

	directory_scan_begin(&scan, &tick->directory, snapshot, RECORD_MARK,
						 Max(state->first_mark, state->merged_marks + 1));
	while (count < MOST_MERGED && directory_scan_next(&scan, &records[count]) &&
		   records[count].number < needed)
		count++;
	directory_scan_end(&scan);
	if (count < MERGE_EVERY / 2)
		return;
	last = highest_gap(records, 0, count - 1);
	merge_marks(tick, records, 0, last);
	state->merged_marks = records[last].number;
}

void
tick_clear_marks(Tick *tick, const StreamState *before)
{
	bool expires = tick->state.first_offset != before->first_offset;
	bool merges = tick->state.marks / MERGE_EVERY != before->marks / MERGE_EVERY;
	Snapshot snapshot;
	int64 needed;

	if (!expires && !merges)
		return;
	snapshot = snapshot_of_now(&tick->directory);
	needed = slowest_query(&tick->directory, snapshot, &tick->state).next_mark;
	if (expires)
		expire_marks(tick, snapshot, needed);
	if (merges)
		merge_old_marks(tick, snapshot, needed);
	UnregisterSnapshot(snapshot);
}
