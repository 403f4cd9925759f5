/*
 * decorrelate.h
 *	  Turns a node that is run for each outer row into one that is run once, and
 *	  gives the rows for all of them.  The original is not changed.
 *
 * Where the outer values are only compared for equality, that is the same node by
 * key: lift_correlation().  Any node can instead be joined, at its leaves, to the
 * distinct outer values, which then divide the rows all the way up: bind_outer_values().
 * That follows Neumann and Kemper, "Unnesting Arbitrary Queries" (BTW 2015).
 */
#ifndef WEIR_DECORRELATE_H
#define WEIR_DECORRELATE_H

#include "plan/algebra/algebra.h"

/*
 * Appends to *quals those that pick one outer row's rows from the result.  Returns NULL if the
 * correlation is not of that form.  If the node itself is an aggregate without keys, the result has
 * no row where it would have one that says there were no inputs.
 */
extern Logical *lift_correlation(const Logical *rel, List **quals);

/*
 * The join, with an inner join to the distinct keys in place of each semi join on equal keys alone.
 * Unlike a semi join, that can come before the rows that it chooses from.
 */
extern Logical *semi_joins_as_inner(Logical *join);

/*
 * The result reads LOGICAL_OUTER_ROWS with this number, whose columns stand for the node's free
 * ones, in order.  Sets *bound to the columns that say which of their values each row is for.
 */
extern Logical *bind_outer_values(const Logical *rel, int number, List **bound);

#endif
