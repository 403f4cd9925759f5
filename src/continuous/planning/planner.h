/*
 * planner.h
 *	  Plans a continuous query from the logical algebra.  What cannot be
 *	  maintained is refused, with its name.
 */
#ifndef WEIR_PLANNER_H
#define WEIR_PLANNER_H

#include "continuous/planning/plan.h"

/* In the current memory context */
extern QueryPlan *plan_continuous(Query *query, const QueryOptions *options, Choices *choices,
								  bool result_is_stream);

#endif
