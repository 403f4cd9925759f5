/*
 * placement.h
 *	  How weir.placement = auto chooses: by the times that each placement has
 *	  taken for requests of about the same weight.
 */
#ifndef WEIR_PLACEMENT_H
#define WEIR_PLACEMENT_H

#include "portability/instr_time.h"

#include "shmem/statements.h"

/* The times for single requests whose first step gives so many rows, or for batches */
extern PlacementTimes *placement_times(int statement, int64 weight);
extern PlacementTimes *placement_batch_times(int statement);

extern bool workers_look_faster(PlacementTimes *times);
extern void record_time(float4 *average, double microseconds);

static inline double
microseconds_since(instr_time start)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	INSTR_TIME_SUBTRACT(now, start);
	return INSTR_TIME_GET_DOUBLE(now) * 1e6;
}

#endif
