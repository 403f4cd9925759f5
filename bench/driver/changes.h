/*
 * The changes section, for workloads that name a change.  It writes to the dataset's weir database,
 * so it comes last.
 */
#ifndef BENCH_CHANGES_H
#define BENCH_CHANGES_H

#include "dataset.h"

extern bool suite_has_changes(const Suite *suite);

/* Times one-row changes at every scale, and reads under writes at a suite's first. */
extern void measure_changes(const Dataset *dataset);

#endif
