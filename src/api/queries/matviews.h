/*
 * matviews.h
 *	  Materialized views as the results of continuous queries.
 *
 * Such a view is never emptied.  Whatever it holds when its query is made, or starts afresh, stays
 * until the query's first step replaces it: see sink_step().  The query runs whether
 * or not the view is marked as populated.
 */
#ifndef WEIR_MATVIEWS_H
#define WEIR_MATVIEWS_H

#include "nodes/parsenodes.h"

#include "catalog/query.h"

/* matview_commands.c.  The options are those that the command had in weir's name space. */
extern void matview_before_create(CreateTableAsStmt *command, const List *options);
extern void matview_set_options(Oid view, List *options);
extern void matview_mark_populated(Oid view);

/* matview_refresh.c.  The first returns true if it has left PostgreSQL nothing to do. */
extern bool matview_before_refresh(const RefreshMatViewStmt *command, bool is_top_level);
extern void matview_after_refresh(const RefreshMatViewStmt *command);

/* matview_dump.c.  Is this session part of a dump that has the rows of the query's view? */
extern bool matview_is_dumped(const ContinuousQuery *query);

/* Refuses a new query that a restore would have to compute again, unless that can lose nothing. */
extern void matview_check_dumpable(const ContinuousQuery *query);

#endif
