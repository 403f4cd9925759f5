#include "footprint.h"

#include <stdio.h>

#include "report.h"

/* Returns the seconds taken. */
static double
rebuild_indexes(PGconn *heap, const char *table)
{
	PGresult *indexes = db_query(
		heap, "SELECT indexrelid::regclass FROM pg_index WHERE indrelid = $1::regclass", 1, &table);
	double start = now_seconds();

	for (int i = 0; i < PQntuples(indexes); i++)
		db_run(heap, "REINDEX INDEX %s", PQgetvalue(indexes, i, 0));
	PQclear(indexes);
	return now_seconds() - start;
}

void
measure_footprint(const Dataset *dataset)
{
	const Suite *suite = dataset->suite;
	PGresult *tables = db_query(dataset->weir, "SELECT relation FROM weir.tables", 0, NULL);
	double blocks = db_number(dataset->weir, "SELECT sum(bytes) FROM weir.tables", NULL);
	double synopses = db_number(dataset->weir, "SELECT sum(bytes) FROM weir.statements", NULL);
	double heaps = 0;
	double indexes = 0;
	double index_seconds = 0;

	for (int i = 0; i < PQntuples(tables); i++)
	{
		const char *table = PQgetvalue(tables, i, 0);

		/* Rebuild first, so that the indexes are measured at their smallest. */
		index_seconds += rebuild_indexes(dataset->heap, table);
		heaps += db_number(dataset->heap, "SELECT pg_table_size($1)", table);
		indexes += db_number(dataset->heap, "SELECT pg_indexes_size($1)", table);
	}
	PQclear(tables);

	printf("memory: blocks %.1f MB and synopses %.1f MB; heaps %.1f MB and indexes %.1f MB\n",
		   blocks / MEGABYTE, synopses / MEGABYTE, heaps / MEGABYTE, indexes / MEGABYTE);
	printf("time: ready in %.2f s; indexes built in %.2f s\n", dataset->ready_seconds,
		   index_seconds);
	report_target(dataset, (blocks + synopses) / (heaps + indexes), AT_MOST,
				  suite->max_memory_ratio, "%s: memory / heaps and indexes", suite->name);
	report_target(dataset, dataset->ready_seconds / index_seconds, AT_MOST, suite->max_ready_ratio,
				  "%s: time to be ready / time to index", suite->name);
}
