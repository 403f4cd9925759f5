/*
 * planner_notes.h
 *	  What the stock planner would have noted of a query that weir plans without it.
 */
#ifndef WEIR_PLANNER_NOTES_H
#define WEIR_PLANNER_NOTES_H

#include "nodes/plannodes.h"
#include "nodes/parsenodes.h"

/* The OIDs of the functions that whoever runs the query must be allowed to execute */
extern List *query_functions(Query *query);

/* Gives the plan the relations, privileges and dependencies that the query's stock plan has. */
extern void planned_add_query(PlannedStmt *planned, Query *query);

/* Only the relations and privileges, which a plan needs even if it is never cached */
extern void planned_add_relations(PlannedStmt *planned, Query *query);

#endif
