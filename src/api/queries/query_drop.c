/*
 * query_drop.c
 *	  Finishes a command that has dropped one of a query's result and its definition.
 *
 * Neither depends on the other in a way that would do.  DROP VIEW of the definition keeps the
 * result, while a cascade to it takes the result along, as it would a materialized view.  And
 * pg_dump makes a materialized view after the data if it is grouped by a primary key.  The query's
 * streams must come before the data, so they cannot depend on such a view.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "api/queries/query_api.h"
#include "compat/compat.h"
#include "stream/stream_am.h"

typedef struct Droppable
{
	Oid result;
	Oid definition;
	Oid schema;	   /* the definition's, which need not be the result's in a query of 0.1.0 */
	bool is_named; /* the command is DROP VIEW of the definition */
} Droppable;

static DropBehavior
behavior_of(const Node *command)
{
	ListCell *cell;

	if (IsA(command, DropStmt))
		return ((const DropStmt *) command)->behavior;
	if (IsA(command, DropOwnedStmt))
		return ((const DropOwnedStmt *) command)->behavior;
	foreach(cell, IsA(command, AlterTableStmt) ? ((const AlterTableStmt *) command)->cmds : NIL)
	{
		if (lfirst_node(AlterTableCmd, cell)->behavior == DROP_CASCADE)
			return DROP_CASCADE;
	}
	return DROP_RESTRICT;
}

static List *
named_views(const Node *command)
{
	const DropStmt *drop = (const DropStmt *) command;
	List *views = NIL;
	ListCell *cell;

	foreach(cell, IsA(command, DropStmt) && drop->removeType == OBJECT_VIEW ? drop->objects : NIL)
		views = lappend_oid(views,
							RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true));
	return views;
}

List *
queries_before_drop(const Node *command)
{
	List *named = named_views(command);
	List *queries = NIL;
	ListCell *cell;

	if (!IsA(command, DropStmt) && !IsA(command, DropOwnedStmt) &&
		behavior_of(command) != DROP_CASCADE)
		return NIL;
	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);
		Droppable *each = palloc(sizeof(Droppable));

		*each = (Droppable){query->result, query->definition, get_rel_namespace(query->definition),
							list_member_oid(named, query->definition)};
		queries = lappend(queries, each);
	}
	return queries;
}

static bool
exists(Oid relid)
{
	return get_rel_relkind(relid) != '\0';
}

/*
 * The relation that must go since the other has, or InvalidOid.  Another transaction may have ended
 * or replaced the query meanwhile, so the drop counts only if we hold its lock.
 */
static Oid
left_behind(const Droppable *query, DropBehavior behavior)
{
	LOCKTAG tag;

	if (exists(query->definition))
		return exists(query->result) ? InvalidOid : query->definition;
	SET_LOCKTAG_RELATION(tag, MyDatabaseId, query->definition);
	return behavior == DROP_CASCADE && !query->is_named && exists(query->result) &&
				   get_namespace_name(query->schema) != NULL &&
				   lock_is_held(&tag, AccessExclusiveLock) &&
				   query_of_result(query->result) == NULL ?
			   query->result :
			   InvalidOid;
}

/* Returns whether it dropped any.  That can cascade to the definitions of other queries. */
static bool
drop_left_behind(const List *queries, DropBehavior behavior)
{
	bool has_dropped = false;
	ListCell *cell;

	foreach(cell, queries)
	{
		const Droppable *query = lfirst(cell);
		ObjectAddress object = {RelationRelationId, left_behind(query, behavior), 0};

		if (!OidIsValid(object.objectId))
			continue;
		LockRelationOid(object.objectId, AccessExclusiveLock);
		if (!exists(object.objectId))
			continue;
		if (object.objectId == query->result)
			ereport(NOTICE, errmsg("drop cascades to %s", getObjectDescription(&object, false)));
		performDeletion(&object, behavior, 0);
		CommandCounterIncrement();
		has_dropped = true;
	}
	return has_dropped;
}

/*
 * No query fills their queues any longer, so they must follow the result as an ordinary table.  The
 * runner pauses those that cannot.
 */
static void
restart_followers(Oid result)
{
	const char *cause = psprintf("the query of %s", get_rel_name(result));
	List *changes = NIL;
	ListCell *cell;

	foreach(cell, relation_is_stream(result) ? NIL : continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);
		QueryChange *change = query_change(query, cause);

		if (query->is_restored && query->options.follows_tables &&
			list_member_oid(query->inputs, result) && !list_member_oid(query->tables, result) &&
			object_ownercheck(RelationRelationId, result, query->owner) &&
			queries_recompute_obstacle(list_make1(change)) == NULL)
			changes = lappend(changes, change);
	}
	queries_recompute(changes);
}

void
queries_after_drop(const Node *command, const List *queries)
{
	ListCell *cell;

	if (queries == NIL)
		return;
	CommandCounterIncrement();
	while (drop_left_behind(queries, behavior_of(command)))
		CHECK_FOR_INTERRUPTS();
	foreach(cell, queries)
	{
		const Droppable *query = lfirst(cell);

		if (query->is_named && exists(query->result))
			restart_followers(query->result);
	}
}
