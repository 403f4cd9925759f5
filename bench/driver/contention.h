/*
 * One reader and one writer on the same table, at several rates of commits.  Rates and sides take
 * turns in each round, and ratios are taken within a round.
 */
#ifndef BENCH_CONTENTION_H
#define BENCH_CONTENTION_H

#include "fleet.h"

extern void print_contention_heading(void);
extern void measure_contention(const Fleet *fleet, const Statement *read, const Statement *change);

#endif
