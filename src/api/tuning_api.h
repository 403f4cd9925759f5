/*
 * tuning_api.h
 *	  What the SQL functions for monitoring and tuning share.
 */
#ifndef WEIR_TUNING_API_H
#define WEIR_TUNING_API_H

#include "fmgr.h"

#include "catalog/declaration.h"
#include "catalog/query.h"

/* One or the other.  A statement goes first, if both have the name. */
typedef struct NamedPlan
{
	const Declaration *declaration;
	const ContinuousQuery *query;
	Oid owner;
} NamedPlan;

/* explain.c.  Raises an error unless the role may see it. */
extern NamedPlan find_named_plan(const char *name);

/* tuning_views.c */
extern void add_decision_rows(FunctionCallInfo fcinfo, const List *rows);

#endif
