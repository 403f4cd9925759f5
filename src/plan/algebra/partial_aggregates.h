/*
 * partial_aggregates.h
 *	  Computes an aggregate call in two nodes: for finer groups, and then from those.
 */
#ifndef WEIR_PARTIAL_AGGREGATES_H
#define WEIR_PARTIAL_AGGREGATES_H

#include "plan/algebra/algebra.h"

/* min, max and their kin */
extern bool aggregate_is_extreme(const Aggref *call);
extern bool aggregate_can_split(const Aggref *call);

/*
 * Defines calls in both nodes, and returns the result in the columns of "above".  If an outer join
 * between them may find the finer group absent, that counts as one row of nulls.
 */
extern Expr *aggregate_split(const Aggref *call, Logical *below, Logical *above,
							 bool may_be_absent);

#endif
