/*
 * matview_refresh.c
 *	  REFRESH MATERIALIZED VIEW of a view that a continuous query keeps.
 *
 * The command promises that the view then has all that the transaction can see.  Usually it is
 * enough to wait for the query, which blocks no reader.  Otherwise PostgreSQL refreshes the view,
 * and the query starts afresh, since its state no longer describes the view's rows.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "api/queries/matviews.h"
#include "api/queries/query_api.h"
#include "capture/capture.h"
#include "catalog/confine.h"
#include "catalog/settings.h"
#include "compat/compat.h"
#include "compat/matviews.h"
#include "continuous/running/restore.h"

static bool
may_have_changed(Oid relid)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (LOCKMODE mode = RowExclusiveLock; mode <= AccessExclusiveLock; mode++)
	{
		if (lock_is_held(&tag, mode))
			return true;
	}
	return false;
}

/* No step can show this transaction its own changes, or get past its locks and its snapshot. */
static bool
can_wait_for(const ContinuousQuery *query, bool is_top_level)
{
	ListCell *each;
	ListCell *cell;

	if (query_is_stopped(query) ||
		(IsolationUsesXactSnapshot() && IsInTransactionBlock(is_top_level)))
		return false;
	foreach(each, query_with_sources(query))
	{
		const ContinuousQuery *link = lfirst(each);

		foreach(cell, lcons_oid(link->result, list_copy(link->inputs)))
		{
			if (may_have_changed(lfirst_oid(cell)))
				return false;
		}
	}
	return true;
}

static void
warn_of_stopped_sources(const ContinuousQuery *query)
{
	ListCell *cell;

	for_each_from(cell, query_with_sources(query), 1)
	{
		const ContinuousQuery *source = lfirst(cell);

		if (query_is_stopped(source))
			ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("materialized view \"%s\" waits for \"%s\", which is not running",
						   get_rel_name(query->result), get_rel_name(source->result)),
					errhint("The view weir.queries shows why."));
	}
}

static void
attempt_sync(void *unused)
{
	sync_queries();
}

/*
 * Returns false if the query has stopped or ended meanwhile, or if the wait cannot end, as when one
 * of our locks holds up the runner.
 */
static bool
wait_for_query(Oid view)
{
	const ContinuousQuery *query;

	if (attempt_and_undo(attempt_sync, NULL) != NULL)
		return false;
	AcceptInvalidationMessages();
	if ((query = query_of_result(view)) == NULL || query_is_stopped(query))
		return false;
	warn_of_stopped_sources(query);
	return true;
}

static List *
refresh_as_change(const ContinuousQuery *query)
{
	return list_make1(query_change(query, NULL));
}

/* A job that was left running must neither fail nor throw away what only the view still has. */
static bool
would_lose_by_refresh(Oid view)
{
	const ContinuousQuery *query = query_lock_anchor(view);
	const char *obstacle = query ? queries_recompute_obstacle(refresh_as_change(query)) : NULL;

	if (obstacle != NULL)
		ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("materialized view \"%s\" is left as its continuous query last wrote it",
					   get_rel_name(view)),
				errdetail("It cannot be computed again. %s", obstacle),
				errhint("While the query runs, REFRESH in a transaction of its own waits for it."));
	return obstacle != NULL;
}

/* All of a restore's data has come by now.  If some is amiss, the anchor's refresh says so. */
static void
start_restored(const ContinuousQuery *query)
{
	if (object_ownercheck(RelationRelationId, query->anchor, GetUserId()))
		run_command(psprintf("REFRESH MATERIALIZED VIEW %s", qualified_name(query->anchor)));
}

/* Without the dump's rows the view is refreshed, and the dump's state must not be taken for its. */
static bool
keep_restored_rows(const ContinuousQuery *query)
{
	Oid view = query->result;

	lock_restores_for(query);
	query = query_lock_companions(query->anchor);
	if (!query->is_restored && !restore_has_result(query))
	{
		query_forget_position(query, query->state_log);
		return false;
	}
	matview_mark_populated(view);
	start_restored(query);
	return true;
}

bool
matview_before_refresh(const RefreshMatViewStmt *command, bool is_top_level)
{
	const ContinuousQuery *query =
		query_of_result(RangeVarGetRelid(command->relation, NoLock, true));
	Oid view;

	/* PostgreSQL refuses the command in a read-only transaction. */
	if (query == NULL || XactReadOnly || IsInParallelMode() ||
		get_rel_relkind(query->result) != RELKIND_MATVIEW)
		return false;
	view = matview_find_to_refresh(command->relation, AccessShareLock);
	if ((query = query_of_result(view)) == NULL)
		return false;
	if (command->skipData)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot empty \"%s\", which a continuous query keeps", get_rel_name(view)),
			errhint(
				"End the query first, with ALTER MATERIALIZED VIEW ... RESET (weir.continuous)."));
	if (!query->is_restored)
		return keep_restored_rows(query);
	if (!(can_wait_for(query, is_top_level) && wait_for_query(view)) &&
		!would_lose_by_refresh(view))
		return false;
	matview_mark_populated(view);
	return true;
}

/* The view may also have been made continuous while the command waited for its lock. */
void
matview_after_refresh(const RefreshMatViewStmt *command)
{
	const ContinuousQuery *query;

	CommandCounterIncrement();
	query = query_of_result(RangeVarGetRelid(command->relation, NoLock, true));
	if (query != NULL && query->is_restored)
		queries_recompute(refresh_as_change(query));
	else if (query != NULL)
		start_restored(query);
}

/*
 * Without the preloaded library there is no utility hook, and a query or a follower would go on
 * from rows that the view no longer has.  The list of queries is not kept current then either.
 */
WEIR_FUNCTION(weir_before_refresh);
Datum
weir_before_refresh(PG_FUNCTION_ARGS)
{
	const Node *command;
	const ContinuousQuery *query;
	Oid view;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("weir.before_refresh must be called as an event trigger"));
	command = ((EventTriggerData *) fcinfo->context)->parsetree;
	if (weir_preloaded || !IsA(command, RefreshMatViewStmt))
		PG_RETURN_VOID();
	view = RangeVarGetRelid(((const RefreshMatViewStmt *) command)->relation, NoLock, true);
	if ((query = query_of_result(view)) != NULL && get_rel_name(query->anchor) != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot refresh \"%s\" while weir is not preloaded", get_rel_name(view)),
				errdetail("A continuous query keeps it, and would miss the change."),
				errhint("Add weir to shared_preload_libraries, or end the query with DROP VIEW %s.",
						qualified_name(query->definition)));
	capture_reset(view);
	PG_RETURN_VOID();
}
