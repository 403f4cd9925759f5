/*
 * truncation.c
 *	  Saves what must outlast a TRUNCATE, and puts it back.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "catalog/query.h"
#include "catalog/settings.h"
#include "stream/consumer.h"
#include "stream/reader.h"
#include "stream/truncation.h"
#include "stream/watermark.h"
#include "stream/writer.h"

typedef struct Truncation
{
	Oid relid;
	SubTransactionId level;
	StreamState state;
	BufFile *unread; /* the head and the image of each block that is kept, or NULL */
	List *marks;	 /* of Mark: the last ones, up to the state's */
	List *consumers; /* that have a position stored */
	Position positions[FLEXIBLE_ARRAY_MEMBER];
} Truncation;

/* In TopTransactionContext, oldest first */
static List *truncations;

static StreamState
emptied_state(const Directory *directory, Snapshot snapshot)
{
	StreamState state = watermark_foresee(directory, snapshot);
	StreamReader *reader = reader_begin(directory->stream, snapshot);

	state.next_offset = reader_end_offset(reader);
	reader_end(reader);
	state.first_offset = state.open_offset = state.next_offset;
	state.erased = state.bytes = state.inbox_start = state.truncated_rows = 0;
	state.first_mark = state.marks + 1;
	return state;
}

/* It may have to outlast the command. */
static BufFile *
create_file(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	ResourceOwner owner = CurrentResourceOwner;
	BufFile *file;

	CurrentResourceOwner = CurTransactionResourceOwner;
	file = BufFileCreateTemp(false);
	CurrentResourceOwner = owner;
	MemoryContextSwitchTo(previous);
	return file;
}

/* Rows of the inbox get their offsets here, and their mark from the next tick. */
static void
save_block(Truncation *truncation, StreamReader *reader)
{
	StreamState *state = &truncation->state;
	const BlockImage *image = batch_read_image(&reader->open); /* may replace the batch */
	Batch head = *reader->open.batch;

	if (truncation->unread == NULL)
	{
		truncation->unread = create_file();
		state->truncated_rows = state->first_offset - reader->start;
	}
	if (reader->record.kind == RECORD_INBOX)
	{
		int64 absent = Max(moment_before_batch(&reader->record), state->last_moment);

		state->before_unmarked = Min(state->before_unmarked, absent);
		head.watermark = reader->state.watermark;
		head.first_sealed = head.last_sealed = GetCurrentTransactionStartTimestamp();
	}
	BufFileWrite(truncation->unread, &head, sizeof(head));
	BufFileWrite(truncation->unread, unconstify(BlockImage *, image), head.image_bytes);
}

static void
save_marks(Truncation *truncation, const StreamReader *reader, int64 from)
{
	MarkScan scan;

	mark_scan_begin(&scan, &reader->directory, reader->snapshot, &reader->state, from);
	while (mark_scan_next(&scan))
	{
		MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

		truncation->marks =
			lappend(truncation->marks, memcpy(palloc(sizeof(Mark)), &scan.mark, sizeof(Mark)));
		MemoryContextSwitchTo(previous);
		truncation->state.first_mark = Min(truncation->state.first_mark, scan.number);
	}
	mark_scan_end(&scan);
}

/* A stream that a query writes is emptied only when its readers start afresh too. */
static void
save_unread(Truncation *truncation, const Directory *directory, Snapshot snapshot)
{
	StreamReader *reader = reader_begin_for_query(directory->stream, snapshot);
	const ContinuousQuery *writer = query_that_writes(truncation->relid);
	Position slowest = slowest_query(directory, snapshot, &reader->state);

	if (slowest.offset == PG_INT64_MAX || (writer != NULL && writer->rejects != truncation->relid))
		truncation->state.marked_offset = truncation->state.next_offset;
	else
	{
		truncation->state.before_unmarked = moment_before_unmarked(&reader->state);
		save_marks(truncation, reader, slowest.next_mark);
		for (reader_seek(reader, slowest.offset); reader_next_batch(reader);)
		{
			MemoryContext previous = MemoryContextSwitchTo(reader->batch_context);

			save_block(truncation, reader);
			MemoryContextSwitchTo(previous);
		}
	}
	reader_end(reader);
}

