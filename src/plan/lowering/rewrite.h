/*
 * rewrite.h
 *	  Rules that turn logical plans into equal ones.
 */
#ifndef WEIR_REWRITE_H
#define WEIR_REWRITE_H

#include "plan/algebra/algebra.h"

/* Drops unused columns and flattens joins, throughout "statement" */
extern void rewrite_statement(void);

/*
 * Returns rel with as many of the quals as can go inside it, and sets *rest to
 * the others.  rel is not changed.
 */
extern Logical *push_quals(Logical *rel, List *quals, List **rest);

/* Those of the quals that hold as well for the rows of one input that matter, in its terms */
extern List *quals_for_input(const Logical *rel, int input, List *quals);

/* Is some qual sure not to be true when these columns are all null? */
extern bool quals_reject_nulls(List *quals, const Bitmapset *columns);

/* Turns "a = b" into "b = v" where "a = v" holds too, and v uses none of the "varying" columns */
extern List *propagate_values(List *quals, const Bitmapset *varying);

/*
 * Rewrites an aggregate over "key = parameter" as a probe of the aggregates of
 * all keys.  Returns NULL if they cannot be computed at time 0.
 */
extern Logical *lift_parameters(const Logical *aggregate);

/* The first half of that: the aggregates of all keys, and the quals that pick one's */
extern Logical *lift_keys(const Logical *aggregate, List **probes);

#endif
