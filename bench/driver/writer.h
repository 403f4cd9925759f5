/*
 * A connection that commits a workload's one-row change, once or at a steady rate in a thread.
 */
#ifndef BENCH_WRITER_H
#define BENCH_WRITER_H

#include <pthread.h>
#include <stdatomic.h>

#include "statement.h"

typedef struct Writer
{
	const Statement *change;
	PGconn *connection;
	size_t next_call;

	double rate;	 /* commits a second, as asked for */
	double achieved; /* and as reached */
	atomic_bool stopping;
	pthread_t thread;
} Writer;

extern Writer *writer_open(const char *database, const Statement *change);
extern void writer_commit(Writer *writer);

/* The rate may be zero, or INFINITY for as fast as it can. */
extern void writer_start(Writer *writer, double rate);

/* Returns the commits a second since the start. */
extern double writer_stop(Writer *writer);

extern void writer_close(Writer *writer);

#endif
