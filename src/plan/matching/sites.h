/*
 * sites.h
 *	  Recognises the values in a statement.  See pattern.h.
 */
#ifndef WEIR_SITES_H
#define WEIR_SITES_H

#include "nodes/primnodes.h"

typedef enum Quantifier
{
	QUANTIFIER_NONE,
	QUANTIFIER_ANY,
	QUANTIFIER_ALL
} Quantifier;

typedef struct Site
{
	Expr *written;
	Expr *value; /* without the casts that change no value */
	Oid type;	 /* what the shape expects here; for a list, its element */
	Quantifier quantifier;
	int parameter; /* of the plan, from 1; 0 for a constant */
} Site;

/* Is this made only of literals, parameters and casts? */
extern bool is_site(Node *node);

/* Has it a cast that can refuse a value?  The signature is a tree walker's. */
extern bool site_may_fail(Node *node, void *context);

extern Site *site_make(Expr *written, Oid type, Quantifier quantifier);

/* The number of the first $n in the site, or 0 */
extern int site_first_parameter(const Site *site);

/* The type of the whole value: an array, for a list */
extern Oid site_value_type(const Site *site);

/* A constant site's value, as that type */
extern Expr *site_constant(const Site *site);

/* Are the two the same expression, or integer or text literals of one value? */
extern bool site_values_agree(Expr *a, Expr *b);

/* The same built-in comparison for other integer widths; InvalidOid if opno is not one */
extern Oid integer_comparison(Oid opno, Oid lefttype, Oid righttype);

#endif
