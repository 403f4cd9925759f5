/*
 * division.h
 *	  The parts into which a result falls, each of which can be computed alone.
 */
#ifndef WEIR_DIVISION_H
#define WEIR_DIVISION_H

#include "plan/algebra/algebra.h"
#include "plan/algebra/keys.h"
#include "plan/lowering/mode.h"

typedef struct Division
{
	List *keys;	  /* a row with a null among them is in no part */
	List *specs;  /* of KeySpec */
	List *wanted; /* a free column for each, */
	List *quals;  /* and "key = wanted" */
} Division;

extern void division_add(Division *division, Expr *key, KeySpec *spec);

/* One part, whose key is 0, and no qual */
extern Division division_whole(void);

/* Lists Divisions that leave out no row, the likeliest to have small parts first. */
extern List *natural_divisions(const PlanMode *mode, Logical *rel);

/* Do the node and "exprs" over it give the same bytes, in whatever order the tables are read? */
extern bool is_repeatable(const Logical *rel, const void *exprs);

#endif
