/*
 * stream_guards.c
 *	  Refuses DDL that a stream cannot follow.
 *
 * Most of it is caught as objects are made, which covers whatever command made
 * them, on the stream or on a table that it is a partition of.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/queries/result_guards.h"
#include "api/streams/stream_api.h"
#include "catalog/settings.h"
#include "catalog/stream_options.h"
#include "compat/compat.h"
#include "shmem/streams.h"
#include "stream/refusals.h"
#include "stream/stream_am.h"

static object_access_hook_type next_object_access;

static void
check_trigger(Oid relid, int16 type, Oid function)
{
	if (TRIGGER_FOR_ROW(type) && TRIGGER_FOR_AFTER(type))
		stream_refuse(get_rel_name(relid), RI_FKey_trigger_type(function) != RI_TRIGGER_NONE ?
											   REFUSE_FOREIGN_KEY :
											   REFUSE_ROW_TRIGGER);
}

static void
check_new_trigger(Oid trigger)
{
	Relation catalog = relation_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger));
	scan = systable_beginscan(catalog, TriggerOidIndexId, true, SnapshotSelf, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_trigger made = (Form_pg_trigger) GETSTRUCT(tuple);

		if (relation_is_stream(made->tgrelid))
			check_trigger(made->tgrelid, made->tgtype, made->tgfoid);
	}
	systable_endscan(scan);
	relation_close(catalog, AccessShareLock);
}

/* The query's position was lost when its stream became a table, so it would read every row again.
 */
static void
refuse_if_followed(Relation rel)
{
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		if (query_consumes(query, RelationGetRelid(rel)))
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot make \"%s\" a stream again while continuous query \"%s\" reads it",
					   RelationGetRelationName(rel), get_rel_name(query->result)),
				errdetail("The query's position was lost when the stream was detached."),
				errhint("Drop the query first, and create it again afterwards."));
	}
}

/* The table's rows are about to be copied into a new stream. */
static void
check_rewritten(Relation old)
{
	if (is_stream(old))
		stream_refuse(RelationGetRelationName(old), REFUSE_REWRITE);
	refuse_if_followed(old);
	for (int i = 0; old->trigdesc != NULL && i < old->trigdesc->numtriggers; i++)
		check_trigger(RelationGetRelid(old), old->trigdesc->triggers[i].tgtype,
					  old->trigdesc->triggers[i].tgfoid);
	if (RelationGetIndexList(old) != NIL)
		stream_refuse(RelationGetRelationName(old), REFUSE_INDEX);
}

/* Its catalog rows are not visible yet, but it is in the relcache. */
static void
check_new_relation(Oid relid)
{
	Relation rel = RelationIdGetRelation(relid);

	if (rel != NULL && is_stream(rel))
	{
		Relation named = OidIsValid(rel->rd_rel->relrewrite) ?
							 relation_open(rel->rd_rel->relrewrite, NoLock) :
							 rel;

		if (named->rd_rel->relkind == RELKIND_MATVIEW)
			stream_refuse(RelationGetRelationName(named), REFUSE_MATERIALIZED_VIEW);
		if (rel->rd_rel->relpersistence != RELPERSISTENCE_PERMANENT)
			stream_refuse(RelationGetRelationName(named), REFUSE_NOT_DURABLE);
		if (named != rel)
		{
			check_rewritten(named);
			relation_close(named, NoLock);
		}
	}
	if (rel != NULL)
		RelationClose(rel);
}

static void
check_dropped_column(Oid relid, int column)
{
	Relation rel = relation_open(relid, NoLock);

	if (stream_options(rel).event_time == column)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop the event time of stream \"%s\"", RelationGetRelationName(rel)),
				errhint("Reset the option weir.event_time first."));
	relation_close(rel, NoLock);
}

static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int column, void *arg)
{
	if (next_object_access)
		next_object_access(access, class, object, column, arg);
	if (access == OAT_DROP && class == AccessMethodRelationId)
		check_dropped_method(object);
	tables_note_access(access, class, object, column, arg);
	if (!weir_preloaded)
		return;
	if (access == OAT_POST_CREATE && class == TriggerRelationId)
		check_new_trigger(object);
	else if (access == OAT_POST_CREATE && class == RelationRelationId && column == 0)
		check_new_relation(object);
	else if (access == OAT_DROP && class == RelationRelationId &&
			 get_rel_relkind(object) == RELKIND_MATVIEW)
		query_forget_positions(object);
	else if (access == OAT_DROP && class == RelationRelationId && relation_is_stream(object))
	{
		if (column != 0)
			check_dropped_column(object, column);
		else
			recent_forget(MyDatabaseId, object);
	}
}

void
stream_guards_init(void)
{
	next_object_access = object_access_hook;
	object_access_hook = on_object_access;
	own_object_access_hook = next_object_access ? NULL : on_object_access;
}

static void
refuse_if_stream(const RangeVar *table, Refusal refusal)
{
	if (table != NULL && relation_is_stream(RangeVarGetRelid(table, NoLock, true)))
		stream_refuse(table->relname, refusal);
}

/* These would fail by themselves, but late, or with words that do not say why. */
void
stream_check_command(const Node *command)
{
	ListCell *cell;

	if (IsA(command, IndexStmt))
		refuse_if_stream(((const IndexStmt *) command)->relation, REFUSE_INDEX);
	else if (IsA(command, ClusterStmt))
		refuse_if_stream(((const ClusterStmt *) command)->relation, REFUSE_REWRITE);
	else if (IsA(command, CreateStmt) || IsA(command, CreateForeignTableStmt))
		result_check_parents(((const CreateStmt *) command)->inhRelations);
	else if (IsA(command, AlterTableStmt))
	{
		result_check_alteration((const AlterTableStmt *) command);

		/* The foreign keys of a new table come this way too. */
		foreach(cell, ((const AlterTableStmt *) command)->cmds)
		{
			Node *added = lfirst_node(AlterTableCmd, cell)->def;
			ListCell *each;

			if (added == NULL || (!IsA(added, ColumnDef) && !IsA(added, Constraint)))
				continue;
			foreach(each,
					IsA(added, ColumnDef) ? ((ColumnDef *) added)->constraints : list_make1(added))
				refuse_if_stream(lfirst_node(Constraint, each)->pktable, REFUSE_FOREIGN_KEY);
		}
	}
}
