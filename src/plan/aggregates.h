/*
 * aggregates.h
 *	  What aggregate functions allow, beyond adding a row.
 */
#ifndef WEIR_AGGREGATES_H
#define WEIR_AGGREGATES_H

#include "nodes/primnodes.h"

/* How a row is taken out of an aggregate's state */
typedef enum Retraction
{
	RETRACTION_NONE,
	RETRACTION_INVERSE, /* by the moving-aggregate functions, which floats do not have */
	RETRACTION_EXTREME	/* min, max and their kin: nothing changes unless the extreme goes */
} Retraction;

extern Aggref *aggregate_make(Oid function, Oid type, List *arguments);

/* Does it give 0 for no rows, and not null? */
extern bool aggregate_is_count(const Aggref *call);

/* None also for a state that cannot be written out */
extern Retraction aggregate_retraction(const Aggref *call);

/* Do the same rows give the same bytes, in whatever order they come? */
extern bool aggregate_is_repeatable(const Aggref *call);

/*
 * The type of the value that its plain or its retracting state can be kept as, or InvalidOid.
 * Sets *is_result if it has no final function.
 */
extern Oid aggregate_state_type(Aggref *call, bool retracting, bool *is_result);

/* For RETRACTION_EXTREME: the order in which the result is the first input */
extern Oid aggregate_sort_operator(const Aggref *call);

/* Can it be computed for parts of its rows?  The second is the call that adds up the parts. */
extern bool aggregate_can_combine(const Aggref *call);
extern Aggref *aggregate_combining(const Aggref *call, Var *partial);

#endif
