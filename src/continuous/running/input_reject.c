/*
 * input_reject.c
 *	  Moves a step's late and failing rows to the query's stream of rejects.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "continuous/running/input.h"
#include "continuous/time/late_rows.h"
#include "stream/writer.h"

/* The JSON of a larger row may be more than one value can hold. */
#define LARGE_ROW_BYTES (16 * 1024 * 1024)

List *
reject_column_types(void)
{
	return lappend_oid(list_make5_oid(TEXTOID, INT8OID, TEXTOID, TEXTOID, JSONOID), TIMESTAMPTZOID);
}

/* Null for a row whose JSON is too long, which must not stop the query */
static NullableDatum
row_as_json(Datum row)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile Datum json = 0;

	if (VARSIZE(DatumGetPointer(row)) < LARGE_ROW_BYTES)
		return (NullableDatum){DirectFunctionCall1(row_to_json, row), false};
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		json = DirectFunctionCall1(row_to_json, row);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		CurrentResourceOwner = owner;

		/* palloc() reports a request that is too large as an internal error. */
		if (error->sqlerrcode != ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
			error->sqlerrcode != ERRCODE_INTERNAL_ERROR)
			ReThrowError(error);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return (NullableDatum){json, json == 0};
}

static void
reject_row(Input *input, StreamReader *reader, int64 offset, const char *error, Relation rejects)
{
	FlowInput *step = input->step;
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(step->rel), &TTSOpsVirtual);
	TupleTableSlot *reject = MakeSingleTupleTableSlot(RelationGetDescr(rejects), &TTSOpsVirtual);
	NullableDatum json;

	batch_read_row(&reader->open, (int) (offset - reader->start), row);
	json = row_as_json(ExecFetchSlotHeapTupleDatum(row));
	memset(reject->tts_isnull, true, RelationGetNumberOfAttributes(rejects));
	memset(reject->tts_isnull, false, REJECT_COLUMNS);
	reject->tts_values[REJECT_STREAM] = CStringGetTextDatum(get_rel_name(input->plan->relid));
	reject->tts_values[REJECT_OFFSET] = Int64GetDatum(reader->state.base + offset);
	reject->tts_values[REJECT_REASON] = CStringGetTextDatum(error ? "error" : "late");
	reject->tts_values[REJECT_ERROR] = CStringGetTextDatum(error ? error : "");
	reject->tts_isnull[REJECT_ERROR] = error == NULL;
	reject->tts_values[REJECT_ROW] = json.value;
	reject->tts_isnull[REJECT_ROW] = json.isnull;
	reject->tts_values[REJECT_TIME] = TimestampTzGetDatum(GetCurrentTransactionStartTimestamp());
	stream_append(rejects, GetCurrentCommandId(true), ExecStoreVirtualTuple(reject));
	ExecDropSingleTupleTableSlot(reject);
	ExecDropSingleTupleTableSlot(row);
}

static void
reject_late_in_batch(Input *input, StreamReader *reader, const LateTest *test, TimestampTz horizon,
					 bool by_ticks, Relation rejects)
{
	OpenBatch *open = &reader->open;
	const Guard *guard = linitial(input->plan->guards);
	const ColumnHeading *heading =
		input->plan->has_event_time ? batch_heading(open, guard->column) : NULL;
	int64 unmarked = Max(reader->state.restored_rows, input->backfill_end - reader->state.base);

	by_ticks &= reader->end > unmarked;
	if (heading != NULL &&
		heading->min >= Max(horizon, by_ticks ? open->batch->watermark : DT_NOBEGIN) &&
		!(by_ticks && open->batch->has_notes))
		return;
	batch_open_columns(open, NULL);
	for (int64 offset = Max(reader->start, input->step->from);
		 offset < Min(reader->end, input->step->to); offset++)
	{
		int row = (int) (offset - reader->start);
		TimestampTz own =
			by_ticks && offset >= unmarked ? batch_row_watermark(open, row) : DT_NOBEGIN;

		CHECK_FOR_INTERRUPTS();
		if (!batch_row_is_erased(open, row) && row_is_late(test, open, row, Max(horizon, own)))
		{
			reject_row(input, reader, offset, NULL, rejects);
			input->step->rejected[input->step->nrejected++] = offset;
		}
	}
}

