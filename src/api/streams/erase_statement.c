/*
 * erase_statement.c
 *	  Runs an erasure as a nested DELETE with one custom node, so that extensions
 *	  that audit or forbid statements see it as they see a DELETE from a table.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_authid.h"
#include "nodes/extensible.h"
#include "optimizer/optimizer.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/streams/erase_statement.h"
#include "compat/compat.h"
#include "compat/permissions.h"
#include "stream/erase.h"

#define SCAN_NAME "WeirErase"

typedef struct EraseScan
{
	CustomScanState state;
	Relation stream;
	ExprState *condition;
} EraseScan;

static void
begin_scan(CustomScanState *node, EState *executor, int flags)
{
	EraseScan *scan = (EraseScan *) node;

	scan->stream = table_open(exec_rt_fetch(1, executor)->relid, NoLock);
	scan->condition = ExecPrepareQual(((CustomScan *) node->ss.ps.plan)->custom_private, executor);
	node->ss.ps.ps_ExprContext->ecxt_scantuple =
		ExecInitExtraTupleSlot(executor, RelationGetDescr(scan->stream), &TTSOpsVirtual);
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	const EraseScan *scan = (EraseScan *) node;

	node->ss.ps.state->es_processed =
		stream_erase(scan->stream, scan->condition, node->ss.ps.ps_ExprContext);
	return NULL;
}

static void
end_scan(CustomScanState *node)
{
	table_close(((EraseScan *) node)->stream, NoLock);
}

static Node *
create_scan_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = SCAN_NAME,
											  .BeginCustomScan = begin_scan,
											  .ExecCustomScan = execute_scan,
											  .EndCustomScan = end_scan};
	EraseScan *scan = (EraseScan *) newNode(sizeof(EraseScan), T_CustomScanState);

	scan->state.methods = &methods;
	return (Node *) scan;
}

static PlannedStmt *
plan_erasure(Relation stream, Node *condition)
{
	static const CustomScanMethods methods = {SCAN_NAME, create_scan_state};
	PlannedStmt *planned = makeNode(PlannedStmt);
	CustomScan *scan = makeNode(CustomScan);
	Bitmapset *columns = NULL;

	scan->methods = &methods;
	scan->custom_private = list_make1(condition);
	planned->commandType = CMD_DELETE;
	planned->canSetTag = true;
	planned->stmt_location = -1;
	planned->planTree = &scan->scan.plan;

	/* Erasing takes ownership, which the caller has checked, and no privilege. */
	pull_varattnos(condition, 1, &columns);
	planned_add_access(planned, RelationGetRelid(stream), ACL_DELETE | (columns ? ACL_SELECT : 0),
					   columns, BOOTSTRAP_SUPERUSERID);
	return planned;
}

int64
run_erase_statement(Relation stream, Node *condition, const char *condition_text)
{
	char *text = psprintf("DELETE FROM %s WHERE %s", qualified_name(RelationGetRelid(stream)),
						  condition_text);
	QueryDesc *query = CreateQueryDesc(plan_erasure(stream, condition), text, GetActiveSnapshot(),
									   InvalidSnapshot, None_Receiver, NULL, NULL, 0);
	int64 erased;

	ExecutorStart(query, EXEC_FLAG_SKIP_TRIGGERS);
	executor_run_once(query);
	erased = (int64) query->estate->es_processed;
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	return erased;
}
