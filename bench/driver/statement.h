/*
 * A workload's statement with a pool of calls, drawn beforehand so that sending one costs little.
 */
#ifndef BENCH_STATEMENT_H
#define BENCH_STATEMENT_H

#include "db.h"
#include "suite.h"

typedef struct Statement
{
	const Workload *workload;
	int parameter_count;
	int call_count;
	const char **values; /* parameter_count for each call, as text */
	PGresult *storage;	 /* what the values point into */
	char **texts;		 /* for each call, if the workload sends literals */
	bool heap_replans;	 /* heap is faster with a custom plan for each call */
} Statement;

extern Statement statement_draw(const Workload *workload, PGconn *heap);

/* Prepares it under the workload's name, leaving the server to infer the parameters' types. */
extern void statement_prepare(const Statement *statement, PGconn *connection);

/* Returns false if libpq fails. */
extern bool statement_send(const Statement *statement, PGconn *connection, size_t call);

extern void statement_free(Statement *statement);

/* Calls are numbered without end; the pool repeats. */
static inline const char *const *
statement_call(const Statement *statement, size_t call)
{
	return statement->values + (call % statement->call_count) * statement->parameter_count;
}

#endif
