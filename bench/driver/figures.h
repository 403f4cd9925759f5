/*
 * Turns a trial's samples into table rows and into figures for the targets.
 */
#ifndef BENCH_FIGURES_H
#define BENCH_FIGURES_H

#include "speed.h"

/* The median over the rounds of a throughput, or of its ratio to a base's if there is one. */
extern double median_throughput(const Series *series, const Series *base);

extern void print_trial_heading(void);
extern void print_trial(const Trial *trial);
extern void report_trial_targets(const Trial *trial);

#endif
