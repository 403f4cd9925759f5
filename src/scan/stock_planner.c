/*
 * stock_planner.c
 *	  Calls PostgreSQL's planner, or the next extension's, for what did not match.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/planmain.h"
#include "utils/guc.h"

#include "catalog/settings.h"
#include "scan/analytics/batch_path.h"
#include "scan/row_type_lock.h"
#include "scan/stock_planner.h"
#include "storage/attachment.h"
#include "stream/stream_am.h"

static planner_hook_type next_planner;

void
install_planner_hook(planner_hook_type hook)
{
	next_planner = planner_hook;
	planner_hook = hook;
}

bool
may_scroll(int options)
{
	return (options & CURSOR_OPT_SCROLL) ||
		   ((options & CURSOR_OPT_FAST_PLAN) && !(options & CURSOR_OPT_NO_SCROLL));
}

static bool
starts_with(const char *string, const char *prefix)
{
	return string != NULL && strncmp(string, prefix, strlen(prefix)) == 0;
}

bool
is_for_postgres_fdw(const char *text, int options)
{
	return (options & ~CURSOR_OPT_PARALLEL_OK) == CURSOR_OPT_FAST_PLAN &&
		   starts_with(application_name, "postgres_fdw") && starts_with(text, "DECLARE c");
}

Plan *
materialize_plan(Plan *plan)
{
	Plan *material = materialize_finished_plan(plan);
	ListCell *cell;

	/* As set_plan_references() would leave it */
	material->targetlist = NIL;
	foreach(cell, plan->targetlist)
	{
		TargetEntry *target = flatCopyTargetEntry(lfirst(cell));

		target->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, target);
		material->targetlist = lappend(material->targetlist, target);
	}
	return material;
}

static bool
may_read_blocks(const PlannedStmt *planned)
{
	ListCell *cell;

	foreach(cell, planned->relationOids)
	{
		if (relation_is_attached(lfirst_oid(cell)) || relation_is_stream(lfirst_oid(cell)))
			return true;
	}
	return false;
}

PlannedStmt *
plan_with_paths(bool batches, Query *query, const char *text, int options, ParamListInfo parameters)
{
	bool outer_wanted = batch_paths_wanted;
	List **outer_streams = called_streams;
	List *streams = NIL;
	PlannedStmt *volatile planned = NULL;

	batch_paths_wanted = batches;
	called_streams = &streams;
	PG_TRY();
	{
		planned =
			(next_planner ? next_planner : standard_planner)(query, text, options, parameters);
	}
	PG_FINALLY();
	{
		batch_paths_wanted = outer_wanted;
		called_streams = outer_streams;
	}
	PG_END_TRY();
	planned_add_stream_reads(planned, streams);
	return planned;
}

/* Some releases of postgres_fdw rewind a cursor, so it must scroll wherever stock's would. */
PlannedStmt *
plan_unmatched(Query *query, const char *text, int options, ParamListInfo parameters)
{
	bool scrolls = may_scroll(options);
	bool for_fdw = scrolls && weir_enabled && is_for_postgres_fdw(text, options);
	PlannedStmt *planned = plan_with_paths(!scrolls || for_fdw, query, text, options, parameters);

	if (for_fdw && planned->rowMarks == NIL && !ExecSupportsBackwardScan(planned->planTree) &&
		may_read_blocks(planned))
		planned->planTree = materialize_plan(planned->planTree);
	return planned;
}
