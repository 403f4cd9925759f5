/*
 * queue.c
 *	  Writes a result table's changes to the queries that follow it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "catalog/columns.h"
#include "catalog/query.h"
#include "catalog/stream_options.h"
#include "continuous/moments/chains.h"
#include "continuous/moments/frontier.h"
#include "continuous/running/queue.h"
#include "continuous/time/progress.h"
#include "stream/stream_am.h"
#include "stream/writer.h"

typedef struct Queue
{
	Relation rel;
	TupleTableSlot *slot;
	bool is_allowed;
} Queue;

/* No column can be of type void, so a queue that is wider than its table does not fit. */
List *
queue_column_types(Oid queue, Oid table)
{
	List *types = lappend_oid(lcons_oid(INT4OID, column_types(table)), VOIDOID);
	Relation rel = table_open(queue, AccessShareLock);
	int natts = RelationGetNumberOfAttributes(rel);

	table_close(rel, NoLock);
	return list_truncate(types, Max(natts, 1));
}

/* The queue's owner can read it, so it gets a sign of 0 in place of a row that it may not see. */
static void
append_change(const Queue *queue, TupleTableSlot *row, int sign, CommandId command)
{
	TupleTableSlot *change = ExecStoreAllNullTuple(queue->slot);
	int filled = 1;

	change->tts_values[0] = Int32GetDatum(queue->is_allowed ? sign : 0);
	change->tts_isnull[0] = false;
	slot_getallattrs(row);
	for (int i = 0; queue->is_allowed && i < row->tts_nvalid && filled < change->tts_nvalid; i++)
	{
		if (TupleDescAttr(row->tts_tupleDescriptor, i)->attisdropped)
			continue;
		change->tts_values[filled] = row->tts_values[i];
		change->tts_isnull[filled++] = row->tts_isnull[i];
	}
	stream_append(queue->rel, command, change);
}

void
queue_fill(Relation queue, Relation table)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(table, NULL);
	Queue filled = {queue, MakeSingleTupleTableSlot(RelationGetDescr(queue), &TTSOpsVirtual), true};
	const ContinuousQuery *writer = query_of_result(RelationGetRelid(table));
	int64 moment = writer ? query_moment(writer) : 0;

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		append_change(&filled, row, 1, GetCurrentCommandId(true));
		moment = Max(moment, FIRST_MOMENT);
	}

	/* What the table held before its query's last step is unknown. */
	if (moment != 0)
		stream_add_receipt(queue, (MomentSpan){FIRST_MOMENT, moment});
	ExecDropSingleTupleTableSlot(filled.slot);
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
}

/* NULL if it cannot take the table's rows */
static Queue *
queue_open(Oid relid, Oid table, List **slots)
{
	Relation rel = try_table_open(relid, RowExclusiveLock);
	Queue *queue;

	/* The reader may have been dropped since it was listed. */
	if (rel == NULL)
		return NULL;

	/* Its owner can alter it, and an event time could refuse the rows of this query. */
	if (!is_stream(rel) || stream_options(rel).event_time != 0 ||
		!has_column_types(rel, queue_column_types(relid, table)))
	{
		table_close(rel, NoLock);
		return NULL;
	}
	queue = palloc(sizeof(Queue));
	queue->rel = rel;
	queue->slot = ExecAllocTableSlot(slots, RelationGetDescr(rel), &TTSOpsVirtual);
	queue->is_allowed =
		pg_class_aclcheck(table, rel->rd_rel->relowner, ACL_SELECT) == ACLCHECK_OK &&
		check_enable_rls(table, rel->rd_rel->relowner, true) != RLS_ENABLED;
	return queue;
}

List *
queues_open(Relation table, List **slots)
{
	List *queues = NIL;
	ListCell *each;
	ListCell *input;
	ListCell *read;

	foreach(each, is_stream(table) ? NIL : continuous_queries())
	{
		const ContinuousQuery *reader = lfirst(each);

		forboth(input, reader->inputs, read, reader->read)
		{
			Queue *queue = lfirst_oid(input) == RelationGetRelid(table) ?
							   queue_open(lfirst_oid(read), lfirst_oid(input), slots) :
							   NULL;

			if (queue != NULL)
				queues = lappend(queues, queue);
		}
	}
	return queues;
}

void
queues_append(const List *queues, TupleTableSlot *row, int sign, CommandId command)
{
	ListCell *cell;

	foreach(cell, queues)
		append_change(lfirst(cell), row, sign, command);
}

void
queues_pass_watermark_on(const List *queues, TimestampTz old, TimestampTz new)
{
	ListCell *cell;

	foreach(cell, queues)
		watermark_pass_on(((Queue *) lfirst(cell))->rel, old, new);
}

void
queues_close(const List *queues)
{
	ListCell *cell;

	foreach(cell, queues)
		table_close(((Queue *) lfirst(cell))->rel, NoLock);
}

/*
 * Readers need a receipt even if no row came, to wake them.  And so do future readers if the step
 * took several moments, since the result may have changed and changed back.
 */
void
result_add_receipt(const ContinuousQuery *query, MomentSpan span, bool has_changed)
{
	bool is_followed = has_chain_role(query->result, CHAIN_FOLLOWED);
	List *slots = NIL;
	List *queues;
	Relation rel;
	ListCell *cell;

	if (!has_changed && (span.first == 0 || (span.first == span.last && !is_followed)))
		return;
	rel = table_open(query->result, NoLock);
	if (is_stream(rel))
		stream_add_receipt(rel, span);
	queues = is_followed ? queues_open(rel, &slots) : NIL;
	foreach(cell, queues)
		stream_add_receipt(((Queue *) lfirst(cell))->rel, span);
	ExecResetTupleTable(slots, true);
	queues_close(queues);
	table_close(rel, NoLock);
}
