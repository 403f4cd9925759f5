/*
 * reader.c
 *	  Walks the batches of a stream, and their rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "stream/reader.h"
#include "stream/writer.h"

StreamReader *
reader_begin(Relation rel, Snapshot snapshot)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir stream reader", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	StreamReader *reader = palloc0(sizeof(StreamReader));

	reader->context = context;
	reader->batch_context = AllocSetContextCreate(context, "weir batch", ALLOCSET_DEFAULT_SIZES);
	directory_open(&reader->directory, rel, AccessShareLock);
	if (snapshot == NULL)
		snapshot = reader->own_snapshot = snapshot_of_now(&reader->directory);
	reader->snapshot = snapshot;
	reader->state = state_read(&reader->directory, snapshot);
	reader->buffered = writer_buffered(rel, snapshot);
	if (reader->state.bytes / BLCKSZ > NBuffers / 4)
		reader->strategy = GetAccessStrategy(BAS_BULKREAD);
	MemoryContextSwitchTo(previous);
	reader_seek(reader, 0);
	return reader;
}

StreamReader *
reader_begin_for_query(Relation rel, Snapshot snapshot)
{
	StreamReader *reader = reader_begin(rel, snapshot);

	reader->state.first_offset = stream_first_kept(&reader->state);
	reader->state.truncated_rows = 0;
	reader_seek(reader, 0);
	return reader;
}

void
reader_end(StreamReader *reader)
{
	directory_scan_end(&reader->scan);
	UnregisterSnapshot(reader->own_snapshot);
	directory_close(&reader->directory);
	MemoryContextDelete(reader->context);
}

/* Drops the current batch.  The walk goes on from "offset", which is not past the last segment. */
static void
restart_walk(StreamReader *reader, int64 offset)
{
	directory_scan_end(&reader->scan);
	reader->scan.directory = NULL;
	reader->next_buffered = 0;
	if (reader->stores != NULL)
		log_rows_rewind(reader->stores);
	reader->visited = reader->claimed = 0;
	reader->open.batch = NULL;
	reader->start = reader->end = offset;
}

void
reader_seek(StreamReader *reader, int64 offset)
{
	offset = Max(offset, reader->state.first_offset);
	restart_walk(reader, Min(offset, reader->state.next_offset));
	reader->position = offset - 1;
}

static bool
next_record(StreamReader *reader, RecordKind kind, int64 from)
{
	if (reader->scan.directory == NULL || reader->scan.kind != kind)
	{
		MemoryContext previous = MemoryContextSwitchTo(reader->context);

		directory_scan_end(&reader->scan);
		directory_scan_begin(&reader->scan, &reader->directory, reader->snapshot, kind, from);
		MemoryContextSwitchTo(previous);
	}
	return directory_scan_next(&reader->scan, &reader->record);
}

static const Batch *
next_segment(StreamReader *reader)
{
	bool follows_another = reader->open.batch != NULL;
	const Batch *batch =
		next_record(reader, RECORD_SEGMENT, reader->end) ? reader->record.data : NULL;
	int64 start = batch ? reader->record.number + 1 - batch->rows : 0;

	if (batch == NULL || start > reader->end || (follows_another && start < reader->end))
		report_damage(reader->directory.stream,
					  psprintf("The block with offset " INT64_FORMAT " is missing.",
							   reader->state.base + reader->end));
	reader->start = start;
	reader->end = start + batch->rows;
	return batch;
}

/* A buffer that we copied may have been written since. */
static bool
is_buffered(const StreamReader *reader, const Batch *batch)
{
	ListCell *cell;

	foreach(cell, reader->buffered)
	{
		if (batch_id_equals(batch_id(lfirst(cell)), batch_id(batch)))
			return true;
	}
	return false;
}

static const Batch *
next_pending(StreamReader *reader)
{
	const Batch *batch = NULL;

	while (batch == NULL && next_record(reader, RECORD_INBOX, reader->state.inbox_start))
		batch = is_buffered(reader, reader->record.data) ? NULL : reader->record.data;
	if (batch == NULL && reader->next_buffered < list_length(reader->buffered))
	{
		reader->record =
			batch_record(RECORD_INBOX, 0, list_nth(reader->buffered, reader->next_buffered++));
		batch = reader->record.data;
	}
	reader->start = reader->end;
	if (batch != NULL)
		reader->end +=
			reader->record.is_ours ? writer_visible_rows(batch, reader->snapshot) : batch->rows;
	return batch;
}

static bool
open_next_of_stores(StreamReader *reader)
{
	if (!reader->has_sought_stores)
	{
		MemoryContext previous = MemoryContextSwitchTo(reader->context);

		reader->stores = log_rows_begin(&reader->directory, reader->snapshot);
		reader->has_sought_stores = true;
		MemoryContextSwitchTo(previous);
	}
	if (reader->stores == NULL || !log_rows_next(reader->stores, &reader->open))
		return false;
	reader->record = (Record){.kind = RECORD_EXTENT};
	reader->end += reader->open.batch->rows;
	return true;
}

