/*
 * stock_planner.h
 *	  Plans a statement with PostgreSQL's planner, without matching it to a declared one.
 */
#ifndef WEIR_STOCK_PLANNER_H
#define WEIR_STOCK_PLANNER_H

#include "optimizer/planner.h"

/* The hook that was there before is the one that these functions call. */
extern void install_planner_hook(planner_hook_type hook);

/* "batches" says whether the paths of scan/analytics are offered for tables. */
extern PlannedStmt *plan_with_paths(bool batches, Query *query, const char *text, int options,
									ParamListInfo parameters);

/* The same, with those paths unless the plan may have to run backwards */
extern PlannedStmt *plan_unmatched(Query *query, const char *text, int options,
								   ParamListInfo parameters);

/* A cursor that says nothing about scrolling can go backwards over many stock plans. */
extern bool may_scroll(int options);

/* postgres_fdw reads through cursors, and never updates through one. */
extern bool is_for_postgres_fdw(const char *text, int options);

/* Puts a Material node on a finished plan, so that it can scroll. */
extern Plan *materialize_plan(Plan *plan);

#endif
