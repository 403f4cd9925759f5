/*
 * inner_query.c
 *	  Takes weir's own stock queries through other extensions' hooks, or past them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "postmaster/bgworker.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"

#include "catalog/inner_query.h"
#include "compat/assertion.h"
#include "compat/permissions.h"

const char *
inner_query_text(void)
{
	if (debug_query_string != NULL)
		return debug_query_string;
	return MyBgworkerEntry != NULL ? MyBgworkerEntry->bgw_name : "weir";
}

PlannedStmt *
inner_query_plan(Query *query, const char *text)
{
	PlannedStmt *planned;

	/* It is no statement that a client sent, and has no place in the text. */
	weir_assert(ActiveSnapshotSet());
	query->queryId = 0;
	query->stmt_location = -1;
	query->stmt_len = 0;
	planned = planner(query, text, CURSOR_OPT_INNER_QUERY, NULL);
	planned->jitFlags = 0;
	return planned;
}

/* The planner brings in the tables of a function that it inlines. */
static bool
uses_other_relations(const PlannedStmt *planned, const PlannedStmt *enclosing)
{
	List *used = planned_checked_relations(planned);

	return used != NIL && (enclosing == NULL ||
						   list_difference_oid(used, planned_checked_relations(enclosing)) != NIL);
}

void
inner_query_start(QueryDesc *query, int flags, const PlannedStmt *enclosing)
{
	if (uses_other_relations(query->plannedstmt, enclosing))
		ExecutorStart(query, flags | EXEC_FLAG_INNER_QUERY);
	else
		start_without_permission_hook(query, flags, standard_ExecutorStart);
}

void
inner_query_end(QueryDesc *query)
{
	int flags = query->estate->es_top_eflags;
	bool is_shown = flags & EXEC_FLAG_INNER_QUERY;

	if (!(flags & EXEC_FLAG_EXPLAIN_ONLY))
		(is_shown ? ExecutorFinish : standard_ExecutorFinish)(query);
	(is_shown ? ExecutorEnd : standard_ExecutorEnd)(query);
	FreeQueryDesc(query);
}
