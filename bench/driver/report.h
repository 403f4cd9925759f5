/*
 * Figures that have targets, and checks that failed, gathered for the end of the run.
 */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "dataset.h"

typedef enum Bound
{
	AT_LEAST,
	AT_MOST,
	AIM, /* at least, but a shortfall is no miss */
} Bound;

/* Does nothing if the target is zero.  The rest of the arguments describe the figure. */
extern void report_target(const Dataset *dataset, double figure, Bound bound, double target,
						  const char *pattern, ...) printf_like(5);

extern void report_failure(const char *pattern, ...) printf_like(1);

/* Returns false if a check failed.  Missed targets do not count: they may be noise. */
extern bool report_finish(void);

#endif
