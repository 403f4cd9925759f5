/*
 * make_expr.c
 *	  Makes small expressions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "plan/algebra/keys.h"
#include "plan/algebra/make_expr.h"

Expr *
make_comparison(Oid opno, Expr *left, Expr *right, Oid collation)
{
	Expr *comparison = make_opclause(opno, BOOLOID, false, left, right, InvalidOid, collation);

	set_opfuncid((OpExpr *) comparison);
	return comparison;
}

Node *
make_parameter(int number, Oid type, int32 typmod, Oid collation)
{
	Param *parameter = makeNode(Param);

	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = number;
	parameter->paramtype = type;
	parameter->paramtypmod = typmod;
	parameter->paramcollid = collation;
	parameter->location = -1;
	return (Node *) parameter;
}

Expr *
integer_constant(int32 value)
{
	return (Expr *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false,
							  true);
}

Expr *
bigint_constant(int64 value)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false,
							  true);
}

Expr *
null_test(Expr *operand, NullTestType kind)
{
	NullTest *test = makeNode(NullTest);

	test->arg = operand;
	test->nulltesttype = kind;
	test->location = -1;
	return (Expr *) test;
}

Expr *
case_when(Expr *condition, Expr *result, Expr *otherwise)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = condition;
	when->result = result;
	when->location = choice->location = -1;
	choice->casetype = exprType((Node *) result);
	choice->casecollid = exprCollation((Node *) result);
	choice->args = list_make1(when);
	choice->defresult = otherwise;
	return (Expr *) choice;
}

Expr *
with_collation(Expr *expr, Oid collation)
{
	if (exprCollation((Node *) expr) == collation)
		return expr;
	return (Expr *) makeRelabelType(expr, exprType((Node *) expr), -1, collation,
									COERCE_IMPLICIT_CAST);
}

Expr *
as_row(Expr *value)
{
	RowExpr *row = makeNode(RowExpr);

	row->args = list_make1(value);
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_EXPLICIT_CALL;
	row->colnames = list_make1(makeString("f1"));
	row->location = -1;
	return (Expr *) row;
}

Expr *
make_identity_test(Expr *left, Expr *right)
{
	return make_comparison(identity_clause()->eqop, as_row(left), as_row(right), InvalidOid);
}

Expr *
value_or(Expr *value, Expr *otherwise)
{
	CoalesceExpr *either = makeNode(CoalesceExpr);

	either->coalescetype = exprType((Node *) value);
	either->args = list_make2(value, otherwise);
	either->location = -1;
	return (Expr *) either;
}

ParamListInfo
parameters_for(const List *exprs, uint16 flags)
{
	ParamListInfo parameters = makeParamList(list_length(exprs));
	ListCell *cell;

	foreach(cell, exprs)
		parameters->params[foreach_current_index(cell)] =
			(ParamExternData){.pflags = flags, .ptype = exprType(lfirst(cell))};
	return parameters;
}
