/*
 * hooks.h
 *	  Where weir enters the planner and the executor.
 */
#ifndef WEIR_HOOKS_H
#define WEIR_HOOKS_H

#include "nodes/params.h"
#include "nodes/plannodes.h"

extern void scan_install_hooks(void);

/* Plans as if weir were not there; other extensions' hooks still run. */
extern PlannedStmt *plan_without_weir(Query *query, const char *text, int options,
									  ParamListInfo parameters);

#endif
