/*
 * database.h
 *	  The one connection, which is made again after it is lost.
 *
 * All work is done between database_begin() and database_end().  After a
 * failure the rest of a transaction's calls do nothing, so the caller need
 * only look at database_end()'s result.  No setting outlives a transaction,
 * which suits a pooler.
 */
#ifndef WEIRCTL_DATABASE_H
#define WEIRCTL_DATABASE_H

#include <libpq-fe.h>

#include "options.h"

typedef struct Failure
{
	char *message; /* NULL if nothing has failed */
	char *hint;
	char sqlstate[6];
	bool is_lost; /* there is no connection */
} Failure;

typedef struct Database
{
	Login login;
	char *password;
	PGconn *connection;
	int patience_ms; /* a server that is silent for longer counts as lost; negative for ever */
	Failure failure; /* of the latest transaction */
} Database;

/* Exits if there is no connection to be had, or the database lacks weir. */
extern void database_open(Database *database, const Login *login);
extern void database_close(Database *database);

/*
 * "begin" is BEGIN with its options, and any SET LOCAL.  The search_path is
 * empty, so that no other role's objects can stand in for the built-in ones.
 */
extern void database_begin(Database *database, const char *begin);
extern bool database_end(Database *database);

/* Returns NULL on failure.  The caller clears the result. */
extern PGresult *database_query(Database *database, const char *sql, int nvalues,
								const char *const *values);
extern void database_command(Database *database, const char *sql);
extern void database_copy_out(Database *database, const char *sql, FILE *target);

/* For names that users write, and code that they own, until the transaction ends */
extern void database_use_role_path(Database *database);

extern _Noreturn void database_exit_with_failure(const Database *database);

#endif
