/*
 * conditions.h
 *	  Reads quals as comparisons of something stored with a value.
 */
#ifndef WEIR_CONDITIONS_H
#define WEIR_CONDITIONS_H

#include "plan/algebra/algebra.h"
#include "plan/algebra/keys.h"
#include "plan/algebra/make_expr.h"

/* stored opno value, or stored opno ANY (value) */
typedef struct Comparison
{
	Expr *qual;
	Expr *stored;
	Expr *value;
	Oid opno;
	Oid collation;
	bool is_list;
} Comparison;

/* Does the qual compare an expression of only these columns with one of none of them? */
extern bool as_comparison(Expr *qual, const Bitmapset *columns, Comparison *comparison);
extern bool comparison_key(const Comparison *comparison, KeySpec *key);

/* Weaker quals that a sorted synopsis can use where it cannot use this one */
extern List *implied_quals(Expr *qual);

/* An integer, never null, that all keys of one group share; NULL if the key cannot be hashed */
extern Expr *key_digest(Expr *key, const SortGroupClause *clause);
extern bool is_key_digest(Expr *expr, Expr *key, const SortGroupClause *clause);

/* Are the two members of one btree family? */
extern bool comparison_ops_agree(Oid a, Oid b);

/*
 * Given "x linking y" (or "y linking x") and "x known v", both equalities,
 * the operator for "y = v"; else InvalidOid.
 */
extern Oid transitive_equality(Oid linking, bool x_on_left, Oid known);

extern List *quals_not_reading(List *quals, const Bitmapset *columns);

#endif
