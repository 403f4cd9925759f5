/*
 * writer.c
 *	  Buffers a transaction's rows, and writes them to the inbox.
 *
 * A record carries the subtransaction that inserts it, so a buffer is written
 * only in its own.  It carries one command id too, the first row's; the ids of
 * later rows matter to this transaction alone, and stay in its memory.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "catalog/invalidation.h"
#include "catalog/query.h"
#include "catalog/settings.h"
#include "compat/assertion.h"
#include "shmem/registry.h"
#include "storage/attachment.h"
#include "storage/bypass.h"
#include "storage/journal.h"
#include "stream/format/row_batch.h"
#include "stream/format/state.h"
#include "stream/heap_writes.h"
#include "stream/writer.h"

/* Past either limit, as when writing to many partitions, the fullest buffer is written early. */
#define MAX_BUFFERS 1024
#define MAX_BUFFERED_BYTES ((Size) 32 * 1024 * 1024)

#define PREPARED_FILES 256

/* The rows before "end" came from this command or earlier ones. */
typedef struct CommandRun
{
	CommandId cid;
	int end;
} CommandRun;

typedef struct Commands
{
	BatchId batch;
	int count;
	int capacity;
	CommandRun *runs;
} Commands;

typedef struct RowBuffer
{
	Oid relid;
	Oid file; /* a TRUNCATE in a subtransaction changes it, and may yet be rolled back */
	SubTransactionId level;
	uint64 arrival;		/* 0 until later rows overtake these; then no more may join them */
	bool is_change_log; /* which is not counted in the statistics, to spare its writers */
	EventTimeRule rule;
	Commands commands;
	int natts;
	int rows;
	Size bytes;

	/* One of these has the rows.  A change log's buffer starts with the first. */
	Batch *few;
	Builder *builder;
} RowBuffer;

/* In TopTransactionContext */
typedef struct Writing
{
	List *buffers; /* oldest first, and so by level */
	Size bytes;	   /* of their rows */
	List *written; /* of Commands, for written blocks that hold rows of several commands */
	CommandId latest_written;
	uint64 changed; /* a mask of streams */
	bool ending;	/* the buffers have had their last flush */
} Writing;

static Writing writing;
static uint64 committed; /* what "changed" was, until the sealer has been told */

/* A stream's file that this process has made ready for writing */
typedef struct PreparedFile
{
	Oid relid;
	Oid file;
	uint64 generation;
} PreparedFile;

static PreparedFile prepared_files[PREPARED_FILES];

void
writer_note_change(Oid relid)
{
	writing.changed |= stream_mask(relid);
}

/* The xid and the lock must come before any arrival number; tick.c relies on that. */
static void
begin_writing_locked(Relation rel)
{
	Oid file = relation_file_number(rel);
	PreparedFile *prepared = &prepared_files[file % PREPARED_FILES];
	bool is_known = prepared->relid == RelationGetRelid(rel) && prepared->file == file;

	require_preload();
	(void) GetCurrentTransactionId();
	weir_assert(CheckRelationLockedByMe(rel, RowExclusiveLock, true));
	writer_note_change(RelationGetRelid(rel));
	if (is_known && prepared->generation == catalog_generation)
		return;

	heap_writes_prevent();

	/* Once is enough, and for a change log it reads many pages. */
	if (!is_known)
	{
		Directory directory;

		directory_open(&directory, rel, AccessShareLock);
		state_raise_arrival(&directory);
		directory_close(&directory);
	}
	pages_ensure_one(rel);
	*prepared = (PreparedFile){RelationGetRelid(rel), file, catalog_generation};
}

static void
begin_writing(Relation rel)
{
	LockRelation(rel, RowExclusiveLock);
	begin_writing_locked(rel);
}

static bool
is_for(const RowBuffer *buffer, Relation rel)
{
	return buffer->relid == RelationGetRelid(rel) && buffer->file == relation_file_number(rel);
}

/* A lock that a failing subtransaction does not give up */
static void
lock_directory_for_transaction(Relation rel)
{
	ResourceOwner owner = CurrentResourceOwner;

	CurrentResourceOwner = TopTransactionResourceOwner;
	LockRelationOid(rel->rd_rel->reltoastrelid, RowExclusiveLock);
	CurrentResourceOwner = owner;
}

/*
 * Buffers of enclosing subtransactions are written later, but keep their place.  Whoever has an
 * arrival number holds the directory's lock; tick.c relies on that too.
 */
