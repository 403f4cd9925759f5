/*
 * Whether a stream's memory, and with retention its disk, stay flat as rows keep coming.
 */
#ifndef BENCH_GROWTH_H
#define BENCH_GROWTH_H

extern void measure_growth(void);

#endif
