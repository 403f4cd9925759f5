/*
 * row_type_lock.c
 *	  Locks the streams of a plan's function calls before the executor starts.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat/permissions.h"
#include "scan/row_type_lock.h"
#include "stream/stream_am.h"

List **called_streams;

static List *streams; /* that any call in this process has been planned for */
static ExecutorStart_hook_type next_executor_start;

static void
start_executor(QueryDesc *query, int flags)
{
	ListCell *cell;

	foreach(cell, query->plannedstmt->relationOids)
	{
		if (list_member_oid(streams, lfirst_oid(cell)))
			LockRelationOid(lfirst_oid(cell), AccessShareLock);
	}
	(next_executor_start ? next_executor_start : standard_ExecutorStart)(query, flags);
}

void
row_type_lock(const SupportRequestRows *call)
{
	static bool is_hooked = false;
	Oid relid = call->node ? get_typ_typrelid(exprType(call->node)) : InvalidOid;
	MemoryContext previous;

	if (call->root == NULL || !relation_is_stream(relid))
		return;
	LockRelationOid(relid, AccessShareLock);
	call->root->glob->relationOids = lappend_oid(call->root->glob->relationOids, relid);
	if (called_streams != NULL)
	{
		/* The join search may be using a context that it resets. */
		previous = MemoryContextSwitchTo(call->root->planner_cxt);
		*called_streams = list_append_unique_oid(*called_streams, relid);
		MemoryContextSwitchTo(previous);
	}

	previous = MemoryContextSwitchTo(TopMemoryContext);
	streams = list_append_unique_oid(streams, relid);
	MemoryContextSwitchTo(previous);

	/* The hook is installed at the first call, so that other sessions do not pay for it. */
	if (!is_hooked)
	{
		next_executor_start = ExecutorStart_hook;
		ExecutorStart_hook = start_executor;
		is_hooked = true;
	}
}

void
planned_add_stream_reads(PlannedStmt *planned, const List *relids)
{
	const ListCell *cell;

	foreach(cell, relids)
	{
		Relation rel = table_open(lfirst_oid(cell), NoLock);
		Bitmapset *columns = NULL;

		for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		{
			if (!TupleDescAttr(RelationGetDescr(rel), i)->attisdropped)
				columns = bms_add_member(columns, i + 1 - FirstLowInvalidHeapAttributeNumber);
		}
		planned_add_access(planned, lfirst_oid(cell), ACL_SELECT, columns, InvalidOid);
		table_close(rel, NoLock);
	}
}