static int64
next_arrival(Relation rel)
{
	ListCell *cell;

	weir_assert(TransactionIdIsValid(GetTopTransactionIdIfAny()));
	LockRelationOid(rel->rd_rel->reltoastrelid, RowExclusiveLock);
	foreach(cell, writing.buffers)
	{
		RowBuffer *earlier = lfirst(cell);

		if (!is_for(earlier, rel) || earlier->arrival != 0)
			continue;
		lock_directory_for_transaction(rel);
		earlier->arrival = arrival_next();
	}
	return (int64) arrival_next();
}

static void
remember_commands(const Commands *commands)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	Commands *copy = palloc(sizeof(Commands));
	Size size = sizeof(CommandRun) * commands->count;

	*copy = *commands;
	copy->runs = memcpy(palloc(size), commands->runs, size);
	writing.written = lappend(writing.written, copy);
	writing.latest_written = Max(writing.latest_written, copy->runs[copy->count - 1].cid);
	MemoryContextSwitchTo(previous);
}

static void
count_bytes(RowBuffer *buffer)
{
	writing.bytes -= buffer->bytes;
	buffer->bytes = (Size) buffer->rows * buffer->natts * (sizeof(Datum) + sizeof(bool)) +
					(buffer->few ? buffer->few->value_bytes : buffer->builder->value_bytes);
	writing.bytes += buffer->bytes;
}

static void
free_buffer(RowBuffer *buffer)
{
	if (buffer->few != NULL)
		pfree(buffer->few);
	else
		builder_free(buffer->builder);
	pfree(buffer->commands.runs);
	pfree(buffer);
}

/* An error here aborts the buffer's subtransaction, so no row is lost by unlisting it first. */
static void
write_buffer(RowBuffer *buffer)
{
	MemoryContext previous =
		MemoryContextSwitchTo(buffer->few ? CurrentMemoryContext : buffer->builder->context);
	Relation rel = RelationIdGetRelation(buffer->relid);

	weir_assert(buffer->level == GetCurrentSubTransactionId());
	writing.buffers = list_delete_ptr(writing.buffers, buffer);
	writing.bytes -= buffer->bytes;
	if (rel != NULL && is_for(buffer, rel) && buffer->rows > 0)
	{
		Batch *batch =
			buffer->few ? buffer->few : builder_write(buffer->builder, rel, buffer->commands.batch);
		int64 arrival = buffer->arrival ? (int64) buffer->arrival : next_arrival(rel);

		directory_append(rel, batch_record(RECORD_INBOX, arrival, batch),
						 buffer->commands.runs[0].cid);
		if (buffer->commands.count > 1 && !writing.ending)
			remember_commands(&buffer->commands);
	}
	if (rel != NULL)
		relation_close(rel, NoLock);
	MemoryContextSwitchTo(previous);
	free_buffer(buffer);
}

/* The oldest of this subtransaction, for the stream or for any if that is NULL */
static RowBuffer *
own_buffer(Relation rel)
{
	ListCell *cell;

	foreach(cell, writing.buffers)
	{
		RowBuffer *buffer = lfirst(cell);

		if (buffer->level == GetCurrentSubTransactionId() && (rel == NULL || is_for(buffer, rel)))
			return buffer;
	}
	return NULL;
}

static void
write_fullest(void)
{
	RowBuffer *fullest = NULL;
	ListCell *cell;

	foreach(cell, writing.buffers)
	{
		RowBuffer *buffer = lfirst(cell);

		if (buffer->level == GetCurrentSubTransactionId() &&
			(fullest == NULL || buffer->bytes > fullest->bytes))
			fullest = buffer;
	}
	if (fullest != NULL)
		write_buffer(fullest);
}

static void
flush_own(Relation rel)
{
	RowBuffer *buffer;

	while ((buffer = own_buffer(rel)) != NULL)
		write_buffer(buffer);
}

void
writer_flush(void)
{
	flush_own(NULL);
}

void
writer_flush_whole(Relation rel, const char *action)
{
	ListCell *cell;

	flush_own(rel);
	foreach(cell, writing.buffers)
	{
		if (is_for(lfirst(cell), rel))
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("cannot %s stream \"%s\" in a subtransaction, because the enclosing "
						   "transaction has just written to it",
						   action, RelationGetRelationName(rel)),
					errhint("Do it outside the EXCEPTION block, or commit first."));
	}
}

