/*
 * partial_aggregates.c
 *	  Splits calls of count, min, max, and the exact sums and averages.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "plan/algebra/aggregates.h"
#include "plan/algebra/make_expr.h"
#include "plan/algebra/partial_aggregates.h"

/* The sum that an exact avg divides, or InvalidOid for any other function */
static Oid
sum_for_average(Oid function)
{
	switch (function)
	{
		case F_AVG_INT2:
			return F_SUM_INT2;
		case F_AVG_INT4:
			return F_SUM_INT4;
		case F_AVG_INT8:
			return F_SUM_INT8;
		case F_AVG_NUMERIC:
			return F_SUM_NUMERIC;
		default:
			return InvalidOid;
	}
}

bool
aggregate_is_extreme(const Aggref *call)
{
	return aggregate_can_combine(call) && OidIsValid(aggregate_sort_operator(call));
}

bool
aggregate_can_split(const Aggref *call)
{
	return call->aggdistinct == NIL && call->aggorder == NIL &&
		   (aggregate_can_combine(call) || OidIsValid(sum_for_average(call->aggfnoid)));
}

static Expr *
define_like(Logical *aggregate, const Aggref *call, Oid function, Oid type)
{
	Aggref *copy = copyObject(unconstify(Aggref *, call));

	copy->aggfnoid = function;
	copy->aggtype = type;
	return (Expr *) logical_define(aggregate, (Expr *) copy, NULL);
}

/* As numeric */
static Expr *
define_total(Logical *aggregate, Expr *partial)
{
	Oid function = exprType((Node *) partial) == INT8OID ? F_SUM_INT8 : F_SUM_NUMERIC;

	return (Expr *) logical_define(
		aggregate, (Expr *) aggregate_make(function, NUMERICOID, list_make1(partial)), NULL);
}

static Expr *
make_call(Oid function, Oid type, List *arguments)
{
	return (Expr *) makeFuncExpr(function, type, arguments, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

Expr *
aggregate_split(const Aggref *call, Logical *below, Logical *above, bool may_be_absent)
{
	Oid sum = sum_for_average(call->aggfnoid);
	Expr *result;

	if (OidIsValid(sum))
	{
		Oid type = sum == F_SUM_INT2 || sum == F_SUM_INT4 ? INT8OID : NUMERICOID;

		result = define_total(above, define_like(below, call, sum, type));
		return make_call(
			F_NUMERIC_DIV, NUMERICOID,
			list_make2(result,
					   define_total(above, define_like(below, call, F_COUNT_ANY, INT8OID))));
	}
	result = define_like(below, call, call->aggfnoid, call->aggtype);
	if (aggregate_is_extreme(call))
	{
		Aggref *combining = aggregate_combining(call, (Var *) result);

		combining->aggsplit = AGGSPLIT_SIMPLE;
		return (Expr *) logical_define(above, (Expr *) combining, NULL);
	}
	if (call->aggstar && may_be_absent)
		result = value_or(result, bigint_constant(1));
	result = define_total(above, result);
	if (call->aggtype == INT8OID)
		result = make_call(F_INT8_NUMERIC, INT8OID, list_make1(result));
	return aggregate_is_count(call) ? value_or(result, bigint_constant(0)) : result;
}
