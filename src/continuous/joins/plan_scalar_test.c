/*
 * plan_scalar_test.c
 *	  Plans a condition on a scalar subquery, or on an aggregate in FROM that is only
 *	  compared with, as a semi or anti join.
 *
 * Otherwise every row is joined to the subquery's value, and tested after that.
 * Each new value would then take all rows back and give them again, only for most
 * to pass or fail as before.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "continuous/joins/joins.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/rewrite.h"
#include "plan/algebra/safety.h"
#include "plan/rewriting/rename.h"

typedef struct Uses
{
	const Subquery *subquery;
	int column; /* that stands for it */
	int count;
} Uses;

static void count_uses_in(const Logical *rel, Uses *uses);

static bool
count_uses(Node *node, void *context)
{
	Uses *uses = context;
	const Subquery *subquery =
		node != NULL && IsA(node, Var) ? column_at(((Var *) node)->varattno)->subquery : NULL;

	budget_step();
	if (subquery == uses->subquery)
	{
		uses->column = ((Var *) node)->varattno;
		uses->count++;
	}
	else if (subquery != NULL)
	{
		count_uses_in(subquery->rel, uses);
		(void) count_uses((Node *) subquery->output, uses);
	}
	return expression_tree_walker(node, count_uses, context);
}

static void
count_uses_in(const Logical *rel, Uses *uses)
{
	ListCell *cell;

	check_stack_depth();
	(void) count_uses(logical_exprs(rel), uses);
	foreach(cell, logical_children(rel))
		count_uses_in(lfirst(cell), uses);
}

/* The subquery's column, or 0 if the statement needs its value anywhere but in the qual */
static int
sole_use(const Subquery *subquery, Expr *qual)
{
	Uses here = {.subquery = subquery};
	Uses everywhere = {.subquery = subquery};
	ListCell *cell;

	(void) count_uses((Node *) qual, &here);
	(void) count_uses((Node *) statement->outputs, &everywhere);
	count_uses_in(statement->root, &everywhere);
	foreach(cell, statement->with_queries)
	{
		const WithQuery *with = lfirst(cell);

		(void) count_uses((Node *) with->outputs, &everywhere);
		count_uses_in(with->rel, &everywhere);
	}
	return everywhere.count <= here.count ? here.column : 0;
}

static bool
is_harmless_operator(const OpExpr *call)
{
	const char *name = get_opname(call->opno);
	const Const *divisor = (Const *) eval_const_expressions(NULL, llast(call->args));
	Oid output;
	bool is_varlena;

	if (call->opno >= FirstGenbkiObjectId)
		return false;
	if (strcmp(name, "/") != 0)
		return btree_meanings(call->opno) != NIL ||
			   btree_meanings(get_negator(call->opno)) != NIL ||
			   (strlen(name) == 1 && strchr("+-*", name[0]) != NULL);
	if (!IsA(divisor, Const) || divisor->constisnull)
		return false;
	getTypeOutputInfo(divisor->consttype, &output, &is_varlena);
	return strtod(OidOutputFunctionCall(output, divisor->constvalue), NULL) != 0;
}

static bool
may_fail(Node *node, void *columns)
{
	if (node == NULL || !expr_reads(node, columns))
		return false;
	if (IsA(node, List) || IsA(node, BoolExpr) || IsA(node, CoalesceExpr) || IsA(node, NullTest) ||
		IsA(node, RelabelType) || (IsA(node, OpExpr) && is_harmless_operator((OpExpr *) node)) ||
		(IsA(node, FuncExpr) && ((FuncExpr *) node)->funcformat == COERCE_IMPLICIT_CAST &&
		 ((FuncExpr *) node)->funcid < FirstGenbkiObjectId))
		return expression_tree_walker(node, may_fail, columns);
	return !expr_cannot_fail(node);
}

/* The test as it is for an aggregate of no rows; NULL if that is not known */
static Node *
over_no_rows(const Logical *aggregate, Expr *test)
{
	List *values = NIL;
	ListCell *cell;

	foreach(cell, aggregate->exprs)
	{
		const Aggref *call = lfirst(cell);

		if (call->aggfnoid >= FirstGenbkiObjectId || call->aggkind == AGGKIND_HYPOTHETICAL)
			return NULL;
		values = lappend(values, aggregate_is_count(call) ?
									 bigint_constant(0) :
									 (Expr *) makeNullConst(call->aggtype, -1, call->aggcollid));
	}
	return substitute_columns(test, aggregate->columns, values);
}

/*
 * Where the subquery can have no row for the join, the test must then be sure to fail or sure to
 * pass.  If it passes, the join looks for a row that fails it.
 */
static bool
choose_join(ScalarTest *result, Expr *test, Node *without_row)
{
	const Const *outcome = (Const *) eval_const_expressions(NULL, without_row);
	BooleanTest *fails;

	if (outcome == NULL || !IsA(outcome, Const))
		return false;
	if (outcome->constisnull || !DatumGetBool(outcome->constvalue))
	{
		result->quals = lappend(result->quals, test);
		return true;
	}
	fails = makeNode(BooleanTest);
	fails->arg = test;
	fails->booltesttype = IS_NOT_TRUE;
	fails->location = -1;
	result->type = JOIN_ANTI;
	result->quals = lappend(result->quals, fails);
	return true;
}

static Expr *
with_value(Expr *qual, int column, Expr *value)
{
	return (Expr *) substitute_columns(qual, list_make1_int(column), list_make1(value));
}

