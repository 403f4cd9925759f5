/*
 * The command line.
 */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "util.h"

/* An empty list, or no rounds, means everything, or what the suite asks for. */
typedef struct Options
{
	Words suite_directories;
	Words sections;
	Words workloads;
	Words sides;
	Words scales;
	Words clients;
	Words depths;
	int rounds;
	double round_seconds;
	bool reload;
	bool demo;
	const char *stream_directory;
	char *duckdb;
} Options;

extern Options options;

extern void parse_options(int argc, char **argv);

#endif
