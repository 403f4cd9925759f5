/*
 * DuckDB, as a yardstick for loading CSV.
 */
#ifndef BENCH_DUCKDB_H
#define BENCH_DUCKDB_H

#include "events.h"

/* Loads bids into a new database file with one thread.  The time is DuckDB's own, for the COPY. */
extern double duckdb_load_seconds(const EventFile *file);

#endif