static void
read_back(BufFile *file, void *data, Size size)
{
	if (BufFileRead(file, data, size) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read a stream's rows back from a temporary file"));
}

static void
put_back_blocks(const Truncation *truncation, const Directory *directory)
{
	int64 end = stream_first_kept(&truncation->state);

	if (BufFileSeek(truncation->unread, 0, 0, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not rewind a temporary file"));
	pages_ensure_one(directory->stream);
	while (end < truncation->state.first_offset)
	{
		BlockImage *image;
		Batch *batch;
		Batch head;
		Record record;

		CHECK_FOR_INTERRUPTS();
		read_back(truncation->unread, &head, sizeof(head));
		image = palloc0(head.image_bytes + PACKED_SLACK);
		read_back(truncation->unread, image, head.image_bytes);
		batch = batch_write_image(directory->stream, batch_new_id(), image, head.value_bytes);
		batch->erased = head.erased;
		batch->has_notes = head.has_notes;
		batch->watermark = head.watermark;
		batch->first_sealed = head.first_sealed;
		batch->last_sealed = head.last_sealed;
		end += batch->rows;
		record = batch_record(RECORD_SEGMENT, end - 1, batch);
		directory_insert(directory, &record, GetCurrentCommandId(true));
		pfree(batch);
		pfree(image);
	}
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		truncation_finish();
	else
		truncations = NIL;
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
						void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && truncations != NIL &&
		   ((Truncation *) llast(truncations))->level >= subxact)
		truncations = list_delete_last(truncations);
}

void
truncation_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}

void
truncation_begin(Relation rel)
{
	List *consumers = stream_consumers(RelationGetRelid(rel));
	Truncation *truncation = MemoryContextAllocZero(TopTransactionContext,
													offsetof(Truncation, positions) +
														sizeof(Position) * list_length(consumers));
	MemoryContext previous;
	Directory directory;
	Snapshot snapshot;
	ListCell *cell;

	require_preload();
	truncation_finish();
	writer_flush();
	writer_note_change(RelationGetRelid(rel));
	directory_open(&directory, rel, AccessShareLock);
	snapshot = snapshot_of_now(&directory);
	truncation->relid = RelationGetRelid(rel);
	truncation->level = GetCurrentSubTransactionId();
	truncation->state = emptied_state(&directory, snapshot);
	save_unread(truncation, &directory, snapshot);
	foreach(cell, consumers)
	{
		if (!consumer_find(&directory, snapshot, strVal(lfirst(cell)),
						   &truncation->positions[foreach_current_index(cell)]))
			consumers = foreach_delete_current(consumers, cell);
	}
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
	recent_forget(MyDatabaseId, RelationGetRelid(rel));

	previous = MemoryContextSwitchTo(TopTransactionContext);
	truncation->consumers = copyObject(consumers);
	truncations = lappend(truncations, truncation);
	MemoryContextSwitchTo(previous);
}

static void
put_back(const Truncation *truncation)
{
	Relation rel = try_relation_open(truncation->relid, NoLock);
	Directory directory;
	ListCell *cell;

	if (rel == NULL)
		return;
	directory_open(&directory, rel, RowExclusiveLock);
	if (truncation->unread != NULL)
		put_back_blocks(truncation, &directory);
	foreach(cell, truncation->marks)
		mark_insert(&directory,
					truncation->state.marks - list_length(truncation->marks) + 1 +
						foreach_current_index(cell),
					*(Mark *) lfirst(cell));
	state_write(&directory, &truncation->state);
	foreach(cell, truncation->consumers)
		consumer_store(&directory, strVal(lfirst(cell)),
					   truncation->positions[foreach_current_index(cell)]);
	directory_close(&directory);
	relation_close(rel, NoLock);
}

void
truncation_finish(void)
{
	while (truncations != NIL &&
		   ((Truncation *) llast(truncations))->level >= GetCurrentSubTransactionId())
	{
		const Truncation *truncation = llast(truncations);

		truncations = list_delete_last(truncations);
		CommandCounterIncrement();
		put_back(truncation);
		if (truncation->unread != NULL)
			BufFileClose(truncation->unread);
	}
}
