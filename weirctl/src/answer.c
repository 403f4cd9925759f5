/*
 * answer.c
 *	  The page's queries.
 */
#include <string.h>

#include "answer.h"
#include "util.h"

#define GENERATES_SQL "-- weirctl: generates SQL\n"

/* A query that waits for a lock holds up all who queue behind it, so it soon gives way. */
static const char begin_sql[] = "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY;"
								"SET LOCAL statement_timeout = '5 s';"
								"SET LOCAL lock_timeout = '250 ms';"
								"SET LOCAL DateStyle = ISO;"
								"SET LOCAL IntervalStyle = postgres;"
								"SET LOCAL jit = off;"
								"SET LOCAL weir.require = off";

static void
write_string(FILE *json, const char *text)
{
	if (text == NULL)
	{
		fputs("null", json);
		return;
	}
	fputc('"', json);
	for (const unsigned char *c = (const unsigned char *) text; *c != '\0'; c++)
	{
		if (*c < ' ' || *c == '"' || *c == '\\')
			fprintf(json, "\\u%04x", *c);
		else
			fputc(*c, json);
	}
	fputc('"', json);
}

static void
write_result(FILE *json, const PGresult *result, double started_ms)
{
	fprintf(json, "{\"at\":%.3f,\"took\":%.3f,\"columns\":[", started_ms,
			monotonic_ms() - started_ms);
	for (int column = 0; column < PQnfields(result); column++)
	{
		fputs(column > 0 ? ",[" : "[", json);
		write_string(json, PQfname(result, column));
		fprintf(json, ",%u]", PQftype(result, column));
	}
	fputs("],\"rows\":[", json);
	for (int row = 0; row < PQntuples(result); row++)
	{
		fputs(row > 0 ? ",[" : "[", json);
		for (int column = 0; column < PQnfields(result); column++)
		{
			fputs(column > 0 ? "," : "", json);
			write_string(json,
						 PQgetisnull(result, row, column) ? NULL : PQgetvalue(result, row, column));
		}
		fputc(']', json);
	}
	fputs("]}", json);
}

static void
write_failure(FILE *json, const Failure *failure)
{
	fputs("{\"error\":{\"message\":", json);
	write_string(json, failure->message);
	fputs(",\"hint\":", json);
	write_string(json, failure->hint);
	fputs(",\"sqlstate\":", json);
	write_string(json, failure->sqlstate);
	fprintf(json, ",\"lost\":%s}}", failure->is_lost ? "true" : "false");
}

static PGresult *
run_generated(Database *database, PGresult *generated)
{
	PGresult *result;

	if (PQntuples(generated) == 0)
		return generated;
	database_use_role_path(database);
	result = database_query(database, PQgetvalue(generated, 0, 0), 0, NULL);
	PQclear(generated);
	return result;
}

char *
answer_query(Database *database, const char *sql, int nvalues, const char *const *values)
{
	double started_ms;
	PGresult *result;
	Buffer json;

	database_begin(database, begin_sql);
	started_ms = monotonic_ms();
	result = database_query(database, sql, nvalues, values);
	if (strncmp(sql, GENERATES_SQL, strlen(GENERATES_SQL)) == 0)
		result = run_generated(database, result);

	buffer_open(&json);
	if (database_end(database))
		write_result(json.file, result, started_ms);
	else
		write_failure(json.file, &database->failure);
	buffer_close(&json);
	PQclear(result);
	return json.text;
}
