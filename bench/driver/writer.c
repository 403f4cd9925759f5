#include "writer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Writer *
writer_open(const char *database, const Statement *change)
{
	Writer *writer = allocate_zeroed(1, sizeof(Writer));

	writer->change = change;
	writer->connection = db_connect(database);
	db_run(writer->connection, "SET plan_cache_mode = force_generic_plan");
	statement_prepare(change, writer->connection);
	return writer;
}

void
writer_commit(Writer *writer)
{
	const Statement *change = writer->change;
	const char *sql = change->workload->statement;
	PGresult *result =
		PQexecPrepared(writer->connection, change->workload->name, change->parameter_count,
					   statement_call(change, writer->next_call++), NULL, NULL, 0);

	if (strcmp(PQcmdTuples(db_check(writer->connection, result, sql)), "1") != 0)
		fatal("%s rows were changed, not one, by: %s", PQcmdTuples(result), sql);
	PQclear(result);
}

/* Commits are due at fixed times, so a slow one does not lower the rate. */
static void *
run_writer(void *argument)
{
	Writer *writer = argument;
	double start = now_seconds();
	size_t commits = 0;

	while (!atomic_load(&writer->stopping))
	{
		double early;

		writer_commit(writer);
		early = start + (double) ++commits / writer->rate - now_seconds();
		if (early > 0)
			usleep((useconds_t) (early * 1e6));
	}
	writer->achieved = (double) commits / (now_seconds() - start);
	return NULL;
}

void
writer_start(Writer *writer, double rate)
{
	writer->rate = rate;
	writer->achieved = 0;
	atomic_store(&writer->stopping, false);
	if (rate > 0 && pthread_create(&writer->thread, NULL, run_writer, writer) != 0)
		fatal("could not start a thread");
}

double
writer_stop(Writer *writer)
{
	atomic_store(&writer->stopping, true);
	if (writer->rate > 0)
		pthread_join(writer->thread, NULL);
	return writer->achieved;
}

void
writer_close(Writer *writer)
{
	PQfinish(writer->connection);
	free(writer);
}
