/*
 * top_node.c
 *	  Plans and runs WeirTop: the first rows of an ORDER BY with a constant LIMIT.
 *	  Its scan tuple is the input's targets.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"

#include "scan/analytics/batch_node.h"
#include "scan/analytics/batch_path.h"

#define NODE_NAME "WeirTop"
#define MAX_BOUND 1000000

/* Memory for each row of the limit: the sort holds up to twice as many, in arrays that double. */
#define ROOM_FACTOR 4

static Plan *
plan_top(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *quals,
		 List *children)
{
	List *inputs = ((Plan *) linitial(children))->targetlist;
	CustomScan *plan =
		batch_plan_make(path, &top_node_methods, targets, get_tlist_exprs(inputs, true), children);
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, root->parse->sortClause)
		keys = lappend_int(keys, get_sortgroupclause_tle(lfirst(cell), inputs)->resno);
	plan->custom_private =
		list_make3(root->parse->sortClause, keys, linitial(path->custom_private));
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = NODE_NAME, .PlanCustomPath = plan_top};

static Path *
make_path(PlannerInfo *root, RelOptInfo *ordered, Path *input)
{
	CustomPath *path =
		batch_path_make(ordered, input->pathtarget, &path_methods, list_make1(input));
	double kept = Min(root->limit_tuples, input->rows);

	/* In a random order, so many rows are at some time among the best. */
	double sorted = kept * (1 + log(input->rows / kept));

	/* As for a stock sort, the rows are those that there would be without the limit. */
	path->path.rows = input->rows;
	path->path.pathkeys = root->sort_pathkeys;
	path->path.startup_cost = BATCH_NODE_COST + batch_input_cost(input) +
							  input->rows * 4 * VECTOR_COST +
							  sorted * 2 * cpu_operator_cost * log2(2 * kept);
	path->path.total_cost = path->path.startup_cost + input->rows * cpu_operator_cost;
	path->custom_private = list_make1(makeInteger((int) root->limit_tuples));
	return &path->path;
}

static void
add_ordered_path(PlannerInfo *root, RelOptInfo *ordered, Path *path)
{
	PathTarget *target = root->upper_targets[UPPERREL_ORDERED];

	add_path(ordered, path->pathtarget == target ?
						  path :
						  (Path *) create_projection_path(root, ordered, path, target));
}

static bool
has_constant_bound(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->limit_tuples > 0 && root->limit_tuples <= MAX_BOUND &&
		   query->limitOption != LIMIT_OPTION_WITH_TIES && IsA(query->limitCount, Const) &&
		   (query->limitOffset == NULL || IsA(query->limitOffset, Const));
}

void
offer_top_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *ordered)
{
	Path *input = batch_path_among(input_rel->pathlist);

	if (input == NULL || !enable_sort || root->sort_pathkeys == NIL || root->parse->hasTargetSRFs ||
		root->parse->setOperations != NULL || !has_constant_bound(root) ||
		ROOM_FACTOR * root->limit_tuples *
				(input->pathtarget->width + sizeof(Datum) * list_length(input->pathtarget->exprs)) >
			work_mem * 1024.0)
		return;
	add_ordered_path(root, ordered, make_path(root, ordered, input));

	if (ordered->consider_parallel && enable_gathermerge &&
		(input = batch_path_among(input_rel->partial_pathlist)) != NULL)
	{
		Path *partial = make_path(root, ordered, input);
		double rows = input_rel->rows;

		add_ordered_path(root, ordered,
						 (Path *) create_gather_merge_path(root, ordered, partial,
														   partial->pathtarget, root->sort_pathkeys,
														   NULL, &rows));
	}
}

static void
bound_sort(BatchNode *node)
{
	sort_set_bound(node->op,
				   intVal(lthird(((CustomScan *) node->base.ss.ps.plan)->custom_private)));
}

static void
begin_top(CustomScanState *state, EState *executor, int flags)
{
	BatchNode *node = (BatchNode *) state;
	const CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	SortPlan *sort;

	batch_node_begin(node, flags);
	sort = physical_make(PHYSICAL_SORT, batch_input_plan(node, 0, 1));
	sort->clauses = linitial(plan->custom_private);
	sort->keys = batch_node_columns(node, lsecond(plan->custom_private));
	batch_node_compile(node, &sort->physical);
	bound_sort(node);
}

static void
rescan_top(CustomScanState *state)
{
	batch_node_rescan(state);
	bound_sort((BatchNode *) state);
}

static void
explain_top(CustomScanState *state, List *ancestors, ExplainState *explain)
{
	BatchNode *node = (BatchNode *) state;

	batch_node_explain(node, "Sort Key", as_sort(node->op->plan)->keys, ancestors, explain);
}

static const CustomExecMethods exec_methods = {.CustomName = NODE_NAME,
											   .BeginCustomScan = begin_top,
											   .ExecCustomScan = batch_node_run,
											   .EndCustomScan = batch_node_end,
											   .ReScanCustomScan = rescan_top,
											   .ExplainCustomScan = explain_top};

static Node *
create_state(CustomScan *plan)
{
	return batch_node_make(sizeof(BatchNode), &exec_methods);
}

const CustomScanMethods top_node_methods = {NODE_NAME, create_state};
