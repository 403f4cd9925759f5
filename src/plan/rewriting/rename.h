/*
 * rename.h
 *	  Copies parts of the algebra with some columns in place of others, inside
 *	  subqueries too.  The originals are not changed.
 */
#ifndef WEIR_RENAME_H
#define WEIR_RENAME_H

#include "plan/algebra/algebra.h"

typedef struct Renaming Renaming;

/* It can rename the columns that exist now. */
extern Renaming *renaming_create(void);
extern void renaming_add(Renaming *renaming, int column, Var *replacement);

extern void *rename_expr(Renaming *renaming, const void *expr);

/* The first leaves the node's inputs and sources as they are. */
extern Logical *rename_node(Renaming *renaming, const Logical *rel);
extern Logical *rename_tree(Renaming *renaming, const Logical *rel);

/* A copy that has no column in common with the original, apart from the free ones */
extern Subquery *subquery_clone(const Subquery *subquery);

#endif
