/*
 * plan_running.c
 *	  Recognises window functions that can go on from a checkpoint.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"

#include "continuous/planning/stage.h"
#include "plan/algebra/aggregates.h"

Ranking
ranking_of(Oid function)
{
	return function == F_ROW_NUMBER	 ? RANKING_ROW_NUMBER :
		   function == F_RANK_		 ? RANKING_RANK :
		   function == F_DENSE_RANK_ ? RANKING_DENSE_RANK :
									   RANKINGS;
}

static bool
frame_runs(int options)
{
	return (options & FRAMEOPTION_START_UNBOUNDED_PRECEDING) &&
		   (options & FRAMEOPTION_END_CURRENT_ROW) && !(options & FRAMEOPTION_EXCLUSION);
}

static Aggref *
window_call_as_aggregate(const WindowFunc *function)
{
	Aggref *call = aggregate_make(function->winfnoid, function->wintype, function->args);

	call->aggcollid = function->wincollid;
	call->inputcollid = function->inputcollid;
	call->aggfilter = function->aggfilter;
	return call;
}

RunningPlan *
plan_running(const Logical *window, const WindowClause *clause)
{
	RunningPlan *plan = palloc0(sizeof(RunningPlan));
	ListCell *cell;

	foreach(cell, window->exprs)
	{
		const WindowFunc *function = lfirst(cell);
		int result = list_nth_int(window->columns, foreach_current_index(cell));
		Ranking ranking = ranking_of(function->winfnoid);
		GroupCall *call = NULL;

		if (ranking != RANKINGS)
			plan->rankings[ranking] = lappend_int(plan->rankings[ranking], result);
		else if (!function->winagg || !frame_runs(clause->frameOptions) ||
				 (call = plan_stored_call(window_call_as_aggregate(function), result)) == NULL)
			return NULL;
		if (call == NULL)
			continue;
		plan->calls = lappend(plan->calls, call);
		plan->flow.reads = lappend(plan->flow.reads, call->call);
	}
	plan->by_rows = clause->frameOptions & FRAMEOPTION_ROWS;
	plan->rows_before = column_make(INT8OID, -1, InvalidOid, NULL)->varattno;
	plan->groups_before = column_make(INT8OID, -1, InvalidOid, NULL)->varattno;
	plan->flow.name = "Running";
	plan->flow.physical.kind = PHYSICAL_RUNNING;
	return plan;
}
