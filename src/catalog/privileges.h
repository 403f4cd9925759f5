/*
 * privileges.h
 *	  Who may be shown values of rows.
 *
 * pg_read_all_stats opens figures, and never values: those take SELECT, and no
 * row security.  An error's message counts as a value, since it can quote
 * anything that the failed work had read.
 *
 * None of these locks a relation, and one that is gone cannot be read.
 */
#ifndef WEIR_PRIVILEGES_H
#define WEIR_PRIVILEGES_H

#include "nodes/parsenodes.h"

/* May the current role read every row and column of the relation? */
extern bool may_read_rows(Oid relid);

/* May it read those of every relation there is? */
extern bool may_read_everything(void);

/* Where a query's values come from, as flags */
#define SOURCE_TABLES 1	   /* those that it names, also through views */
#define SOURCE_FUNCTIONS 2 /* whatever its functions may read */
#define ALL_SOURCES (SOURCE_TABLES | SOURCE_FUNCTIONS)

/* May it read all of those sources of a query, or of a view's query? */
extern bool may_read_sources(Query *query, int sources);
extern bool may_read_sources_of_view(Oid view, int sources);

/* The OIDs of a view's SOURCE_TABLES, whoever may read them */
extern List *view_tables(Oid view);

/* May it read all of a table, and whatever its triggers may read? */
extern bool may_read_with_triggers(Oid relid);

/* The message, or else words that say only that there is one.  NULL and "" stay as they are. */
extern const char *shown_error(const char *message, bool may_read);

#endif
