/*
 * marks.c
 *	  Reads and writes marks.
 */
#include "postgres.h"

#include "access/xact.h"
#include "port/pg_bitutils.h"

#include "stream/format/batch.h"
#include "stream/format/marks.h"

int64
moment_now(void)
{
	return (int64) U64FromFullTransactionId(ReadNextFullTransactionId());
}

void
mark_scan_begin(MarkScan *scan, const Directory *directory, Snapshot snapshot,
				const StreamState *state, int64 from)
{
	scan->restored_rows = state->restored_rows;
	directory_scan_begin(&scan->records, directory, snapshot, RECORD_MARK,
						 Max(from, state->first_mark));
}

bool
mark_scan_next(MarkScan *scan)
{
	Record record;

	if (!directory_scan_next(&scan->records, &record))
		return false;
	scan->number = record.number;
	scan->mark = *(Mark *) record.data;
	pfree(record.data);

	/* A restore commits each table by itself, but only all of them together were a moment. */
	if (scan->mark.start < scan->restored_rows)
		scan->mark.span = span_union(scan->mark.span, (MomentSpan){FIRST_MOMENT, FIRST_MOMENT});
	return true;
}

void
mark_scan_end(MarkScan *scan)
{
	directory_scan_end(&scan->records);
}

void
mark_insert(const Directory *directory, int64 number, Mark mark)
{
	Record record = {.kind = RECORD_MARK, .number = number, .size = sizeof(mark), .data = &mark};

	directory_insert(directory, &record, GetCurrentCommandId(true));
}

/* A batch with erased rows bears the id of the transaction that erased them. */
int64
moment_before_batch(const Record *record)
{
	const Batch *batch = record->data;

	return batch->erased > 0 ? 0 : (int64) U64FromFullTransactionId(batch->writer);
}

int64
moment_before_unmarked(const StreamState *state)
{
	return state->marked_offset < state->next_offset ? state->before_unmarked : LAST_MOMENT;
}

MomentSpan
span_union(MomentSpan a, MomentSpan b)
{
	if (a.first == 0 || b.first == 0)
		return a.first == 0 ? b : a;
	return (MomentSpan){Min(a.first, b.first), Max(a.last, b.last)};
}

int
gap_rank(int64 last, int64 next_first)
{
	return last < next_first ? pg_leftmost_one_pos64((uint64) (last ^ next_first)) : -1;
}
