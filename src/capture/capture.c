/*
 * capture.c
 *	  The writer's side of following a table.
 *
 * A process remembers which logs each table has that it writes to.  Making a log, adding a column
 * to one and changing a family all lock out the table's writers, so what a writer knows once it has
 * its lock is enough.  A log or a column can still go, until the writer has locked the log too.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "capture/change_log.h"
#include "capture/family.h"
#include "catalog/settings.h"
#include "storage/journal.h"
#include "stream/stream_am.h"
#include "stream/writer.h"

/* One of the logs that a table's rows go to */
typedef struct Target
{
	Oid log;
	ChangeKind kind;
	AttrNumber *attributes; /* the table's for each column of the log, or 0 */
	AttrNumber last_attribute;
	TupleTableSlot *change;
} Target;

typedef struct CapturedTable
{
	Oid relid;
	List *targets;
	TupleTableSlot *old; /* holds no buffer */
} CapturedTable;

static struct
{
	MemoryContext context;
	HTAB *tables;
	CapturedTable *last;
	bool is_stale;
} known = {.is_stale = true};

static void
relation_changed(Datum arg, Oid relid)
{
	known.is_stale = true;
}

static void
forget_all(void)
{
	if (known.context == NULL)
		known.context =
			AllocSetContextCreate(TopMemoryContext, "weir capture", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(known.context);
	known.last = NULL;
	known.tables = hash_create("weir captured tables", 16,
							   &(HASHCTL){.keysize = sizeof(Oid),
										  .entrysize = sizeof(CapturedTable),
										  .hcxt = known.context},
							   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	known.is_stale = false;
}

static void
require_capture(Oid relid)
{
	if (!weir_preloaded)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot change \"%s\" while weir is not preloaded", get_rel_name(relid)),
			errdetail("A continuous query follows it, and would miss the change."),
			errhint("Add weir to shared_preload_libraries, or call weir.detach for the table."));
}

/* Returns NULL if the log has just been dropped. */
static Target *
make_target(Relation rel, Oid relid)
{
	Relation log = stream_try_open(relid, RowExclusiveLock);
	Oid table = change_log_table(relid);
	Target *target;
	TupleDesc desc;

	if (log == NULL)
		return NULL;
	desc = CreateTupleDescCopy(RelationGetDescr(log));
	target = palloc(sizeof(Target));
	*target =
		(Target){.log = relid,
				 .kind = table == RelationGetRelid(rel) ? CHANGE_OWN_ROW : CHANGE_CHILD_ROW,
				 .attributes = palloc0(sizeof(AttrNumber) * desc->natts),
				 .change = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(desc, &TTSOpsVirtual))};
	for (int i = 0; i < desc->natts; i++)
	{
		AttrNumber attribute = change_column_attribute(TupleDescAttr(desc, i));

		if (attribute > 0 && change_log_column(log, table, attribute) == i + 1)
			target->attributes[i] = family_attribute(table, attribute, RelationGetRelid(rel));
		target->last_attribute = Max(target->last_attribute, target->attributes[i]);
	}
	table_close(log, NoLock);
	return target;
}

static CapturedTable *
learn_table(Relation rel)
{
	MemoryContext previous = MemoryContextSwitchTo(known.context);
	CapturedTable table = {.relid = RelationGetRelid(rel)};
	ListCell *cell;

	foreach(cell, RelationIsPermanent(rel) ? family_logs(table.relid) : NIL)
	{
		Target *target;

		require_capture(table.relid);
		if ((target = make_target(rel, lfirst_oid(cell))) != NULL)
			table.targets = lappend(table.targets, target);
	}
	if (table.targets != NIL)
		table.old = MakeSingleTupleTableSlot(CreateTupleDescCopyConstr(RelationGetDescr(rel)),
											 &TTSOpsHeapTuple);
	MemoryContextSwitchTo(previous);
	return memcpy(hash_search(known.tables, &table.relid, HASH_ENTER, NULL), &table, sizeof(table));
}

