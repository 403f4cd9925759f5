/*
 * plan_dependent_join.c
 *	  Joins a stage to an item that may refer to the stage's own columns.
 *
 * The cheap forms come first: the nearest row, and the item's rows for all keys.
 * Any other item is computed for each distinct outer value, and joined back by it.
 * Its leaves get the outer rows from a tee, and not from a copy of the stage's
 * plan, which would double the state and might break ties differently.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"

#include "continuous/joins/joins.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/rewriting/decorrelate.h"

/* The left side of a dependent join, as its leaves see it */
typedef struct OuterRows
{
	Stage stage;	/* which ends in the tee */
	List *values;	/* the tee's column for each free one */
	List *clocks;	/* for each, or NULL */
	Var *condition; /* the tee's column that says whether a row needs the item, or NULL */
} OuterRows;

static bool
expr_may_fail_anywhere(const void *expr)
{
	return expr_may_fail(expr, expr_columns(expr));
}

static bool
calls_may_fail(List *calls)
{
	List *arguments = NIL;
	ListCell *cell;
	ListCell *argument;

	foreach(cell, calls)
	{
		const Aggref *call = lfirst(cell);

		if (IsA(call, WindowFunc))
		{
			arguments = lappend(lappend(arguments, lfirst_node(WindowFunc, cell)->args),
								lfirst_node(WindowFunc, cell)->aggfilter);
			continue;
		}
		foreach(argument, call->args)
			arguments = lappend(arguments, lfirst_node(TargetEntry, argument)->expr);
		arguments = lappend(arguments, call->aggfilter);
	}
	return expr_may_fail_anywhere(arguments);
}

/* PostgreSQL may test a condition on any row too, unless it never runs the subquery. */
bool
may_fail_unasked(const Logical *rel, bool is_conditional)
{
	ListCell *cell;

	check_stack_depth();
	if (!is_conditional && bms_is_empty(logical_free(rel)))
		return false;
	if (rel->kind == LOGICAL_RECURSION)
		return true;
	foreach(cell, logical_children(rel))
	{
		if (may_fail_unasked(lfirst(cell), is_conditional))
			return true;
	}
	if (rel->kind == LOGICAL_AGGREGATE || rel->kind == LOGICAL_WINDOW)
		return calls_may_fail(rel->exprs) || expr_may_fail_anywhere(rel->keys);
	return (is_conditional || (rel->kind != LOGICAL_JOIN && rel->kind != LOGICAL_GENERATOR)) &&
		   expr_may_fail_anywhere(logical_exprs(rel));
}

/* Of no rows, these give null or a count of 0. */
static bool
has_plain_calls(const Logical *aggregate)
{
	ListCell *cell;

	foreach(cell, aggregate->exprs)
	{
		const Aggref *call = lfirst(cell);

		if (call->aggfnoid >= FirstGenbkiObjectId || call->aggkind == AGGKIND_HYPOTHETICAL)
			return false;
	}
	return true;
}

static void
default_counts(Stage *stage, const Logical *aggregate)
{
	ListCell *cell;

	foreach(cell, aggregate->exprs)
	{
		Expr *result =
			(Expr *) column_at(list_nth_int(aggregate->columns, foreach_current_index(cell)))->var;

		if (aggregate_is_count(lfirst(cell)))
			stage_substitute(stage, result,
							 (Expr *) stage_column(stage, value_or(result, bigint_constant(0))));
	}
}

static bool
is_scalar_aggregate(const Logical *rel)
{
	return rel->kind == LOGICAL_AGGREGATE && rel->keys == NIL;
}

/* The rows for an outer row's key are found among those of all keys. */
static bool
join_lifted(Stage *stage, const JoinItem *item, const Bitmapset *needed)
{
	JoinItem lifted = {.type = item->type, .mark = item->mark};
	bool is_scalar = is_scalar_aggregate(item->source);

	if ((is_scalar && (item->quals != NIL || item->type == JOIN_SEMI || item->type == JOIN_ANTI ||
					   !has_plain_calls(item->source))) ||
		(lifted.source = lift_correlation(item->source, &lifted.quals)) == NULL ||
		quals_need_both_sides(lifted.quals, lifted.source))
		return false;
	lifted.type = is_scalar ? JOIN_LEFT : item->type;
	lifted.quals = list_concat(lifted.quals, item->quals);
	needed = bms_union(needed, expr_columns(lifted.quals));
	if (planner_state->options->format == QUERY_FORMAT_0_1)
		join_stages(stage, plan_rel(lifted.source, needed), &lifted, needed);
	else
		stage_join_item(stage, &lifted, needed);
	if (is_scalar)
		default_counts(stage, item->source);
	return true;
}

