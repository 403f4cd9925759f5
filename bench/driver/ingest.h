/*
 * How fast rows go into a stream and what room they take, beside heap.
 */
#ifndef BENCH_INGEST_H
#define BENCH_INGEST_H

extern void measure_ingest(void);

#endif
