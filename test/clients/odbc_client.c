/*
 * Sends the statement through ODBC, on the connection that the first argument describes, for each
 * customer in the rest.  Prints rows as psql -At does.
 */
#include <stdio.h>
#include <stdlib.h>

#include <sql.h>
#include <sqlext.h>

#define COLUMNS 4

static SQLCHAR sql[] = "SELECT p.id, c.name, p.total, p.placed"
					   " FROM purchase p JOIN customer c ON c.id = p.customer_id"
					   " WHERE p.customer_id = ? ORDER BY p.id";

static void
require(SQLRETURN status, SQLSMALLINT type, SQLHANDLE handle)
{
	SQLCHAR state[6] = "";
	SQLCHAR message[512] = "";

	if (SQL_SUCCEEDED(status))
		return;
	SQLGetDiagRec(type, handle, 1, state, NULL, message, sizeof(message), NULL);
	fprintf(stderr, "%s: %s\n", (char *) state, (char *) message);
	exit(EXIT_FAILURE);
}

static void
print_rows(SQLHSTMT statement)
{
	SQLRETURN status;

	while ((status = SQLFetch(statement)) != SQL_NO_DATA)
	{
		require(status, SQL_HANDLE_STMT, statement);
		for (SQLUSMALLINT column = 1; column <= COLUMNS; column++)
		{
			char text[128];
			SQLLEN length;

			require(SQLGetData(statement, column, SQL_C_CHAR, text, sizeof(text), &length),
					SQL_HANDLE_STMT, statement);
			printf("%s%c", length == SQL_NULL_DATA ? "" : text, column < COLUMNS ? '|' : '\n');
		}
	}
	SQLCloseCursor(statement);
}

int
main(int argc, char **argv)
{
	SQLHENV environment;
	SQLHDBC connection;
	SQLHSTMT statement;
	SQLINTEGER customer;

	SQLAllocHandle(SQL_HANDLE_ENV, SQL_NULL_HANDLE, &environment);
	SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER) SQL_OV_ODBC3, 0);
	SQLAllocHandle(SQL_HANDLE_DBC, environment, &connection);
	require(SQLDriverConnect(connection, NULL, (SQLCHAR *) argv[1], SQL_NTS, NULL, 0, NULL,
							 SQL_DRIVER_NOPROMPT),
			SQL_HANDLE_DBC, connection);

	SQLAllocHandle(SQL_HANDLE_STMT, connection, &statement);
	require(SQLPrepare(statement, sql, SQL_NTS), SQL_HANDLE_STMT, statement);
	require(SQLBindParameter(statement, 1, SQL_PARAM_INPUT, SQL_C_SLONG, SQL_INTEGER, 0, 0,
							 &customer, 0, NULL),
			SQL_HANDLE_STMT, statement);
	for (int i = 2; i < argc; i++)
	{
		customer = (SQLINTEGER) strtol(argv[i], NULL, 10);
		require(SQLExecute(statement), SQL_HANDLE_STMT, statement);
		print_rows(statement);
	}

	SQLFreeHandle(SQL_HANDLE_STMT, statement);
	SQLDisconnect(connection);
	SQLFreeHandle(SQL_HANDLE_DBC, connection);
	SQLFreeHandle(SQL_HANDLE_ENV, environment);
	return EXIT_SUCCESS;
}
