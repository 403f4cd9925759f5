/*
 * feed.c
 *	  The WeirFeed custom scan.  The two nodes find each other through an
 *	  executor parameter, whose number both have last in custom_private.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "column/vector.h"
#include "scan/statements/feed.h"

#define FEED_NAME "WeirFeed"

#define MAX_BATCH_BYTES (1024 * 1024)

static ParamExecData *
link_parameter(const CustomScanState *scan)
{
	const Node *number = llast(((CustomScan *) scan->ss.ps.plan)->custom_private);

	return IsA(number, Integer) ? &scan->ss.ps.state->es_param_exec_vals[intVal(number)] : NULL;
}

static int
column_count(const Feed *feed)
{
	return feed->state.ss.ss_ScanTupleSlot->tts_tupleDescriptor->natts;
}

static void
restart(Feed *feed)
{
	feed->nrows = feed->current = 0;

	feed->exhausted = false;
}

static void
begin_feed(CustomScanState *node, EState *estate, int flags)
{
	Feed *feed = (Feed *) node;

	outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, flags);
	feed->loop_parameters = linitial(((CustomScan *) node->ss.ps.plan)->custom_private);
	feed->context =
		AllocSetContextCreate(CurrentMemoryContext, "weir feed", ALLOCSET_DEFAULT_SIZES);
	link_parameter(node)->value = PointerGetDatum(feed);
	restart(feed);
}

static void
keep_row(Feed *feed, TupleTableSlot *slot)
{
	NullableDatum *row = feed->values + (Size) feed->nrows++ * column_count(feed);
	MemoryContext previous = MemoryContextSwitchTo(feed->context);

	slot_getallattrs(slot);
	for (int i = 0; i < column_count(feed); i++)
	{
		const FormData_pg_attribute *attribute = TupleDescAttr(slot->tts_tupleDescriptor, i);

		row[i].isnull = slot->tts_isnull[i];
		row[i].value = row[i].isnull ?
						   0 :
						   datumCopy(slot->tts_values[i], attribute->attbyval, attribute->attlen);
	}
	MemoryContextSwitchTo(previous);
}

static void
read_ahead(Feed *feed)
{
	MemoryContextReset(feed->context);
	feed->values =
		MemoryContextAlloc(feed->context, sizeof(NullableDatum) * column_count(feed) * BATCH_ROWS);
	feed->nrows = feed->current = 0;
	feed->serial++;
	while (!feed->exhausted && feed->nrows < BATCH_ROWS &&
		   (feed->nrows == 0 || MemoryContextMemAllocated(feed->context, false) < MAX_BATCH_BYTES))
	{
		TupleTableSlot *slot = ExecProcNode(outerPlanState(feed));

		if (!(feed->exhausted = TupIsNull(slot)))
			keep_row(feed, slot);
	}
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	Feed *feed = (Feed *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	const NullableDatum *row;

	if (++feed->current >= feed->nrows)
		read_ahead(feed);
	if (feed->nrows == 0)
		return slot;
	row = feed->values + (Size) feed->current * column_count(feed);
	for (int i = 0; i < column_count(feed); i++)
	{
		slot->tts_values[i] = row[i].value;
		slot->tts_isnull[i] = row[i].isnull;
	}
	return ExecStoreVirtualTuple(slot);
}

static void
rescan_feed(CustomScanState *node)
{
	restart((Feed *) node);
	if (outerPlanState(node)->chgParam == NULL)
		ExecReScan(outerPlanState(node));
}

static void
end_feed(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static Node *
create_feed_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = FEED_NAME,
											  .BeginCustomScan = begin_feed,
											  .ExecCustomScan = next_row,
											  .EndCustomScan = end_feed,
											  .ReScanCustomScan = rescan_feed};
	Feed *feed = (Feed *) newNode(sizeof(Feed), T_CustomScanState);

	feed->state.methods = &methods;
	return (Node *) feed;
}

static const CustomScanMethods feed_methods = {FEED_NAME, create_feed_state};

void
feed_register(void)
{
	RegisterCustomScanMethods(&feed_methods);
}

Feed *
feed_of(const CustomScanState *scan)
{
	const ParamExecData *link = link_parameter(scan);

	return link ? (Feed *) DatumGetPointer(link->value) : NULL;
}

void
feed_set_parameters(const Feed *feed, int row)
{
	const NullableDatum *values = feed->values + (Size) row * column_count(feed);
	ListCell *cell;

	foreach(cell, feed->loop_parameters)
	{
		const NestLoopParam *wanted = lfirst(cell);
		ParamExecData *parameter = &feed->state.ss.ps.state->es_param_exec_vals[wanted->paramno];

		parameter->value = values[wanted->paramval->varattno - 1].value;
		parameter->isnull = values[wanted->paramval->varattno - 1].isnull;
	}
}

static List *
references_to(const List *targets, int varno)
{
	List *references = NIL;
	ListCell *cell;

	foreach(cell, targets)
		references = lappend(references,
							 makeTargetEntry((Expr *) makeVarFromTargetEntry(varno, lfirst(cell)),
											 lfirst_node(TargetEntry, cell)->resno, NULL, false));
	return references;
}

void
planned_add_feed(PlannedStmt *planned, NestLoop *loop)
{
	Plan *outer = outerPlan(loop);
	CustomScan *inner = (CustomScan *) innerPlan(loop);
	CustomScan *feed = makeNode(CustomScan);
	Node *link = (Node *) makeInteger(list_length(planned->paramExecTypes));

	planned->paramExecTypes = lappend_oid(planned->paramExecTypes, INTERNALOID);
	feed->methods = &feed_methods;
	feed->custom_private = list_make2(loop->nestParams, link);
	feed->custom_scan_tlist = references_to(outer->targetlist, OUTER_VAR);
	feed->scan.plan = (Plan){.type = T_CustomScan,
							 .startup_cost = outer->startup_cost,
							 .total_cost = outer->total_cost,
							 .plan_rows = outer->plan_rows,
							 .plan_width = outer->plan_width,
							 .targetlist = references_to(outer->targetlist, INDEX_VAR),
							 .lefttree = outer,
							 .extParam = outer->extParam,
							 .allParam = outer->allParam};
	outerPlan(loop) = &feed->scan.plan;
	inner->custom_private = lappend(inner->custom_private, link);
}
