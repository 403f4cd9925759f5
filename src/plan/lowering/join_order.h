/*
 * join_order.h
 *	  Orders the items of a join, starting from the parameters.
 */
#ifndef WEIR_JOIN_ORDER_H
#define WEIR_JOIN_ORDER_H

#include "plan/lowering/access.h"

typedef struct JoinStep
{
	JoinType type;
	Logical *source;
	List *quals;	/* decide which of its rows match */
	List *after;	/* of the whole join, checked once the step is done */
	Access *access; /* NULL unless the source rests in a synopsis */

	/* A semi-join that leads the plan is an inner join to the distinct values of these. */
	List *distinct; /* of AccessKey */
} JoinStep;

typedef struct JoinOrder
{
	List *one_time_quals; /* those that use none of the items */
	List *steps;
	double cost; /* in rows visited */
	double peak_rows;
} JoinOrder;

/* With "scan_first", the leading item is read whole, as at time 0. */
extern JoinOrder *order_join(const PlanMode *mode, const Logical *join, const OrderHint *hint,
							 bool scan_first);

/* Can the node be computed at time 0, and without far more rows than its tables have? */
extern bool is_precomputable(const PlanMode *mode, Logical *rel);

/*
 * If an OR hides keys, returns joins whose rows are together those of this
 * one, each with one arm.  Sets *exclusive if a request gets rows from only one.
 */
extern List *split_join_on_or(const PlanMode *mode, const Logical *join, const OrderHint *hint,
							  bool *exclusive);

#endif