/* What it returns is valid until the next call, and the logs are locked. */
static const CapturedTable *
captured_table(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	ListCell *cell;

	do
	{
		if (known.is_stale)
			forget_all();
		if (known.last == NULL || known.last->relid != relid)
			known.last = hash_search(known.tables, &relid, HASH_FIND, NULL);
		if (known.last == NULL)
			known.last = learn_table(rel);
		foreach(cell, known.last->targets)
			LockRelationOid(((Target *) lfirst(cell))->log, RowExclusiveLock);
	} while (known.is_stale && known.last->targets != NIL);
	return known.last;
}

static void
append_row(const Target *target, Relation log, TupleTableSlot *row, int sign)
{
	TupleTableSlot *change = target->change;

	slot_getsomeattrs(row, target->last_attribute);
	for (int i = 0; i < change->tts_nvalid; i++)
	{
		AttrNumber attribute = target->attributes[i];

		change->tts_isnull[i] = attribute == 0 || row->tts_isnull[attribute - 1];
		change->tts_values[i] = attribute == 0 ? 0 : row->tts_values[attribute - 1];
	}
	change->tts_values[CHANGE_KIND_COLUMN - 1] = Int32GetDatum(sign * (int) target->kind);
	change->tts_isnull[CHANGE_KIND_COLUMN - 1] = false;
	stream_append(log, FirstCommandId, change);
}

/* An update keeps the TOAST pointer of a value that it does not set, so none need be fetched. */
static bool
rows_differ(const Target *target, TupleTableSlot *old, TupleTableSlot *new)
{
	slot_getsomeattrs(old, target->last_attribute);
	slot_getsomeattrs(new, target->last_attribute);
	for (int i = 0; i < target->change->tts_nvalid; i++)
	{
		const FormData_pg_attribute *column = TupleDescAttr(target->change->tts_tupleDescriptor, i);
		int at = target->attributes[i] - 1;

		if (at < 0 || (old->tts_isnull[at] && new->tts_isnull[at]))
			continue;
		if (old->tts_isnull[at] != new->tts_isnull[at] ||
			!datumIsEqual(old->tts_values[at], new->tts_values[at], column->attbyval,
						  column->attlen))
			return true;
	}
	return false;
}

static void
append_change(const CapturedTable *table, TupleTableSlot *old, TupleTableSlot *new)
{
	ListCell *cell;

	foreach(cell, table->targets)
	{
		const Target *target = lfirst(cell);
		Relation log;

		if (old != NULL && new != NULL && !rows_differ(target, old, new))
			continue;
		log = RelationIdGetRelation(target->log);
		if (old != NULL)
			append_row(target, log, old, -1);
		if (new != NULL)
			append_row(target, log, new, 1);
		RelationClose(log);
	}
}

static void
rows_inserted(Relation rel, TupleTableSlot **rows, int count)
{
	const CapturedTable *table = captured_table(rel);

	for (int i = 0; table->targets != NIL && i < count; i++)
		append_change(table, NULL, rows[i]);
}

/* Our own deletion is not committed, so neither the old row nor its TOAST values can have gone. */
static void
row_replaced(Relation rel, const ItemPointerData *tid, TupleTableSlot *new)
{
	const CapturedTable *table = captured_table(rel);
	HeapTupleData tuple = {.t_self = *tid};
	Buffer buffer;

	if (table->targets == NIL)
		return;
	if (!heap_fetch(rel, SnapshotAny, &tuple, &buffer, false))
		elog(ERROR, "could not fetch the old version of a row of \"%s\"",
			 RelationGetRelationName(rel));
	append_change(table, ExecStoreHeapTuple(&tuple, table->old, false), new);
	ReleaseBuffer(buffer);
}

void
capture_reset(Oid relid)
{
	ListCell *cell;

	foreach(cell, family_logs(relid))
	{
		require_capture(relid);
		change_log_append(lfirst_oid(cell), CHANGE_RESET);
	}
}

void
capture_init(void)
{
	static const WriteObserver observer = {rows_inserted, row_replaced, capture_reset};

	CacheRegisterRelcacheCallback(relation_changed, (Datum) 0);
	write_observer = &observer;
}
