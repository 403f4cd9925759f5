/*
 * sink.c
 *	  Writes results.  A table's indexes, constraints and row triggers are
 *	  served as logical replication serves them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/async.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "continuous/outlet.h"
#include "continuous/sink.h"
#include "engine/placement.h"
#include "stream/stream_am.h"
#include "stream/writer.h"

/* Expiry reads the whole result, so it waits for this part of the retention to have passed. */
#define EXPIRIES_PER_RETENTION 8

typedef struct Queue
{
	Relation rel;
	TupleTableSlot *slot; /* the sign, then the result's columns */
	bool is_allowed;
} Queue;

typedef struct Writing
{
	Sink *sink;
	Relation rel;
	int ncolumns; /* of the query; a stream may take the sign as one more */
	bool takes_sign;
	EState *executor;
	ResultRelInfo *target;
	EPQState recheck;
	TupleTableSlot *new;
	TupleTableSlot *old;
	List *queues;
} Writing;

List *
sink_column_types(const QueryPlan *plan, bool with_diff)
{
	List *types = NIL;
	ListCell *cell;

	foreach(cell, plan->program->outputs)
		types = lappend_oid(types, lfirst_node(Var, cell)->vartype);
	return with_diff ? types : list_delete_last(types);
}

/* A queue's owner can read it, so it gets rows only while that role could read the table. */
static List *
open_queues(const Writing *writing)
{
	Oid relid = RelationGetRelid(writing->rel);
	List *queues = NIL;
	ListCell *each;
	ListCell *cell;

	foreach(each, is_stream(writing->rel) ? NIL : continuous_queries())
	{
		const ContinuousQuery *reader = lfirst(each);

		foreach(cell, reader->inputs)
		{
			Queue *queue;

			if (lfirst_oid(cell) != relid)
				continue;
			queue = palloc(sizeof(Queue));
			queue->rel = try_table_open(list_nth_oid(reader->read, foreach_current_index(cell)),
										RowExclusiveLock);

			/* The reader may have been dropped since it was listed. */
			if (queue->rel == NULL)
				continue;
			queue->is_allowed =
				pg_class_aclcheck(relid, queue->rel->rd_rel->relowner, ACL_SELECT) == ACLCHECK_OK &&
				check_enable_rls(relid, queue->rel->rd_rel->relowner, true) != RLS_ENABLED;

			/* Its owner can alter it, and an event time could refuse the rows of this query. */
			if (is_stream(queue->rel) && stream_options(queue->rel).event_time == 0 &&
				has_column_types(queue->rel,
								 lcons_oid(INT4OID, sink_column_types(writing->sink->plan, false))))
			{
				queue->slot = ExecStoreAllNullTuple(ExecInitExtraTupleSlot(
					writing->executor, RelationGetDescr(queue->rel), &TTSOpsVirtual));
				queues = lappend(queues, queue);
			}
			else
				table_close(queue->rel, NoLock);
		}
	}
	return queues;
}

static void
begin_writing(Writing *writing, Sink *sink, const ContinuousQuery *query, Relation rel)
{
	*writing = (Writing){.sink = sink,
						 .rel = rel,
						 .ncolumns = sink->executable->noutputs - 1,
						 .takes_sign = is_stream(rel) && !query->options.emits_final,
						 .executor = CreateExecutorState(),
						 .target = makeNode(ResultRelInfo)};
	writing->executor->es_snapshot = GetActiveSnapshot();
	writing->executor->es_output_cid = GetCurrentCommandId(true);
	InitResultRelInfo(writing->target, rel, 0, NULL, 0);
	writing->executor->es_opened_result_relations = list_make1(writing->target);
	ExecOpenIndices(writing->target, false);
	recheck_init(&writing->recheck, writing->executor);
	AfterTriggerBeginQuery();
	writing->new = ExecInitExtraTupleSlot(writing->executor, RelationGetDescr(rel), &TTSOpsVirtual);
	writing->old = table_slot_create(rel, &writing->executor->es_tupleTable);
	writing->queues = open_queues(writing);
}

