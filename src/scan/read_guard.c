/*
 * read_guard.c
 *	  Finds queries that would drop rows of weir.read unseen.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/snapmgr.h"

#include "compat/compat.h"
#include "scan/read_guard.h"

/* In a query's es_top_eflags, far above PostgreSQL's own */
#define FLAG_HAS_RUN (1 << 29)
#define FLAG_HAS_ENDED (1 << 30)

static Oid read_function;
static ExecutorRun_hook_type next_executor_run;
static ExecutorFinish_hook_type next_executor_finish;

static void
refuse_partial_read(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot take only some of the rows of weir.read"),
			errdetail_internal("%s", detail),
			errhint("The consumer would lose the others. Pass max_rows instead."));
}

static bool
is_limited(const Query *query)
{
	return query->limitCount != NULL || query->limitOffset != NULL;
}

static bool
reads_cte(Node *node, void *name)
{
	if (node != NULL && IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_CTE &&
			   strcmp(((RangeTblEntry *) node)->ctename, name) == 0;
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, reads_cte, name, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, reads_cte, name);
}

static bool
limits_cte(Node *node, void *name)
{
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, limits_cte, name);
	return (is_limited((Query *) node) && reads_cte(node, name)) ||
		   query_tree_walker((Query *) node, limits_cte, name, 0);
}

/* CTEs are planned in order, and before the rest of their query. */
static bool
limits_current_cte(PlannerInfo *root)
{
	int planned = list_length(root->cte_plan_ids);

	return planned < list_length(root->parse->cteList) &&
		   limits_cte((Node *) root->parse,
					  list_nth_node(CommonTableExpr, root->parse->cteList, planned)->ctename);
}

void
read_guard_check_plan(PlannerInfo *root)
{
	for (; root != NULL; root = root->parent_root)
	{
		if (is_limited(root->parse) || root->tuple_fraction >= 1 || limits_current_cte(root))
			refuse_partial_read("It is under LIMIT, OFFSET or EXISTS.");
	}
}

static bool
calls_read(Node *node, void *context)
{
	return (node != NULL && IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == read_function) ||
		   expression_tree_walker(node, calls_read, context);
}

static bool
is_read(const PlanState *node)
{
	if (IsA(node, FunctionScanState))
		return calls_read((Node *) ((FunctionScan *) node->plan)->functions, NULL);
	return IsA(node, ProjectSetState) && calls_read((Node *) node->plan->targetlist, NULL);
}

static bool
contains_read(PlanState *node, void *context)
{
	return is_read(node) || planstate_tree_walker(node, contains_read, context);
}

static bool
stopped_early(PlanState *node, void *context)
{
	if (is_read(node))
		return (IsA(node, ProjectSetState) ? ((ProjectSetState *) node)->pending_srf_tuples :
											 !TupIsNull(((ScanState *) node)->ss_ScanTupleSlot)) &&
			   !TupIsNull(ExecProcNode(node));

	/* A join may stop as soon as no other row can match. */
	if (IsA(node, MergeJoinState) || IsA(node, HashJoinState))
		return false;
	if (IsA(node, NestLoopState))
		return stopped_early(outerPlanState(node), context);
	return planstate_tree_walker(node, stopped_early, context);
}

static void
run_executor(QueryDesc *query, ScanDirection direction, uint64 count MORE_RUN_PARAMETERS)
{
	EState *executor = query->estate;

	(next_executor_run ? next_executor_run : standard_ExecutorRun)(query, direction,
																   count MORE_RUN_ARGUMENTS);
	if (ScanDirectionIsForward(direction))
		executor->es_top_eflags |=
			FLAG_HAS_RUN | (count == 0 || executor->es_processed < count ? FLAG_HAS_ENDED : 0);
}

/* Did the query stop before its last row, as a cursor that is closed early or SELECT INTO does? */
static bool
has_rows_left(QueryDesc *query)
{
	return (query->estate->es_top_eflags & (FLAG_HAS_RUN | FLAG_HAS_ENDED)) == FLAG_HAS_RUN &&
		   contains_read(query->planstate, NULL) && !TupIsNull(ExecProcNode(query->planstate));
}

static void
finish_executor(QueryDesc *query)
{
	MemoryContext previous = MemoryContextSwitchTo(query->estate->es_query_cxt);

	PushActiveSnapshot(query->estate->es_snapshot);
	query->estate->es_direction = ForwardScanDirection;
	if (has_rows_left(query) || stopped_early(query->planstate, NULL))
		refuse_partial_read("The query ended before its last row.");
	PopActiveSnapshot();
	MemoryContextSwitchTo(previous);
	(next_executor_finish ? next_executor_finish : standard_ExecutorFinish)(query);
}

/* The hooks are installed at the first call, so that other sessions do not pay for them. */
void
read_guard_watch(Oid function)
{
	if (!OidIsValid(read_function))
	{
		next_executor_run = ExecutorRun_hook;
		ExecutorRun_hook = run_executor;
		next_executor_finish = ExecutorFinish_hook;
		ExecutorFinish_hook = finish_executor;
	}
	read_function = function;
}
