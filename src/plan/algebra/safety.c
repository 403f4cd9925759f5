/*
 * safety.c
 *	  Decides what may run outside the caller's session.
 *
 * A function must be built in, vary with nothing (catalog/variability.h), and deal
 * only in the types listed here.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/dependencies.h"
#include "catalog/dependency_walk.h"
#include "column/like.h"
#include "compat/compat.h"
#include "plan/algebra/keys.h"
#include "plan/algebra/safety.h"

static bool
is_plain_type(Oid type)
{
	Oid base = getBaseType(type);
	Oid element = get_element_type(base);

	switch (OidIsValid(element) ? getBaseType(element) : base)
	{
		case BOOLOID:
		case CHAROID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case FLOAT4OID:
		case FLOAT8OID:
		case NUMERICOID:
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case NAMEOID:
		case BYTEAOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case INTERVALOID:
		case UUIDOID:
		case INETOID:
		case CIDROID:
		case MACADDROID:
		case JSONBOID:
		case INT4RANGEOID:
		case INT8RANGEOID:
		case NUMRANGEOID:
		case DATERANGEOID:
		case TSRANGEOID:
		case TSTZRANGEOID:
			return true;
		default:
			return type_is_enum(base);
	}
}

/* An anonymous record's layout is known only to the process that made it. */
bool
type_is_portable(Oid type)
{
	return type != RECORDOID && type != RECORDARRAYOID;
}

static bool
has_plain_types(const Node *result, List *arguments)
{
	ListCell *cell;

	foreach(cell, arguments)
	{
		Node *argument = lfirst(cell);

		if (IsA(argument, TargetEntry))
			argument = (Node *) ((TargetEntry *) argument)->expr;
		if (!is_plain_type(exprType(argument)))
			return false;
	}
	return is_plain_type(exprType(result));
}

static Oid
function_language(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid language;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language;
}

bool
function_is_in_sql(Oid function)
{
	return function_language(function) == SQLlanguageId;
}

/* A statement does not depend on what its functions call, so these must be compiled ones. */
static bool
is_portable_order(const SortGroupClause *clause)
{
	ListCell *cell;

	foreach(cell, list_concat(operator_functions(clause->eqop), operator_functions(clause->sortop)))
	{
		Oid language = function_language(lfirst_oid(cell));

		if (language != ClanguageId && language != INTERNALlanguageId)
			return false;
	}
	return true;
}

static bool
is_portable_function(Oid function)
{
	return function < FirstGenbkiObjectId && function_variability(function) == 0 &&
		   !function_is_in_sql(function);
}

static bool
is_portable_call(const Node *call, Oid function, List *arguments)
{
	return is_portable_function(function) && has_plain_types(call, arguments);
}

static bool
is_portable_frame(const WindowClause *window)
{
	return (!OidIsValid(window->startInRangeFunc) ||
			is_portable_function(window->startInRangeFunc)) &&
		   (!OidIsValid(window->endInRangeFunc) || is_portable_function(window->endInRangeFunc));
}

static bool
is_portable_row_comparison(const RowCompareExpr *rows)
{
	for (int i = 0; i < list_length(rows->opnos); i++)
	{
		if (!is_portable_call((const Node *) rows, get_opcode(list_nth_oid(rows->opnos, i)),
							  list_make2(list_nth(rows->largs, i), list_nth(rows->rargs, i))))
			return false;
	}
	return true;
}

