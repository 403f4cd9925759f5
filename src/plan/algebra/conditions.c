/*
 * conditions.c
 *	  Reads quals as comparisons of something stored with a value.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/conditions.h"

static bool
splits(Expr *stored, Expr *value, const Bitmapset *columns)
{
	Bitmapset *used = expr_columns(stored);
	bool is_stored = !bms_is_empty(used) && bms_is_subset(used, columns);

	bms_free(used);
	return is_stored && !expr_reads(value, columns);
}

bool
as_comparison(Expr *qual, const Bitmapset *columns, Comparison *comparison)
{
	const OpExpr *single = (OpExpr *) qual;
	const ScalarArrayOpExpr *list = (ScalarArrayOpExpr *) qual;

	if (IsA(qual, ScalarArrayOpExpr) && list->useOr)
		*comparison = (Comparison){qual,	   linitial(list->args), lsecond(list->args),
								   list->opno, list->inputcollid,	 true};
	else if (!IsA(qual, OpExpr) || list_length(single->args) != 2)
		return false;
	else if (splits(lsecond(single->args), linitial(single->args), columns))
		*comparison = (Comparison){qual,
								   lsecond(single->args),
								   linitial(single->args),
								   get_commutator(single->opno),
								   single->inputcollid,
								   false};
	else
		*comparison = (Comparison){qual,		 linitial(single->args), lsecond(single->args),
								   single->opno, single->inputcollid,	 false};
	return OidIsValid(comparison->opno) && splits(comparison->stored, comparison->value, columns);
}

bool
comparison_key(const Comparison *comparison, KeySpec *key)
{
	Oid probe_type = exprType((Node *) comparison->value);

	if (comparison->is_list)
		probe_type = get_base_element_type(probe_type);
	return key_spec_make(key, comparison->opno, exprType((Node *) comparison->stored), probe_type,
						 comparison->collation);
}

Expr *
key_digest(Expr *key, const SortGroupClause *clause)
{
	RegProcedure hash;
	RegProcedure unused;
	KeySpec spec;

	if (!key_spec_for_group(&spec, (Node *) key, clause) ||
		!get_op_hash_functions(spec.eqop, &hash, &unused))
		return NULL;
	return value_or((Expr *) makeFuncExpr(hash, INT4OID, list_make1(key), InvalidOid,
										  spec.collation, COERCE_EXPLICIT_CALL),
					integer_constant(0));
}

static Expr *
digested_key(Expr *expr)
{
	Expr *call = IsA(expr, CoalesceExpr) ? linitial(((CoalesceExpr *) expr)->args) : NULL;

	return call && IsA(call, FuncExpr) && ((FuncExpr *) call)->args ?
			   linitial(((FuncExpr *) call)->args) :
			   NULL;
}

bool
is_key_digest(Expr *expr, Expr *key, const SortGroupClause *clause)
{
	Expr *digested = digested_key(expr);

	return digested != NULL && equal(strip_relabel(digested), strip_relabel(key)) &&
		   exprCollation((Node *) digested) == exprCollation((Node *) key) &&
		   equal(expr, key_digest(digested, clause));
}

static const BtreeMeaning *
meaning_in(Oid opno, Oid family)
{
	ListCell *cell;

	foreach(cell, btree_meanings(opno))
	{
		if (((BtreeMeaning *) lfirst(cell))->family == family)
			return lfirst(cell);
	}
	return NULL;
}

bool
comparison_ops_agree(Oid a, Oid b)
{
	ListCell *cell;

	foreach(cell, btree_meanings(a))
	{
		if (meaning_in(b, ((BtreeMeaning *) lfirst(cell))->family) != NULL)
			return true;
	}
	return false;
}

Oid
transitive_equality(Oid linking, bool x_on_left, Oid known)
{
	ListCell *cell;

	foreach(cell, btree_meanings(linking))
	{
		const BtreeMeaning *link = lfirst(cell);
		const BtreeMeaning *value = meaning_in(known, link->family);
		Oid opno;

		if (link->strategy != BTEqualStrategyNumber || value == NULL ||
			value->strategy != BTEqualStrategyNumber)
			continue;
		opno = get_opfamily_member(link->family, x_on_left ? link->righttype : link->lefttype,
								   value->righttype, BTEqualStrategyNumber);

		/* Equality between widths of float, or dates and times, is not quite transitive. */
		if (OidIsValid(opno) && (link->family == INTEGER_BTREE_FAM_OID ||
								 (link->lefttype == link->righttype && opno == known)))
			return opno;
	}
	return InvalidOid;
}

/* (a, b) > (x, y) implies a >= x. */
static List *
implied_by_row_comparison(const RowCompareExpr *rows)
{
	Oid family = linitial_oid(rows->opfamilies);
	const BtreeMeaning *first = meaning_in(linitial_oid(rows->opnos), family);
	Oid opno;

	if (first == NULL)
		return NIL;
	opno =
		get_opfamily_member(family, first->lefttype, first->righttype,
							first->strategy < BTEqualStrategyNumber ? BTLessEqualStrategyNumber :
																	  BTGreaterEqualStrategyNumber);
	if (!OidIsValid(opno))
		return NIL;
	return list_make1(make_comparison(opno, linitial(rows->largs), linitial(rows->rargs),
									  linitial_oid(rows->inputcollids)));
}

static Expr *
inet_call(Oid function, List *arguments)
{
	return (Expr *) makeFuncExpr(function, get_func_rettype(function), arguments, InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

/* In btree order, a network's addresses lie between its first and its last. */
static List *
implied_by_containment(Expr *network, Expr *address)
{
	Oid at_most =
		get_opfamily_member(NETWORK_BTREE_FAM_OID, INETOID, INETOID, BTLessEqualStrategyNumber);
	Expr *whole = integer_constant(-1);
	Expr *first = inet_call(F_NETWORK, list_make1(network));
	Expr *last = inet_call(F_SET_MASKLEN_INET_INT4,
						   list_make2(inet_call(F_BROADCAST, list_make1(network)), whole));

	return list_make2(make_comparison(at_most, first, address, InvalidOid),
					  make_comparison(at_most, address, last, InvalidOid));
}

List *
implied_quals(Expr *qual)
{
	const OpExpr *call = (OpExpr *) qual;

	if (IsA(qual, RowCompareExpr))
		return implied_by_row_comparison((RowCompareExpr *) qual);
	if (!IsA(qual, OpExpr))
		return NIL;
	switch (call->opfuncid)
	{
		case F_NETWORK_SUP:
		case F_NETWORK_SUPEQ:
			return implied_by_containment(linitial(call->args), lsecond(call->args));
		case F_NETWORK_SUB:
		case F_NETWORK_SUBEQ:
			return implied_by_containment(lsecond(call->args), linitial(call->args));
		default:
			return NIL;
	}
}

List *
quals_not_reading(List *quals, const Bitmapset *columns)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		if (!expr_reads(lfirst(cell), columns))
			kept = lappend(kept, lfirst(cell));
	}
	return kept;
}
