/*
 * change_log.c
 *	  The columns and the resets of a change log, and its end.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rowsecurity.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "capture/change_log.h"
#include "catalog/confine.h"
#include "stream/stream_am.h"
#include "stream/writer.h"

#define SPARE_PREFIX "spare_"

char *
change_column_name(AttrNumber attribute)
{
	return psprintf("a%d", attribute);
}

AttrNumber
change_column_attribute(Form_pg_attribute column)
{
	const char *name = NameStr(column->attname);

	return !column->attisdropped && name[0] == 'a' ? (AttrNumber) strtol(name + 1, NULL, 10) : 0;
}

AttrNumber
change_log_column(Relation log, Oid table, AttrNumber attribute)
{
	AttrNumber column = get_attnum(RelationGetRelid(log), change_column_name(attribute));
	Oid type = get_atttype(table, attribute);

	return column > 0 && OidIsValid(type) &&
				   TupleDescAttr(RelationGetDescr(log), column - 1)->atttypid == getBaseType(type) ?
			   column :
			   0;
}

void
change_log_append(Oid log, ChangeKind kind)
{
	Relation rel = stream_try_open(log, RowExclusiveLock);
	TupleTableSlot *slot;

	if (rel == NULL)
		return;
	slot = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual));
	slot->tts_values[CHANGE_KIND_COLUMN - 1] = Int32GetDatum(kind);
	slot->tts_isnull[CHANGE_KIND_COLUMN - 1] = false;
	stream_append(rel, FirstCommandId, slot);
	ExecDropSingleTupleTableSlot(slot);
	table_close(rel, NoLock);
}

/* A reset is the greatest kind, so a block's heading tells whether it has one. */
int64
change_log_last_reset(StreamReader *reader, int64 from, int64 end)
{
	int64 after = 0;

	for (reader_seek(reader, from); reader->end < end && reader_next_batch(reader);)
	{
		MemoryContext previous;

		if (batch_heading(&reader->open, CHANGE_KIND_COLUMN)->max < CHANGE_RESET)
			continue;
		previous = MemoryContextSwitchTo(reader->batch_context);
		batch_open_columns(&reader->open, NULL);
		MemoryContextSwitchTo(previous);
		for (int64 offset = Max(reader->start, from); offset < Min(reader->end, end); offset++)
		{
			if (DatumGetInt32(block_value(&reader->open.columns[CHANGE_KIND_COLUMN - 1],
										  (int) (offset - reader->start))) == CHANGE_RESET)
				after = offset + 1;
		}
	}
	return after;
}

const ContinuousQuery *
change_log_reader(Oid log)
{
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		if (list_member_oid(((ContinuousQuery *) lfirst(cell))->read, log))
			return lfirst(cell);
	}
	return NULL;
}

static void
drop_part(Oid log, AttrNumber column)
{
	PushActiveSnapshot(GetLatestSnapshot());
	performDeletion(&(ObjectAddress){RelationRelationId, log, column}, DROP_CASCADE,
					PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
	PopActiveSnapshot();
	CommandCounterIncrement();
}

void
change_log_drop(Oid log)
{
	LockRelationOid(log, AccessExclusiveLock);
	if (!OidIsValid(change_log_table(log)))
		return;
	(void) deleteDependencyRecordsForClass(RelationRelationId, log, ExtensionRelationId,
										   DEPENDENCY_EXTENSION);
	CommandCounterIncrement();
	drop_part(log, 0);
}

Bitmapset *
change_log_policy_attributes(Oid table)
{
	Relation rel = RelationIdGetRelation(table);
	Bitmapset *used = NULL;
	Bitmapset *attributes = NULL;
	ListCell *cell;

	foreach(cell, rel != NULL && rel->rd_rsdesc != NULL ? rel->rd_rsdesc->policies : NIL)
	{
		const RowSecurityPolicy *policy = lfirst(cell);

		if (!policy->hassublinks)
			pull_varattnos((Node *) policy->qual, 1, &used);
	}
	if (rel != NULL)
		RelationClose(rel);
	for (int member = -1; (member = bms_next_member(used, member)) >= 0;)
	{
		AttrNumber attribute = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);

		if (attribute > 0 && !column_is_virtual(table, attribute))
			attributes = bms_add_member(attributes, attribute);
	}
	return attributes;
}

/* The log's columns that no query reads */
static List *
unread_columns(Oid log)
{
	Relation rel = stream_try_open(log, AccessShareLock);
	Bitmapset *read = NULL;
	List *unread = NIL;
	ListCell *cell;

	if (rel == NULL)
		return NIL;
	read = change_log_policy_attributes(change_log_table(log));
	foreach(cell, continuous_queries())
		read = bms_join(read, query_columns_of_log(lfirst(cell), log));
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		AttrNumber attribute = change_column_attribute(TupleDescAttr(RelationGetDescr(rel), i));

		if (attribute > 0 && !bms_is_member(attribute, read))
			unread = lappend_int(unread, i + 1);
	}
	table_close(rel, AccessShareLock);
	return unread;
}

static void
rename_column(Oid log, AttrNumber column, char *name)
{
	Caller caller = act_as_owner(BOOTSTRAP_SUPERUSERID, "pg_catalog");
	RenameStmt rename = {.type = T_RenameStmt,
						 .renameType = OBJECT_COLUMN,
						 .relation = makeRangeVar("weir", get_rel_name(log), -1),
						 .subname = get_attname(log, column, false),
						 .newname = name};

	(void) renameatt(&rename);
	CommandCounterIncrement();
	return_to_caller(caller);
}

/*
 * PostgreSQL never reuses the number of a dropped column, so queries that come and go would use up
 * the log's.  But a type that is not built in may be dropped, and no column of it may stay.
 */
static void
give_up_column(Oid log, AttrNumber column)
{
	if (get_atttype(log, column) < FirstNormalObjectId)
		rename_column(log, column, psprintf(SPARE_PREFIX "%d", column));
	else
		drop_part(log, column);
}

bool
change_log_reuse_column(Oid log, AttrNumber attribute, Oid type)
{
	const char *name;

	for (AttrNumber column = 1; (name = get_attname(log, column, true)) != NULL; column++)
	{
		if (strncmp(name, SPARE_PREFIX, strlen(SPARE_PREFIX)) == 0 &&
			get_atttype(log, column) == type)
		{
			rename_column(log, column, change_column_name(attribute));
			return true;
		}
	}
	return false;
}

/* Whoever is making a query has the log locked, so all its readers are known once we have it. */
void
change_log_trim(Oid log)
{
	ListCell *cell;

	if (change_log_reader(log) != NULL && unread_columns(log) == NIL)
		return;
	LockRelationOid(log, AccessExclusiveLock);
	if (change_log_reader(log) == NULL)
		change_log_drop(log);
	foreach(cell, unread_columns(log))
		give_up_column(log, (AttrNumber) lfirst_int(cell));
}