void
input_reject_late(Input *input, TimestampTz horizon, TimestampTz excused, bool by_ticks,
				  Relation rejects)
{
	FlowInput *step = input->step;
	StreamReader *reader;
	LateTest test;

	by_ticks &= input->plan->has_event_time;
	if (input->plan->guards == NIL || step->from == step->to ||
		(horizon == DT_NOBEGIN && !by_ticks))
		return;
	test = late_test_begin(input->plan, excused);
	step->rejected =
		MemoryContextAllocHuge(CurrentMemoryContext, sizeof(int64) * (step->to - step->from));
	reader = reader_begin_for_query(step->rel, step->snapshot);
	for (reader_seek(reader, step->from); reader->end < step->to && reader_next_batch(reader);)
	{
		MemoryContext previous = MemoryContextSwitchTo(reader->batch_context);

		reject_late_in_batch(input, reader, &test, horizon, by_ticks, rejects);
		MemoryContextSwitchTo(previous);
	}
	late_test_end(&test);
	reader_end(reader);
}

void
input_reject_failed(Input *input, int64 offset, const char *error, Relation rejects)
{
	StreamReader *reader = reader_begin_for_query(input->step->rel, input->step->snapshot);

	reader_seek(reader, offset);
	reader_open_next_batch(reader);
	reject_row(input, reader, offset, error, rejects);
	input->step->rejected[input->step->nrejected++] = offset;
	reader_end(reader);
}

static bool
batch_has_row_before(const FlowInput *step, StreamReader *reader, AttrNumber column,
					 TimestampTz time)
{
	OpenBatch *open = &reader->open;
	const ColumnHeading *heading = batch_heading(open, column);
	MemoryContext previous;

	if (heading == NULL || heading->min >= time)
		return false;
	previous = MemoryContextSwitchTo(reader->batch_context);
	batch_open_columns(open, NULL);
	MemoryContextSwitchTo(previous);
	for (int64 offset = Max(reader->start, step->from); offset < Min(reader->end, step->to);
		 offset++)
	{
		int row = (int) (offset - reader->start);

		if (!batch_row_is_erased(open, row) &&
			(TimestampTz) block_value(&open->columns[column - 1], row) < time)
			return true;
	}
	return false;
}

bool
input_has_rows_to_judge(const Input *input, TimestampTz horizon)
{
	const FlowInput *step = input->step;
	StreamReader *reader;
	bool has_any = false;

	if (input->plan->judged_column == 0 || step->from == step->to)
		return false;
	reader = reader_begin_for_query(step->rel, step->snapshot);
	for (reader_seek(reader, step->from);
		 !has_any && reader->end < step->to && reader_next_batch(reader);)
		has_any = batch_has_row_before(step, reader, input->plan->judged_column, horizon);
	reader_end(reader);
	return has_any;
}

static int
compare_offsets(const ListCell *a, const ListCell *b)
{
	return ((uintptr_t) lfirst(a) > (uintptr_t) lfirst(b)) -
		   ((uintptr_t) lfirst(a) < (uintptr_t) lfirst(b));
}

/* Two operators may have left out the same row. */
int64
input_reject_left_out(Input *input, Relation rejects)
{
	FlowInput *step = input->step;
	StreamReader *reader = reader_begin_for_query(step->rel, step->snapshot);
	int64 last = -1;
	int64 count = 0;
	ListCell *cell;

	list_sort(step->left_out, compare_offsets);
	foreach(cell, step->left_out)
	{
		int64 offset = (int64) (uintptr_t) lfirst(cell);
		MemoryContext previous;

		CHECK_FOR_INTERRUPTS();
		if (offset == last)
			continue;
		if (last < 0 || offset >= reader->end)
		{
			reader_seek(reader, offset);
			reader_open_next_batch(reader);
		}
		previous = MemoryContextSwitchTo(reader->batch_context);
		reject_row(input, reader, last = offset, NULL, rejects);
		MemoryContextSwitchTo(previous);
		count++;
	}
	reader_end(reader);
	return count;
}