/* A lone aggregate always has its row, so what is computed from it can wait until it is joined. */
static bool
join_projected_aggregate(Stage *stage, const JoinItem *item, const Bitmapset *needed)
{
	const Logical *project = item->source;
	Logical *aggregate =
		project->kind == LOGICAL_PROJECT ? sole_source(linitial(project->inputs)) : NULL;
	ListCell *cell;

	if (aggregate == NULL || !is_scalar_aggregate(aggregate) || item->quals != NIL ||
		item->type != JOIN_LEFT)
		return false;
	needed = bms_union(needed, expr_columns(project->exprs));
	stage_attach(stage, join_item_make(JOIN_LEFT, aggregate, NIL), NIL, needed);
	stage->plan = physical_project(stage->plan, project->columns,
								   stage_repeatable(stage, project->exprs, needed));
	foreach(cell, project->columns)
		stage->defined = bms_add_member(stage->defined, lfirst_int(cell));
	return true;
}

Stage *
plan_outer_rows(const Logical *leaf)
{
	const OuterRows *outer = list_nth(planner_state->outer_rows, leaf->outer_number);
	Stage *stage = palloc0(sizeof(Stage));
	OuterRowsPlan *plan =
		stage_add(stage, sizeof(OuterRowsPlan), "Outer Rows", PHYSICAL_OUTER_ROWS);
	ListCell *cell;

	plan->tee = outer->stage.plan;
	plan->runs_once = plan_runs_once(plan->tee);
	stage->plan->columns = list_copy(leaf->columns);
	stage->only_adds = outer->stage.only_adds;
	foreach(cell, leaf->columns)
	{
		const Clock *clock = list_nth(outer->clocks, foreach_current_index(cell));

		if (clock != NULL)
			stage->clocks = lappend(stage->clocks,
									clock_rename(clock, (Expr *) column_at(lfirst_int(cell))->var));
	}
	if (outer->condition != NULL)
	{
		Var *condition = column_like((Node *) outer->condition, NULL);

		stage->plan->columns = lappend_int(stage->plan->columns, condition->varattno);
		stage->plan = physical_make(PHYSICAL_SELECT, stage->plan);
		as_select(stage->plan)->quals = list_make1(condition);
	}
	return stage;
}

/* The tee's columns must differ, though two free ones may stand for the same. */
static Var *
own_column(Stage *stage, Expr *expr, const List *taken)
{
	Var *column = stage_column(stage, expr);

	if (!list_member(taken, column))
		return column;
	column = column_like((Node *) expr, NULL);
	stage->plan = physical_project(stage->plan, list_make1_int(column->varattno), list_make1(expr));
	return column;
}

static OuterRows *
add_tee(Stage *stage, const Bitmapset *free, List *conditions, const Bitmapset *needed)
{
	OuterRows *outer = palloc0(sizeof(OuterRows));
	FlowPlan *tee;
	ListCell *cell;

	conditions = stage_repeatable(stage, conditions, needed);
	foreach(cell, (List *) stage_expr(stage, columns_as_vars(free), needed))
	{
		outer->clocks = lappend(outer->clocks, clock_on_any_scale(stage, lfirst(cell)));
		outer->values = lappend(outer->values, own_column(stage, lfirst(cell), outer->values));
	}
	if (conditions != NIL)
		outer->condition = own_column(stage, make_ands_explicit(conditions), outer->values);
	stage_consolidate(stage);
	tee = stage_add(stage, sizeof(FlowPlan), "Tee", PHYSICAL_TEE);
	tee->reads = list_copy(outer->values);
	if (outer->condition != NULL)
		tee->reads = lappend(tee->reads, outer->condition);
	outer->stage = *stage;
	return outer;
}

/*
 * A join's conditions go inside it, where they are the keys by which the outer values meet its
 * tables.  Those on the outer row alone stay outside, and spare it values, unless
 * they must not be computed for every row.
 */
