/*
 * aggregate_node.c
 *	  Plans and runs WeirAggregate, a partial aggregate of batches.
 *
 * A stock Finalize Aggregate always stands above it, to combine what processes
 * and flushes give, to spill, and to do HAVING.  Its scan tuple is the input's
 * targets, which include the keys, and then the states.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "engine/operators/op.h"
#include "scan/analytics/batch_node.h"
#include "scan/analytics/batch_path.h"

#define NODE_NAME "WeirAggregate"
#define GROUP_OVERHEAD 48
#define STATE_BYTES 48

typedef struct Grouping
{
	List *clauses;
	List *keys;
	List *calls;		/* as written, and not partial */
	PathTarget *target; /* of the partial step */
	PathTarget *final;
	Node *having;
	AggSplit split; /* of the final step */
	bool is_plain;	/* there is no GROUP BY */
} Grouping;

static Aggref *
partial_call(const Aggref *call)
{
	Aggref *partial = copyObjectImpl(call);

	mark_partial_aggref(partial, AGGSPLIT_INITIAL_SERIAL);
	return partial;
}

static List *
call_inputs(const Aggref *call)
{
	return list_make2(get_tlist_exprs(call->args, true), call->aggfilter);
}

/* As make_partial_grouping_target(): the keys, then what the rest and HAVING are made from */
static bool
describe_grouping(Grouping *grouping, PlannerInfo *root)
{
	const PathTarget *final = grouping->final;
	List *others = grouping->having ? list_make1(grouping->having) : NIL;
	ListCell *cell;

	grouping->target = create_empty_pathtarget();
	foreach(cell, final->exprs)
	{
		Index ref = get_pathtarget_sortgroupref(final, foreach_current_index(cell));

		if (ref != 0 && get_sortgroupref_clause_noerr(ref, grouping->clauses) != NULL)
			add_column_to_pathtarget(grouping->target, lfirst(cell), ref);
		else
			others = lappend(others, lfirst(cell));
	}
	foreach(cell,
			pull_var_clause((Node *) others, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
												 PVC_INCLUDE_PLACEHOLDERS))
	{
		Aggref *call = lfirst(cell);

		if (IsA(call, GroupingFunc) ||
			(IsA(call, Aggref) &&
			 (call->aggfnoid >= FirstGenbkiObjectId || !is_vectorizable(call_inputs(call)))))
			return false;
		if (IsA(call, Aggref))
			grouping->calls = list_append_unique(grouping->calls, call);
		add_new_column_to_pathtarget(
			grouping->target, IsA(call, Aggref) ? (Expr *) partial_call(call) : lfirst(cell));
	}
	set_pathtarget_cost_width(root, grouping->target);
	return true;
}

static bool
keys_can_be_hashed(const Grouping *grouping)
{
	ListCell *key;
	ListCell *clause;
	KeySpec spec;

	forboth(key, grouping->keys, clause, grouping->clauses)
	{
		if (!key_spec_for_group(&spec, lfirst(key), lfirst(clause)))
			return false;
	}
	return grouping->is_plain || enable_hashagg;
}

/* The plan keeps the clauses, the keys' places, and the whole calls' types. */
static Plan *
plan_aggregate(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *quals,
			   List *children)
{
	List *clauses = linitial(path->custom_private);
	List *inputs = ((Plan *) linitial(children))->targetlist;
	List *columns = get_tlist_exprs(inputs, true);
	List *exprs = NIL;
	List *keys = NIL;
	List *types = NIL;
	CustomScan *plan;
	ListCell *cell;

	foreach(cell, clauses)
		keys = lappend_int(keys, get_sortgroupclause_tle(lfirst(cell), inputs)->resno);
	foreach(cell, lsecond(path->custom_private))
	{
		columns = lappend(columns, partial_call(lfirst(cell)));
		exprs = lappend(exprs, call_inputs(lfirst(cell)));
		types = lappend_oid(types, lfirst_node(Aggref, cell)->aggtype);
	}
	plan = batch_plan_make(path, &aggregate_node_methods, targets, columns, children);
	plan->custom_exprs = exprs;
	plan->custom_private = list_make3(clauses, keys, types);
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = NODE_NAME,
											   .PlanCustomPath = plan_aggregate};

static double
estimate_groups(PlannerInfo *root, const Grouping *grouping, double rows)
{
	return grouping->keys ? estimate_num_groups(root, grouping->keys, rows, NULL, NULL) : 1;
}

/* If the groups do not fit in memory, each is output at every flush: at worst once a row. */
static double
estimate_partial_rows(PlannerInfo *root, const Grouping *grouping, double rows)
{
	double groups = estimate_groups(root, grouping, rows);
	double fitting =
		(double) get_hash_memory_limit() /
		(grouping->target->width + GROUP_OVERHEAD + STATE_BYTES * list_length(grouping->calls));

	return clamp_row_est(groups <= fitting ? groups : Max(groups, rows * (1 - fitting / groups)));
}

static Path *
make_partial_path(PlannerInfo *root, RelOptInfo *grouped, const Grouping *grouping, Path *input)
{
	CustomPath *path = batch_path_make(grouped, grouping->target, &path_methods, list_make1(input));
	Cost per_row = 4 * VECTOR_COST * list_length(grouping->keys);
	Cost per_group =
		cpu_tuple_cost / 2 + 4 * cpu_operator_cost * (1 + list_length(grouping->calls));
	ListCell *cell;

	foreach(cell, grouping->calls)
		per_row += 2 * VECTOR_COST + vector_expression_cost(root, call_inputs(lfirst(cell)));
	path->path.rows = estimate_partial_rows(root, grouping, input->rows);
	path->path.startup_cost = BATCH_NODE_COST + batch_input_cost(input) + input->rows * per_row;
	path->path.total_cost = path->path.startup_cost + path->path.rows * per_group;
	path->custom_private = list_make2(grouping->clauses, grouping->calls);
	return &path->path;
}

