#include "changes.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "answers.h"
#include "contention.h"
#include "report.h"
#include "writer.h"

/* The heap database is kept for later runs, so the writes go to a copy. */
#define SCRATCH_DATABASE "weir_bench_scratch"

#define TIMED_CHANGES 300
#define TIMED_SECONDS 2.0
#define MAX_GROWTH 1.5

/* The first scale of the suite in hand, which later ones are compared with */
static Dataset first;
static double *first_seconds; /* by workload */

bool
suite_has_changes(const Suite *suite)
{
	for (int i = 0; i < suite->workload_count; i++)
	{
		if (suite->workloads[i].change != NULL)
			return true;
	}
	return false;
}

static double
time_sync(PGconn *connection)
{
	double start = now_seconds();

	db_run(connection, "SELECT weir.sync()");
	return now_seconds() - start;
}

static double
loader_cpu_seconds(PGconn *weir)
{
	double pid =
		db_number(weir, "SELECT max(pid) FROM weir.workers WHERE role = 'loader' AND database = $1",
				  PQdb(weir));
	clockid_t clock;
	struct timespec used;

	if (pid == 0 || clock_getcpuclockid((pid_t) pid, &clock) != 0 ||
		clock_gettime(clock, &used) != 0)
		fatal("could not read the loader's processor time; the server must be on this machine");
	return (double) used.tv_sec + (double) used.tv_nsec / 1e9;
}

/*
 * Returns the loader's processor time for each change.  The wait for weir.sync says less, since the
 * loader may be done before the commit returns.
 */
static double
time_one_row(const Dataset *dataset, const Statement *change)
{
	static const char count_builds[] = "SELECT sum(builds) FROM weir.statements";
	Writer *writer = writer_open(PQdb(dataset->weir), change);
	double builds = db_number(dataset->weir, count_builds, NULL);
	double deadline = now_seconds() + TIMED_SECONDS;
	Samples changed = {0};
	double cpu;

	/* The loader may have exited for want of work. */
	writer_commit(writer);
	time_sync(writer->connection);
	cpu = loader_cpu_seconds(dataset->weir);
	do
	{
		writer_commit(writer);
		samples_add(&changed, time_sync(writer->connection));
	} while (changed.count < TIMED_CHANGES && now_seconds() < deadline);

	cpu = (loader_cpu_seconds(dataset->weir) - cpu) / (double) changed.count;
	printf("%s: a one-row change costs the loader %.0f us, and weir.sync %.0f us (p99 %.0f); "
		   "%.0f builds in %zu changes\n",
		   change->workload->name, cpu * 1e6, samples_quantile(&changed, 0.5) * 1e6,
		   samples_quantile(&changed, 0.99) * 1e6,
		   db_number(dataset->weir, count_builds, NULL) - builds, changed.count);
	samples_free(&changed);
	writer_close(writer);
	return cpu;
}

/* The two databases took different writes, so stock's answers come from weir's own. */
static void
compare_after_writes(const Fleet *fleet)
{
	Client stock = {.connection = db_connect(PQdb(fleet->dataset->weir))};
	Fleet judged = *fleet;

	db_run(stock.connection, "SET weir.enabled = off");
	for (int i = 0; i < fleet->statement_count; i++)
		statement_prepare(&fleet->statements[i], stock.connection);
	judged.heap_clients = &stock;
	compare_answers(&judged);
	PQfinish(stock.connection);
}

static void
measure_under_writes(const Dataset *dataset, const Statement *changes)
{
	Dataset scratch = *dataset;
	Fleet fleet;

	db_run(dataset->heap, "DROP DATABASE IF EXISTS " SCRATCH_DATABASE " WITH (FORCE)");
	db_run(dataset->heap, "CREATE DATABASE " SCRATCH_DATABASE " TEMPLATE \"%s\" STRATEGY file_copy",
		   PQdb(dataset->heap));
	scratch.heap = db_connect(SCRATCH_DATABASE);
	dataset_prewarm(&scratch);

	/* weir's writer and its fallbacks use shared buffers too. */
	dataset_prewarm(&(Dataset){.heap = dataset->weir});
	fleet = fleet_open(&scratch, 1);
	fleet_warm(&fleet);

	print_contention_heading();
	for (int i = 0; i < fleet.statement_count; i++)
	{
		if (changes[i].workload != NULL)
			measure_contention(&fleet, &fleet.statements[i], &changes[i]);
	}
	compare_after_writes(&fleet);

	fleet_close(&fleet);
	PQfinish(scratch.heap);
	db_run(dataset->heap, "DROP DATABASE " SCRATCH_DATABASE " WITH (FORCE)");
}

void
measure_changes(const Dataset *dataset)
{
	const Suite *suite = dataset->suite;
	Workload *writes = allocate_zeroed(suite->workload_count, sizeof(Workload));
	Statement *changes = allocate_zeroed(suite->workload_count, sizeof(Statement));
	bool is_first = first.suite != suite;

	if (is_first)
	{
		first = *dataset;
		first_seconds = reallocate(first_seconds, suite->workload_count, sizeof(double));
	}
	putchar('\n');
	for (int i = 0; i < suite->workload_count; i++)
	{
		const Workload *workload = &suite->workloads[i];
		double seconds;

		if (workload->change == NULL)
			continue;
		writes[i] = (Workload){.name = workload->name,
							   .statement = workload->change,
							   .parameters = workload->change_parameters};
		changes[i] = statement_draw(&writes[i], dataset->heap);
		seconds = time_one_row(dataset, &changes[i]);
		if (is_first)
			first_seconds[i] = seconds;
		else
			report_target(&first, first_seconds[i] / seconds, AT_MOST, MAX_GROWTH,
						  "%s: one-row change / at scale %s", workload->name, dataset->scale);
	}
	if (is_first)
		measure_under_writes(dataset, changes);

	for (int i = 0; i < suite->workload_count; i++)
		statement_free(&changes[i]);
	free(changes);
	free(writes);
}
