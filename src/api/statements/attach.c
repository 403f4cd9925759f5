/*
 * attach.c
 *	  weir.attach, weir.detach and weir.detach_all.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/streams/stream_api.h"
#include "catalog/declaration.h"
#include "catalog/settings.h"
#include "compat/compat.h"
#include "storage/access_method.h"
#include "storage/attachment.h"
#include "storage/journal.h"
#include "stream/stream_am.h"

/*
 * Checks privileges before it locks.  Otherwise anyone could queue for an exclusive lock on any
 * table.
 */
static Relation
open_exclusively(Oid relid, const char *command, bool check_owner)
{
	PreventCommandIfReadOnly(command);
	PreventCommandIfParallelMode(command);
	if (check_owner)
		require_owner(relid);
	LockRelationOid(relid, AccessExclusiveLock);
	require_relation(relid);
	if (check_owner)
		require_owner(relid);
	return relation_open(relid, NoLock);
}

static void
check_attachable(Relation rel)
{
	char kind = rel->rd_rel->relkind;

	if ((kind != RELKIND_RELATION && kind != RELKIND_MATVIEW) || IsCatalogRelation(rel) ||
		RelationGetRelid(rel) == declarations_relid())
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot attach \"%s\"", RelationGetRelationName(rel)),
				errhint("Only a user's table or materialized view can be attached."));
	if (rel->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot attach temporary table \"%s\"", RelationGetRelationName(rel)),
				errhint("Workers cannot read a temporary table; use an unlogged one."));
	if (is_stream(rel))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot attach stream \"%s\"", RelationGetRelationName(rel)),
			errhint(
				"Statements are accelerated over tables. A SELECT of a stream reads its blocks as it is."));
	if (rel->rd_rel->relam != HEAP_TABLE_AM_OID)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot attach \"%s\" in place, because it is not a heap table",
					   RelationGetRelationName(rel)),
				errhint("Rewrite it with ALTER TABLE ... SET ACCESS METHOD weir."));
}

/* Returns false if the table was attached already. */
static bool
attach_table(Oid relid)
{
	Relation rel;
	bool changes;

	if (relation_is_attached(relid))
	{
		require_owner(relid);
		return false;
	}
	rel = open_exclusively(relid, "weir.attach()", true);
	if ((changes = !relation_is_attached(relid)))
	{
		check_attachable(rel);
		CheckTableNotInUse(rel, "attach");
		relation_set_access_method(rel, access_method_oid());
		journal_note_ddl();
	}
	relation_close(rel, NoLock);
	return changes;
}

void
attach_with_notice(const List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		if (attach_table(lfirst_oid(cell)))
			ereport(NOTICE, errmsg("attached table \"%s\"", get_rel_name(lfirst_oid(cell))));
	}
}

void
attach_where_possible(const List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		Relation rel = relation_open(lfirst_oid(cell), AccessShareLock);
		bool possible = rel->rd_rel->relkind == RELKIND_RELATION &&
						rel->rd_rel->relam == HEAP_TABLE_AM_OID &&
						rel->rd_rel->relpersistence != RELPERSISTENCE_TEMP &&
						object_ownercheck(RelationRelationId, lfirst_oid(cell), GetUserId());

		relation_close(rel, NoLock);
		if (possible)
			attach_with_notice(list_make1_oid(lfirst_oid(cell)));
	}
}

static void
detach_table(Oid relid, bool check_owner)
{
	Relation rel = open_exclusively(relid, "weir.detach()", check_owner);

	if (relation_is_attached(relid))
	{
		CheckTableNotInUse(rel, "detach");
		table_check_detach(relid);

		/* Since 17 a partitioned table can name a method for its future partitions. */
		relation_set_access_method(rel, rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ?
											InvalidOid :
											HEAP_TABLE_AM_OID);
		journal_note_ddl();
	}
	relation_close(rel, NoLock);
	if (!relation_is_stream(relid))
		return;

	/* Our lock ensures that the name still means this table. */
	run_command(psprintf("ALTER TABLE ONLY %s SET ACCESS METHOD heap", qualified_name(relid)));
	stream_clear_labels(relid);
}

void
detach_all_tables(bool check_owner)
{
	ListCell *cell;

	foreach(cell, attached_relations())
		detach_table(lfirst_oid(cell), check_owner);

	/* A partitioned table that names the streams' method would be dropped with it. */
	foreach(cell, check_owner ? NIL : relations_using_method(STREAM_METHOD))
	{
		Relation rel = open_exclusively(lfirst_oid(cell), "DROP EXTENSION", false);

		if (!is_stream(rel))
			relation_set_access_method(rel, InvalidOid);
		relation_close(rel, NoLock);
	}
}

/* The table, and if it is partitioned all that are below it */
static List *
with_partitions(Oid relid)
{
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return list_make1_oid(relid);
	require_owner(relid);
	LockRelationOid(relid, ShareUpdateExclusiveLock);
	return find_all_inheritors(relid, AccessShareLock, NULL);
}

WEIR_FUNCTION(weir_attach);
Datum
weir_attach(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	require_preload();
	foreach(cell, with_partitions(PG_GETARG_OID(0)))
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
			(void) attach_table(lfirst_oid(cell));
	}
	PG_RETURN_VOID();
}

WEIR_FUNCTION(weir_detach);
Datum
weir_detach(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	foreach(cell, with_partitions(PG_GETARG_OID(0)))
	{
		require_owner(lfirst_oid(cell));
		if (relation_is_attached(lfirst_oid(cell)) || relation_is_stream(lfirst_oid(cell)))
			detach_table(lfirst_oid(cell), true);
	}
	PG_RETURN_VOID();
}

WEIR_FUNCTION(weir_detach_all);
Datum
weir_detach_all(PG_FUNCTION_ARGS)
{
	detach_all_tables(true);
	PG_RETURN_VOID();
}
