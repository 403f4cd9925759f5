/*
 * inner_query.h
 *	  Plans and starts the stock queries that weir runs as a part of its own work.
 *
 * Other extensions' hooks come in sets.  One that is called from within the
 * planner expects that planner_hook was called first, and one that is called
 * from within ExecutorStart expects the same of ExecutorStart_hook.  So call
 * neither standard_planner() nor standard_ExecutorStart(): use these.
 *
 * A query that uses no relation beyond those of the statement that it serves is
 * a part of that statement, and no executor hook sees it.  Any other is shown
 * to all of them as a nested statement, as a function's query would be.
 */
#ifndef WEIR_INNER_QUERY_H
#define WEIR_INNER_QUERY_H

#include "executor/execdesc.h"

/* By these, far above PostgreSQL's own bits, weir's hooks know to leave the query alone. */
#define CURSOR_OPT_INNER_QUERY (1 << 28)
#define EXEC_FLAG_INNER_QUERY (1 << 28)

/* The text of the client's statement, or in a worker a description of it */
extern const char *inner_query_text(void);

/* Scribbles on the query.  The caller has a snapshot and has locked its relations. */
extern PlannedStmt *inner_query_plan(Query *query, const char *text);

/* "enclosing" is the plan of the statement that it serves, or NULL. */
extern void inner_query_start(QueryDesc *query, int flags, const PlannedStmt *enclosing);

/* Also frees it */
extern void inner_query_end(QueryDesc *query);

#endif
