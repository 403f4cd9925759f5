/*
 * plan_scalar_test.c
 *	  Plans a condition on a scalar subquery as a semi or anti join.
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

#include "continuous/planning/stage.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/rewrite.h"
#include "plan/algebra/safety.h"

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

	(void) count_uses((Node *) qual, &here);
	(void) count_uses((Node *) statement->outputs, &everywhere);
	count_uses_in(statement->root, &everywhere);
	return everywhere.count == here.count ? here.column : 0;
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

/*
 * What reads the subquery's columns will be computed even for keys that have no left row, and for
 * no rows at all.  So it must not fail there, as a division by a count would, short of an overflow.
 */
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
		expr_subqueries(subquery->output) != NIL || (column = sole_use(subquery, qual)) == 0)
		return NULL;
	output = (Node *) subquery->output;
	test = with_value(qual, column, subquery->output);
	if (!is_timeless(test) || may_fail((Node *) test, logical_defined(source)))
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
				   choose_join(result, test, over_no_rows(source, test)) ?
			   result :
			   NULL;
}