bool
reader_next_batch(StreamReader *reader)
{
	MemoryContext previous = MemoryContextSwitchTo(reader->batch_context);
	const Batch *batch;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(reader->batch_context);
	batch = reader->end < reader->state.next_offset ? next_segment(reader) : next_pending(reader);
	reader->open.batch = NULL;
	if (batch != NULL)
		batch_open(&reader->open, reader->directory.stream, batch, reader->strategy);
	else if (open_next_of_stores(reader))
		batch = reader->open.batch;
	if (reader->desc != NULL)
		reader->open.desc = reader->desc;
	MemoryContextSwitchTo(previous);
	return batch != NULL;
}

/* Every process walks all the records, which is cheap, and reads the batches that it claims. */
static bool
claim_batch(StreamReader *reader)
{
	if (reader->claims == NULL)
		return true;
	if (reader->claimed <= reader->visited++)
		reader->claimed = pg_atomic_add_fetch_u64(reader->claims, 1);
	return reader->claimed == reader->visited;
}

static bool
open_if_needed(StreamReader *reader)
{
	MemoryContext previous = MemoryContextSwitchTo(reader->batch_context);
	bool needed = claim_batch(reader) &&
				  (reader->filter == NULL || reader->filter(reader, reader->filter_arg));

	if (needed)
		batch_open_columns(&reader->open, reader->wanted);
	MemoryContextSwitchTo(previous);
	return needed;
}

void
reader_open_next_batch(StreamReader *reader)
{
	if (!reader_next_batch(reader) || !open_if_needed(reader))
		elog(ERROR, "read past the end of a stream");
}

/* Makes the batch with reader->position current, moving that past any that are not needed. */
static bool
reach_position(StreamReader *reader, ScanDirection direction)
{
	while (reader->position >= reader->state.first_offset)
	{
		if (reader->position < reader->start)
			restart_walk(reader, Min(reader->position, reader->state.next_offset));
		while (reader->position >= reader->end)
		{
			if (!reader_next_batch(reader))
			{
				reader->position = reader->end;
				return false;
			}
		}
		if (open_if_needed(reader))
			return true;
		reader->position = ScanDirectionIsForward(direction) ? reader->end : reader->start - 1;
	}
	reader->position = reader->state.first_offset - 1;
	restart_walk(reader, reader->state.first_offset);
	return false;
}

bool
reader_next_wanted_batch(StreamReader *reader, ScanDirection direction)
{
	reader->position = ScanDirectionIsForward(direction) ? reader->end : reader->start - 1;
	return reach_position(reader, direction);
}

bool
reader_next(StreamReader *reader, ScanDirection direction, TupleTableSlot *slot)
{
	do
	{
		reader->position += ScanDirectionIsForward(direction) ? 1 : -1;
		if (unlikely(reader->position < reader->start || reader->position >= reader->end) &&
			!reach_position(reader, direction))
		{
			ExecClearTuple(slot);
			return false;
		}
	} while (batch_row_is_erased(&reader->open, (int) (reader->position - reader->start)));

	batch_read_row(&reader->open, (int) (reader->position - reader->start), slot);
	return true;
}

int64
reader_count_pending(StreamReader *reader, bool with_erased)
{
	int64 rows = 0;

	reader_seek(reader, reader->state.next_offset);
	while (reader_next_batch(reader))
		rows += reader->end - reader->start - (with_erased ? 0 : reader->open.batch->erased);
	return rows;
}

int64
reader_end_offset(StreamReader *reader)
{
	return reader->state.next_offset + reader_count_pending(reader, true);
}

ItemPointerData
reader_tid_of(const StreamReader *reader, int64 offset)
{
	uint64 number = offset - reader->state.first_offset;
	ItemPointerData tid;

	ItemPointerSet(&tid, (BlockNumber) (number / ROWS_PER_TID_BLOCK),
				   number % ROWS_PER_TID_BLOCK + 1);
	return tid;
}

void
reader_set_tid(const StreamReader *reader, TupleTableSlot *slot)
{
	slot->tts_tid = reader_tid_of(reader, reader->position);
	slot->tts_tableOid = RelationGetRelid(reader->directory.stream);
}

int64
reader_offset_of(const StreamReader *reader, const ItemPointerData *tid)
{
	OffsetNumber within = ItemPointerGetOffsetNumberNoCheck(tid);

	if (within < 1 || within > ROWS_PER_TID_BLOCK)
		return -1;
	return reader->state.first_offset +
		   (int64) ItemPointerGetBlockNumberNoCheck(tid) * ROWS_PER_TID_BLOCK + within - 1;
}
