/*
 * column_condition.c
 *	  Analyses a scan's quals, and holds the allow-list of those that cannot fail.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "column/like.h"
#include "engine/expressions/eval_call.h"
#include "scan/analytics/batch_node.h"
#include "scan/analytics/column_condition.h"

static bool
always_compares(Oid opno, Oid collation)
{
	Oid left;
	Oid right;

	if (comparison_outcomes(opno, &left, &right) == 0)
		return false;
	switch (left)
	{
		case TEXTOID:
		case BPCHAROID:
		case NAMEOID:
			return OidIsValid(collation);
		case BYTEAOID:
		case CHAROID:
		case FLOAT4OID:
		case FLOAT8OID:
		case INTERVALOID:
		case NUMERICOID:
		case OIDOID:
		case UUIDOID:
		case ANYENUMOID:
			return true;
		default:
			return type_is_word(left);
	}
}

static bool
always_matches(const OpExpr *call)
{
	Oid function = get_opcode(call->opno);
	const Const *pattern = lsecond(call->args);

	if ((function != F_TEXTLIKE && function != F_TEXTNLIKE && function != F_BPCHARLIKE &&
		 function != F_BPCHARNLIKE) ||
		!IsA(pattern, Const) || pattern->constisnull || !OidIsValid(call->inputcollid) ||
		!collation_is_bytewise(call->inputcollid))
		return false;
	return like_cannot_fail(pattern->constvalue);
}

/* Is the argument on this side a column, and the other the same for all rows? */
static bool
take_operands(ColumnCondition *condition, List *args, int side)
{
	Node *value = list_length(args) == 2 ? list_nth(args, 1 - side) : NULL;

	if (value == NULL || plain_column(list_nth(args, side)) == 0 || contain_var_clause(value) ||
		contain_volatile_functions(value) || contain_subplans(value))
		return false;
	condition->column = plain_column(list_nth(args, side));
	condition->value = (Expr *) value;
	return true;
}

static void
set_operator(ColumnCondition *condition, ConditionKind kind, Oid opno)
{
	if (!OidIsValid(opno))
		return;
	condition->kind = kind;
	condition->opno = opno;
	op_input_types(opno, &condition->column_type, &condition->value_type);
}

static void
analyse_operator(ColumnCondition *condition, const OpExpr *call)
{
	if (take_operands(condition, call->args, 0))
		set_operator(condition, CONDITION_OPERATOR, call->opno);
	else if (take_operands(condition, call->args, 1))
		set_operator(condition, CONDITION_OPERATOR, get_commutator(call->opno));
	else
		return;

	/* The operator that runs is the one written, and anyone's may name a built-in commutator. */
	condition->is_harmless =
		is_vectorizable(condition->value) &&
		(always_compares(call->opno, call->inputcollid) || always_matches(call));
}

static void
analyse_list(ColumnCondition *condition, const ScalarArrayOpExpr *call)
{
	if (!take_operands(condition, call->args, 0))
		return;
	if (call->useOr)
		set_operator(condition, CONDITION_ANY, call->opno);
	condition->is_harmless =
		is_vectorizable(condition->value) && always_compares(call->opno, call->inputcollid);
}

static void
analyse_boolean(ColumnCondition *condition, const BoolExpr *expr)
{
	List *operands = column_conditions(expr->args);
	const ColumnCondition *first = linitial(operands);
	ListCell *cell;

	condition->column = first->column;
	condition->is_harmless = true;
	foreach(cell, operands)
	{
		const ColumnCondition *operand = lfirst(cell);

		if (operand->column != first->column)
			condition->column = 0;
		condition->is_harmless &= operand->is_harmless && condition->column > 0;
	}
	if (expr->boolop != NOT_EXPR)
	{
		condition->kind = expr->boolop == AND_EXPR ? CONDITION_AND : CONDITION_OR;
		condition->operands = operands;
	}
	else if (first->kind == CONDITION_TRUE)
		condition->kind = CONDITION_FALSE;
}

static void
analyse_test(ColumnCondition *condition, ConditionKind kind, const Expr *operand)
{
	if ((condition->column = plain_column(operand)) == 0)
		return;
	condition->kind = kind;
	condition->is_harmless = true;
}

ColumnCondition *
column_condition(Expr *qual)
{
	ColumnCondition *condition = palloc0(sizeof(ColumnCondition));
	const NullTest *test = (const NullTest *) qual;

	check_stack_depth();
	condition->qual = qual;
	if (IsA(qual, OpExpr))
		analyse_operator(condition, (OpExpr *) qual);
	else if (IsA(qual, ScalarArrayOpExpr))
		analyse_list(condition, (ScalarArrayOpExpr *) qual);
	else if (IsA(qual, BoolExpr))
		analyse_boolean(condition, (BoolExpr *) qual);
	else if (IsA(qual, NullTest) && !test->argisrow)
		analyse_test(condition, test->nulltesttype == IS_NULL ? CONDITION_NULL : CONDITION_NOT_NULL,
					 test->arg);
	else
		analyse_test(condition, CONDITION_TRUE, qual);
	return condition;
}

List *
column_conditions(List *quals)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, quals)
		conditions = lappend(conditions, column_condition(lfirst(cell)));
	return conditions;
}
