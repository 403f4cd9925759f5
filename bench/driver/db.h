/*
 * libpq for the parts that are not timed.  Any error ends the run.
 */
#ifndef BENCH_DB_H
#define BENCH_DB_H

#include <libpq-fe.h>

#include "util.h"

/* A null database is libpq's default one. */
extern PGconn *db_connect(const char *database);

/* Returns the result if it is a success. */
extern PGresult *db_check(PGconn *connection, PGresult *result, const char *doing);

extern PGresult *db_query(PGconn *connection, const char *sql, int count,
						  const char *const *parameters);
extern void db_run(PGconn *connection, const char *pattern, ...) printf_like(2);

/* Runs a query of at most one parameter that returns one number.  NULL counts as zero. */
extern double db_number(PGconn *connection, const char *sql, const char *parameter);

#endif
