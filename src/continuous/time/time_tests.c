/*
 * time_tests.c
 *	  Solves a comparison for the row's time.
 *
 * "d >= current_date - 7", "ts::date = current_date" and "now() - ts < interval '1 h'" all
 * hold for a stretch of time that each row's own values determine.
 */
#include "postgres.h"

#include <math.h>

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "continuous/planning/stage.h"
#include "continuous/time/time_tests.h"
#include "plan/algebra/conditions.h"

/* The clock plus or minus this is a valid timestamp. */
#define MAX_DISTANCE_DAYS 365000

/* A comparison, by its B-tree strategy */
typedef struct Inequality
{
	Expr *left;
	Expr *right;
	int strategy;
} Inequality;

/* Whatever else it may vary with is for the planner to refuse. */
static bool
is_bound(const Expr *expr)
{
	return bms_is_empty(expr_columns(expr)) && reads_clock(expr, true);
}

static Oid
type_of(const Expr *expr)
{
	return exprType((const Node *) expr);
}

static bool
is_time_type(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

static Expr *
call(Oid function, Oid type, List *arguments)
{
	return (Expr *) makeFuncExpr(function, type, arguments, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

/* The function that a call or an operator runs, or InvalidOid */
static Oid
function_of(const Expr *expr, List **arguments)
{
	if (IsA(expr, OpExpr))
	{
		*arguments = ((const OpExpr *) expr)->args;
		return ((const OpExpr *) expr)->opfuncid;
	}
	*arguments = IsA(expr, FuncExpr) ? ((const FuncExpr *) expr)->args : NIL;
	return IsA(expr, FuncExpr) ? ((const FuncExpr *) expr)->funcid : InvalidOid;
}

static void
commute(Inequality *test)
{
	*test = (Inequality){test->right, test->left, BTCommuteStrategyNumber(test->strategy)};
}

/* The interval in "extract(epoch FROM interval)", or NULL */
static Expr *
epoch_operand(const Expr *expr)
{
	List *arguments;
	Oid function = function_of(expr, &arguments);
	const Const *field;

	if (function != F_EXTRACT_TEXT_INTERVAL && function != F_DATE_PART_TEXT_INTERVAL)
		return NULL;
	field = linitial(arguments);
	return IsA(field, Const) && !field->constisnull &&
				   pg_strcasecmp(TextDatumGetCString(field->constvalue), "epoch") == 0 ?
			   lsecond(arguments) :
			   NULL;
}

/* An interval of elapsed time that compares as the constant does, or NULL */
static Expr *
elapsed_time(const Const *limit)
{
	Interval *elapsed = palloc0(sizeof(Interval));

	if (limit->consttype == INTERVALOID)
	{
		const Interval *span = DatumGetIntervalP(limit->constvalue);
		int64 days = (int64) span->month * DAYS_PER_MONTH + span->day;

		if (llabs(days) > MAX_DISTANCE_DAYS ||
			llabs(span->time / USECS_PER_DAY) > MAX_DISTANCE_DAYS)
			return NULL;
		elapsed->time = days * USECS_PER_DAY + span->time;
	}
	else if (limit->consttype == NUMERICOID || limit->consttype == FLOAT8OID)
	{
		double seconds =
			DatumGetFloat8(limit->consttype == FLOAT8OID ?
							   limit->constvalue :
							   DirectFunctionCall1(numeric_float8_no_overflow, limit->constvalue));

		if (seconds != rint(seconds) || fabs(seconds) > PG_INT32_MAX)
			return NULL;
		elapsed->time = (int64) seconds * USECS_PER_SEC;
	}
	else
		return NULL;
	return (Expr *) makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval),
							  IntervalPGetDatum(elapsed), false, false);
}

/* Turns "a - b < constant" into a comparison of a with b, the one that moves taking the constant.
 */
static bool
solve_difference(Inequality *test)
{
	const Const *limit = (Const *) test->right;
	Expr *epoch = epoch_operand(test->left);
	List *operands;
	Oid function = function_of(epoch ? epoch : test->left, &operands);
	Oid plus;
	Oid minus;
	Expr *distance;

	if (!IsA(limit, Const) || limit->constisnull)
		return false;
	if (function == F_DATE_MI && limit->consttype == INT4OID &&
		llabs(DatumGetInt32(limit->constvalue)) <= MAX_DISTANCE_DAYS)
	{
		distance = test->right;
		plus = F_DATE_PLI;
		minus = F_DATE_MII;
	}
	else if ((function == F_TIMESTAMPTZ_MI || function == F_TIMESTAMP_MI) &&
			 (distance = elapsed_time(limit)) != NULL)
	{
		plus = function == F_TIMESTAMP_MI ? F_TIMESTAMP_PL_INTERVAL : F_TIMESTAMPTZ_PL_INTERVAL;
		minus = function == F_TIMESTAMP_MI ? F_TIMESTAMP_MI_INTERVAL : F_TIMESTAMPTZ_MI_INTERVAL;
	}
	else
		return false;
	test->left = linitial(operands);
	test->right = lsecond(operands);
	if (is_bound(test->left))
		test->left = call(minus, type_of(test->left), list_make2(test->left, distance));
	else
		test->right = call(plus, type_of(test->right), list_make2(test->right, distance));
	return true;
}

/* As the comparisons of different types convert their operands */
static Expr *
converted(Expr *time, Oid type)
{
	Oid from = type_of(time);

	if (from == type)
		return time;
	return call(from == TIMESTAMPOID ? F_TIMESTAMPTZ_TIMESTAMP :
				type == TIMESTAMPOID ? F_TIMESTAMP_DATE :
									   F_TIMESTAMPTZ_DATE,
				type, list_make1(time));
}

/* A date can be too late for a timestamp.  It is then after any bound, as infinity is. */
static Expr *
converted_row_time(Expr *time, Oid type)
{
	Const *last =
		makeConst(DATEOID, -1, InvalidOid, sizeof(DateADT),
				  DateADTGetDatum(TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE - 2), false, true);

	if (type_of(time) != DATEOID)
		return converted(time, type);
	return case_when(call(F_DATE_GT, BOOLOID, list_make2(time, last)),
					 (Expr *) makeConst(type, -1, InvalidOid, sizeof(int64),
										Int64GetDatum(DT_NOEND), false, true),
					 converted(time, type));
}

static List *
add_test(List *tests, const Inequality *solved, bool expires)
{
	TimeTest *test = palloc(sizeof(TimeTest));
	Oid type = type_of(solved->left) == TIMESTAMPTZOID || type_of(solved->right) == TIMESTAMPTZOID ?
				   TIMESTAMPTZOID :
				   TIMESTAMPOID;

	*test = (TimeTest){
		converted_row_time(solved->left, type), converted(solved->right, type), expires,
		solved->strategy == BTLessStrategyNumber || solved->strategy == BTGreaterStrategyNumber};
	return lappend(tests, test);
}

List *
as_time_tests(Expr *qual)
{
	const OpExpr *comparison = (OpExpr *) qual;
	List *meanings = IsA(qual, OpExpr) && comparison->opno < FirstGenbkiObjectId ?
						 btree_meanings(comparison->opno) :
						 NIL;
	Inequality test;
	List *tests = NIL;

	if (meanings == NIL || ((BtreeMeaning *) linitial(meanings))->strategy > BTMaxStrategyNumber)
		return NIL;
	test = (Inequality){linitial(comparison->args), lsecond(comparison->args),
						((BtreeMeaning *) linitial(meanings))->strategy};
	if (IsA(test.left, Const))
		commute(&test);
	if (!is_time_type(type_of(test.left)) && !solve_difference(&test))
		return NIL;
	if (is_bound(test.left))
		commute(&test);
	if (!is_time_type(type_of(test.left)) || !is_time_type(type_of(test.right)) ||
		!is_bound(test.right) || !is_timeless(test.left))
		return NIL;
	if (test.strategy >= BTEqualStrategyNumber)
		tests = add_test(tests, &test, true);
	if (test.strategy <= BTEqualStrategyNumber)
		tests = add_test(tests, &test, false);
	return tests;
}

/* PostgreSQL's functions from times to times fail only on an overflow, or on a bad constant. */
static bool
may_fail(Node *node, void *context)
{
	List *arguments;
	Oid function;
	ListCell *cell;

	if (node == NULL || IsA(node, Var) || IsA(node, Const) || IsA(node, SQLValueFunction))
		return false;
	if (IsA(node, List) || IsA(node, RelabelType) || IsA(node, CoalesceExpr) ||
		IsA(node, MinMaxExpr) || IsA(node, CaseExpr) || IsA(node, NullTest))
		return expression_tree_walker(node, may_fail, context);
	if ((function = function_of((Expr *) node, &arguments)) == InvalidOid ||
		function >= FirstGenbkiObjectId)
		return true;
	foreach(cell, function == F_DATE_PLI || function == F_DATE_MII ? NIL : arguments)
	{
		Oid type = type_of(lfirst(cell));

		if (!IsA(lfirst(cell), Const) && !is_time_type(type) && type != INTERVALOID)
			return true;
	}
	return may_fail((Node *) arguments, context);
}

/* A watermark can be null, and so could a bound that is not strict. */
bool
time_test_is_total(const TimeTest *test)
{
	return !may_fail((Node *) test->time, NULL) && !may_fail((Node *) test->bound, NULL) &&
		   !contain_nonstrict_functions((Node *) test->bound);
}
