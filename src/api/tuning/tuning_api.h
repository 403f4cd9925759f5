/*
 * tuning_api.h
 *	  What the SQL functions for monitoring and tuning share.
 */
#ifndef WEIR_TUNING_API_H
#define WEIR_TUNING_API_H

#include "fmgr.h"

#include "catalog/declaration.h"
#include "catalog/query.h"
#include "engine/synopses/version.h"

/* A statement or a continuous query.  If both have the name, it is the statement. */
typedef struct NamedPlan
{
	const Declaration *declaration;
	const ContinuousQuery *query;
	Oid owner;
} NamedPlan;

/* explain.c.  Raises an error unless the role may see it. */
extern NamedPlan find_named_plan(const char *name);
extern char *query_explain(const ContinuousQuery *query);

/* NULL if there is none, or it is still that of a declaration that this one has replaced */
extern const StatementBuild *build_in_memory(const Declaration *declaration);

/* may_read_sources() of the statement, whose tables are known only while it has a pattern */
extern bool may_read_statement(const StatementEntry *entry, int sources);

/* tuning_views.c */
extern void add_decision_rows(FunctionCallInfo fcinfo, const List *rows);

#endif
