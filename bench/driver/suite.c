#include "suite.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_ROUNDS 8

typedef enum KeyType
{
	KEY_TEXT,
	KEY_WORDS,
	KEY_NUMBER,
	KEY_FLAG,
} KeyType;

typedef struct Key
{
	const char *name;
	KeyType type;
	size_t offset;
} Key;

static const Key suite_keys[] = {
	{"extends", KEY_TEXT, offsetof(Suite, extends)},
	{"scales", KEY_WORDS, offsetof(Suite, scales)},
	{"clients", KEY_WORDS, offsetof(Suite, clients)},
	{"depths", KEY_WORDS, offsetof(Suite, depths)},
	{"sides", KEY_WORDS, offsetof(Suite, sides)},
	{"rounds", KEY_NUMBER, offsetof(Suite, rounds)},
	{"other_statements", KEY_TEXT, offsetof(Suite, other_statements)},
	{"max_memory_ratio", KEY_NUMBER, offsetof(Suite, max_memory_ratio)},
	{"max_ready_ratio", KEY_NUMBER, offsetof(Suite, max_ready_ratio)},
	{"min_peer_ratio", KEY_NUMBER, offsetof(Suite, min_peer_ratio)},
	{"min_mean_ratio", KEY_NUMBER, offsetof(Suite, min_mean_ratio)},
	{"aim_mean_ratio", KEY_NUMBER, offsetof(Suite, aim_mean_ratio)},
	{"min_worst_ratio", KEY_NUMBER, offsetof(Suite, min_worst_ratio)},
	{"max_growth", KEY_NUMBER, offsetof(Suite, max_growth)},
	{"min_flat_share", KEY_NUMBER, offsetof(Suite, min_flat_share)},
	{0},
};

static const Key workload_keys[] = {
	{"statement", KEY_TEXT, offsetof(Workload, statement)},
	{"declared", KEY_TEXT, offsetof(Workload, declared)},
	{"literals", KEY_FLAG, offsetof(Workload, literals)},
	{"parameters", KEY_TEXT, offsetof(Workload, parameters)},
	{"change", KEY_TEXT, offsetof(Workload, change)},
	{"change_parameters", KEY_TEXT, offsetof(Workload, change_parameters)},
	{"ordered", KEY_FLAG, offsetof(Workload, ordered)},
	{"peer", KEY_TEXT, offsetof(Workload, peer)},
	{"min_single_ratio", KEY_NUMBER, offsetof(Workload, min_single_ratio)},
	{"aim_single_ratio", KEY_NUMBER, offsetof(Workload, aim_single_ratio)},
	{"min_pipelined_ratio", KEY_NUMBER, offsetof(Workload, min_pipelined_ratio)},
	{"aim_pipelined_ratio", KEY_NUMBER, offsetof(Workload, aim_pipelined_ratio)},
	{"max_hop_us", KEY_NUMBER, offsetof(Workload, max_hop_us)},
	{"min_worker_speedup", KEY_NUMBER, offsetof(Workload, min_worker_speedup)},
	{0},
};

static char *
read_file(const char *path)
{
	FILE *file = fopen(path, "r");
	char *text = NULL;
	size_t size = 0;

	if (file == NULL)
		fatal("could not open \"%s\": %s", path, strerror(errno));
	if (getdelim(&text, &size, '\0', file) < 0)
		fatal("could not read \"%s\"", path);
	fclose(file);
	return text;
}

static char *
trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char) end[-1]))
		*--end = '\0';
	while (isspace((unsigned char) *text))
		text++;
	return text;
}

/* Cuts off a line together with the indented lines that continue it. */
static char *
next_entry(char **rest)
{
	char *entry = *rest;
	char *end = strchr(entry, '\n');

	while (end != NULL && (end[1] == ' ' || end[1] == '\t'))
		end = strchr(end + 1, '\n');
	if (end != NULL)
		*end++ = '\0';
	*rest = end;
	return trim(entry);
}

static void
assign(const char *path, const Key *keys, void *record, char *entry)
{
	char *value = strchr(entry, '=');
	const char *name;
	const Key *key = keys;
	void *field;

	if (value == NULL)
		fatal("%s: expected KEY = VALUE, not \"%s\"", path, entry);
	*value = '\0';
	name = trim(entry);
	value = trim(value + 1);

	while (key->name != NULL && strcmp(key->name, name) != 0)
		key++;
	if (key->name == NULL)
		fatal("%s: unknown key \"%s\"", path, name);

	field = (char *) record + key->offset;
	switch (key->type)
	{
		case KEY_TEXT:
			*(char **) field = format("%s", value);
			break;
		case KEY_WORDS:
			*(Words *) field = split_words(value);
			break;
		case KEY_NUMBER:
			*(double *) field = parse_positive(value);
			break;
		case KEY_FLAG:
			if (strcmp(value, "yes") != 0 && strcmp(value, "no") != 0)
				fatal("%s: %s must be yes or no", path, name);
			*(bool *) field = strcmp(value, "yes") == 0;
			break;
	}
}

static Workload *
add_workload(Suite *suite, const char *heading)
{
	Workload *workload;

	suite->workloads = reallocate(suite->workloads, suite->workload_count + 1, sizeof(Workload));
	workload = &suite->workloads[suite->workload_count++];
	*workload = (Workload){.name = format("%.*s", (int) strcspn(heading, "]"), heading)};
	return workload;
}

static void
parse(Suite *suite, const char *path)
{
	char *text = read_file(path);
	Workload *workload = NULL;

	for (char *rest = text; rest != NULL;)
	{
		char *entry = next_entry(&rest);

		if (*entry == '\0' || *entry == '#')
			continue;
		if (*entry == '[')
			workload = add_workload(suite, entry + 1);
		else if (workload != NULL)
			assign(path, workload_keys, workload, entry);
		else
			assign(path, suite_keys, suite, entry);
	}
	free(text);
}

Suite *
suite_read(const char *directory, const Words *selected)
{
	Suite *suite = allocate_zeroed(1, sizeof(Suite));
	char *path = format("%s/suite.ini", directory);
	int kept = 0;

	suite->directory = realpath(directory, NULL);
	if (suite->directory == NULL)
		fatal("could not find suite \"%s\": %s", directory, strerror(errno));
	suite->name = strrchr(suite->directory, '/') + 1;

	suite->rounds = DEFAULT_ROUNDS;
	parse(suite, path);
	if (suite->scales.count == 0 || suite->clients.count == 0 || suite->depths.count == 0)
		fatal("%s: scales, clients and depths are required", path);
	for (int i = 0; i < suite->workload_count; i++)
	{
		if (suite->workloads[i].statement == NULL)
			fatal("%s: %s has no statement", path, suite->workloads[i].name);
		if (words_select(selected, suite->workloads[i].name))
			suite->workloads[kept++] = suite->workloads[i];
	}
	suite->workload_count = kept;
	free(path);

	if (suite->extends != NULL)
	{
		path = format("%s/../%s", suite->directory, suite->extends);
		suite->base = suite_read(path, selected);
		free(path);
	}
	return suite;
}
