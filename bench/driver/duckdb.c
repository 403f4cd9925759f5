#include "duckdb.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "options.h"

static void
run_to_file(char **arguments, const char *path)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;
	int status;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, path, O_WRONLY | O_CREAT | O_TRUNC,
									 0600);
	if (posix_spawnp(&pid, arguments[0], &actions, NULL, arguments, environ) != 0 ||
		waitpid(pid, &status, 0) < 0 || status != 0)
		fatal("could not run \"%s\"", arguments[0]);
	posix_spawn_file_actions_destroy(&actions);
}

static double
read_seconds(const char *path)
{
	static const char label[] = "Run Time (s): real ";
	char output[1024] = {0};
	FILE *input = fopen(path, "r");
	const char *timing = NULL;

	if (input != NULL && fread(output, 1, sizeof(output) - 1, input) > 0)
		timing = strstr(output, label);
	if (timing == NULL)
		fatal("DuckDB printed no time");
	fclose(input);
	return strtod(timing + strlen(label), NULL);
}

double
duckdb_load_seconds(const EventFile *file)
{
	char *setup = "SET threads = 1; SET autoinstall_known_extensions = false;"
				  "CREATE TABLE t (auction bigint, bidder bigint, price bigint, ts timestamptz)";
	char *copy = format("COPY t FROM $path$%s$path$ (AUTO_DETECT false, HEADER false)", file->path);
	char *database = format("%s/duckdb", options.stream_directory);
	char *output = format("%s/duckdb.out", options.stream_directory);
	char *arguments[] = {options.duckdb, "-bail",	  database, "-c", setup,
						 "-c",			 ".timer on", "-c",		copy, NULL};
	double seconds;

	run_to_file(arguments, output);
	seconds = read_seconds(output);
	unlink(database);
	unlink(output);
	free(copy);
	free(database);
	free(output);
	return seconds;
}
