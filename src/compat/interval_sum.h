/*
 * interval_sum.h
 *	  The state of sum(interval) and avg(interval).
 *
 * Up to PostgreSQL 16 a sum's state is the sum, and an average's is an array of
 * the sum and the count.  Since 17 both are internal.  A continuous query that
 * comes from an older server goes on logging the older form.
 */
#ifndef WEIR_INTERVAL_SUM_H
#define WEIR_INTERVAL_SUM_H

#include "datatype/timestamp.h"

#define INTERVAL_SUM_IS_INTERNAL (PG_VERSION_NUM >= 170000)

typedef struct IntervalSum
{
	Interval sum; /* can be infinite */
	int64 count;
} IntervalSum;

/* To and from a bytea of interval_avg_serialize() */
extern Datum interval_sum_serialize(IntervalSum state);
extern IntervalSum interval_sum_deserialize(Datum bytes);

/* To and from the older state of an average */
extern Datum interval_sum_to_array(IntervalSum state);
extern IntervalSum interval_sum_from_array(Datum array);

extern bool interval_is_infinite(const Interval *interval);

#endif
