/*
 * Figures over all of a suite's workloads, and across its scales.  They are for one client and the
 * last depth.
 */
#ifndef BENCH_SUMMARY_H
#define BENCH_SUMMARY_H

#include "speed.h"

/* By workload.  Both are empty if heap or auto did not run. */
typedef struct Summary
{
	Samples heap_throughputs;
	Samples auto_throughputs;
} Summary;

/* Prints and reports the ratios to heap, if the suite has targets for them. */
extern Summary summarize_trial(const Trial *trial);

/* Prints and reports how times grow from another scale's summary to that of the dataset. */
extern void report_growth(const Dataset *dataset, const Summary *own, const char *other_scale,
						  const Summary *other);

extern void summary_free(Summary *summary);

#endif
