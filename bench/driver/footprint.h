/*
 * What acceleration costs in memory and in time to get ready, against what indexes cost.
 */
#ifndef BENCH_FOOTPRINT_H
#define BENCH_FOOTPRINT_H

#include "dataset.h"

extern void measure_footprint(const Dataset *dataset);

#endif
