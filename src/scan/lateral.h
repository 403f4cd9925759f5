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

/* Is this entry of a plan there only for the privileges and the lock of such a subquery? */
extern bool is_read_by_lateral_call(const RangeTblEntry *rte);

#endif
