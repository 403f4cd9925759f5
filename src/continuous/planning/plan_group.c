/*
 * plan_group.c
 *	  Plans aggregates: how each call is kept current, and the slices that
 *	  hopping windows share.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_oper.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "continuous/planning/stage.h"
#include "continuous/time/current_time.h"
#include "continuous/time/state_ttl.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"

static int64
common_divisor(int64 a, int64 b)
{
	return b == 0 ? a : common_divisor(b, a % b);
}

static bool
can_slice(const Stage *stage, List *keys, List *calls)
{
	int start = stage->plan->kind == PHYSICAL_HOP && window_is_fixed(&as_hop(stage->plan)->spec) ?
					as_flow(stage->plan)->number :
					0;
	ListCell *cell;

	if (start == 0 || !stage->only_adds || keys == NIL ||
		bms_is_member(start, expr_columns(calls)) || !is_timeless(keys))
		return false;
	foreach(cell, keys)
	{
		if (bms_is_member(start, expr_columns(lfirst(cell))) &&
			bms_num_members(expr_columns(lfirst(cell))) > 1)
			return false;
	}
	foreach(cell, calls)
	{
		if (!aggregate_can_combine(lfirst(cell)))
			return false;
	}
	return true;
}

/* Returns the calls that add the slices up. */
static List *
aggregate_slices(AggregatePlan *slices, List *calls)
{
	List *combining = NIL;
	ListCell *cell;

	slices->flushes = true;
	foreach(cell, slices->calls = calls)
	{
		Var *partial = column_like(lfirst(cell), NULL);

		slices->physical.columns = lappend_int(slices->physical.columns, partial->varattno);
		combining = lappend(combining, aggregate_combining(lfirst(cell), partial));
	}
	return combining;
}

/*
 * All rows between two edges of any windows are in the same windows.  So a
 * step's rows are first aggregated by slice, and only the slices hop.  Returns
 * the calls that add them up.
 */
static List *
share_slices(Stage *stage, List *keys, List *clauses, List *calls)
{
	HopPlan *hop = as_hop(stage->plan);
	AggregatePlan *slices = physical_make(PHYSICAL_AGGREGATE, linitial(hop->flow.physical.inputs));
	int64 length = common_divisor(hop->spec.size, hop->spec.slide);
	ListCell *cell;

	slices->keys =
		list_make1(window_start_call((Expr *) hop->time, length, hop->spec.origin % length));
	slices->clauses = list_make1(default_clause(TIMESTAMPTZOID));
	foreach(cell, keys)
	{
		SortGroupClause *clause = list_nth(clauses, foreach_current_index(cell));
		KeySpec spec;

		if (!key_spec_for_group(&spec, lfirst(cell), clause))
			return calls;
		if (bms_is_member(hop->flow.number, expr_columns(lfirst(cell))))
			continue;
		slices->keys = lappend(slices->keys, lfirst(cell));
		slices->clauses = lappend(slices->clauses, clause);
	}
	hop->flow.physical.inputs = list_make1(slices);
	return aggregate_slices(slices, calls);
}

static Expr *
first_argument(const Aggref *call)
{
	return linitial_node(TargetEntry, call->args)->expr;
}

/* Null in the rows that the call's filter leaves out */
static Expr *
nth_filtered_argument(const Aggref *call, int number)
{
	Node *argument = (Node *) list_nth_node(TargetEntry, call->args, number)->expr;

	if (call->aggfilter == NULL)
		return (Expr *) argument;
	return case_when(call->aggfilter, (Expr *) argument,
					 (Expr *) makeNullConst(exprType(argument), -1, exprCollation(argument)));
}

static Expr *
filtered_argument(const Aggref *call)
{
	return nth_filtered_argument(call, 0);
}

static bool
is_first_or_last(const Aggref *call)
{
	return is_weir_function(call->aggfnoid, "first") || is_weir_function(call->aggfnoid, "last");
}

/* The fraction of a percentile, if that is one valid constant; else -1 */
static double
constant_fraction(const Aggref *call)
{
	const Const *fraction = call->aggfnoid == F_PERCENTILE_DISC_FLOAT8_ANYELEMENT ||
									call->aggfnoid == F_PERCENTILE_CONT_FLOAT8_FLOAT8 ?
								linitial(call->aggdirectargs) :
								NULL;

	if (fraction == NULL || !IsA(fraction, Const) || fraction->constisnull ||
		!(DatumGetFloat8(fraction->constvalue) >= 0 && DatumGetFloat8(fraction->constvalue) <= 1))
		return -1;
	return DatumGetFloat8(fraction->constvalue);
}

