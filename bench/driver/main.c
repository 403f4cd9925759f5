/*
 * weir_bench: for each suite and scale, loads the tables, accelerates the statements, compares
 * the answers with heap's and measures both.  Or it measures ingest into streams.
 */
#include <stdio.h>
#include <stdlib.h>

#include "answers.h"
#include "changes.h"
#include "figures.h"
#include "footprint.h"
#include "growth.h"
#include "ingest.h"
#include "options.h"
#include "report.h"
#include "summary.h"

static const Words *
chosen_or(const Words *chosen, const Words *otherwise)
{
	return chosen->count > 0 ? chosen : otherwise;
}

static int
largest_count(const Words *counts)
{
	int largest = 1;

	for (int i = 0; i < counts->count; i++)
	{
		int count = parse_count(counts->items[i]);

		if (count > largest)
			largest = count;
	}
	return largest;
}

static Summary
measure_speed(const Dataset *dataset)
{
	const Words *clients = chosen_or(&options.clients, &dataset->suite->clients);
	const Words *depths = chosen_or(&options.depths, &dataset->suite->depths);
	Fleet fleet = fleet_open(dataset, largest_count(clients));
	Summary summary = {0};

	dataset_prewarm(dataset);
	fleet_warm(&fleet);
	compare_answers(&fleet);

	print_trial_heading();
	for (int i = 0; i < clients->count; i++)
	{
		for (int j = 0; j < depths->count; j++)
		{
			Trial trial =
				trial_run(&fleet, parse_count(clients->items[i]), parse_count(depths->items[j]));

			print_trial(&trial);
			report_trial_targets(&trial);
			if (trial.client_count == 1 && j == depths->count - 1)
				summary = summarize_trial(&trial);
			trial_free(&trial);
		}
	}
	fleet_close(&fleet);
	return summary;
}

/* Returns whether the options selected anything in it. */
static bool
run_suite(const Suite *suite)
{
	const Words *scales = chosen_or(&options.scales, &suite->scales);
	bool speed = words_select(&options.sections, "speed");
	bool footprint = words_select(&options.sections, "footprint") &&
					 (suite->max_memory_ratio > 0 || suite->max_ready_ratio > 0);
	bool changes = words_select(&options.sections, "changes") && suite_has_changes(suite);
	Dataset first = {0};
	Summary first_summary = {0};

	if (suite->workload_count == 0 || !(speed || footprint || changes))
		return false;
	for (int i = 0; i < scales->count; i++)
	{
		Dataset dataset;
		Summary summary = {0};

		printf("\n== %s, scale %s\n", suite->name, scales->items[i]);
		dataset = dataset_open(suite, scales->items[i]);
		if (footprint)
			measure_footprint(&dataset);
		if (speed)
			summary = measure_speed(&dataset);
		if (changes)
			measure_changes(&dataset);
		dataset_close(&dataset);
		if (i == 0)
		{
			first = dataset;
			first_summary = summary;
			continue;
		}
		report_growth(&first, &first_summary, dataset.scale, &summary);
		summary_free(&summary);
	}
	summary_free(&first_summary);
	return true;
}

int
main(int argc, char **argv)
{
	bool ran = false;

	setvbuf(stdout, NULL, _IOLBF, 0);
	parse_options(argc, argv);
	for (int i = 0; i < options.suite_directories.count; i++)
		ran |= run_suite(suite_read(options.suite_directories.items[i], &options.workloads));
	if (options.stream_directory != NULL)
	{
		measure_growth();
		measure_ingest();
		ran = true;
	}
	if (!ran)
		fatal("the options select nothing to measure");
	return report_finish() ? EXIT_SUCCESS : EXIT_FAILURE;
}
