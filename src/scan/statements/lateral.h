/*
 * lateral.h
 *	  A declared statement as a LATERAL subquery of an undeclared one.
 */
#ifndef WEIR_LATERAL_H
#define WEIR_LATERAL_H

#include "nodes/params.h"
#include "nodes/plannodes.h"

extern void lateral_install_hook(void);

/* The stock plan, with a WeirStatement scan for each lateral subquery that matches */
extern PlannedStmt *plan_with_lateral_calls(Query *query, const char *text, int options,
											ParamListInfo parameters);

#endif