static RowBuffer *
create_buffer(Relation rel)
{
	bool is_change_log = relation_is_change_log(rel);
	EventTimeRule rule = is_change_log ? (EventTimeRule){0} : event_time_rule(rel);
	MemoryContext previous;
	RowBuffer *buffer;

	/* All who write to a change log have locked it for that. */
	if (is_change_log)
		begin_writing_locked(rel);
	else
		begin_writing(rel);
	if (list_length(writing.buffers) >= MAX_BUFFERS)
		write_fullest();

	previous = MemoryContextSwitchTo(TopTransactionContext);
	buffer = palloc(sizeof(RowBuffer));
	*buffer = (RowBuffer){
		.relid = RelationGetRelid(rel),
		.file = relation_file_number(rel),
		.level = GetCurrentSubTransactionId(),
		.is_change_log = is_change_log,
		.rule = rule,
		.commands = {.batch = batch_new_id(), .capacity = 1, .runs = palloc(sizeof(CommandRun))},
		.natts = RelationGetNumberOfAttributes(rel)};
	if (is_change_log)
		buffer->few = row_batch_create(buffer->commands.batch, RelationGetDescr(rel));
	if (buffer->few == NULL)
		buffer->builder = builder_create(RelationGetDescr(rel));
	writing.buffers = lappend(writing.buffers, buffer);
	MemoryContextSwitchTo(previous);
	return buffer;
}

static bool
can_take(RowBuffer *buffer, Relation rel, CommandId cid)
{
	const Commands *commands = &buffer->commands;

	if (buffer->arrival != 0 || buffer->natts != RelationGetNumberOfAttributes(rel))
		return false;
	if (commands->count == 0 || commands->runs[commands->count - 1].cid == cid)
		return true;

	/* A subtransaction may have changed the options since the last command. */
	buffer->rule = event_time_rule(rel);
	return commands->runs[commands->count - 1].cid < cid;
}

static void
note_command(Commands *commands, CommandId cid, int end)
{
	if (commands->count == 0 || commands->runs[commands->count - 1].cid != cid)
	{
		if (commands->count == commands->capacity)
		{
			commands->capacity *= 8;
			commands->runs = repalloc(commands->runs, sizeof(CommandRun) * commands->capacity);
		}
		commands->count++;
	}
	commands->runs[commands->count - 1] = (CommandRun){cid, end};
}

/* After an error the buffer has the rows that it had before. */
static void
add_row(RowBuffer *buffer, const TupleTableSlot *slot, TupleDesc desc)
{
	if (buffer->few != NULL && !row_batch_add(buffer->few, slot->tts_values, slot->tts_isnull))
	{
		MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

		buffer->builder = builder_create(desc);
		MemoryContextSwitchTo(previous);
		row_batch_copy(buffer->few, buffer->builder);
		pfree(buffer->few);
		buffer->few = NULL;
	}
	if (buffer->few == NULL)
		builder_add(buffer->builder, slot->tts_values, slot->tts_isnull);
	buffer->rows++;
}

void
stream_append(Relation rel, CommandId cid, TupleTableSlot *slot)
{
	RowBuffer *buffer = own_buffer(rel);
	int column;

	if (buffer == NULL || !can_take(buffer, rel, cid))
	{
		flush_own(rel);
		buffer = create_buffer(rel);
	}
	slot_getallattrs(slot);
	if ((column = buffer->rule.column) != 0)
		event_time_check(rel, &buffer->rule, slot->tts_values[column - 1],
						 slot->tts_isnull[column - 1]);
	add_row(buffer, slot, RelationGetDescr(rel));
	count_bytes(buffer);
	note_command(&buffer->commands, cid, buffer->rows);
	if (!buffer->is_change_log)
	{
		pgstat_count_heap_insert(rel, 1);
		bypass_count_rows(rel, 1);
	}

	/* Another extension's pre-commit callback may write after ours has run. */
	if ((buffer->few == NULL && builder_is_full(buffer->builder)) || writing.ending)
		write_buffer(buffer);
	else if (writing.bytes > MAX_BUFFERED_BYTES)
		write_fullest();
}

void
stream_write_image(Relation rel, CommandId cid, const BlockImage *image, Size value_bytes)
{
	Batch *batch;

	begin_writing(rel);
	flush_own(rel);
	batch = batch_write_image(rel, batch_new_id(), image, value_bytes);
	directory_append(rel, batch_record(RECORD_INBOX, next_arrival(rel), batch), cid);
	pgstat_count_heap_insert(rel, image->nrows);
	bypass_count_rows(rel, image->nrows);
	pfree(batch);
}

