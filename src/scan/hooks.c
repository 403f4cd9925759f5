/*
 * hooks.c
 *	  A matched statement is planned as one custom scan, without the stock
 *	  planner.  If memory cannot answer when it is run, the executor is handed
 *	  the stock plan instead, so that a fallback is in every way a stock run.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"

#include "catalog/inner_query.h"
#include "catalog/settings.h"
#include "compat/permissions.h"
#include "scan/analytics/batch_path.h"
#include "scan/analytics/block_scan.h"
#include "scan/hooks.h"
#include "scan/statements/admission.h"
#include "scan/statements/arguments.h"
#include "scan/statements/fallback.h"
#include "scan/statements/lateral.h"
#include "scan/statements/matcher.h"
#include "scan/statements/planner_notes.h"
#include "scan/statements/statement_scan.h"
#include "scan/stock_planner.h"
#include "storage/replay.h"

static ExecutorStart_hook_type next_executor_start;

/* The scan's columns belong to an entry that is there only to give EXPLAIN their names. */
static void
add_result_columns(PlannedStmt *planned, CustomScan *scan, const Query *query)
{
	RangeTblEntry *names = makeNode(RangeTblEntry);
	ListCell *cell;

	names->rtekind = RTE_RESULT;
	names->eref = makeAlias("weir", NIL);
	planned->rtable = lappend(planned->rtable, names);
	foreach(cell, query->targetList)
	{
		TargetEntry *target = flatCopyTargetEntry(lfirst(cell));

		if (target->resjunk)
			break;
		names->eref->colnames = lappend(names->eref->colnames,
										makeString(target->resname ? target->resname : "?column?"));
		scan->custom_scan_tlist = lappend(
			scan->custom_scan_tlist,
			makeTargetEntry((Expr *) makeVarFromTargetEntry(list_length(planned->rtable), target),
							target->resno, NULL, false));
		target->expr = (Expr *) makeVarFromTargetEntry(INDEX_VAR, target);
		scan->scan.plan.targetlist = lappend(scan->scan.plan.targetlist, target);
	}
}

/*
 * postgres_fdw has each request planned afresh, so its plans are made as cheaply as can be.  They
 * are never cached, so they need no dependencies.  It may rewind a cursor but never steps back, so
 * they need no Material node.
 */
static PlannedStmt *
plan_call(Call *call, bool for_fdw)
{
	Query *query = call->query;
	PlannedStmt *planned = makeNode(PlannedStmt);
	CustomScan *scan = statement_scan_make(call);

	planned->commandType = CMD_SELECT;
	planned->queryId = query->queryId;
	planned->canSetTag = query->canSetTag;
	planned->utilityStmt = query->utilityStmt;
	planned->stmt_location = query->stmt_location;
	planned->stmt_len = query->stmt_len;
	if (for_fdw)
		planned_add_relations(planned, query);
	else
		planned_add_query(planned, query);
	add_result_columns(planned, scan, query);
	planned->planTree = &scan->scan.plan;
	if (for_fdw)
		scan->flags |= CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	else if (may_scroll(call->cursor_options))
		planned->planTree = materialize_plan(planned->planTree);
	return planned;
}

/*
 * WHERE CURRENT OF needs the cursor's own scan of the table.  Without FOR
 * UPDATE it is promised to work only on a query as simple as this.
 */
static bool
may_be_updated_through(const Query *query, int options)
{
	return (options & CURSOR_OPT_FAST_PLAN) && !(options & CURSOR_OPT_HOLD) &&
		   list_length(query->jointree->fromlist) == 1 &&
		   IsA(linitial(query->jointree->fromlist), RangeTblRef) && !query->hasAggs &&
		   !query->hasWindowFuncs && !query->groupClause && !query->distinctClause &&
		   !query->sortClause;
}

static PlannedStmt *
weir_planner(Query *query, const char *text, int options, ParamListInfo parameters)
{
	bool for_fdw = is_for_postgres_fdw(text, options);
	Call *call;

	if (options & CURSOR_OPT_INNER_QUERY)
		return plan_with_paths(false, query, text, options, parameters);
	if (RecoveryInProgress())
		replay_summon_loader();
	if (!weir_enabled || (!weir_require && may_be_updated_through(query, options) && !for_fdw))
		return plan_unmatched(query, text, options, parameters);
	if ((call = match_query(query)) == NULL)
		return plan_with_lateral_calls(query, text, options, parameters);
	call->cursor_options = options;
	call->is_generic = parameters == NULL;
	return plan_call(call, for_fdw);
}

static void
start_executor(QueryDesc *query, int flags)
{
	if (query->plannedstmt->parallelModeNeeded)
		block_scan_prepare_parallel(query);
	(next_executor_start ? next_executor_start : standard_ExecutorStart)(query, flags);
}

/* Resetting the admission's context releases its pin.  The stock plan then lives there. */
static void
swap_in_stock_plan(QueryDesc *query, int flags, Call *call, Admission *refused)
{
	FallbackReason reason = refused->refusal;
	MemoryContext context = refused->context;
	MemoryContext previous;

	MemoryContextReset(context);
	if (weir_enabled && !(flags & EXEC_FLAG_EXPLAIN_ONLY))
	{
		if (weir_require)
			planned_check_permissions(query->plannedstmt);
		note_fallback(call, reason);
	}
	previous = MemoryContextSwitchTo(context);
	query->plannedstmt =
		fallback_plan(call, query->sourceText, query->params, flags & EXEC_FLAG_BACKWARD);
	MemoryContextSwitchTo(previous);
}

static void
start_call(QueryDesc *query, int flags, Call *call)
{
	Admission *admission = admit_before_start(call, query->snapshot);
	MemoryContext context = admission->context;
	MemoryContext previous = MemoryContextSwitchTo(context);

	if (admission->refusal == FALLBACK_NONE && !(flags & EXEC_FLAG_EXPLAIN_ONLY) &&
		!arguments_evaluate(call, query->params, admission->values))
		admission->refusal = FALLBACK_ARGUMENTS;
	MemoryContextSwitchTo(previous);

	if (admission->refusal == FALLBACK_NONE && weir_enabled)
		call->admission = admission;
	else
		swap_in_stock_plan(query, flags, call, admission);
	start_executor(query, flags);
	MemoryContextSetParent(context, query->estate->es_query_cxt);
}

static void
weir_executor_start(QueryDesc *query, int flags)
{
	Call *call = whole_statement_call(query->plannedstmt->planTree);

	if (call != NULL)
	{
		start_call(query, flags, call);
		return;
	}
	start_executor(query, flags);
	if (weir_require && !(flags & (EXEC_FLAG_EXPLAIN_ONLY | EXEC_FLAG_INNER_QUERY)))
		require_block_scans(query);
}

void
scan_install_hooks(void)
{
	call_register();
	statement_scan_register();
	lateral_install_hook();
	batch_paths_install();
	install_planner_hook(weir_planner);
	next_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = weir_executor_start;
}
