#include "dataset.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "options.h"

#define WEIR_DATABASE "weir_bench"

/* A load takes its real name only once it is whole. */
#define LOADING_DATABASE "weir_bench_loading"

static void
drop_database(PGconn *admin, const char *name)
{
	db_run(admin, "DROP DATABASE IF EXISTS \"%s\" WITH (FORCE)", name);
}

static void
replace_database(PGconn *admin, const char *name, const char *original)
{
	drop_database(admin, name);
	db_run(admin, "CREATE DATABASE \"%s\" TEMPLATE \"%s\" STRATEGY file_copy", name, original);
}

static void
run_load_script(const Suite *suite, const char *scale)
{
	char *script = format("%s/load.sql", suite->directory);
	char *variable = format("--set=scale=%s", scale);
	char *arguments[] = {"psql",		   "--no-psqlrc",
						 "--quiet",		   "--set=ON_ERROR_STOP=on",
						 variable,		   "--command=SET work_mem = '512MB'",
						 "--file",		   script,
						 LOADING_DATABASE, NULL};
	pid_t pid;
	int status;
	int error = posix_spawnp(&pid, arguments[0], NULL, NULL, arguments, environ);

	if (error != 0)
		fatal("could not run psql: %s", strerror(error));
	if (waitpid(pid, &status, 0) < 0 || status != 0)
		fatal("could not load \"%s\"", script);
	free(variable);
	free(script);
}

static char *
heap_database_name(const char *suite_name, const char *scale)
{
	return format("weir_bench_%s_%s", suite_name, scale);
}

/* Returns the name of the heap database, having loaded it unless it was there. */
static char *
load_heap_database(PGconn *admin, const Suite *suite, const char *scale)
{
	char *name = heap_database_name(suite->name, scale);
	char *original = NULL;

	if (db_number(admin, "SELECT count(*) FROM pg_database WHERE datname = $1", name) > 0)
		return name;

	if (suite->base != NULL)
		original = load_heap_database(admin, suite->base, scale);
	printf("loading %s at scale %s\n", suite->name, scale);
	replace_database(admin, LOADING_DATABASE, original != NULL ? original : "template0");
	run_load_script(suite, scale);
	db_run(admin, "ALTER DATABASE " LOADING_DATABASE " RENAME TO \"%s\"", name);
	free(original);
	return name;
}

static void
check_statements_ready(PGconn *weir)
{
	PGresult *result = db_query(
		weir, "SELECT name, state, reason FROM weir.statements WHERE state <> 'ready'", 0, NULL);

	if (PQntuples(result) > 0)
		fatal("statement %s is in state %s: %s", PQgetvalue(result, 0, 0), PQgetvalue(result, 0, 1),
			  PQgetvalue(result, 0, 2));
	PQclear(result);
}

static void
declare(PGconn *weir, const char *name, const char *sql)
{
	const char *arguments[] = {name, sql};

	if (options.demo)
		printf("\nSELECT weir.accelerate('%s', $$\n    %s $$);\n", name, sql);
	PQclear(db_query(weir, "SELECT weir.accelerate($1, $2)", lengthof(arguments), arguments));
}

/* Their names sort on both sides of a workload's, lest the order of a search flatter it. */
static void
declare_others(PGconn *weir, const char *query, const char *scale)
{
	PGresult *others = db_query(weir, query, 1, &scale);

	for (int i = 0; i < PQntuples(others); i++)
	{
		char *name = format("%s_other_%d", i % 2 == 0 ? "a" : "z", i);

		declare(weir, name, PQgetvalue(others, i, 0));
		free(name);
	}
	PQclear(others);
}

/* Returns the seconds taken. */
static double
accelerate(PGconn *weir, const Suite *suite, const char *scale)
{
	double start = now_seconds();
	double seconds;

	if (suite->other_statements != NULL)
		declare_others(weir, suite->other_statements, scale);
	for (int i = 0; i < suite->workload_count; i++)
	{
		const Workload *workload = &suite->workloads[i];

		declare(weir, workload->name,
				workload->declared != NULL ? workload->declared : workload->statement);
	}
	db_run(weir, "SELECT weir.sync('10 min')");
	seconds = now_seconds() - start;

	check_statements_ready(weir);
	printf("%saccelerated in %.2f s\n", options.demo ? "\n" : "", seconds);
	return seconds;
}

Dataset
dataset_open(const Suite *suite, const char *scale)
{
	Dataset dataset = {.suite = suite, .scale = scale};
	PGconn *admin = db_connect(NULL);
	char *heap_name;

	dataset.at_target_scale = parse_positive(scale) == parse_positive(suite->scales.items[0]);
	if (options.reload)
	{
		heap_name = heap_database_name(suite->name, scale);
		drop_database(admin, heap_name);
		free(heap_name);
	}
	heap_name = load_heap_database(admin, suite, scale);
	replace_database(admin, WEIR_DATABASE, heap_name);
	PQfinish(admin);

	dataset.heap = db_connect(heap_name);
	dataset.weir = db_connect(WEIR_DATABASE);
	db_run(dataset.weir, "CREATE EXTENSION weir");
	dataset.ready_seconds = accelerate(dataset.weir, suite, scale);
	free(heap_name);
	return dataset;
}

void
dataset_prewarm(const Dataset *dataset)
{
	db_run(dataset->heap, "CREATE EXTENSION IF NOT EXISTS pg_prewarm");
	db_run(dataset->heap, "SELECT pg_prewarm(oid) FROM pg_class"
						  " WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')");
}

void
dataset_close(Dataset *dataset)
{
	PQfinish(dataset->heap);
	PQfinish(dataset->weir);
}
