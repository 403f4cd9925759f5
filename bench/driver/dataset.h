/*
 * A suite's tables at one scale, in two databases.  The heap one, which never has weir installed,
 * is kept for later runs.  The weir one is a fresh copy of it, and lasts until the next is made.
 */
#ifndef BENCH_DATASET_H
#define BENCH_DATASET_H

#include "db.h"
#include "suite.h"

typedef struct Dataset
{
	const Suite *suite;
	const char *scale;
	bool at_target_scale;
	PGconn *heap;
	PGconn *weir;
	double ready_seconds; /* from the first weir.accelerate until weir.sync returned */
} Dataset;

/* Makes both databases and accelerates the suite's statements. */
extern Dataset dataset_open(const Suite *suite, const char *scale);

/* Reads the heap database's tables and indexes into shared buffers. */
extern void dataset_prewarm(const Dataset *dataset);

extern void dataset_close(Dataset *dataset);

#endif
