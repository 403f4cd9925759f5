/*
 * sites.c
 *	  Recognises the values in a statement, and strips what does not change them.
 */
#include "postgres.h"

#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "column/vector.h"
#include "compat/compat.h"
#include "plan/algebra/keys.h"
#include "plan/matching/sites.h"

static bool
are_sites(List *nodes)
{
	ListCell *cell;

	foreach(cell, nodes)
	{
		if (!is_site(lfirst(cell)))
			return false;
	}
	return true;
}

static bool
is_builtin_cast(const FuncExpr *call)
{
	return (call->funcformat == COERCE_IMPLICIT_CAST || call->funcformat == COERCE_EXPLICIT_CAST) &&
		   call->funcid < FirstGenbkiObjectId;
}

static bool
widens_integer(const Node *node)
{
	Oid function = IsA(node, FuncExpr) ? ((const FuncExpr *) node)->funcid : InvalidOid;

	return function == F_INT4_INT2 || function == F_INT8_INT2 || function == F_INT8_INT4;
}

static bool
keeps_elements(const ArrayCoerceExpr *cast)
{
	Node *element = (Node *) cast->elemexpr;

	if (widens_integer(element))
		element = linitial(((FuncExpr *) element)->args);
	while (IsA(element, RelabelType))
		element = (Node *) ((RelabelType *) element)->arg;
	return IsA(element, CaseTestExpr);
}

bool
is_site(Node *node)
{
	check_stack_depth();
	switch (nodeTag(node))
	{
		case T_Const:
			return true;
		case T_Param:
			return ((Param *) node)->paramkind == PARAM_EXTERN;
		case T_RelabelType:
			return is_site((Node *) ((RelabelType *) node)->arg);
		case T_CoerceToDomain:
			return is_site((Node *) ((CoerceToDomain *) node)->arg);
		case T_NullTest:
			return is_site((Node *) ((NullTest *) node)->arg);
		case T_FuncExpr:
			return is_builtin_cast((FuncExpr *) node) && are_sites(((FuncExpr *) node)->args);
		case T_ArrayExpr:
			return !((ArrayExpr *) node)->multidims && are_sites(((ArrayExpr *) node)->elements);
		case T_ArrayCoerceExpr:
			return keeps_elements((ArrayCoerceExpr *) node) &&
				   is_site((Node *) ((ArrayCoerceExpr *) node)->arg);
		default:
			return false;
	}
}

bool
site_may_fail(Node *node, void *context)
{
	Oid from;
	Oid to;

	if (node == NULL)
		return false;
	if (IsA(node, CoerceToDomain))
		return true;
	if (!IsA(node, FuncExpr))
		return expression_tree_walker(node, site_may_fail, context);
	from = exprType(linitial(((FuncExpr *) node)->args));
	to = exprType(node);
	return from == to || !can_coerce_type(1, &from, &to, COERCION_IMPLICIT) ||
		   expression_tree_walker(node, site_may_fail, context);
}

static bool
is_text_type(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

static Expr *
strip_casts(Expr *value)
{
	ArrayExpr *list;
	ListCell *cell;

	for (;;)
	{
		if (widens_integer((Node *) value))
			value = linitial(((FuncExpr *) value)->args);
		else if (IsA(value, RelabelType) && is_text_type(exprType((Node *) value)) &&
				 is_text_type(exprType((Node *) ((RelabelType *) value)->arg)))
			value = ((RelabelType *) value)->arg;
		else if (IsA(value, ArrayCoerceExpr))
			value = ((ArrayCoerceExpr *) value)->arg;
		else
			break;
	}
	if (!IsA(value, ArrayExpr))
		return value;

	list = palloc(sizeof(ArrayExpr));
	*list = *(ArrayExpr *) value;
	list->elements = list_copy(list->elements);
	foreach(cell, list->elements)
		lfirst(cell) = strip_casts(lfirst(cell));
	return (Expr *) list;
}

Site *
site_make(Expr *written, Oid type, Quantifier quantifier)
{
	Site *site = palloc(sizeof(Site));

	*site = (Site){written, strip_casts(written), type, quantifier, 0};
	return site;
}

static bool
find_parameter(Node *node, void *number)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Param))
		return expression_tree_walker(node, find_parameter, number);
	*(int *) number = ((Param *) node)->paramid;
	return true;
}

int
site_first_parameter(const Site *site)
{
	int number = 0;

	(void) find_parameter((Node *) site->value, &number);
	return number;
}

Oid
site_value_type(const Site *site)
{
	if (site->quantifier == QUANTIFIER_NONE)
		return site->type;
	return site->type == INT8OID ? INT8ARRAYOID : getBaseType(exprType((Node *) site->written));
}

static bool
checks_domain(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, CoerceToDomain) || expression_tree_walker(node, checks_domain, context));
}

Expr *
site_constant(const Site *site)
{
	Node *value = (Node *) site->written;

	if (exprType(value) != site_value_type(site))
		value = coerce_to_target_type(NULL, value, exprType(value), site_value_type(site), -1,
									  COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);

	/* Folding would drop a domain that has no constraint yet. */
	return (Expr *) (checks_domain(value, NULL) ? value : eval_const_expressions(NULL, value));
}

bool
site_values_agree(Expr *a, Expr *b)
{
	const Const *left = (Const *) a;
	const Const *right = (Const *) b;
	bool are_constants = IsA(a, Const) && IsA(b, Const);
	bool are_integers =
		are_constants && is_integer_type(left->consttype) && is_integer_type(right->consttype);
	bool are_texts =
		are_constants && is_text_type(left->consttype) && is_text_type(right->consttype);

	if (!are_integers && !are_texts)
		return equal(a, b);
	if (left->constisnull || right->constisnull)
		return left->constisnull == right->constisnull;
	if (are_texts)
		return datum_image_eq(left->constvalue, right->constvalue, false, -1);
	return datum_word(left->constvalue, left->constlen) ==
		   datum_word(right->constvalue, right->constlen);
}

Oid
integer_comparison(Oid opno, Oid lefttype, Oid righttype)
{
	bool negated = false;
	int strategy;

	if (opno >= FirstGenbkiObjectId)
		return InvalidOid;
	strategy = get_op_opfamily_strategy(opno, INTEGER_BTREE_FAM_OID);
	if (strategy == InvalidStrategy)
	{
		strategy = get_op_opfamily_strategy(get_negator(opno), INTEGER_BTREE_FAM_OID);
		negated = true;
	}
	if (strategy == InvalidStrategy)
		return InvalidOid;
	opno = get_opfamily_member(INTEGER_BTREE_FAM_OID, lefttype, righttype, (int16) strategy);
	return negated ? get_negator(opno) : opno;
}
