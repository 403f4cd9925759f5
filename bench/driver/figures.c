#include "figures.h"

#include <stdio.h>
#include <string.h>

#include "options.h"
#include "report.h"

#define MICROSECONDS 1e6

static bool
was_run(const Series *series)
{
	return series->throughputs.count > 0;
}

double
median_throughput(const Series *series, const Series *base)
{
	Samples rounds = {0};
	double median;

	for (size_t i = 0; i < series->throughputs.count; i++)
		samples_add(&rounds, series->throughputs.values[i] /
								 (base != NULL ? base->throughputs.values[i] : 1));
	median = samples_quantile(&rounds, 0.5);
	samples_free(&rounds);
	return median;
}

static double
latency_us(Series *series, double fraction)
{
	return samples_quantile(&series->latencies, fraction) * MICROSECONDS;
}

void
print_trial_heading(void)
{
	if (options.demo)
		printf("\n%-12s %-17s %12s %12s %8s\n", "statement", "sent", "before", "after", "speed-up");
	else
		printf("\n%-14s %7s %5s %-6s %12s %10s %10s %7s %9s\n", "workload", "clients", "depth",
			   "side", "statements/s", "median us", "p99 us", "x heap", "requests");
}

static void
print_demo_row(const Trial *trial, const char *name, const Series *sides)
{
	char manner[32] = "one at a time";
	double before;
	double after;

	if (!was_run(&sides[SIDE_HEAP]) || !was_run(&sides[SIDE_AUTO]))
		return;
	if (trial->depth > 1)
		snprintf(manner, sizeof(manner), "%d to a pipeline", trial->depth);
	before = MICROSECONDS / median_throughput(&sides[SIDE_HEAP], NULL);
	after = MICROSECONDS / median_throughput(&sides[SIDE_AUTO], NULL);
	printf("%-12s %-17s %9.1f us %9.1f us %7.1fx\n", name, manner, before, after, before / after);
}

static void
print_rows(const Trial *trial, const char *name, Series *sides)
{
	for (Side side = 0; side < SIDE_COUNT; side++)
	{
		Series *series = &sides[side];

		if (!was_run(series))
			continue;
		printf("%-14s %7d %5d %-6s %12.1f %10.1f %10.1f", name, trial->client_count, trial->depth,
			   side_name(side), median_throughput(series, NULL), latency_us(series, 0.5),
			   latency_us(series, 0.99));
		if (side != SIDE_HEAP)
		{
			if (was_run(&sides[SIDE_HEAP]))
				printf(" %7.2f", median_throughput(series, &sides[SIDE_HEAP]));
			else
				printf(" %7s", "");
			printf(" %9.2f", series->worker_requests / series->statements);
		}
		putchar('\n');
	}
}

void
print_trial(const Trial *trial)
{
	for (int i = 0; i < trial->fleet->statement_count; i++)
	{
		const char *name = trial->fleet->statements[i].workload->name;

		if (options.demo)
			print_demo_row(trial, name, trial->series[i]);
		else
			print_rows(trial, name, trial->series[i]);
	}
}

static void
report_against_heap(const Trial *trial, const Workload *workload, const Series *sides)
{
	const Dataset *dataset = trial->fleet->dataset;
	double ratio;

	if (!was_run(&sides[SIDE_AUTO]) || !was_run(&sides[SIDE_HEAP]))
		return;
	ratio = median_throughput(&sides[SIDE_AUTO], &sides[SIDE_HEAP]);
	report_target(dataset, ratio, AT_LEAST,
				  trial->depth == 1 ? workload->min_single_ratio : workload->min_pipelined_ratio,
				  "%s, depth %d: auto / heap", workload->name, trial->depth);
	report_target(dataset, ratio, AIM,
				  trial->depth == 1 ? workload->aim_single_ratio : workload->aim_pipelined_ratio,
				  "%s, depth %d: auto / heap", workload->name, trial->depth);
}

static void
report_worker_against_fused(const Trial *trial, const Workload *workload, Series *sides)
{
	const Dataset *dataset = trial->fleet->dataset;
	Series *worker = &sides[SIDE_WORKER];
	Series *fused = &sides[SIDE_FUSED];

	if (trial->depth > 1 || !was_run(worker) || !was_run(fused))
		return;
	report_target(dataset, latency_us(worker, 0.5) - latency_us(fused, 0.5), AT_MOST,
				  workload->max_hop_us, "%s: worker - fused, median us", workload->name);
	report_target(dataset, median_throughput(worker, fused), AT_LEAST, workload->min_worker_speedup,
				  "%s: worker / fused", workload->name);
}

static void
report_against_peer(const Trial *trial, const Workload *workload, const Series *sides)
{
	const Dataset *dataset = trial->fleet->dataset;

	if (workload->peer == NULL || !was_run(&sides[SIDE_AUTO]))
		return;
	for (int i = 0; i < trial->fleet->statement_count; i++)
	{
		if (strcmp(trial->fleet->statements[i].workload->name, workload->peer) == 0)
			report_target(dataset,
						  median_throughput(&sides[SIDE_AUTO], &trial->series[i][SIDE_AUTO]),
						  AT_LEAST, dataset->suite->min_peer_ratio, "%s, depth %d: auto / %s's",
						  workload->name, trial->depth, workload->peer);
	}
}

void
report_trial_targets(const Trial *trial)
{
	if (trial->client_count > 1)
		return;
	for (int i = 0; i < trial->fleet->statement_count; i++)
	{
		const Workload *workload = trial->fleet->statements[i].workload;

		report_against_heap(trial, workload, trial->series[i]);
		report_worker_against_fused(trial, workload, trial->series[i]);
		report_against_peer(trial, workload, trial->series[i]);
	}
}
