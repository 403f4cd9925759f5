#include "fleet.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"

#define WARM_SLICE_SECONDS 0.02
#define WARM_MAX_SECONDS 0.8
#define WARM_DEPTH 20
#define PLAN_TRIALS 3

/* At a few microseconds each, this many faults take well under 1% of the time. */
#define WARM_FAULTS_PER_SECOND 1000

/* A prime, so that clients start far apart in a pool of any size. */
#define CALL_STRIDE 1299709

const char *
side_name(Side side)
{
	static const char *const names[SIDE_COUNT] = {"heap", "auto", "fused", "worker"};

	return names[side];
}

bool
side_is_selected(const Suite *suite, Side side)
{
	return words_select(options.sides.count > 0 ? &options.sides : &suite->sides, side_name(side));
}

static Client *
connect_clients(const Fleet *fleet, const char *database, bool require_weir)
{
	Client *clients = allocate_zeroed(fleet->client_count, sizeof(Client));

	for (int i = 0; i < fleet->client_count; i++)
	{
		PGconn *connection = db_connect(database);

		db_run(connection, "SET plan_cache_mode = force_generic_plan");
		if (require_weir)
			db_run(connection, "SET weir.require = on; SET weir.enable_scan = off");
		for (int j = 0; j < fleet->statement_count; j++)
			statement_prepare(&fleet->statements[j], connection);
		clients[i] = (Client){.connection = connection, .next_call = (size_t) i * CALL_STRIDE};
	}
	return clients;
}

Fleet
fleet_open(const Dataset *dataset, int client_count)
{
	const Suite *suite = dataset->suite;
	Fleet fleet = {
		.dataset = dataset, .statement_count = suite->workload_count, .client_count = client_count};

	fleet.statements = allocate_zeroed(fleet.statement_count, sizeof(Statement));
	for (int i = 0; i < fleet.statement_count; i++)
		fleet.statements[i] = statement_draw(&suite->workloads[i], dataset->heap);
	fleet.heap_clients = connect_clients(&fleet, PQdb(dataset->heap), false);
	fleet.weir_clients = connect_clients(&fleet, PQdb(dataset->weir), true);
	return fleet;
}

Client *
fleet_clients(const Fleet *fleet, Side side, int count)
{
	if (side == SIDE_HEAP)
		return fleet->heap_clients;
	for (int i = 0; i < count; i++)
		db_run(fleet->weir_clients[i].connection, "SET weir.placement = %s", side_name(side));
	return fleet->weir_clients;
}

void
fleet_set_heap_plans(const Fleet *fleet, const Statement *statement)
{
	for (int i = 0; i < fleet->client_count; i++)
		db_run(fleet->heap_clients[i].connection, "SET plan_cache_mode = force_%s_plan",
			   statement->heap_replans ? "custom" : "generic");
}

/* A generic plan cannot turn LIKE $1 into an index range, for one. */
static void
choose_heap_plans(const Fleet *fleet, Statement *statement)
{
	Traffic traffic = {statement, fleet->heap_clients, 1, 1, WARM_SLICE_SECONDS};
	double best[2] = {0, 0};

	if (statement->parameter_count == 0 || statement->workload->literals)
		return;
	for (int turn = 0; turn < 2 * PLAN_TRIALS; turn++)
	{
		Tally tally;

		statement->heap_replans = turn % 2;
		fleet_set_heap_plans(fleet, statement);
		tally = traffic_run(&traffic, NULL);
		best[turn % 2] = fmax(best[turn % 2], tally.statements / tally.seconds);
	}
	statement->heap_replans = best[true] > best[false];
	if (statement->heap_replans)
		printf("%s: heap is faster with custom plans, and gets them\n", statement->workload->name);
}

/* Returns the backend's minor faults so far, or -1 if the system does not tell. */
static long
count_page_faults(const Client *client)
{
	const int fields_after_name = 8;
	char *path = format("/proc/%d/stat", PQbackendPID(client->connection));
	FILE *file = fopen(path, "r");
	char line[1024];
	const char *field = NULL;

	free(path);
	if (file == NULL)
		return -1;
	if (fgets(line, sizeof(line), file) != NULL)
		field = strrchr(line, ')');
	fclose(file);
	for (int i = 0; i < fields_after_name && field != NULL; i++)
		field = strchr(field + 1, ' ');
	return field != NULL ? strtol(field, NULL, 10) : -1;
}

/* Each process maps shared memory into its own page tables, a few pages to a fault. */
static void
warm_client(const Statement *statement, Client *client)
{
	/* The first slice goes one call at a time, in case they are slow. */
	Traffic traffic = {statement, client, 1, 1, WARM_SLICE_SECONDS};
	double start = now_seconds();

	while (now_seconds() - start < WARM_MAX_SECONDS)
	{
		long before = count_page_faults(client);
		Tally tally = traffic_run(&traffic, NULL);
		long faults = count_page_faults(client) - before;

		if (before >= 0 && (double) faults < WARM_FAULTS_PER_SECOND * tally.seconds)
			break;
		if (tally.statements >= WARM_DEPTH)
			traffic.depth = WARM_DEPTH;
	}
}

static void
warm_side(const Fleet *fleet, const Statement *statement, Side side)
{
	Client *clients = fleet_clients(fleet, side, fleet->client_count);
	Traffic together = {statement, clients, fleet->client_count, 1, 10 * WARM_SLICE_SECONDS};

	if (side == SIDE_HEAP || side == SIDE_FUSED)
	{
		for (int i = 0; i < fleet->client_count; i++)
			warm_client(statement, &clients[i]);
	}
	else
	{
		/* This starts and warms the workers, and gives auto something to judge by. */
		traffic_run(&together, NULL);
	}
}

void
fleet_warm(const Fleet *fleet)
{
	const Suite *suite = fleet->dataset->suite;

	for (int i = 0; i < fleet->statement_count; i++)
	{
		Statement *statement = &fleet->statements[i];

		choose_heap_plans(fleet, statement);
		fleet_set_heap_plans(fleet, statement);
		if (side_is_selected(suite, SIDE_HEAP))
			warm_side(fleet, statement, SIDE_HEAP);
		warm_side(fleet, statement, SIDE_FUSED);
		if (side_is_selected(suite, SIDE_WORKER))
			warm_side(fleet, statement, SIDE_WORKER);
		warm_side(fleet, statement, SIDE_AUTO);
	}
}

void
fleet_close(Fleet *fleet)
{
	for (int i = 0; i < fleet->client_count; i++)
	{
		PQfinish(fleet->heap_clients[i].connection);
		PQfinish(fleet->weir_clients[i].connection);
	}
	for (int i = 0; i < fleet->statement_count; i++)
		statement_free(&fleet->statements[i]);
	free(fleet->heap_clients);
	free(fleet->weir_clients);
	free(fleet->statements);
}
