/*
 * batch_path.c
 *	  The planner's hooks, and what the kinds of path share.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"

#include "catalog/settings.h"
#include "scan/analytics/batch_node.h"
#include "scan/analytics/batch_path.h"
#include "scan/analytics/block_scan.h"

/* An expression's cost on vectors, over its cost row by row.  Few functions have a kernel. */
#define VECTOR_EXPRESSION_FACTOR 0.5

bool batch_paths_wanted;

static set_rel_pathlist_hook_type next_rel_hook;
static set_join_pathlist_hook_type next_join_hook;
static create_upper_paths_hook_type next_upper_hook;

/* How many of the path's rows come as batches */
static double
rows_in_batches(const Path *path)
{
	const CustomPath *custom = (const CustomPath *) path;
	double all = 0;
	double batched = 0;
	ListCell *cell;

	check_stack_depth();
	if (IsA(path, ProjectionPath))
		batched = rows_in_batches(((const ProjectionPath *) path)->subpath);
	else if (IsA(path, CustomPath) &&
			 (custom->methods == &scan_path_methods || custom->methods == &join_path_methods))
		batched = intVal(linitial(custom->custom_private)) ? Max(path->rows, 1) : 0;
	else if (IsA(path, AppendPath))
	{
		foreach(cell, ((const AppendPath *) path)->subpaths)
		{
			all += Max(((Path *) lfirst(cell))->rows, 1);
			batched += rows_in_batches(lfirst(cell));
		}
		return batched > 0 ? Max(path->rows, 1) * batched / all : 0;
	}
	return batched > 0 && is_vectorizable(path->pathtarget->exprs) ? batched : 0;
}

Path *
batch_path_among(List *paths)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		if (((Path *) lfirst(cell))->param_info == NULL && rows_in_batches(lfirst(cell)) > 0)
			return lfirst(cell);
	}
	return NULL;
}

Cost
batch_input_cost(const Path *path)
{
	double batched = Min(rows_in_batches(path), path->rows);
	Cost by_row =
		cpu_tuple_cost + (1 - VECTOR_EXPRESSION_FACTOR) * path->pathtarget->cost.per_tuple;

	return Max(path->total_cost - batched * by_row, path->startup_cost) +
		   (path->rows - batched) * cpu_operator_cost * list_length(path->pathtarget->exprs);
}

Cost
vector_expression_cost(PlannerInfo *root, void *exprs)
{
	QualCost cost;

	cost_qual_eval_node(&cost, exprs, root);
	return cost.per_tuple * (is_vectorizable(exprs) ? VECTOR_EXPRESSION_FACTOR : 1);
}

bool
may_use_batches(const PlannerInfo *root)
{
	return batch_paths_wanted && weir_enabled && weir_enable_scan && root->rowMarks == NIL &&
		   (root->parse->commandType == CMD_SELECT || root->parse->commandType == CMD_INSERT);
}

CustomPath *
batch_path_make(RelOptInfo *rel, PathTarget *target, const CustomPathMethods *methods, List *inputs)
{
	CustomPath *path = makeNode(CustomPath);
	ListCell *cell;

	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.pathtarget = target;
	path->path.parallel_safe = rel->consider_parallel;
	path->path.parallel_workers = inputs ? ((Path *) linitial(inputs))->parallel_workers : 0;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->custom_paths = inputs;
	path->methods = methods;
	foreach(cell, inputs)
	{
		path->path.parallel_safe &= ((Path *) lfirst(cell))->parallel_safe;
		path_add_disabled(&path->path, lfirst(cell));
	}
	return path;
}

CustomScan *
batch_plan_make(const CustomPath *path, const CustomScanMethods *methods, List *targets,
				List *columns, List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	ListCell *cell;

	plan->scan.plan.targetlist = targets;
	plan->flags = path->flags;
	plan->custom_plans = children;
	plan->methods = methods;
	foreach(cell, columns)
		plan->custom_scan_tlist =
			lappend(plan->custom_scan_tlist,
					makeTargetEntry(copyObjectImpl(lfirst(cell)),
									(AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	return plan;
}

static void
on_relation(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *rte)
{
	if (next_rel_hook)
		next_rel_hook(root, rel, index, rte);
	offer_scan_paths(root, rel, index, rte);
}

static void
on_join(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer, RelOptInfo *inner, JoinType type,
		JoinPathExtraData *extra)
{
	if (next_join_hook)
		next_join_hook(root, joinrel, outer, inner, type, extra);
	if (may_use_batches(root))
		offer_join_paths(root, joinrel, outer, inner, type, extra);
}

static void
on_upper_relation(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
				  void *extra)
{
	if (next_upper_hook)
		next_upper_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_GROUP_AGG && may_use_batches(root))
		offer_aggregate_paths(root, input, output, extra);
	else if (stage == UPPERREL_DISTINCT && may_use_batches(root))
		offer_distinct_paths(root, input, output);
	else if (stage == UPPERREL_ORDERED && may_use_batches(root))
		offer_top_paths(root, input, output);
}

void
batch_paths_install(void)
{
	RegisterCustomScanMethods(&block_scan_methods);
	RegisterCustomScanMethods(&join_node_methods);
	RegisterCustomScanMethods(&aggregate_node_methods);
	RegisterCustomScanMethods(&top_node_methods);
	next_rel_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = on_relation;
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = on_join;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = on_upper_relation;
}
