/*
 * connection.c
 *	  Talks to the secondary server through libpq, never blocking.
 */
#include "postgres.h"

#include "libpq-fe.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/settings.h"
#include "tuning/simulation/connection.h"

typedef struct Exchange
{
	PGconn *connection;
	PGresult *result;
	TimestampTz deadline;
} Exchange;

/* Where the server is, and as whom we connect, is not for every role to know. */
static void __attribute__((noreturn)) report_unreachable(const char *why)
{
	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("weir.tuning_server did not answer"),
			superuser() ? errdetail_internal("%s", pchomp(why)) : errdetail_log("%s", pchomp(why)),
			errhint("Check that server, or reset the setting to simulate here."));
	pg_unreachable();
}

static void
await_socket(const Exchange *exchange, int events)
{
	int woken;

	do
	{
		long wait_ms = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), exchange->deadline);

		if (wait_ms == 0)
			report_unreachable("It took too long.");
		woken = WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH | events,
								  PQsocket(exchange->connection), wait_ms, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	} while (!(woken & events));
}

static void
connect_to_server(Exchange *exchange)
{
	const char *const keywords[] = {"dbname", "client_encoding", "fallback_application_name", NULL};
	const char *const values[] = {weir_tuning_server, GetDatabaseEncodingName(), "weir tuner",
								  NULL};
	PostgresPollingStatusType status = PGRES_POLLING_WRITING;

	exchange->connection = PQconnectStartParams(keywords, values, true);
	while (status != PGRES_POLLING_OK)
	{
		if (status == PGRES_POLLING_FAILED || PQstatus(exchange->connection) == CONNECTION_BAD)
			report_unreachable(PQerrorMessage(exchange->connection));
		await_socket(exchange,
					 status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE);
		status = PQconnectPoll(exchange->connection);
	}
}

static void
send_and_await(Exchange *exchange, const char *question)
{
	PGconn *connection = exchange->connection;
	int unsent;

	if (PQsetnonblocking(connection, true) != 0 ||
		!PQsendQueryParams(connection, "SELECT weir.run_trials($1::pg_catalog.text)", 1, NULL,
						   &question, NULL, NULL, 0))
		report_unreachable(PQerrorMessage(connection));
	while ((unsent = PQflush(connection)) != 0 || PQisBusy(connection))
	{
		if (unsent >= 0)
			await_socket(exchange, WL_SOCKET_READABLE | (unsent > 0 ? WL_SOCKET_WRITEABLE : 0));
		if (unsent < 0 || !PQconsumeInput(connection))
			report_unreachable(PQerrorMessage(connection));
	}
	exchange->result = PQgetResult(connection);
}

static char *
read_answer(const Exchange *exchange)
{
	const PGresult *result = exchange->result;
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	if (state != NULL && strlen(state) == 5)
		ereport(ERROR, errcode(MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])),
				errmsg("on weir.tuning_server: %s",
					   PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)),
				errhint("It needs weir, the same tables and roles, and a superuser's connection."));
	if (PQresultStatus(result) != PGRES_TUPLES_OK || PQntuples(result) != 1 ||
		PQnfields(result) != 1)
		report_unreachable(PQerrorMessage(exchange->connection));
	return pstrdup(PQgetvalue(result, 0, 0));
}

char *
ask_tuning_server(const char *question, long timeout_ms)
{
	Exchange *exchange = palloc0(sizeof(Exchange));
	char *volatile answer = NULL;

	exchange->deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout_ms);
	PG_TRY();
	{
		connect_to_server(exchange);
		send_and_await(exchange, question);
		answer = read_answer(exchange);
	}
	PG_FINALLY();
	{
		PQclear(exchange->result);
		PQfinish(exchange->connection);
	}
	PG_END_TRY();
	return answer;
}
