#include "statement.h"

#include <stdlib.h>
#include <string.h>

static void
prepare(const Workload *workload, PGconn *connection, const char *name)
{
	PQclear(db_check(connection, PQprepare(connection, name, workload->statement, 0, NULL),
					 workload->statement));
}

static int
count_parameters(const Workload *workload, PGconn *connection)
{
	PGresult *description;
	int count;

	prepare(workload, connection, "");
	description = db_check(connection, PQdescribePrepared(connection, ""), workload->statement);
	count = PQnparams(description);
	PQclear(description);
	return count;
}

static char *
with_literals(const char *sql, const char *const *values, PGconn *connection)
{
	const char *dollar = strchr(sql, '$');
	const char *value;
	char *after;
	char *quoted;
	char *rest;
	char *text;

	if (dollar == NULL)
		return format("%s", sql);
	value = values[strtol(dollar + 1, &after, 10) - 1];
	if (value == NULL)
		fatal("a null cannot be sent as a literal: %s", sql);
	quoted = PQescapeLiteral(connection, value, strlen(value));
	if (*value == '\0' || value[strspn(value, "0123456789")] != '\0')
		value = quoted;
	rest = with_literals(after, values, connection);
	text = format("%.*s%s%s", (int) (dollar - sql), sql, value, rest);
	free(rest);
	PQfreemem(quoted);
	return text;
}

Statement
statement_draw(const Workload *workload, PGconn *heap)
{
	Statement statement = {.workload = workload, .call_count = 1};
	int rows = 0;
	int columns = 0;

	statement.parameter_count = count_parameters(workload, heap);
	if (statement.parameter_count > 0)
	{
		if (workload->parameters == NULL)
			fatal("%s needs parameters", workload->name);
		db_run(heap, "SELECT setseed(0)");
		statement.storage = db_query(heap, workload->parameters, 0, NULL);
		rows = PQntuples(statement.storage);
		columns = PQnfields(statement.storage);
		statement.call_count = rows * columns / statement.parameter_count;
		if (statement.call_count == 0 || rows * columns % statement.parameter_count != 0)
			fatal("%s takes %d parameters, but its query gave %d values", workload->name,
				  statement.parameter_count, rows * columns);
	}

	statement.values = allocate_zeroed((size_t) rows * columns, sizeof(char *));
	for (int i = 0; i < rows * columns; i++)
	{
		if (!PQgetisnull(statement.storage, i / columns, i % columns))
			statement.values[i] = PQgetvalue(statement.storage, i / columns, i % columns);
	}

	if (workload->literals)
		statement.texts = allocate_zeroed(statement.call_count, sizeof(char *));
	for (int i = 0; workload->literals && i < statement.call_count; i++)
		statement.texts[i] =
			with_literals(workload->statement, statement_call(&statement, i), heap);
	return statement;
}

void
statement_prepare(const Statement *statement, PGconn *connection)
{
	prepare(statement->workload, connection, statement->workload->name);
}

bool
statement_send(const Statement *statement, PGconn *connection, size_t call)
{
	if (statement->texts != NULL)
		return PQsendQueryParams(connection, statement->texts[call % statement->call_count], 0,
								 NULL, NULL, NULL, NULL, 0);
	return PQsendQueryPrepared(connection, statement->workload->name, statement->parameter_count,
							   statement_call(statement, call), NULL, NULL, 0);
}

void
statement_free(Statement *statement)
{
	for (int i = 0; statement->texts != NULL && i < statement->call_count; i++)
		free(statement->texts[i]);
	free(statement->texts);
	free(statement->values);
	PQclear(statement->storage);
}
