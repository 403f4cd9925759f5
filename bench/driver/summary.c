#include "summary.h"

#include <math.h>
#include <stdio.h>

#include "figures.h"
#include "report.h"

#define MICROSECONDS 1e6

static void
report_ratios(const Trial *trial)
{
	const Dataset *dataset = trial->fleet->dataset;
	const Suite *suite = dataset->suite;
	const char *worst_name = "";
	double worst = INFINITY;
	double logarithms = 0;
	double mean;

	for (int i = 0; i < suite->workload_count; i++)
	{
		double ratio =
			median_throughput(&trial->series[i][SIDE_AUTO], &trial->series[i][SIDE_HEAP]);

		logarithms += log(ratio);
		if (ratio < worst)
		{
			worst = ratio;
			worst_name = suite->workloads[i].name;
		}
	}
	mean = exp(logarithms / suite->workload_count);
	report_target(dataset, mean, AT_LEAST, suite->min_mean_ratio,
				  "%s: auto / heap, geometric mean of %d", suite->name, suite->workload_count);
	report_target(dataset, mean, AIM, suite->aim_mean_ratio,
				  "%s: auto / heap, geometric mean of %d", suite->name, suite->workload_count);
	report_target(dataset, worst, AT_LEAST, suite->min_worst_ratio, "%s: auto / heap, worst (%s)",
				  suite->name, worst_name);
}

Summary
summarize_trial(const Trial *trial)
{
	const Suite *suite = trial->fleet->dataset->suite;
	Summary summary = {0};

	if (!side_is_selected(suite, SIDE_HEAP) || !side_is_selected(suite, SIDE_AUTO))
		return summary;
	report_ratios(trial);
	for (int i = 0; i < suite->workload_count; i++)
	{
		samples_add(&summary.heap_throughputs,
					median_throughput(&trial->series[i][SIDE_HEAP], NULL));
		samples_add(&summary.auto_throughputs,
					median_throughput(&trial->series[i][SIDE_AUTO], NULL));
	}
	return summary;
}

void
report_growth(const Dataset *dataset, const Summary *own, const char *other_scale,
			  const Summary *other)
{
	const Suite *suite = dataset->suite;
	int flat = 0;

	if (suite->max_growth == 0 || own->auto_throughputs.count == 0 ||
		other->auto_throughputs.count == 0)
		return;

	printf("\n== %s, from scale %s to scale %s\n\n%-14s %10s %10s %7s %14s\n", suite->name,
		   other_scale, dataset->scale, "workload", "auto us", "to us", "growth", "heap's growth");
	for (int i = 0; i < suite->workload_count; i++)
	{
		const char *name = suite->workloads[i].name;
		double from = MICROSECONDS / other->auto_throughputs.values[i];
		double to = MICROSECONDS / own->auto_throughputs.values[i];

		printf("%-14s %10.1f %10.1f %7.2f %14.2f\n", name, from, to, to / from,
			   other->heap_throughputs.values[i] / own->heap_throughputs.values[i]);
		flat += to / from <= suite->max_growth;
		if (suite->min_flat_share == 0)
			report_target(dataset, to / from, AT_MOST, suite->max_growth,
						  "%s: auto's time / that at scale %s", name, other_scale);
	}
	report_target(dataset, (double) flat / suite->workload_count, AT_LEAST, suite->min_flat_share,
				  "%s: share within %g times scale %s's time", suite->name, suite->max_growth,
				  other_scale);
}

void
summary_free(Summary *summary)
{
	samples_free(&summary->heap_throughputs);
	samples_free(&summary->auto_throughputs);
}
