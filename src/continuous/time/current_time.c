/*
 * current_time.c
 *	  Replaces the moving parts of expressions by columns that follow them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "catalog/dependencies.h"
#include "continuous/time/current_time.h"
#include "continuous/time/time_tests.h"
#include "plan/algebra/make_expr.h"

/* The comparisons that have become columns of a stage */
typedef struct Flags
{
	Stage *stage;
	const Bitmapset *columns; /* that they may read, or NULL for any */
	List *comparisons;
	List *results;
} Flags;

static bool
follows_time(const void *expr, bool is_computed_once)
{
	const QueryOptions *options = planner_state->options;

	return options->format > QUERY_FORMAT_0_1 &&
		   !(options->uses_processing_time && is_computed_once) && reads_clock(expr, true);
}

/* Null where the row's time is */
static Expr *
add_flags(Stage *stage, List *tests)
{
	Var *time = stage_column(stage, ((TimeTest *) linitial(tests))->time);
	NullTest *is_known = makeNode(NullTest);
	List *flags = NIL;
	ListCell *cell;

	foreach(cell, tests)
	{
		TimeTest *test = lfirst(cell);
		Var *flag = column_make(BOOLOID, -1, InvalidOid, NULL);

		test->time = (Expr *) time;
		stage_add_temporal_filter(stage, test, flag);
		flags = lappend(flags, flag);
	}
	stage->defined = bms_join(expr_columns(list_make2(time, flags)), bms_copy(stage->defined));
	is_known->arg = (Expr *) time;
	is_known->nulltesttype = IS_NOT_NULL;
	is_known->location = -1;
	return case_when((Expr *) is_known, make_ands_explicit(flags),
					 (Expr *) makeBoolConst(false, true));
}

static Node *
comparisons_to_flags(Node *node, void *context)
{
	Flags *flags = context;
	List *tests;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	budget_step();
	if (!IsA(node, OpExpr) || (tests = as_time_tests((Expr *) node)) == NIL ||
		bms_is_empty(expr_columns(node)) || !time_test_is_total(linitial(tests)) ||
		(flags->columns != NULL && !bms_is_subset(expr_columns(node), flags->columns)))
		return expression_tree_mutator(node, comparisons_to_flags, context);
	foreach(cell, flags->comparisons)
	{
		if (equal(lfirst(cell), node))
			return list_nth(flags->results, foreach_current_index(cell));
	}
	flags->comparisons = lappend(flags->comparisons, node);
	flags->results = lappend(flags->results, add_flags(flags->stage, tests));
	return llast(flags->results);
}

static void *
with_flags(Stage *stage, void *expr, const Bitmapset *columns)
{
	return comparisons_to_flags(expr, &(Flags){.stage = stage, .columns = columns});
}

static bool
depends_on_context(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) || IsA(node, Param) || IsA(node, CaseTestExpr) || IsA(node, Aggref) ||
		   IsA(node, WindowFunc) || IsA(node, GroupingFunc) || IsA(node, SubLink) ||
		   expression_tree_walker(node, depends_on_context, context);
}

/* Does its value change with the clock or a watermark, and with nothing else? */
static bool
is_moving_value(const void *expr)
{
	const int moving = VARIES_WITH_CLOCK | VARIES_WITH_WATERMARK;
	int variability;

	if (depends_on_context((Node *) expr, NULL) || expression_returns_set((Node *) expr))
		return false;
	variability = expr_variability(expr) & ~VARIES_WITH_SETTINGS;
	return variability != 0 && (variability & ~moving) == 0;
}

/* Other kinds of node are not values, or are parts of one that is. */
static bool
can_stand_alone(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_CaseExpr:
		case T_CoalesceExpr:
		case T_CoerceViaIO:
		case T_FuncExpr:
		case T_MinMaxExpr:
		case T_OpExpr:
		case T_SQLValueFunction:
		case T_ScalarArrayOpExpr:
			return get_typtype(exprType(node)) != TYPTYPE_PSEUDO && is_moving_value(node);
		default:
			return false;
	}
}

static Node *
values_to_columns(Node *node, void *values)
{
	if (node == NULL)
		return NULL;
	budget_step();
	if (can_stand_alone(node))
		return (Node *) logical_define(values, (Expr *) node, NULL);
	return expression_tree_mutator(node, values_to_columns, values);
}

/* Any stored row can change with the values, so no clock holds above the join. */
static void
join_values(Stage *stage, const Logical *values, JoinType type, List *quals,
			const Bitmapset *needed)
{
	planner_state->result->slides_by_watermark |=
		(expr_variability(values->exprs) & VARIES_WITH_WATERMARK) != 0;
	stage->clocks = NIL;
	plan_symmetric_join(stage, plan_singleton(values->columns, values->exprs), type, quals, needed);
}

static bool
rounds_time(Oid function, void *context)
{
	const char *name = get_func_name(function);

	return strcmp(name, "date_trunc") == 0 || strcmp(name, "date_bin") == 0 ||
		   strcmp(name, "window_start") == 0 || strcmp(name, "tumble") == 0;
}