/* numeric's inverse fails when the greatest scale goes. */
static bool
has_varying_scale(const Aggref *call)
{
	Node *argument = (Node *) first_argument(call);

	return getBaseType(exprType(argument)) == NUMERICOID && !equal_means_identical(argument);
}

/* Of a call without DISTINCT or ORDER BY.  It must be one that can be saved, and stays exact. */
static StatePlan
choose_state(Aggref *call, bool only_adds)
{
	const QueryOptions *options = planner_state->options;
	StatePlan plan = aggregate_state_plan(call, !only_adds);

	if (plan.kind == STATE_DECIMAL_SUM && options->format == QUERY_FORMAT_0_1 &&
		(only_adds || !has_varying_scale(call)))
		return (StatePlan){STATE_MOVING_FUNCTIONS, true};
	if (plan.kind == STATE_MOVING_FUNCTIONS && has_varying_scale(call))
		return (StatePlan){STATE_NONE, false};
	if (!only_adds || OidIsValid(aggregate_saved_type(call, plan)))
		return plan;
	if (call->aggfnoid < FirstGenbkiObjectId || !options->serializes_states ||
		!aggregate_can_serialize(call))
		return aggregate_state_plan(call, true);
	planner_state->result->serializes_states = true;
	return (StatePlan){STATE_SERIALIZED, false};
}

static Shape
copy_shape(const Shape *shape)
{
	Shape copy = *shape;

	copy.keys = list_copy(shape->keys);
	copy.specs = list_copy(shape->specs);
	return copy;
}

/* Returns a call without DISTINCT that gives the same, or the call itself. */
static Aggref *
without_distinct(Stage *stage, const Shape *shape, Aggref *call)
{
	Aggref *plain = copyObject(call);
	Shape values = copy_shape(shape);
	DistinctPlan *distinct;
	StateKind kind;
	KeySpec spec;

	plain->aggdistinct = NIL;
	kind = aggregate_state_plan(plain, true).kind;
	if (kind == STATE_TOP_VALUES)
		return plain;

	/* These ignore nulls, and cannot tell which of two equal values they were given. */
	if (kind == STATE_NONE || kind == STATE_EXACT_FLOAT ||
		!key_spec_for_group(&spec, (Node *) first_argument(call), linitial(call->aggdistinct)) ||
		(!stage->only_adds && !aggregate_is_repeatable(call)))
		return call;
	shape_add_key(stage, &values, filtered_argument(call), linitial(call->aggdistinct), NULL);
	distinct = stage_add(stage, sizeof(DistinctPlan), "Distinct", PHYSICAL_DISTINCT);
	distinct->flow.shapes[0] = values;
	distinct->only_adds = stage->only_adds;
	plain->aggfilter = (Expr *) column_make(BOOLOID, -1, InvalidOid, NULL);
	distinct->flow.number = ((Var *) plain->aggfilter)->varattno;
	return plain;
}

/* The columns that the call had on PostgreSQL 16 */
static GroupCall *
with_older_interval_state(GroupCall *plan, bool only_adds)
{
	plan->has_older_state = true;
	if (plan->call->aggfnoid == F_AVG_INTERVAL)
		plan->state = column_make(INTERVALARRAYOID, -1, InvalidOid, NULL)->varattno;
	plan->inputs = only_adds ? 0 : column_make(INT8OID, -1, InvalidOid, NULL)->varattno;
	return plan;
}

static GroupCall *
with_saved_state(GroupCall *plan, bool only_adds)
{
	Oid function = plan->call->aggfnoid;

	plan->mode = CALL_KEEPS_STATE;
	if (planner_state->options->has_older_interval_sums &&
		plan->plan.kind == STATE_MOVING_FUNCTIONS &&
		(function == F_SUM_INTERVAL || function == F_AVG_INTERVAL))
		return with_older_interval_state(plan, only_adds);
	if (!aggregate_saves_result(plan->call, plan->plan))
		plan->state =
			column_make(aggregate_saved_type(plan->call, plan->plan), -1, InvalidOid, NULL)
				->varattno;
	if (aggregate_saves_inputs(plan->plan) ||
		(planner_state->options->format > QUERY_FORMAT_0_1 && aggregate_can_turn_null(plan->call)))
		plan->inputs = column_make(INT8OID, -1, InvalidOid, NULL)->varattno;
	return plan;
}

