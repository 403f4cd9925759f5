/*
 * permissions.h
 *	  The executor's check of privileges, and the hook through which others see it.
 *
 * An auditor such as pgaudit takes each call of ExecutorCheckPerms_hook for one
 * access by the statement that it last saw start, and crashes if it saw none.
 * So the hook must run once for each statement, and never outside one.
 */
#ifndef WEIR_COMPAT_PERMISSIONS_H
#define WEIR_COMPAT_PERMISSIONS_H

#include "executor/executor.h"
#include "parser/parse_node.h"

/* These two raise an error for a missing privilege, and call no hook. */
extern void planned_check_permissions(const PlannedStmt *planned);
extern void parse_check_permissions(const ParseState *parse);

/* The same with the hook, for a utility command that every other extension has seen start */
extern void parse_report_permissions(const ParseState *parse);

/* Starts a query whose accesses the hook has seen already.  Its privileges are still checked. */
extern void start_without_permission_hook(QueryDesc *query, int flags,
										  ExecutorStart_hook_type start);

/* The role whose privileges count for one of the query's tables, or InvalidOid for the current one
 */
extern Oid rte_checked_role(const Query *query, const RangeTblEntry *rte);

/* The relations on which the plan needs a privilege */
extern List *planned_checked_relations(const PlannedStmt *planned);

/*
 * Adds an access that no node of the plan makes.  "columns" are those read, as pull_varattnos()
 * numbers them.  The privileges are checked for "role", or the current one if that is InvalidOid.
 */
extern void planned_add_access(PlannedStmt *planned, Oid relid, AclMode privileges,
							   Bitmapset *columns, Oid role);

#endif
