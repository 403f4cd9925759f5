/*
 * conditional_subqueries.c
 *	  Notes under which conditions an expression uses its subqueries.
 *
 * CASE WHEN n <> 0 THEN (SELECT sum(v / n) ...) END raises no error.  A continuous
 * query joins the subquery before it computes the CASE, so it must know to leave
 * out the other rows.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "plan/algebra/make_expr.h"
#include "plan/translation/translate.h"

/* Those in columns up to "nolder" were made for another expression, which may use them freely. */
static void
note_conditions(const void *branch, List *conditions, int nolder)
{
	ListCell *cell;

	foreach(cell, conditions ? expr_subqueries(branch) : NIL)
	{
		Subquery *subquery = lfirst(cell);

		if (subquery->column->varattno > nolder)
			subquery->reached_if = list_concat_copy(conditions, subquery->reached_if);
	}
}

static Expr *
truth_test(Expr *operand, BoolTestType kind)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = operand;
	test->booltesttype = kind;
	test->location = -1;
	return (Expr *) test;
}

/* A CASE with an operand has a stand-in for it, perhaps coerced, on the left of each comparison. */
static Node *
with_operand(Node *node, void *operand)
{
	if (node != NULL && IsA(node, CaseTestExpr))
		return operand;
	if (node != NULL && IsA(node, ArrayCoerceExpr))
	{
		ArrayCoerceExpr *coercion = copyObject((ArrayCoerceExpr *) node);

		coercion->arg = (Expr *) with_operand((Node *) coercion->arg, operand);
		return (Node *) coercion;
	}
	return expression_tree_mutator(node, with_operand, operand);
}

static Expr *
when_condition(const CaseExpr *choice, const CaseWhen *when)
{
	OpExpr *comparison = (OpExpr *) when->expr;

	if (choice->arg == NULL)
		return when->expr;
	if (!IsA(comparison, OpExpr))
		return NULL;
	comparison = copyObject(comparison);
	linitial(comparison->args) = with_operand(linitial(comparison->args), choice->arg);
	return (Expr *) comparison;
}

static void
note_case(const CaseExpr *choice, int nolder)
{
	List *earlier = NIL;
	ListCell *cell;

	foreach(cell, choice->args)
	{
		const CaseWhen *when = lfirst(cell);
		Expr *condition = when_condition(choice, when);

		if (condition == NULL)
			return;
		note_conditions(when->expr, earlier, nolder);
		note_conditions(when->result, lappend(list_copy(earlier), truth_test(condition, IS_TRUE)),
						nolder);
		earlier = lappend(earlier, truth_test(condition, IS_NOT_TRUE));
	}
	note_conditions(choice->defresult, earlier, nolder);
}

void
note_conditional_subqueries(Node *node, int nolder)
{
	List *earlier = NIL;
	ListCell *cell;

	if (IsA(node, CaseExpr))
		note_case((CaseExpr *) node, nolder);
	else if (IsA(node, Aggref) && ((Aggref *) node)->aggfilter != NULL)
		note_conditions(((Aggref *) node)->args,
						list_make1(truth_test(((Aggref *) node)->aggfilter, IS_TRUE)), nolder);
	foreach(cell, IsA(node, BoolExpr) ? ((BoolExpr *) node)->args : NIL)
	{
		note_conditions(lfirst(cell), earlier, nolder);
		earlier = lappend(earlier,
						  truth_test(lfirst(cell), is_orclause(node) ? IS_NOT_TRUE : IS_NOT_FALSE));
	}
	foreach(cell, IsA(node, CoalesceExpr) ? ((CoalesceExpr *) node)->args : NIL)
	{
		note_conditions(lfirst(cell), earlier, nolder);
		earlier = lappend(earlier, null_test(lfirst(cell), IS_NULL));
	}
}