/* A store has all of a group's values in order, so an extreme never needs its rows again. */
static GroupCall *
make_call(Aggref *call, int result, bool only_adds)
{
	GroupCall *plan = palloc0(sizeof(GroupCall));

	*plan = (GroupCall){.mode = CALL_REPEATS, .call = call, .result = result};
	if (is_first_or_last(call))
	{
		/* An ORDER BY decides ties, and a store cannot hold an anonymous record. */
		if (call->aggorder == NIL && get_typtype(call->aggtype) != TYPTYPE_PSEUDO &&
			get_typtype(lsecond_oid(call->aggargtypes)) != TYPTYPE_PSEUDO)
			plan->mode = CALL_SORTS;
		return plan;
	}
	if (call->aggkind == AGGKIND_NORMAL && call->aggorder == NIL && call->aggdistinct == NIL)
		plan->plan = choose_state(call, only_adds);
	if (plan->plan.kind == STATE_TOP_VALUES || constant_fraction(call) >= 0)
		plan->mode = CALL_SORTS;
	else if (plan->plan.kind != STATE_NONE)
		return with_saved_state(plan, only_adds);
	return plan;
}

GroupCall *
plan_stored_call(Aggref *call, int result)
{
	GroupCall *plan = make_call(call, result, true);

	return plan->mode == CALL_KEEPS_STATE ? plan : NULL;
}

/* The row that wins is the first in the store, for weir.last too. */
static void
order_by_time(Stage *stage, GroupCall *plan)
{
	const Aggref *call = plan->call;
	Expr *time = nth_filtered_argument(call, 1);
	bool is_last = is_weir_function(call->aggfnoid, "last");
	Oid less;
	Oid greater;

	get_sort_group_operators(exprType((Node *) time), true, false, true, &less, NULL, &greater,
							 NULL);
	if (type_is_collatable(exprType((Node *) time)))
		time = with_collation(time, call->inputcollid);
	plan->value = stage_column(stage, filtered_argument(call));
	shape_add_order(stage, &plan->shape, time,
					make_sort_group_clause(0, InvalidOid, is_last ? greater : less, false, false));
}

static GroupCall *
plan_call(Stage *stage, const Shape *shape, Aggref *call, int result)
{
	GroupCall *plan;

	/* A store of distinct values could not be searched for those of a group that is forgotten. */
	if (call->aggdistinct != NIL && !(stage->only_adds && may_forget_keys(shape)))
		call = without_distinct(stage, shape, call);
	plan = make_call(call, result, stage->only_adds);
	if (plan->mode != CALL_SORTS)
		return plan;
	plan->shape = copy_shape(shape);
	plan->fraction = Max(constant_fraction(call), 0);
	plan->interpolates = call->aggfnoid == F_PERCENTILE_CONT_FLOAT8_FLOAT8;
	if (is_first_or_last(call))
		order_by_time(stage, plan);
	else if (call->aggkind == AGGKIND_ORDERED_SET)
		shape_add_order(
			stage, &plan->shape,
			with_collation(filtered_argument(call), exprCollation((Node *) first_argument(call))),
			linitial(call->aggorder));
	else
		shape_add_order(
			stage, &plan->shape, with_collation(filtered_argument(call), call->inputcollid),
			make_sort_group_clause(0, InvalidOid, aggregate_sort_operator(call), false, false));
	return plan;
}

static void
add_calls(GroupPlan *group, List *calls)
{
	Logical *repeated = logical_make(LOGICAL_AGGREGATE, NULL);
	Var *slot = column_make(INT8OID, -1, InvalidOid, NULL);
	bool has_keys = group->flow.shapes[0].keys != NIL;
	List *read;
	ListCell *cell;

	foreach(cell, group->calls = calls)
	{
		const GroupCall *call = lfirst(cell);

		group->flow.reads = lappend(
			group->flow.reads, call->mode == CALL_SORTS ? (void *) call->shape.order : call->call);
		if (call->value != NULL)
			group->flow.reads = lappend(group->flow.reads, call->value);
		if (call->mode != CALL_REPEATS)
			continue;
		repeated->exprs = lappend(repeated->exprs, call->call);
		repeated->columns = lappend_int(repeated->columns, call->result);
	}
	if (repeated->exprs == NIL)
		return;
	repeated->keys = has_keys ? list_make1(slot) : NIL;
	repeated->clauses = has_keys ? list_make1(default_clause(INT8OID)) : NIL;
	group->flow.number = slot->varattno;
	group->flow.inner = plan_stock_grouping(
		repeated, has_keys ? bms_make_singleton(slot->varattno) : NULL, slot->varattno, &read);
	group->repeated = expr_columns(read);
}