static void
add_final_path(PlannerInfo *root, RelOptInfo *grouped, const Grouping *grouping, Path *partial,
			   double input_rows)
{
	AggStrategy strategy = grouping->is_plain ? AGG_PLAIN :
						   grouping->keys	  ? AGG_HASHED :
												AGG_SORTED;
	AggClauseCosts costs = {0};

	get_agg_clause_costs(root, grouping->split, &costs);
	add_path(grouped,
			 (Path *) create_agg_path(root, grouped, partial, grouping->final, strategy,
									  grouping->split, grouping->clauses, (List *) grouping->having,
									  &costs, estimate_groups(root, grouping, input_rows)));
}

static void
add_grouping_paths(PlannerInfo *root, RelOptInfo *input_rel, Path *input, RelOptInfo *grouped,
				   Grouping *grouping)
{
	if (!keys_can_be_hashed(grouping) || !describe_grouping(grouping, root) ||
		list_length(input->pathtarget->exprs) + list_length(grouping->calls) >
			MaxTupleAttributeNumber)
		return;
	add_final_path(root, grouped, grouping, make_partial_path(root, grouped, grouping, input),
				   input_rel->rows);

	if (grouped->consider_parallel && (input = batch_path_among(input_rel->partial_pathlist)))
	{
		Path *partial = make_partial_path(root, grouped, grouping, input);
		double rows = partial->rows * (partial->parallel_workers + 1);

		add_final_path(
			root, grouped, grouping,
			(Path *) create_gather_path(root, grouped, partial, grouping->target, NULL, &rows),
			input_rel->rows);
	}
}

void
offer_aggregate_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *grouped,
					  GroupPathExtraData *extra)
{
	Path *input = batch_path_among(input_rel->pathlist);
	Grouping grouping = {.clauses = planner_group_clauses(root),
						 .final = grouped->reltarget,
						 .having = extra->havingQual,
						 .split = AGGSPLIT_FINAL_DESERIAL,
						 .is_plain = root->parse->groupClause == NIL};

	if (input == NULL || IS_OTHER_REL(input_rel) || !(extra->flags & GROUPING_CAN_PARTIAL_AGG))
		return;
	grouping.keys = get_sortgrouplist_exprs(grouping.clauses, extra->targetList);
	add_grouping_paths(root, input_rel, input, grouped, &grouping);
}

void
offer_distinct_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *distinct)
{
	Path *input = batch_path_among(input_rel->pathlist);
	Grouping grouping = {.clauses = root->parse->distinctClause, .split = AGGSPLIT_SIMPLE};

	if (input == NULL || root->parse->hasDistinctOn)
		return;
	grouping.final = input->pathtarget;
	grouping.keys = get_sortgrouplist_exprs(grouping.clauses, root->processed_tlist);
	add_grouping_paths(root, input_rel, input, distinct, &grouping);
}

/* Turns a partial call back into the call as written, with arguments from the scan tuple */
static Aggref *
restore_call(const Aggref *partial, List *inputs, Oid type)
{
	Aggref *call = copyObjectImpl(partial);
	ListCell *arg;
	ListCell *input;

	forboth(arg, call->args, input, linitial(inputs))
		lfirst_node(TargetEntry, arg)->expr = lfirst(input);
	call->aggfilter = lsecond(inputs);
	call->aggsplit = AGGSPLIT_SIMPLE;
	call->aggtype = type;
	return call;
}

static void
begin_aggregate(CustomScanState *state, EState *executor, int flags)
{
	BatchNode *node = (BatchNode *) state;
	const CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	int first = list_length(plan->custom_scan_tlist) - list_length(plan->custom_exprs);
	AggregatePlan *aggregate;

	batch_node_begin(node, flags);
	aggregate = physical_make(PHYSICAL_PARTIAL_AGGREGATE, batch_input_plan(node, 0, 1));
	aggregate->clauses = linitial(plan->custom_private);
	aggregate->keys = batch_node_columns(node, lsecond(plan->custom_private));
	for (int i = 0; i < list_length(plan->custom_exprs); i++)
	{
		const TargetEntry *column = list_nth(plan->custom_scan_tlist, first + i);

		aggregate->calls = lappend(
			aggregate->calls, restore_call((Aggref *) column->expr, list_nth(plan->custom_exprs, i),
										   list_nth_oid(lthird(plan->custom_private), i)));
		aggregate->physical.columns = lappend_int(aggregate->physical.columns, column->resno);
	}
	batch_node_compile(node, &aggregate->physical);
}

static void
explain_aggregate(CustomScanState *state, List *ancestors, ExplainState *explain)
{
	BatchNode *node = (BatchNode *) state;

	batch_node_explain(node, "Group Key", as_aggregate(node->op->plan)->keys, ancestors, explain);
}

static const CustomExecMethods exec_methods = {.CustomName = NODE_NAME,
											   .BeginCustomScan = begin_aggregate,
											   .ExecCustomScan = batch_node_run,
											   .EndCustomScan = batch_node_end,
											   .ReScanCustomScan = batch_node_rescan,
											   .ExplainCustomScan = explain_aggregate};

static Node *
create_state(CustomScan *plan)
{
	return batch_node_make(sizeof(BatchNode), &exec_methods);
}

const CustomScanMethods aggregate_node_methods = {NODE_NAME, create_state};
