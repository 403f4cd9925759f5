/*
 * erase.c
 *	  Rewrites the blocks that hold rows to be erased.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"

#include "storage/bypass.h"
#include "stream/erase.h"
#include "stream/reader.h"
#include "stream/writer.h"

/* Sets a flag for each row that is erased or is to be.  Returns how many are to be. */
static int
choose_rows(const OpenBatch *open, ExprState *condition, ExprContext *context, bool *gone)
{
	int chosen = 0;

	for (int row = 0; row < open->batch->rows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		if ((gone[row] = batch_row_is_erased(open, row)))
			continue;
		batch_read_row(open, row, context->ecxt_scantuple);
		gone[row] = ExecQualAndReset(condition, context);
		chosen += gone[row];
	}
	return chosen;
}

static Batch *
rewrite_batch(const OpenBatch *open, const bool *gone, TupleTableSlot *slot)
{
	Builder *builder = builder_create(RelationGetDescr(open->rel));
	Batch *batch;

	builder->event_time = stream_options(open->rel).event_time;
	for (int row = 0; row < open->batch->rows; row++)
		builder_copy(builder, open, row, gone[row], slot);
	batch = builder_write(builder, open->rel, batch_new_id());
	batch->first_sealed = open->batch->first_sealed;
	batch->last_sealed = open->batch->last_sealed;
	return batch;
}

static int
erase_in_batch(StreamReader *reader, const Directory *directory, StreamState *state,
			   ExprState *condition, ExprContext *context)
{
	bool *gone = palloc(reader->open.batch->rows);
	Record record;
	int chosen;

	batch_open_columns(&reader->open, NULL);
	if ((chosen = choose_rows(&reader->open, condition, context, gone)) == 0)
		return 0;
	record = batch_record(reader->record.kind, reader->record.number,
						  rewrite_batch(&reader->open, gone, context->ecxt_scantuple));
	record.tid = reader->record.tid;
	directory_store(directory, &record);
	if (record.kind == RECORD_SEGMENT)
	{
		state->erased += chosen;
		state->bytes += batch_bytes(record.data) - batch_bytes(reader->open.batch);
	}

	/* Autovacuum then comes to wipe the old pages. */
	for (int i = 0; i < chosen; i++)
		pgstat_count_heap_delete(directory->stream);
	bypass_count_rows(directory->stream, chosen);
	return chosen;
}

int64
stream_erase(Relation rel, ExprState *condition, ExprContext *context)
{
	Directory directory;
	StreamReader *reader;
	StreamState state;
	int64 erased = 0;

	writer_flush_whole(rel, "erase from");
	CommandCounterIncrement();
	directory_open(&directory, rel, RowExclusiveLock);
	(void) stream_lock(rel, STREAM_LOCK_TICK, 0, ExclusiveLock, true);
	reader = reader_begin(rel, NULL);
	state = reader->state;
	while (reader_next_batch(reader))
	{
		MemoryContext previous = MemoryContextSwitchTo(reader->batch_context);

		erased += erase_in_batch(reader, &directory, &state, condition, context);
		MemoryContextSwitchTo(previous);
	}
	if (state.erased != reader->state.erased)
		state_write(&directory, &state);
	reader_end(reader);
	directory_close(&directory);

	CommandCounterIncrement();
	recent_forget(MyDatabaseId, RelationGetRelid(rel));
	writer_note_change(RelationGetRelid(rel));
	return erased;
}
