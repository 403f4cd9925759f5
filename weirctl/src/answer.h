/*
 * answer.h
 *	  Runs one of the page's queries, and gives its outcome as JSON.
 *
 * The page can only name a file of sql/ and supply values for its $n.  Each
 * runs in a read-only transaction, with time limits.  The outcome is one of
 *
 *	{"at": ms, "took": ms, "columns": [[name, type OID], ...], "rows": [[text or null, ...], ...]}
 *	{"error": {"message": ..., "hint": ..., "sqlstate": ..., "lost": boolean}}
 *
 * A file's first line may be a comment that changes how it is run:
 *
 *	-- weirctl: generates SQL    its one value is the query to run, under the role's search_path
 */
#ifndef WEIRCTL_ANSWER_H
#define WEIRCTL_ANSWER_H

#include "database.h"

/* Longer than the limit that the server is given */
#define ANSWER_PATIENCE_MS 7000

/* The caller frees the result. */
extern char *answer_query(Database *database, const char *sql, int nvalues,
						  const char *const *values);

#endif
