/*
 * Sends the statement through libpq, in the way that the first argument names, for each customer
 * in the rest.  Prints rows as psql -At does.
 */
#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libpq-fe.h>

#define INT4_OID 23

#define STATEMENT(customer)                                                                        \
	"SELECT p.id, c.name, p.total, p.placed"                                                       \
	" FROM purchase p JOIN customer c ON c.id = p.customer_id"                                     \
	" WHERE p.customer_id = " customer " ORDER BY p.id"

static PGconn *connection;

static void
require(int succeeded)
{
	if (succeeded)
		return;
	fputs(PQerrorMessage(connection), stderr);
	exit(EXIT_FAILURE);
}

static void
print_result(PGresult *result)
{
	require(PQresultStatus(result) == PGRES_TUPLES_OK ||
			PQresultStatus(result) == PGRES_SINGLE_TUPLE);
	for (int row = 0; row < PQntuples(result); row++)
	{
		for (int column = 0; column < PQnfields(result); column++)
			printf("%s%s", column > 0 ? "|" : "", PQgetvalue(result, row, column));
		putchar('\n');
	}
	PQclear(result);
}

static void
print_pending_results(void)
{
	PGresult *result;

	while ((result = PQgetResult(connection)) != NULL)
		print_result(result);
}

static void
send_literal(const char *customer)
{
	char sql[256];

	snprintf(sql, sizeof(sql), STATEMENT("%s"), customer);
	require(PQsendQuery(connection, sql));
}

/* The column is a bigint. */
static void
send_binary_integer(const char *customer)
{
	uint32_t bytes = htonl((uint32_t) strtol(customer, NULL, 10));
	const char *value = (const char *) &bytes;
	Oid type = INT4_OID;
	int length = sizeof(bytes);
	int binary = 1;

	require(PQsendQueryParams(connection, STATEMENT("$1"), 1, &type, &value, &length, &binary, 0));
}

static void
send_call(const char *way, const char *customer)
{
	if (strcmp(way, "simple") == 0)
		send_literal(customer);
	else if (strcmp(way, "unnamed") == 0)
		require(PQsendQueryParams(connection, STATEMENT("$1"), 1, NULL, &customer, NULL, NULL, 0));
	else if (strcmp(way, "binary") == 0)
		send_binary_integer(customer);
	else
		require(PQsendQueryPrepared(connection, "s", 1, &customer, NULL, NULL, 0));
	if (strcmp(way, "row_by_row") == 0)
		require(PQsetSingleRowMode(connection));
}

int
main(int argc, char **argv)
{
	const char *way = argc > 1 ? argv[1] : "";
	int pipelined = strcmp(way, "pipeline") == 0;

	connection = PQconnectdb("");
	require(PQstatus(connection) == CONNECTION_OK);
	PQclear(PQprepare(connection, "s", STATEMENT("$1"), 0, NULL));

	require(!pipelined || PQenterPipelineMode(connection));
	for (int i = 2; i < argc; i++)
	{
		send_call(way, argv[i]);
		if (!pipelined)
			print_pending_results();
	}
	require(!pipelined || PQpipelineSync(connection));
	for (int i = 2; pipelined && i < argc; i++)
		print_pending_results();

	PQfinish(connection);
	return EXIT_SUCCESS;
}
