#include "db.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

PGconn *
db_connect(const char *database)
{
	const char *keywords[] = {"dbname", "fallback_application_name", NULL};
	const char *values[] = {database, "weir_bench", NULL};
	PGconn *connection = PQconnectdbParams(keywords, values, false);

	if (PQstatus(connection) != CONNECTION_OK)
		fatal("%s", PQerrorMessage(connection));
	db_run(connection, "SET client_min_messages = warning; SET jit = off");
	return connection;
}

PGresult *
db_check(PGconn *connection, PGresult *result, const char *doing)
{
	ExecStatusType status = PQresultStatus(result);

	if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK)
		fatal("%sin database %s, at: %s", PQerrorMessage(connection), PQdb(connection), doing);
	return result;
}

PGresult *
db_query(PGconn *connection, const char *sql, int count, const char *const *parameters)
{
	return db_check(connection,
					PQexecParams(connection, sql, count, NULL, parameters, NULL, NULL, 0), sql);
}

void
db_run(PGconn *connection, const char *pattern, ...)
{
	va_list arguments;
	char *sql;
	int length;

	va_start(arguments, pattern);
	length = vasprintf(&sql, pattern, arguments);
	va_end(arguments);
	if (length < 0)
		fatal("out of memory");
	PQclear(db_check(connection, PQexec(connection, sql), sql));
	free(sql);
}

double
db_number(PGconn *connection, const char *sql, const char *parameter)
{
	PGresult *result = db_query(connection, sql, parameter != NULL, &parameter);
	double number;

	if (PQntuples(result) != 1)
		fatal("expected one row from: %s", sql);
	number = strtod(PQgetvalue(result, 0, 0), NULL);
	PQclear(result);
	return number;
}
