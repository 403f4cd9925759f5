/*
 * Throughput and latency.  Every workload and side takes its turn in each of several short rounds,
 * so that the machine's drift falls on all alike, and ratios are taken within a round.
 */
#ifndef BENCH_SPEED_H
#define BENCH_SPEED_H

#include "fleet.h"

/* What one statement did on one side. */
typedef struct Series
{
	Samples throughputs; /* statements a second, in the order of the rounds */
	Samples latencies;	 /* seconds, for every round trip */
	double statements;
	double worker_requests;
} Series;

/* The rounds at one number of clients and one depth of pipeline. */
typedef struct Trial
{
	const Fleet *fleet;
	int client_count;
	int depth;
	Series (*series)[SIDE_COUNT]; /* by statement; empty for a side not selected */
} Trial;

extern Trial trial_run(const Fleet *fleet, int client_count, int depth);
extern void trial_free(Trial *trial);

#endif
