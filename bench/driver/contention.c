#include "contention.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "figures.h"
#include "options.h"
#include "report.h"
#include "writer.h"

#define DEFAULT_ROUNDS 5

/* A turn is this many times a round of the speed section, to hold enough commits. */
#define TURN_LENGTHS 5

#define MIN_SERVED_SHARE 0.9
#define AIM_SERVED_SHARE 0.99
#define MIN_READ_ONLY_RATIO 0.7
#define MIN_READ_RATIO 0.9
#define MIN_WRITE_RATIO 0.95

typedef struct Load
{
	const char *label;
	double rate; /* commits a second */
	bool reads;
} Load;

enum
{
	LOAD_NONE,
	LOAD_STEADY,
	LOAD_BRISK,
	LOAD_FULL,
	LOAD_WRITER_ALONE,
	LOAD_COUNT
};

static const Load loads[LOAD_COUNT] = {[LOAD_NONE] = {"0", 0, true},
									   [LOAD_STEADY] = {"100", 100, true},
									   [LOAD_BRISK] = {"1000", 1000, true},
									   [LOAD_FULL] = {"max", INFINITY, true},
									   [LOAD_WRITER_ALONE] = {"max", INFINITY, false}};

/* What one side did under one load */
typedef struct Outcome
{
	Series reads;
	Series commits;
	double hits;
	double longest_catch_up; /* seconds from the last commit until memory had it */
} Outcome;

typedef struct Contention
{
	const Fleet *fleet;
	const Statement *read;
	Writer *writers[SIDE_AUTO + 1];
	Outcome outcomes[LOAD_COUNT][SIDE_AUTO + 1];
} Contention;

static double
count_hits(const Contention *contention)
{
	return db_number(contention->fleet->dataset->weir,
					 "SELECT hits FROM weir.statements WHERE name = $1",
					 contention->read->workload->name);
}

static void
run_turn(Contention *contention, int load, Side side)
{
	Outcome *outcome = &contention->outcomes[load][side];
	Traffic traffic = {.statement = contention->read,
					   .clients = fleet_clients(contention->fleet, side, 1),
					   .client_count = 1,
					   .depth = options.depths.count > 0 ? parse_count(options.depths.items[0]) : 1,
					   .seconds = options.round_seconds * TURN_LENGTHS};
	double hits_before = count_hits(contention);
	double stopped_at;

	writer_start(contention->writers[side], loads[load].rate);
	if (loads[load].reads)
	{
		Tally tally = traffic_run(&traffic, NULL);

		samples_add(&outcome->reads.throughputs, tally.statements / tally.seconds);
		outcome->reads.statements += tally.statements;
	}
	else
		usleep((useconds_t) (traffic.seconds * 1e6));
	samples_add(&outcome->commits.throughputs, writer_stop(contention->writers[side]));

	/* The loader's backlog must not fall on the next turn. */
	stopped_at = now_seconds();
	db_run(contention->fleet->dataset->weir, "SELECT weir.sync()");
	outcome->longest_catch_up = fmax(outcome->longest_catch_up, now_seconds() - stopped_at);
	outcome->hits += count_hits(contention) - hits_before;
}

static double
served_share(const Outcome *sides)
{
	return sides[SIDE_AUTO].hits / sides[SIDE_AUTO].reads.statements;
}

static double
read_ratio(const Outcome *sides)
{
	return median_throughput(&sides[SIDE_AUTO].reads, &sides[SIDE_HEAP].reads);
}

static double
write_ratio(const Outcome *sides)
{
	return median_throughput(&sides[SIDE_AUTO].commits, &sides[SIDE_HEAP].commits);
}

void
print_contention_heading(void)
{
	printf("\n%-14s %6s %10s %7s %12s %10s %7s %12s\n", "workload", "rate", "reads/s", "x heap",
		   "from memory", "commits/s", "x heap", "catch-up ms");
}

static void
print_row(const char *name, const Load *load, const Outcome *sides)
{
	const Outcome *weir = &sides[SIDE_AUTO];

	printf("%-14s %6s", name, load->label);
	if (load->reads)
		printf(" %10.0f %7.2f %11.1f%%", median_throughput(&weir->reads, NULL), read_ratio(sides),
			   100 * served_share(sides));
	else
		printf(" %10s %7s %12s", "-", "-", "-");
	if (load->rate > 0)
		printf(" %10.0f %7.2f %12.1f", median_throughput(&weir->commits, NULL), write_ratio(sides),
			   weir->longest_catch_up * 1e3);
	putchar('\n');
}

static void
report_targets(const Contention *contention)
{
	const Dataset *dataset = contention->fleet->dataset;
	const char *name = contention->read->workload->name;
	const Outcome *idle = contention->outcomes[LOAD_NONE];
	const Outcome *steady = contention->outcomes[LOAD_STEADY];
	double worst_reads = INFINITY;

	for (int load = LOAD_STEADY; load <= LOAD_FULL; load++)
		worst_reads = fmin(worst_reads, read_ratio(contention->outcomes[load]));

	report_target(dataset, served_share(steady), AT_LEAST, MIN_SERVED_SHARE,
				  "%s, 100 commits/s: share from memory", name);
	report_target(dataset, served_share(steady), AIM, AIM_SERVED_SHARE,
				  "%s, 100 commits/s: share from memory", name);
	report_target(dataset, median_throughput(&steady[SIDE_AUTO].reads, &idle[SIDE_AUTO].reads),
				  AT_LEAST, MIN_READ_ONLY_RATIO, "%s, 100 commits/s: reads / read-only", name);
	report_target(dataset, worst_reads, AT_LEAST, MIN_READ_RATIO,
				  "%s, worst write rate: reads / heap", name);
	report_target(dataset, write_ratio(contention->outcomes[LOAD_FULL]), AT_LEAST, MIN_WRITE_RATIO,
				  "%s, beside a reader: commits / heap", name);
	report_target(dataset, write_ratio(contention->outcomes[LOAD_WRITER_ALONE]), AT_LEAST,
				  MIN_WRITE_RATIO, "%s, writer alone: commits / heap", name);
}

void
measure_contention(const Fleet *fleet, const Statement *read, const Statement *change)
{
	PGconn *reader = fleet->weir_clients[0].connection;
	int rounds = options.rounds > 0 ? options.rounds : DEFAULT_ROUNDS;
	Contention contention = {
		.fleet = fleet,
		.read = read,
		.writers = {[SIDE_HEAP] = writer_open(PQdb(fleet->dataset->heap), change),
					[SIDE_AUTO] = writer_open(PQdb(fleet->dataset->weir), change)}};

	fleet_set_heap_plans(fleet, read);
	db_run(reader, "SET weir.require = off");
	for (int round = 0; round < rounds; round++)
	{
		/* The sides swap, so that neither always comes first. */
		for (int turn = 0; turn < 2 * LOAD_COUNT; turn++)
			run_turn(&contention, turn / 2, (round + turn) % 2 == 0 ? SIDE_HEAP : SIDE_AUTO);
	}
	db_run(reader, "SET weir.require = on");

	for (int load = 0; load < LOAD_COUNT; load++)
		print_row(read->workload->name, &loads[load], contention.outcomes[load]);
	report_targets(&contention);

	for (Side side = SIDE_HEAP; side <= SIDE_AUTO; side++)
	{
		for (int load = 0; load < LOAD_COUNT; load++)
		{
			samples_free(&contention.outcomes[load][side].reads.throughputs);
			samples_free(&contention.outcomes[load][side].commits.throughputs);
		}
		writer_close(contention.writers[side]);
	}
}