/* Is what a group stores the same, whether it is given rows or partial results? */
static bool
stores_results_only(const List *plans)
{
	ListCell *cell;

	foreach(cell, plans)
	{
		const GroupCall *plan = lfirst(cell);

		if (plan->mode != CALL_KEEPS_STATE || plan->state != 0 ||
			!aggregate_can_combine(plan->call) || plan->call->aggsplit != AGGSPLIT_SIMPLE)
			return false;
	}
	return true;
}

/* Each worker first aggregates its own stretch, so even one key's rows are spread over them all. */
static void
slice_by_worker(Stage *stage, const Shape *shape, List *plans)
{
	AggregatePlan *slices = physical_make(PHYSICAL_AGGREGATE, stage->plan);
	List *calls = NIL;
	ListCell *cell;

	stage->plan = &slices->physical;
	slices->keys = shape->keys;
	foreach(cell, shape->specs)
		slices->clauses = lappend(slices->clauses, key_group_clause(lfirst(cell)));
	foreach(cell, plans)
		calls = lappend(calls, ((GroupCall *) lfirst(cell))->call);
	foreach(cell, aggregate_slices(slices, calls))
		((GroupCall *) list_nth(plans, foreach_current_index(cell)))->call = lfirst(cell);
}

Bitmapset *
keys_with_spellings(const Shape *shape)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, shape->keys)
	{
		const KeySpec *spec = list_nth(shape->specs, foreach_current_index(cell));

		if (!equal_means_identical(lfirst(cell)) && !is_identity_operator(spec->eqop))
			columns = bms_add_member(columns, lfirst_node(Var, cell)->varattno);
	}
	return columns;
}

/*
 * Can a column that the group passes on go stale while its key stays?  A subquery in a key may be
 * computed again above the group, from those columns.
 */
static bool
shows_present_row(const Logical *aggregate)
{
	return aggregate->by_primary_key || (planner_state->options->format > QUERY_FORMAT_0_1 &&
										 expr_subqueries(aggregate->keys) != NIL);
}

Stage *
plan_group(Logical *aggregate, const Bitmapset *needed)
{
	Stage *stage = plan_rel(linitial(aggregate->inputs), needed);
	List *both = stage_repeatable(stage, list_make2(aggregate->keys, aggregate->exprs), needed);
	List *calls = lsecond(both);
	List *plans = NIL;
	List *clocks = NIL;
	Shape shape = {0};
	GroupPlan *group;
	ListCell *cell;

	if (plan_sessions(stage, aggregate, linitial(both), calls))
		return stage;
	if (can_slice(stage, linitial(both), calls))
		calls = share_slices(stage, linitial(both), aggregate->clauses, calls);
	foreach(cell, (List *) linitial(both))
		shape_add_key(stage, &shape, lfirst(cell),
					  list_nth(aggregate->clauses, foreach_current_index(cell)), &clocks);
	stage_substitute_moving_keys(stage, aggregate->keys, linitial(both), needed);
	foreach(cell, calls)
		plans = lappend(plans,
						plan_call(stage, &shape, lfirst(cell),
								  list_nth_int(aggregate->columns, foreach_current_index(cell))));
	if (stage->only_adds && shape.keys != NIL && list_length(shape.keys) <= MAX_KEY_COLUMNS &&
		stores_results_only(plans) && state_stays_in_runner())
		slice_by_worker(stage, &shape, plans);

	group = stage_add(stage, sizeof(GroupPlan), "Group", PHYSICAL_GROUP);
	group->flow.shapes[0] = shape;
	group->only_adds = stage->only_adds;
	if (!stage->only_adds)
		group->flow.spelled =
			bms_union(keys_with_spellings(&shape), shows_present_row(aggregate) ? needed : NULL);
	add_calls(group, plans);
	if (stage->only_adds)
		plan_forgetting(&group->flow);
	/* If only final rows are wanted in the end, nothing above need follow a window while it is
	 * open. */
	group->is_final = planner_state->options->emits_final && shape.clock != NULL &&
					  !(stage->only_adds && calls == NIL);
	stage->only_adds = group->is_final || (stage->only_adds && calls == NIL);
	stage->is_consolidated = true;
	stage->clocks = group->is_final ? list_make1(linitial(clocks)) : clocks;
	if (shape.keys == NIL)
	{
		stage->defined = NULL;
		stage->patterns = stage->replacements = NIL;
	}
	return stage;
}
