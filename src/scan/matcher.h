/*
 * matcher.h
 *	  Finds the declaration that an analysed statement matches.
 */
#ifndef WEIR_MATCHER_H
#define WEIR_MATCHER_H

#include "scan/call.h"

/* Returns NULL if none matches.  The Call keeps the query, which must not change. */
extern Call *match_query(Query *query);

/* The OIDs of the functions that whoever runs the query must be allowed to execute */
extern List *query_functions(Query *query);

/* Why match_query() returned NULL, in words */
extern const char *explain_mismatch(Query *query);

/* Gives the plan the relations, privileges and dependencies that the query's stock plan has. */
extern void planned_add_query(PlannedStmt *planned, Query *query);

/* The part of that which a plan needs even if it is never cached */
extern void planned_add_relations(PlannedStmt *planned, Query *query);

#endif
