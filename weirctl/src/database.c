/*
 * database.c
 *	  The connection.
 */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "database.h"
#include "util.h"

#define CONNECT_TIMEOUT_SECONDS "5"

static void
forget_failure(Database *database)
{
	free(database->failure.message);
	free(database->failure.hint);
	database->failure = (Failure){0};
}

static bool
has_failed(const Database *database)
{
	return database->failure.message != NULL;
}

static void
set_message(Database *database, const char *message)
{
	size_t length = strlen(message);

	if (has_failed(database))
		return;
	while (length > 0 && message[length - 1] == '\n')
		length--;
	database->failure.message = checked(strndup(message, length));
}

static void
lose_connection(Database *database, const char *message)
{
	set_message(database, message);
	database->failure.is_lost = true;
	PQfinish(database->connection);
	database->connection = NULL;
}

/* NOTICEs would repeat at every poll. */
static void
ignore_notice(void *unused, const char *message)
{
}

static bool
try_connecting(Database *database)
{
	const Login *login = &database->login;
	const char *const keywords[] = {"connect_timeout",
									"host",
									"port",
									"user",
									"password",
									"fallback_application_name",
									"dbname",
									"client_encoding",
									NULL};
	const char *const values[] = {getenv("PGCONNECT_TIMEOUT") ? NULL : CONNECT_TIMEOUT_SECONDS,
								  login->host,
								  login->port,
								  login->user,
								  database->password,
								  "weirctl",
								  login->database,
								  "UTF8",
								  NULL};

	PQfinish(database->connection);
	database->connection = checked(PQconnectdbParams(keywords, values, true));
	PQsetNoticeProcessor(database->connection, ignore_notice, NULL);
	return PQstatus(database->connection) == CONNECTION_OK;
}

static void
prompt_for_password(Database *database)
{
	const char *password = getpass("Password: ");

	database->password = checked(strdup(password ? password : ""));
}

/* Returns false if the connection is lost. */
static bool
await_input(Database *database)
{
	struct pollfd socket = {.fd = PQsocket(database->connection), .events = POLLIN};
	int ready = poll(&socket, 1, database->patience_ms);

	if (ready == 0)
		lose_connection(database, "the server does not answer");
	else if (ready < 0 && errno != EINTR)
		lose_connection(database, strerror(errno));
	else if (!PQconsumeInput(database->connection))
		lose_connection(database, PQerrorMessage(database->connection));
	return database->connection != NULL;
}

static void
take_error(Database *database, const PGresult *error)
{
	const char *message = PQresultErrorField(error, PG_DIAG_MESSAGE_PRIMARY);
	const char *hint = PQresultErrorField(error, PG_DIAG_MESSAGE_HINT);
	const char *sqlstate = PQresultErrorField(error, PG_DIAG_SQLSTATE);

	if (has_failed(database))
		return;
	set_message(database, message ? message : PQresultErrorMessage(error));
	database->failure.hint = hint ? checked(strdup(hint)) : NULL;
	snprintf(database->failure.sqlstate, sizeof(database->failure.sqlstate), "%s",
			 sqlstate ? sqlstate : "");
}

static void
receive_copy(Database *database, FILE *target)
{
	char *row;
	int length;

	while ((length = PQgetCopyData(database->connection, &row, true)) >= 0)
	{
		if (length > 0)
		{
			fwrite(row, 1, (size_t) length, target);
			PQfreemem(row);
		}
		else if (!await_input(database))
			return;
	}
}

/* Reads all the results of what was sent, and returns the last. */
static PGresult *
receive(Database *database, bool was_sent, FILE *copy_target)
{
	PGresult *last = NULL;

	if (!was_sent)
		lose_connection(database, PQerrorMessage(database->connection));
	while (database->connection != NULL)
	{
		PGresult *result;

		if (PQisBusy(database->connection))
		{
			(void) await_input(database);
			continue;
		}
		if ((result = PQgetResult(database->connection)) == NULL)
			break;
		if (PQresultStatus(result) == PGRES_COPY_OUT)
			receive_copy(database, copy_target);
		else if (PQresultStatus(result) == PGRES_FATAL_ERROR)
			take_error(database, result);
		PQclear(last);
		last = result;
	}
	if (database->connection != NULL && PQstatus(database->connection) != CONNECTION_OK)
		lose_connection(database, PQerrorMessage(database->connection));
	if (!has_failed(database))
		return last;
	PQclear(last);
	return NULL;
}

static void
run(Database *database, const char *sql, FILE *copy_target)
{
	PQclear(receive(database, PQsendQuery(database->connection, sql), copy_target));
}

PGresult *
database_query(Database *database, const char *sql, int nvalues, const char *const *values)
{
	char *marked;
	bool was_sent;

	if (has_failed(database))
		return NULL;

	/* The advice leaves out what has this mark. */
	marked = format_text("%s /* weirctl */", sql);
	was_sent =
		PQsendQueryParams(database->connection, marked, nvalues, NULL, values, NULL, NULL, 0);
	free(marked);
	return receive(database, was_sent, NULL);
}

void
database_copy_out(Database *database, const char *sql, FILE *target)
{
	if (!has_failed(database))
		run(database, sql, target);
}

void
database_command(Database *database, const char *sql)
{
	if (!has_failed(database))
		run(database, sql, NULL);
}

void
database_begin(Database *database, const char *begin)
{
	char *sql = format_text("%s; SET LOCAL search_path = ''", begin);

	forget_failure(database);
	if (database->connection == NULL && !try_connecting(database))
		lose_connection(database, PQerrorMessage(database->connection));
	database_command(database, sql);
	free(sql);
}

void
database_use_role_path(Database *database)
{
	database_command(database, "SET LOCAL search_path TO DEFAULT");
}

bool
database_end(Database *database)
{
	if (database->connection != NULL)
		run(database, has_failed(database) ? "ROLLBACK" : "COMMIT", NULL);
	return !has_failed(database);
}

void
database_exit_with_failure(const Database *database)
{
	fail(database->failure.hint, "%s", database->failure.message);
}

static void
require_extension(Database *database)
{
	PGresult *extension;

	database_begin(database, "BEGIN READ ONLY");
	extension =
		database_query(database, "SELECT FROM pg_extension WHERE extname = 'weir'", 0, NULL);
	if (!database_end(database))
		database_exit_with_failure(database);
	if (PQntuples(extension) == 0)
		fail("Choose another with --dbname, or run CREATE EXTENSION weir in it.",
			 "database \"%s\" does not have weir", PQdb(database->connection));
	PQclear(extension);
}

void
database_open(Database *database, const Login *login)
{
	*database = (Database){.login = *login, .patience_ms = -1};
	if (login->prompt == PROMPT_ALWAYS)
		prompt_for_password(database);
	if (!try_connecting(database) && login->prompt == PROMPT_IF_NEEDED &&
		PQconnectionNeedsPassword(database->connection))
	{
		prompt_for_password(database);
		(void) try_connecting(database);
	}
	if (PQstatus(database->connection) != CONNECTION_OK)
	{
		lose_connection(database, PQerrorMessage(database->connection));
		database_exit_with_failure(database);
	}
	require_extension(database);
}

void
database_close(Database *database)
{
	PQfinish(database->connection);
	forget_failure(database);
	free(database->password);
}