static void
end_writing(Writing *writing)
{
	ListCell *cell;

	AfterTriggerEndQuery(writing->executor);
	EvalPlanQualEnd(&writing->recheck);
	ExecCloseResultRelations(writing->executor);
	ExecResetTupleTable(writing->executor->es_tupleTable, false);
	FreeExecutorState(writing->executor);
	foreach(cell, writing->queues)
		table_close(((Queue *) lfirst(cell))->rel, NoLock);
}

static void
fill_slot(TupleTableSlot *slot, int first, Vector *const *columns, int ncolumns, int row)
{
	for (int i = 0; i < ncolumns; i++)
	{
		slot->tts_values[first + i] = vector_value(columns[i], row);
		slot->tts_isnull[first + i] = vector_is_null(columns[i], row);
	}
}

static void
write_row(Writing *writing, int row, int sign)
{
	Vector *const *columns = writing->sink->executable->outputs;
	ResultRows *known = writing->sink->rows;
	ListCell *cell;

	if (sign < 0 && known != NULL)
	{
		result_rows_take(known, writing->rel, row, writing->old);
		ExecSimpleRelationDelete(writing->target, writing->executor, &writing->recheck,
								 writing->old);
	}
	else
	{
		fill_slot(ExecStoreAllNullTuple(writing->new), 0, columns,
				  writing->ncolumns + writing->takes_sign, row);
		ExecSimpleRelationInsert(writing->target, writing->executor, writing->new);
		if (known != NULL && ItemPointerIsValid(&writing->new->tts_tid))
			result_rows_add(known, row, &writing->new->tts_tid);
	}
	foreach(cell, writing->queues)
	{
		const Queue *queue = lfirst(cell);

		queue->slot->tts_values[0] = Int32GetDatum(queue->is_allowed ? sign : 0);
		queue->slot->tts_isnull[0] = false;
		fill_slot(queue->slot, 1, columns, queue->is_allowed ? writing->ncolumns : 0, row);
		stream_append(queue->rel, writing->executor->es_output_cid, queue->slot);
	}
}

static int
next_changes(Executable *executable)
{
	instr_time start;
	int count;

	INSTR_TIME_SET_CURRENT(start);
	count = executable_next(executable);
	executable->flow->operators_us += microseconds_since(start);
	return count;
}

bool
sink_takes_blocks(Relation result)
{
	return is_stream(result) && result->rd_att->constr == NULL &&
		   (result->trigdesc == NULL || !result->trigdesc->trig_insert_before_row);
}

int64
sink_write_blocks(Executable *executable, const ContinuousQuery *query, Relation result)
{
	Outlet outlet = outlet_begin(result, executable, REPLY_RESULT);
	EventTimeRule rule = event_time_rule(result);
	int ncolumns = executable->noutputs - query->options.emits_final;
	const Vector *times =
		rule.column > 0 && rule.column <= ncolumns ? executable->outputs[rule.column - 1] : NULL;
	int count;

	for (executable_begin(executable, 0); (count = next_changes(executable)) > 0;)
	{
		for (int row = 0; rule.column > 0 && row < count; row++)
			event_time_check(result, &rule, times ? times->values[row] : 0,
							 times == NULL || vector_is_null(times, row));
		for (int row = 0; row < count;)
		{
			row = builder_add_vectors(outlet.builder, executable->outputs, ncolumns, row, count);
			if (builder_is_full(outlet.builder))
				outlet_flush(&outlet);
		}
	}
	return outlet_end(&outlet);
}

static int64
write_changes(Writing *writing)
{
	Executable *executable = writing->sink->executable;
	int64 changes = 0;
	int count;

	for (executable_begin(executable, 0); (count = next_changes(executable)) > 0; changes += count)
	{
		if (writing->sink->rows != NULL)
			result_rows_hash(writing->sink->rows, count);
		for (int row = 0; row < count; row++)
			write_row(writing, row, sign_at(executable->outputs[writing->ncolumns], row));
		ResetPerTupleExprContext(writing->executor);
	}
	return changes;
}