bool
expr_may_fail(const void *expr, const Bitmapset *columns)
{
	return may_fail((Node *) expr, unconstify(Bitmapset *, columns));
}

/* Its part of the test will be computed even for keys that have no left row, and for no rows at
 * all. */
ScalarTest *
as_scalar_test(Expr *qual)
{
	List *subqueries =
		planner_state->options->format > QUERY_FORMAT_0_1 ? expr_subqueries(qual) : NIL;
	const Subquery *subquery = list_length(subqueries) == 1 ? linitial(subqueries) : NULL;
	Logical *source = subquery ? sole_source(subquery->rel) : NULL;
	ScalarTest *result;
	Node *output;
	Expr *test;
	int column;

	if (subquery == NULL || subquery->kind != EXPR_SUBLINK || !has_one_row_at_most(source) ||
		expr_subqueries(subquery->output) != NIL || (column = sole_use(subquery, qual)) == 0 ||
		may_fail_unasked(source, subquery->reached_if != NIL))
		return NULL;
	subquery = subquery_clone(subquery);
	source = sole_source(subquery->rel);
	output = (Node *) subquery->output;
	test = with_value(qual, column, subquery->output);
	if (!is_timeless(test) || expr_may_fail(test, logical_defined(source)))
		return NULL;
	result = palloc(sizeof(ScalarTest));
	*result = (ScalarTest){source, JOIN_SEMI, NIL};
	if (source->kind == LOGICAL_LIMIT)
	{
		Const *null = makeNullConst(exprType(output), exprTypmod(output), exprCollation(output));

		return bms_is_empty(logical_free(source)) &&
					   choose_join(result, test, (Node *) with_value(qual, column, (Expr *) null)) ?
				   result :
				   NULL;
	}
	if (bms_is_empty(logical_free(source)))
	{
		result->quals = list_make1(test);
		return result;
	}
	result->source = lift_keys(source, &result->quals);
	return result->source != NULL && bms_is_empty(logical_free(result->source)) &&
				   !quals_need_both_sides(result->quals, result->source) &&
				   choose_join(result, test, over_no_rows(source, test)) ?
			   result :
			   NULL;
}

static bool
is_equated(List *quals, const Bitmapset *defined, Expr *key, const SortGroupClause *clause)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		Comparison comparison;
		KeySpec spec;

		budget_step();
		if (as_comparison(lfirst(cell), defined, &comparison) && !comparison.is_list &&
			equal(strip_relabel(comparison.stored), strip_relabel(key)) &&
			comparison.collation == exprCollation((Node *) key) &&
			comparison_key(&comparison, &spec) && spec.eqop == clause->eqop)
			return true;
	}
	return false;
}

/* Do the quals give an outer row one partner at most, and test more than its keys? */
static bool
tests_one_row(const Logical *source, List *quals)
{
	Bitmapset *defined = logical_defined(source);
	List *keys = has_one_row_at_most(source) ? NIL : source->keys;
	int nlinks = 0;
	ListCell *cell;

	if (!has_one_row_at_most(source) && (source->kind != LOGICAL_AGGREGATE || source->keeps_order))
		return false;
	foreach(cell, keys)
	{
		if (!is_equated(quals, defined, lfirst(cell),
						list_nth(source->clauses, foreach_current_index(cell))))
			return false;
	}
	foreach(cell, quals)
		nlinks += !bms_is_subset(expr_columns(lfirst(cell)), defined);
	return nlinks > list_length(keys);
}

/* Is all else that the quals read in one other inner item, which can then be the left side? */
static bool
has_one_left_side(const Logical *join, const JoinItem *item, List *quals)
{
	Bitmapset *read = bms_difference(expr_columns(quals), logical_defined(item->source));
	ListCell *cell;

	foreach(cell, join->items)
	{
		const JoinItem *other = lfirst(cell);

		if (other != item && other->type == JOIN_INNER && reads_stream(other->source) &&
			bms_is_subset(read, logical_defined(other->source)))
			return true;
	}
	return false;
}

static bool
is_only_tested(const Logical *join, const JoinItem *item, List *quals, const Bitmapset *needed)
{
	Bitmapset *defined = logical_defined(item->source);
	ListCell *cell;

	foreach(cell, join->items)
	{
		const JoinItem *other = lfirst(cell);

		if (expr_reads(other->quals, defined) || bms_overlap(logical_free(other->source), defined))
			return false;
	}
	return !bms_overlap(needed, defined) && bms_is_empty(logical_free(item->source)) &&
		   expr_subqueries(quals) == NIL && is_timeless(quals) &&
		   tests_one_row(item->source, quals) && has_one_left_side(join, item, quals);
}

Logical *
with_semi_joins(Logical *join, const Bitmapset *needed)
{
	if (planner_state->options->format == QUERY_FORMAT_0_1)
		return join;
	for (int i = list_length(join->items) - 1; i >= 0; i--)
	{
		JoinItem *item = list_nth(join->items, i);
		List *others;
		List *own;

		if (item->type != JOIN_INNER ||
			(item->source->kind != LOGICAL_AGGREGATE && item->source->kind != LOGICAL_LIMIT))
			continue;
		others = quals_not_reading(join->quals, logical_defined(item->source));
		own = list_difference_ptr(join->quals, others);
		if (!is_only_tested(join, item, own, needed))
			continue;
		join = logical_filter(join, NIL);
		join->quals = others;
		lfirst(list_nth_cell(join->items, i)) = join_item_make(JOIN_SEMI, item->source, own);
	}
	return join;
}