static void
join_dependently(Stage *stage, const JoinItem *item, List *reached_if, const Bitmapset *needed)
{
	List *own = reached_if ? NIL : quals_not_reading(item->quals, logical_defined(item->source));
	List *links = list_difference_ptr(item->quals, own);
	bool moves_links = reached_if != NIL || item->source->kind == LOGICAL_JOIN ||
					   quals_need_both_sides(links, item->source);
	Logical *source = moves_links ? logical_filter(item->source, links) : item->source;
	Bitmapset *free = logical_free(source);
	JoinItem bound = {item->type, NULL, moves_links ? own : list_copy(item->quals), item->mark};
	List *columns;
	ListCell *cell;

	needed = bms_join(bms_union(needed, free), expr_columns(list_make2(item->quals, reached_if)));
	planner_state->outer_rows = lappend(
		planner_state->outer_rows, add_tee(stage, free, list_concat_copy(reached_if, own), needed));
	bound.source = bind_outer_values(source, list_length(planner_state->outer_rows) - 1, &columns);
	foreach(cell, columns_as_vars(free))
		bound.quals = lappend(
			bound.quals,
			make_identity_test(lfirst(cell), list_nth(columns, foreach_current_index(cell))));
	stage_join_item(stage, &bound, bms_union(needed, expr_columns(columns)));
}

/* The greatest value up to an outer one is that of the nearest row, and needs no pair kept. */
static bool
join_nearest_extreme(Stage *stage, const JoinItem *item, const Bitmapset *needed)
{
	const Logical *aggregate = item->source;
	const Aggref *call = list_length(aggregate->exprs) == 1 ? linitial(aggregate->exprs) : NULL;
	Logical *sort;
	Logical *limit;
	Logical *project;
	Expr *value;

	if (!is_scalar_aggregate(aggregate) || call == NULL || !has_plain_calls(aggregate) ||
		call->aggfilter != NULL || !OidIsValid(aggregate_sort_operator(call)) ||
		(item->type != JOIN_INNER && item->type != JOIN_LEFT))
		return false;
	value = with_collation(linitial_node(TargetEntry, call->args)->expr, call->inputcollid);
	if (exprType((Node *) value) != call->aggtype || expr_may_fail_anywhere(value))
		return false;
	sort = logical_make(LOGICAL_SORT, linitial(aggregate->inputs));
	sort->keys = list_make1(value);
	sort->clauses = list_make1(
		make_sort_group_clause(0, InvalidOid, aggregate_sort_operator(call), false, false));
	limit = logical_make(LOGICAL_LIMIT, sort);
	limit->exprs = list_make2(NULL, bigint_constant(1));
	project = logical_make(LOGICAL_PROJECT, limit);
	project->columns = aggregate->columns;
	project->exprs = list_make1(value);
	return plan_asof(stage, project, JOIN_LEFT, needed);
}

static bool
join_cheaply(Stage *stage, const JoinItem *item, const Bitmapset *needed)
{
	if (bms_is_empty(logical_free(item->source)))
	{
		stage_join_item(stage, item, needed);
		return true;
	}
	if (item->quals == NIL && plan_asof(stage, item->source, item->type, needed))
		return true;
	if (planner_state->options->format > QUERY_FORMAT_0_1 && item->quals == NIL &&
		join_nearest_extreme(stage, item, needed))
		return true;
	if (join_projected_aggregate(stage, item, needed))
		return true;
	return (planner_state->options->format == QUERY_FORMAT_0_1 ||
			!may_fail_unasked(item->source, false)) &&
		   join_lifted(stage, item, needed);
}

void
stage_attach(Stage *stage, const JoinItem *item, List *reached_if, const Bitmapset *needed)
{
	bool kept_keys = planner_state->keeps_keys;

	check_stack_depth();
	if (reached_if != NIL && !may_fail_unasked(item->source, true) &&
		!expr_may_fail_anywhere(item->quals))
		reached_if = NIL;
	if (reached_if == NIL && reads_stream(item->source) &&
		!quals_need_both_sides(item->quals, item->source) && join_cheaply(stage, item, needed))
		return;

	/* An outer value that was forgotten would come twice. */
	planner_state->keeps_keys = true;
	join_dependently(stage, item, reached_if, needed);
	planner_state->keeps_keys = kept_keys;
}