static int64
expire_windows(Writing *writing, const ResultClock *clock, TimestampTz before)
{
	TableScanDesc scan;
	int64 expired = 0;

	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
	scan = table_beginscan(writing->rel, GetActiveSnapshot(), 0, NULL);
	while (table_scan_getnextslot(scan, ForwardScanDirection, writing->old))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(writing->old);
		if (result_row_settles(clock, writing->old) > before)
			continue;
		ExecSimpleRelationDelete(writing->target, writing->executor, &writing->recheck,
								 writing->old);
		expired++;
	}
	table_endscan(scan);
	return expired;
}

/* Whoever reads the result by event time learns how far it has come. */
static void
pass_watermark_on(const Writing *writing, TimestampTz watermark)
{
	AttrNumber event_time = is_stream(writing->rel) ? stream_options(writing->rel).event_time : 0;
	ListCell *cell;

	foreach(cell, writing->queues)
		stream_advance(((Queue *) lfirst(cell))->rel, watermark);
	foreach(cell, writing->sink->plan->clocks)
	{
		const ResultClock *clock = lfirst(cell);
		TimestampTz reached = time_plus(watermark, 1 - clock->lag);

		if (clock->column == event_time && (IS_VALID_TIMESTAMP(reached) || reached == DT_NOEND))
			stream_advance(writing->rel, reached);
	}
}

int64
sink_step(Sink *sink, const ContinuousQuery *query, Relation result, TimestampTz old_watermark)
{
	Executable *executable = sink->executable;
	TimestampTz watermark = executable->flow->watermark;
	const ResultClock *clock = sink->plan->clocks ? linitial(sink->plan->clocks) : NULL;
	int64 retention = query->options.retention;
	int64 changes;
	int64 expired = 0;
	Writing writing;

	if (!sink->plan->only_adds && !is_stream(result) &&
		(sink->rows == NULL || !result_rows_fit(sink->rows, result)))
	{
		MemoryContext previous = MemoryContextSwitchTo(executable->context);

		if (sink->rows != NULL)
			result_rows_free(sink->rows);
		sink->rows = result_rows_load(result, executable->outputs, executable->noutputs - 1, clock,
									  old_watermark);
		MemoryContextSwitchTo(previous);
	}
	begin_writing(&writing, sink, query, result);
	changes = sink_takes_blocks(result) ? sink_write_blocks(executable, query, result) :
										  write_changes(&writing);
	if (watermark != old_watermark)
		pass_watermark_on(&writing, watermark);
	if (clock != NULL && retention != OPTION_UNSET &&
		watermark > time_plus(sink->expired_at, retention / EXPIRIES_PER_RETENTION))
	{
		expired = expire_windows(&writing, clock, time_plus(watermark, -retention));
		sink->expired_at = watermark;
	}
	end_writing(&writing);
	if (sink->rows != NULL)
		result_rows_finish_step(sink->rows, watermark);
	if (changes + expired > 0)
		Async_Notify(RelationGetRelationName(result),
					 get_namespace_name(RelationGetNamespace(result)));
	return changes;
}

void
queue_fill(Relation queue, Relation table)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(table, NULL);
	TupleTableSlot *change =
		ExecStoreAllNullTuple(MakeSingleTupleTableSlot(RelationGetDescr(queue), &TTSOpsVirtual));
	int natts = RelationGetNumberOfAttributes(table);

	change->tts_values[0] = Int32GetDatum(1);
	change->tts_isnull[0] = false;
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		memcpy(change->tts_values + 1, row->tts_values, sizeof(Datum) * natts);
		memcpy(change->tts_isnull + 1, row->tts_isnull, natts);
		stream_append(queue, GetCurrentCommandId(true), change);
	}
	ExecDropSingleTupleTableSlot(change);
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
}
