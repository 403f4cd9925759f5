#include "speed.h"

#include <stdlib.h>

#include "options.h"
#include "report.h"

/* The part of a round's length that is run first, untimed, to refill the processor's caches. */
#define LEAD_IN_FRACTION 0.1

/* A round trip this long gains nothing from a lead-in. */
#define SLOW_CALL_SECONDS 1.0

/* A request that finds no worker free runs fused, so allow a few. */
#define MIN_WORKER_SHARE 0.99

static double
count_worker_requests(const Fleet *fleet)
{
	db_run(fleet->dataset->weir, "SELECT weir.sync()");
	return db_number(fleet->dataset->weir, "SELECT sum(requests) FROM weir.workers", NULL);
}

static void
run_round(const Trial *trial, int statement, Side side)
{
	const Fleet *fleet = trial->fleet;
	Series *series = &trial->series[statement][side];
	Traffic traffic = {.statement = &fleet->statements[statement],
					   .clients = fleet_clients(fleet, side, trial->client_count),
					   .client_count = trial->client_count,
					   .depth = trial->depth,
					   .seconds = options.round_seconds * LEAD_IN_FRACTION};
	double requests_before = 0;
	bool is_slow = series->latencies.count > 0 && series->latencies.values[0] > SLOW_CALL_SECONDS;
	Tally tally;

	if (side == SIDE_HEAP)
		fleet_set_heap_plans(fleet, traffic.statement);
	else
		requests_before = count_worker_requests(fleet);
	if (!is_slow)
		series->statements += traffic_run(&traffic, NULL).statements;

	traffic.seconds = options.round_seconds;
	tally = traffic_run(&traffic, &series->latencies);
	samples_add(&series->throughputs, tally.statements / tally.seconds);

	series->statements += tally.statements;
	if (side != SIDE_HEAP)
		series->worker_requests += count_worker_requests(fleet) - requests_before;
}

static void
check_workers_served(const Trial *trial, int statement)
{
	const Series *series = &trial->series[statement][SIDE_WORKER];

	if (series->worker_requests < MIN_WORKER_SHARE * series->statements)
		report_failure(
			"%s, %d clients, depth %d: workers counted %.0f requests for %.0f statements",
			trial->fleet->statements[statement].workload->name, trial->client_count, trial->depth,
			series->worker_requests, series->statements);
}

Trial
trial_run(const Fleet *fleet, int client_count, int depth)
{
	const Suite *suite = fleet->dataset->suite;
	int rounds = options.rounds > 0 ? options.rounds : (int) suite->rounds;
	Trial trial = {fleet, client_count, depth, NULL};

	trial.series = allocate_zeroed(fleet->statement_count, sizeof(*trial.series));
	for (int round = 0; round < rounds; round++)
	{
		for (int statement = 0; statement < fleet->statement_count; statement++)
		{
			/* The order rotates, so that no side always comes first. */
			for (int turn = 0; turn < SIDE_COUNT; turn++)
			{
				Side side = (round + turn) % SIDE_COUNT;

				if (side_is_selected(suite, side))
					run_round(&trial, statement, side);
			}
		}
	}
	for (int statement = 0; statement < fleet->statement_count; statement++)
		check_workers_served(&trial, statement);
	return trial;
}

void
trial_free(Trial *trial)
{
	for (int statement = 0; statement < trial->fleet->statement_count; statement++)
	{
		for (Side side = 0; side < SIDE_COUNT; side++)
		{
			samples_free(&trial->series[statement][side].throughputs);
			samples_free(&trial->series[statement][side].latencies);
		}
	}
	free(trial->series);
}