void
stream_write_block(Relation rel, CommandId cid, Datum *const *values, const bool *const *nulls,
				   int count)
{
	int natts = RelationGetNumberOfAttributes(rel);
	ColumnValues *columns;
	BlockImage *image;
	Size value_bytes;

	if (count == 0)
		return;
	columns = palloc(sizeof(ColumnValues) * natts);
	for (int i = 0; i < natts; i++)
	{
		columns[i] = column_of_attribute(TupleDescAttr(RelationGetDescr(rel), i));
		columns[i].values = values[i];
		columns[i].nulls = nulls[i];
	}
	image = image_encode(columns, natts, count, &value_bytes);
	stream_write_image(rel, cid, image, value_bytes);
	pfree(image);
	pfree(columns);
}

static void
append_after_rows(Relation rel, Record record)
{
	begin_writing(rel);
	flush_own(rel);
	record.number = next_arrival(rel);
	directory_append(rel, record, GetCurrentCommandId(true));
}

void
stream_advance(Relation rel, TimestampTz watermark)
{
	append_after_rows(
		rel, (Record){.kind = RECORD_ADVANCE, .size = sizeof(watermark), .data = &watermark});
}

void
stream_add_receipt(Relation rel, MomentSpan span)
{
	append_after_rows(rel, (Record){.kind = RECORD_RECEIPT, .size = sizeof(span), .data = &span});
}

static int
rows_before(const Commands *commands, Snapshot snapshot)
{
	int visible = commands->count;

	while (visible > 0 && commands->runs[visible - 1].cid >= snapshot->curcid)
		visible--;
	return visible > 0 ? commands->runs[visible - 1].end : 0;
}

List *
writer_buffered(Relation rel, Snapshot snapshot)
{
	List *batches = NIL;
	ListCell *cell;

	foreach(cell, writing.buffers)
	{
		const RowBuffer *buffer = lfirst(cell);
		int rows = is_for(buffer, rel) ? rows_before(&buffer->commands, snapshot) : 0;

		if (rows > 0 && buffer->few != NULL)
			batches = lappend(batches, row_batch_peek(buffer->few, rows));
		else if (rows > 0)
			batches = lappend(batches, builder_peek(buffer->builder, buffer->commands.batch, rows));
	}
	return batches;
}

static bool
hides_written_rows(Snapshot snapshot)
{
	return writing.written != NIL && writing.latest_written >= snapshot->curcid;
}

int
writer_visible_rows(const Batch *batch, Snapshot snapshot)
{
	for (int i = hides_written_rows(snapshot) ? list_length(writing.written) : 0; i > 0; i--)
	{
		const Commands *commands = list_nth(writing.written, i - 1);

		if (batch_id_equals(commands->batch, batch_id(batch)))
			return rows_before(commands, snapshot);
	}
	return batch->rows;
}

bool
writer_has_private_rows(Snapshot snapshot)
{
	return writing.buffers != NIL || hides_written_rows(snapshot);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		writing.ending = true;
		if (applied_prepared_outcome() && stream_relations() != NIL)
			writing.changed = ALL_WORK;
		writer_flush();
	}
	else if (event != XACT_EVENT_PARALLEL_PRE_COMMIT)
	{
		/* A transaction that commits or prepares leaves no row unwritten. */
		weir_assert(event == XACT_EVENT_ABORT || event == XACT_EVENT_PARALLEL_ABORT ||
					(writing.buffers == NIL && writing.bytes == 0));
		if (event == XACT_EVENT_COMMIT)
			committed = writing.changed;
		writing = (Writing){0};
	}
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
						void *arg)
{
	if (event == SUBXACT_EVENT_PRE_COMMIT_SUB)
		writer_flush();
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	while (writing.buffers != NIL && ((RowBuffer *) llast(writing.buffers))->level >= subxact)
	{
		RowBuffer *buffer = llast(writing.buffers);

		writing.buffers = list_delete_last(writing.buffers);
		writing.bytes -= buffer->bytes;
		free_buffer(buffer);
	}
}

/* Any sooner, the sealer could miss the invalidations for a new stream or new options. */
static void
on_resource_release(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *arg)
{
	if (committed != 0 && phase == RESOURCE_RELEASE_AFTER_LOCKS)
	{
		database_request_tick(MyDatabaseId, committed);
		committed = 0;
	}
}

void
writer_init(void)
{
	RegisterResourceReleaseCallback(on_resource_release, NULL);
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
