/*
 * placement.c
 *	  Keeps and compares the times of the two placements.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "engine/placement.h"

/* Work that takes less time than this, fused, cannot repay the round trip to a worker. */
#define HOP_MICROSECONDS 100

/* One request in so many tries the placement that is not the favourite. */
#define EXPLORE_EVERY 32

PlacementTimes *
placement_times(int statement, int64 weight)
{
	return &statement_entry(statement)->times[Min(pg_leftmost_one_pos64(weight), WORK_CLASSES - 1)];
}

/* A request of weight 1 is never timed, so its class is free. */
PlacementTimes *
placement_batch_times(int statement)
{
	return placement_times(statement, 1);
}

bool
workers_look_faster(PlacementTimes *times)
{
	if (times->fused_us < HOP_MICROSECONDS)
		return false;
	return (times->worker_us < times->fused_us) != (++times->requests % EXPLORE_EVERY == 0);
}

/* Falls fast and rises slowly, since a disturbance only ever adds time. */
void
record_time(float4 *average, double microseconds)
{
	if (*average == 0)
		*average = (float4) microseconds;
	else if (microseconds < *average)
		*average = (float4) (*average + microseconds) / 2;
	else
		*average += (float4) (Min(microseconds, *average * 2) - *average) / 8;
}
