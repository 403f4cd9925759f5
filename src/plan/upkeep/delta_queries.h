/*
 * delta_queries.h
 *	  Plans a refill's aggregate so that signed rows can bring it up to date.
 */
#ifndef WEIR_DELTA_QUERIES_H
#define WEIR_DELTA_QUERIES_H

#include "plan/lowering/lower.h"
#include "plan/upkeep/division.h"

typedef struct SavedAggregate
{
	Logical *refill;	  /* the source, for one part */
	Logical *aggregate;	  /* as it is in the source */
	List *key_quals;	  /* as they apply to its input */
	bool seldom_recounts; /* every table has a delta query */
} SavedAggregate;

/*
 * Returns NULL unless all of the source's rows pass through one aggregate that can retract, and the
 * division's quals can be pushed below that aggregate.
 */
extern SavedAggregate *find_saved_aggregate(Logical *source, const Division *division);

/* After the refill is lowered: sets the plan's delta queries. */
extern void plan_delta_queries(Lowerer *lowerer, SynopsisPlan *plan, const SavedAggregate *saved);

#endif
