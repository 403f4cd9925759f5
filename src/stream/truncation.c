/*
 * truncation.c
 *	  Saves what must outlast a TRUNCATE, and puts it back.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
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
	state.erased = state.bytes = state.inbox_start = 0;
	return state;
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
	Truncation *truncation =
		MemoryContextAlloc(TopTransactionContext, offsetof(Truncation, positions) +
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
	}
}