/* Is it an instant or a length of time that moves with the clock, and is not rounded? */
static bool
moves_continually(Node *node, void *context)
{
	Oid type = node != NULL && !IsA(node, List) ? exprType(node) : InvalidOid;

	if (node == NULL || IsA(node, List))
		return expression_tree_walker(node, moves_continually, context);
	if ((type != TIMESTAMPTZOID && type != TIMESTAMPOID && type != INTERVALOID) ||
		!reads_clock(node, false) || check_functions_in_node(node, rounds_time, NULL))
		return false;
	return IsA(node, SQLValueFunction) ||
		   (IsA(node, FuncExpr) && ((FuncExpr *) node)->args == NIL) ||
		   expression_tree_walker(node, moves_continually, context);
}

/* A lone aggregate, or a series that has yet to be joined, is little to compute again. */
static bool
may_have_many_rows(const Physical *plan)
{
	ListCell *cell;

	check_stack_depth();
	if (plan->kind == PHYSICAL_GROUP && as_flow(plan)->shapes[0].keys == NIL)
		return false;
	foreach(cell, plan->inputs)
	{
		if (may_have_many_rows(lfirst(cell)))
			return true;
	}
	return plan->inputs == NIL && plan->kind != PHYSICAL_SINGLETON;
}

static void *
with_joined_values(Stage *stage, void *expr, const Bitmapset *needed)
{
	Logical *values = logical_make(LOGICAL_PROJECT, NULL);

	expr = values_to_columns(expr, values);
	planner_state->result->changes_in_every_step |=
		moves_continually((Node *) values->exprs, NULL) && may_have_many_rows(stage->plan);
	if (values->columns != NIL)
		join_values(stage, values, JOIN_INNER, NIL, bms_union(needed, expr_columns(expr)));
	return expr;
}

void *
stage_follow_time(Stage *stage, void *expr, bool is_computed_once, const Bitmapset *needed)
{
	if (!follows_time(expr, is_computed_once))
		return expr;
	return with_joined_values(stage, with_flags(stage, expr, NULL), needed);
}

/* A semi join reads only the rows for which an equality or an inequality changes its outcome. */
void
stage_filter_by_time(Stage *stage, Expr *qual, const Bitmapset *needed)
{
	List *tests = as_time_tests(qual);
	Logical *values = logical_make(LOGICAL_PROJECT, NULL);
	ListCell *cell;

	foreach(cell, tests)
		stage_add_temporal_filter(stage, lfirst(cell), NULL);
	if (tests != NIL)
		return;
	if (follows_time(qual, stage->only_adds))
		qual = (Expr *) values_to_columns(with_flags(stage, qual, NULL), values);
	if (values->columns != NIL)
	{
		join_values(stage, values, JOIN_SEMI, list_make1(qual), needed);
		return;
	}
	qual = stage_repeatable(stage, qual, needed);
	stage->plan = physical_make(PHYSICAL_SELECT, stage->plan);
	as_select(stage->plan)->quals = list_make1(qual);
}

List *
join_follow_time(Stage *left, Stage *right, List *quals, const Bitmapset *needed)
{
	List *folded;

	if (expr_subqueries(quals) != NIL)
		return quals;
	folded = stage_expr(right, stage_expr(left, quals, needed), needed);
	if (!follows_time(folded, false))
		return quals;
	needed = bms_union(needed, expr_columns(folded));
	folded = with_flags(right, folded, stage_passed(right, needed));
	return with_joined_values(left, with_flags(left, folded, stage_passed(left, needed)), needed);
}

static Node *
values_to_parameters(Node *node, void *context)
{
	List **arguments = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, values_to_parameters, context, 0);
	if (!can_stand_alone(node))
		return expression_tree_mutator(node, values_to_parameters, context);
	*arguments = lappend(*arguments, expression_planner((Expr *) node));
	return make_parameter(list_length(*arguments), exprType(node), exprTypmod(node),
						  exprCollation(node));
}

Query *
subquery_follow_time(Query *subquery, List **arguments, bool is_computed_once)
{
	if (subquery == NULL || !follows_time(subquery, is_computed_once))
		return subquery;
	return (Query *) values_to_parameters((Node *) subquery, arguments);
}

/*
 * A group shows its first row's columns, from which such a key cannot be computed again later.  One
 * key may be a part of another, which then no longer matches, so this goes on until all do.
 */
void
stage_substitute_moving_keys(Stage *stage, List *written, List *given, const Bitmapset *needed)
{
	for (int pass = 0;
		 pass < list_length(written) && reads_clock(stage_expr(stage, written, needed), true);
		 pass++)
	{
		for (int i = 0; i < list_length(written); i++)
		{
			Expr *key = stage_expr(stage, list_nth(written, i), needed);

			if (reads_clock(key, true))
				stage_substitute(stage, key, stage_expr(stage, list_nth(given, i), needed));
		}
	}
}
