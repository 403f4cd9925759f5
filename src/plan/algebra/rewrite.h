/*
 * rewrite.h
 *	  Rules that turn logical plans into equal ones.
 */
#ifndef WEIR_REWRITE_H
#define WEIR_REWRITE_H

#include "plan/algebra/algebra.h"

/* Drops unused columns and flattens joins, throughout "statement" */
extern void rewrite_statement(void);

/* Moves the conditions of an item's source to the item, where planners look for its keys */
extern void hoist_quals(JoinItem *item);

/*
 * Returns rel with as many of the quals as can go inside it, and sets *rest to
 * the others.  rel is not changed.
 */
extern Logical *push_quals(Logical *rel, List *quals, List **rest);

/* The quals that can be pushed down to one input, rewritten in its columns */
extern List *quals_for_input(const Logical *rel, int input, List *quals);

/* Is some qual sure not to be true when these columns are all null? */
extern bool quals_reject_nulls(List *quals, const Bitmapset *columns);

/* Turns "a = b" into "b = v" where "a = v" holds too, and v uses none of the "varying" columns */
extern List *propagate_values(List *quals, const Bitmapset *varying);

/*
 * From an aggregate over "key = parameter", makes the aggregates of all keys, and sets *probes to
 * the quals that pick one key's.  Returns NULL if the aggregate is not of that form.
 */
extern Logical *lift_keys(const Logical *aggregate, List **probes);

/* The aggregate's own result, read from what lift_keys() made of it; NULL if it cannot be */
extern Logical *probe_lifted(const Logical *aggregate, Logical *lifted, List *probes);

#endif
