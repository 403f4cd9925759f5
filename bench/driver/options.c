#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

Options options = {.round_seconds = 0.08};

static const char usage[] =
	"Compares weir with heap on the server that libpq's environment names.  It replaces that\n"
	"server's databases whose names begin with weir_bench, and needs psql.\n"
	"\n"
	"Usage: weir_bench [OPTION]... SUITE_DIRECTORY...\n"
	"       weir_bench --streams=DIRECTORY [--duckdb=PROGRAM] [--rounds=N]\n"
	"\n"
	"  --sections=LIST   speed, footprint, changes\n"
	"  --workloads=LIST  names from the suites\n"
	"  --sides=LIST      heap, auto, fused, worker\n"
	"  --scales=LIST     sizes of the data\n"
	"  --clients=LIST    numbers of connections\n"
	"  --depths=LIST     statements to a pipeline\n"
	"  --rounds=N        rounds for each figure\n"
	"  --round-ms=N      length of a round (80)\n"
	"  --reload          load the data even if an earlier run left it\n"
	"  --demo            print times before and after, and no targets\n"
	"  --streams=DIR     measure ingest, with files in DIR, in a database where\n"
	"                    bench/streams/load.sql has just been run\n"
	"  --duckdb=PROGRAM  load the CSV file into DuckDB too\n";

static Words
parse_choices(const char *text, const char *allowed)
{
	Words chosen = split_words(text);
	Words known = split_words(allowed);

	for (int i = 0; i < chosen.count; i++)
	{
		if (!words_select(&known, chosen.items[i]))
			fatal("\"%s\" is not one of: %s", chosen.items[i], allowed);
	}
	return chosen;
}

void
parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"sections", required_argument, NULL, 'S'}, {"workloads", required_argument, NULL, 'w'},
		{"sides", required_argument, NULL, 'p'},	{"scales", required_argument, NULL, 's'},
		{"clients", required_argument, NULL, 'c'},	{"depths", required_argument, NULL, 'd'},
		{"rounds", required_argument, NULL, 'r'},	{"round-ms", required_argument, NULL, 't'},
		{"reload", no_argument, NULL, 'R'},			{"demo", no_argument, NULL, 'D'},
		{"streams", required_argument, NULL, 'i'},	{"duckdb", required_argument, NULL, 'k'},
		{"help", no_argument, NULL, 'h'},			{0},
	};
	int option;

	while ((option = getopt_long(argc, argv, "", known, NULL)) != -1)
	{
		switch (option)
		{
			case 'S':
				options.sections = parse_choices(optarg, "speed, footprint, changes");
				break;
			case 'w':
				options.workloads = split_words(optarg);
				break;
			case 'p':
				options.sides = parse_choices(optarg, "heap, auto, fused, worker");
				break;
			case 's':
				options.scales = split_words(optarg);
				break;
			case 'c':
				options.clients = split_words(optarg);
				break;
			case 'd':
				options.depths = split_words(optarg);
				break;
			case 'r':
				options.rounds = parse_count(optarg);
				break;
			case 't':
				options.round_seconds = parse_positive(optarg) / 1000;
				break;
			case 'R':
				options.reload = true;
				break;
			case 'D':
				options.demo = true;
				break;
			case 'i':
				options.stream_directory = optarg;
				break;
			case 'k':
				options.duckdb = optarg;
				break;
			case 'h':
				fputs(usage, stdout);
				exit(EXIT_SUCCESS);
			default:
				fatal("try --help");
		}
	}
	if (optind == argc && options.stream_directory == NULL)
		fatal("no suite was named; try --help");
	options.suite_directories = (Words){argv + optind, argc - optind};
}
