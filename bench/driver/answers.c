#include "answers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

#define CALLS_TO_COMPARE 500

static int
compare_strings(const void *left, const void *right)
{
	return strcmp(*(char *const *) left, *(char *const *) right);
}

static FILE *
open_string(char **text, size_t *length)
{
	FILE *stream = open_memstream(text, length);

	if (stream == NULL)
		fatal("out of memory");
	return stream;
}

/* Values carry their lengths, so that different rows never read the same. */
static char *
row_text(const PGresult *result, int row)
{
	char *text;
	size_t length;
	FILE *stream = open_string(&text, &length);

	for (int column = 0; column < PQnfields(result); column++)
	{
		if (PQgetisnull(result, row, column))
			fputs(" null", stream);
		else
			fprintf(stream, " %d:%s", PQgetlength(result, row, column),
					PQgetvalue(result, row, column));
	}
	fclose(stream);
	return text;
}

/* Returns a text that two results share only if they are the same answer. */
static char *
answer_text(const PGresult *result, bool ordered)
{
	int row_count = PQntuples(result);
	char **rows = allocate_zeroed(row_count, sizeof(char *));
	char *text;
	size_t length;
	FILE *stream = open_string(&text, &length);

	for (int column = 0; column < PQnfields(result); column++)
		fprintf(stream, " %s (type %u)", PQfname(result, column), PQftype(result, column));
	for (int i = 0; i < row_count; i++)
		rows[i] = row_text(result, i);
	if (!ordered)
		qsort(rows, row_count, sizeof(char *), compare_strings);
	for (int i = 0; i < row_count; i++)
	{
		fprintf(stream, "\n%s", rows[i]);
		free(rows[i]);
	}
	free(rows);
	fclose(stream);
	return text;
}

static char *
fetch_answer(const Fleet *fleet, Side side, const Statement *statement, int call)
{
	const Workload *workload = statement->workload;
	PGconn *connection = fleet_clients(fleet, side, 1)->connection;
	PGresult *result = statement_send(statement, connection, call) ? PQgetResult(connection) : NULL;
	char *text = answer_text(db_check(connection, result, workload->name), workload->ordered);

	for (; result != NULL; result = PQgetResult(connection))
		PQclear(result);
	return text;
}

static void
print_parameters(const Statement *statement, int call)
{
	const char *const *values = statement_call(statement, call);

	fputs("parameters:", stdout);
	for (int i = 0; i < statement->parameter_count; i++)
		printf(" %s", values[i] != NULL ? values[i] : "null");
	putchar('\n');
}

static bool
call_agrees(const Fleet *fleet, const Statement *statement, int call)
{
	char *expected = fetch_answer(fleet, SIDE_HEAP, statement, call);
	bool agrees = true;

	for (Side side = SIDE_AUTO; side < SIDE_COUNT && agrees; side++)
	{
		char *actual;

		if (side != SIDE_AUTO && !side_is_selected(fleet->dataset->suite, side))
			continue;
		actual = fetch_answer(fleet, side, statement, call);
		agrees = strcmp(actual, expected) == 0;
		if (!agrees)
		{
			report_failure("%s: the answers differ", statement->workload->name);
			print_parameters(statement, call);
			printf("heap:%s\n%s:%s\n", expected, side_name(side), actual);
		}
		free(actual);
	}
	free(expected);
	return agrees;
}

void
compare_answers(const Fleet *fleet)
{
	for (int i = 0; i < fleet->statement_count; i++)
	{
		const Statement *statement = &fleet->statements[i];
		int count =
			statement->call_count < CALLS_TO_COMPARE ? statement->call_count : CALLS_TO_COMPARE;
		int call = 0;

		fleet_set_heap_plans(fleet, statement);
		while (call < count && call_agrees(fleet, statement, call))
			call++;
		if (call == count)
			printf("%s: same answers as stock PostgreSQL (%d compared)\n",
				   statement->workload->name, count);
	}
}