bool
node_is_portable(Node *node)
{
	switch (nodeTag(node))
	{
		case T_Var:
		case T_Const:
		case T_CaseExpr:
		case T_CoalesceExpr:
		case T_RelabelType:
			return type_is_portable(exprType(node));
		case T_SortGroupClause:
			return is_portable_order((SortGroupClause *) node);
		case T_WindowClause:
			return is_portable_frame((WindowClause *) node);
		case T_List:
		case T_TargetEntry:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_NullTest:
		case T_CaseWhen:
		case T_CaseTestExpr:
			return true;
		case T_ArrayExpr:
		case T_MinMaxExpr:
		case T_ArrayCoerceExpr:
			return is_plain_type(exprType(node));
		case T_FuncExpr:
			return is_portable_call(node, ((FuncExpr *) node)->funcid, ((FuncExpr *) node)->args);
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return is_portable_call(node, get_opcode(((OpExpr *) node)->opno),
									((OpExpr *) node)->args);
		case T_ScalarArrayOpExpr:
			return is_portable_call(node, get_opcode(((ScalarArrayOpExpr *) node)->opno),
									((ScalarArrayOpExpr *) node)->args);
		case T_RowCompareExpr:
			return is_portable_row_comparison((RowCompareExpr *) node);
		case T_Aggref:
			return is_portable_call(node, ((Aggref *) node)->aggfnoid, ((Aggref *) node)->args);
		case T_WindowFunc:
			return is_portable_call(node, ((WindowFunc *) node)->winfnoid,
									((WindowFunc *) node)->args);
		case T_CoerceViaIO:
			return exprType(node) == TEXTOID &&
				   is_integer_type(exprType((Node *) ((CoerceViaIO *) node)->arg));
		default:
			return false;
	}
}

static bool
is_not_leakproof(Oid function, void *context)
{
	return !get_func_leakproof(function);
}

static bool
may_fail(Node *node)
{
	if (IsA(node, OpExpr) && btree_meanings(((OpExpr *) node)->opno) != NIL)
		return false;
	return check_functions_in_node(node, is_not_leakproof, NULL);
}

/*
 * Is it a remainder by a constant other than 0, or a LIKE whose pattern is a short constant without
 * escapes?
 */
static bool
has_harmless_operand(const OpExpr *call)
{
	const Const *constant = list_length(call->args) == 2 ? lsecond(call->args) : NULL;
	Oid function = get_opcode(call->opno);

	if (constant == NULL || !IsA(constant, Const) || constant->constisnull)
		return false;
	if (function == F_INT2MOD || function == F_INT4MOD || function == F_INT8MOD)
		return constant->constvalue != 0;
	if (function != F_TEXTLIKE && function != F_TEXTNLIKE && function != F_TEXTICLIKE &&
		function != F_TEXTICNLIKE)
		return false;
	return OidIsValid(call->inputcollid) && collation_is_bytewise(call->inputcollid) &&
		   like_cannot_fail(constant->constvalue);
}

static bool
find_fallible(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return column_at(((Var *) node)->varattno)->subquery != NULL;

	/* An array constructor fails only if its elements are arrays of different sizes. */
	if (!node_is_portable(node) || (IsA(node, ArrayExpr) && ((ArrayExpr *) node)->multidims) ||
		(may_fail(node) && !(IsA(node, OpExpr) && has_harmless_operand((OpExpr *) node))))
		return true;
	return expression_tree_walker(node, find_fallible, context);
}

bool
expr_cannot_fail(const void *expr)
{
	return !find_fallible((Node *) expr, NULL);
}

static bool
find_unsafe(Node *node, void *context)
{
	bool cautious = *(bool *) context;
	const Subquery *subquery;

	if (node == NULL)
		return false;
	if (!node_is_portable(node) || (cautious && may_fail(node)))
		return true;
	if (!IsA(node, Var))
		return expression_tree_walker(node, find_unsafe, context);

	/* A scalar subquery fails if it finds two rows. */
	subquery = column_at(((Var *) node)->varattno)->subquery;
	return subquery != NULL && ((cautious && subquery->kind != EXISTS_SUBLINK) ||
								!logical_is_safe_at_time_zero(subquery->rel, cautious) ||
								find_unsafe((Node *) subquery->output, context));
}

bool
expr_is_safe_at_time_zero(const void *expr, bool cautious)
{
	return !find_unsafe((Node *) expr, &cautious);
}

bool
logical_is_safe_at_time_zero(const Logical *rel, bool cautious)
{
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == LOGICAL_GENERATOR || (rel->kind == LOGICAL_LIMIT && cautious) ||
		!expr_is_safe_at_time_zero(list_make2(logical_exprs(rel), rel->clauses), cautious))
		return false;
	foreach(cell, logical_children(rel))
	{
		if (!logical_is_safe_at_time_zero(lfirst(cell), cautious))
			return false;
	}
	return true;
}

bool
calls_mutable_user_function(const void *expr)
{
	return (expr_variability(expr) & (VARIES_FREELY | VARIES_WITH_WATERMARK)) != 0;
}
