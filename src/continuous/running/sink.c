/*
 * sink.c
 *	  Writes results.  A table's indexes, constraints and row triggers are
 *	  served as logical replication serves them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "commands/async.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "compat/matviews.h"
#include "continuous/running/after_triggers.h"
#include "continuous/running/outlet.h"
#include "continuous/running/sink.h"
#include "continuous/time/progress.h"
#include "engine/placement.h"
#include "engine/driver.h"
#include "stream/stream_am.h"
#include "stream/writer.h"

/* Expiry reads the whole result, so it waits for this fraction of the retention to have passed. */
#define EXPIRIES_PER_RETENTION 8

/* Rows that come together are inserted together, if there are enough to pay for the slots. */
#define LEAST_BULK_ROWS 32
#define MOST_BULK_ROWS 128

typedef struct Writing
{
	Sink *sink;
	Relation rel;
	int ncolumns; /* of the query; a stream may take the sign as one more */
	bool takes_sign;
	Vector *const *columns; /* of the changes, and then their signs */
	EState *executor;
	ResultRelInfo *target;
	AfterTriggers *after_triggers;
	EPQState recheck;
	TupleTableSlot *new;
	TupleTableSlot *old;
	List *defaults; /* an ExprState or NULL for each column after the query's */
	List *queues;
	bool takes_bulk;
	TupleTableSlot **bulk; /* NULL until it is needed */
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

/* The expression that INSERT would use for a column that it is not given, or NULL */
static Expr *
column_default(Relation rel, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), column);
	Node *value;

	if (attribute->attisdropped || attribute->attgenerated)
		return NULL;
	if ((value = build_column_default(rel, column + 1)) != NULL ||
		!DomainHasConstraints(attribute->atttypid))
		return (Expr *) value;
	return (Expr *) coerce_to_domain(
		(Node *) makeNullConst(getBaseType(attribute->atttypid), -1, attribute->attcollation),
		InvalidOid, -1, attribute->atttypid, COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1, false);
}

/* For each column that was added to the result */
static List *
prepare_defaults(const Writing *writing)
{
	List *defaults = NIL;

	for (int i = writing->ncolumns + writing->takes_sign;
		 i < RelationGetNumberOfAttributes(writing->rel); i++)
		defaults =
			lappend(defaults, ExecPrepareExpr(column_default(writing->rel, i), writing->executor));
	return defaults;
}

/* Is there nothing to do for a row but to store it?  AFTER triggers are put off in any case. */
static bool
takes_bulk(const Writing *writing)
{
	Relation rel = writing->rel;
	const TriggerDesc *triggers = writing->target->ri_TrigDesc;

	return !is_stream(rel) && !rel->rd_rel->relispartition && rel->rd_att->constr == NULL &&
		   writing->target->ri_NumIndices == 0 && writing->defaults == NIL &&
		   (triggers == NULL ||
			(!triggers->trig_insert_before_row && !triggers->trig_insert_new_table));
}

static void
begin_writing(Writing *writing, Sink *sink, const ContinuousQuery *query, Relation rel)
{
	*writing = (Writing){.sink = sink,
						 .rel = rel,
						 .ncolumns = sink->executable->noutputs - 1,
						 .takes_sign = is_stream(rel) && !query->options.emits_final,
						 .columns = sink->executable->outputs,
						 .executor = CreateExecutorState(),
						 .target = makeNode(ResultRelInfo)};
	writing->executor->es_snapshot = GetActiveSnapshot();
	writing->executor->es_output_cid = GetCurrentCommandId(true);
	InitResultRelInfo(writing->target, rel, 0, NULL, 0);
	writing->executor->es_opened_result_relations = list_make1(writing->target);
	ExecOpenIndices(writing->target, false);
	recheck_init(&writing->recheck, writing->executor);
	writing->after_triggers = after_triggers_begin(writing->target, writing->executor);
	writing->new = ExecInitExtraTupleSlot(writing->executor, RelationGetDescr(rel), &TTSOpsVirtual);
	writing->old = table_slot_create(rel, &writing->executor->es_tupleTable);
	writing->defaults = prepare_defaults(writing);
	writing->queues = queues_open(rel, &writing->executor->es_tupleTable);
	writing->takes_bulk = takes_bulk(writing);
}

static void
end_writing(Writing *writing)
{
	after_triggers_end(writing->after_triggers);
	EvalPlanQualEnd(&writing->recheck);
	ExecCloseResultRelations(writing->executor);
	ExecResetTupleTable(writing->executor->es_tupleTable, false);
	FreeExecutorState(writing->executor);
	queues_close(writing->queues);
}

static void
fill_new_row(Writing *writing, int row)
{
	Vector *const *columns = writing->columns;
	TupleTableSlot *slot = ExecStoreAllNullTuple(writing->new);
	int ngiven = writing->ncolumns + writing->takes_sign;
	ListCell *cell;

	for (int i = 0; i < ngiven; i++)
	{
		slot->tts_values[i] = vector_value(columns[i], row);
		slot->tts_isnull[i] = vector_is_null(columns[i], row);
	}
	foreach(cell, writing->defaults)
	{
		int i = ngiven + foreach_current_index(cell);

		if (lfirst(cell) != NULL)
			slot->tts_values[i] = ExecEvalExprSwitchContext(
				lfirst(cell), GetPerTupleExprContext(writing->executor), &slot->tts_isnull[i]);
	}
}

static void __attribute__((noreturn)) refuse_trigger(const Writing *writing, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
			errmsg("a trigger on \"%s\" overrode a change that its continuous query made",
				   RelationGetRelationName(writing->rel)),
			errdetail_internal("%s", detail),
			errhint("Have the trigger set only columns that were added to the table, "
					"then call weir.resume."));
	pg_unreachable();
}

static void
require_column_as_given(const Writing *writing, int row, int column)
{
	const Vector *given = writing->columns[column];
	bool is_null;
	Datum stored = slot_getattr(writing->new, column + 1, &is_null);

	if (is_null != vector_is_null(given, row) ||
		(!is_null && compare_images(stored, vector_value(given, row), given->type) != 0))
		refuse_trigger(writing, psprintf("It changed the column \"%s\".",
										 get_attname(RelationGetRelid(writing->rel),
													 (AttrNumber) (column + 1), false)));
}

/*
 * A row that may be taken back is found again by the query's columns, and the queries that follow
 * the table rely on its clocks.  So the step fails here, before it commits a row that could not be
 * kept current.
 */
static void
check_insert_trigger(const Writing *writing, int row, bool is_stored)
{
	bool may_go = writing->sink->rows != NULL;
	ListCell *cell;

	if (may_go && !is_stored)
		refuse_trigger(writing, "It skipped an insert.");
	for (int i = 0; may_go && i < writing->ncolumns; i++)
		require_column_as_given(writing, row, i);
	foreach(cell, is_stored && writing->queues != NIL ? writing->sink->plan->clocks : NIL)
		require_column_as_given(writing, row, ((ResultClock *) lfirst(cell))->column - 1);
}

static void
note_inserted(Writing *writing, TupleTableSlot *slot)
{
	after_triggers_note(writing->after_triggers, slot, 1);
	queues_append(writing->queues, slot, 1, writing->executor->es_output_cid);
}

static void
insert_row(Writing *writing, int row)
{
	const TriggerDesc *triggers = writing->target->ri_TrigDesc;
	MemoryContext previous;
	bool is_stored;

	/* A BEFORE trigger leaves a copy of the row in the current memory context. */
	ResetPerTupleExprContext(writing->executor);
	fill_new_row(writing, row);
	previous = MemoryContextSwitchTo(GetPerTupleMemoryContext(writing->executor));
	if (writing->rel->rd_rel->relkind == RELKIND_MATVIEW)
		matview_insert(writing->target, writing->executor, writing->new);
	else
		ExecSimpleRelationInsert(writing->target, writing->executor, writing->new);
	MemoryContextSwitchTo(previous);
	if (is_stream(writing->rel))
		return;
	is_stored = ItemPointerIsValid(&writing->new->tts_tid);
	if (triggers != NULL && triggers->trig_insert_before_row)
		check_insert_trigger(writing, row, is_stored);
	if (writing->sink->rows != NULL)
		result_rows_add(writing->sink->rows, row, &writing->new->tts_tid);
	if (is_stored)
		note_inserted(writing, writing->new);
}

static void
begin_bulk(Writing *writing)
{
	MemoryContext previous = MemoryContextSwitchTo(writing->executor->es_query_cxt);

	writing->bulk = palloc(sizeof(TupleTableSlot *) * MOST_BULK_ROWS);
	for (int i = 0; i < MOST_BULK_ROWS; i++)
		writing->bulk[i] = table_slot_create(writing->rel, &writing->executor->es_tupleTable);
	MemoryContextSwitchTo(previous);
}

static void
insert_rows(Writing *writing, int first, int count)
{
	MemoryContext previous;

	if (writing->bulk == NULL)
		begin_bulk(writing);
	for (int n = 0; n < count; n++)
	{
		TupleTableSlot *slot = writing->bulk[n];

		for (int i = 0; i < writing->ncolumns; i++)
		{
			slot->tts_values[i] = vector_value(writing->columns[i], first + n);
			slot->tts_isnull[i] = vector_is_null(writing->columns[i], first + n);
		}
		ExecStoreVirtualTuple(slot);
	}
	ResetPerTupleExprContext(writing->executor);
	previous = MemoryContextSwitchTo(GetPerTupleMemoryContext(writing->executor));
	table_multi_insert(writing->rel, writing->bulk, count, GetCurrentCommandId(true), 0, NULL);
	MemoryContextSwitchTo(previous);
	for (int n = 0; n < count; n++)
	{
		if (writing->sink->rows != NULL)
			result_rows_add(writing->sink->rows, first + n, &writing->bulk[n]->tts_tid);
		note_inserted(writing, writing->bulk[n]);
		ExecClearTuple(writing->bulk[n]);
	}
}

/* Returns false if a trigger skipped it. */
static bool
delete_old_row(Writing *writing)
{
	const TriggerDesc *triggers = writing->target->ri_TrigDesc;
	MemoryContext previous = MemoryContextSwitchTo(GetPerTupleMemoryContext(writing->executor));

	ExecSimpleRelationDelete(writing->target, writing->executor, &writing->recheck, writing->old);
	MemoryContextSwitchTo(previous);
	if (triggers != NULL && triggers->trig_delete_before_row &&
		table_tuple_satisfies_snapshot(writing->rel, writing->old, SnapshotSelf))
		return false;
	after_triggers_note(writing->after_triggers, writing->old, -1);
	return true;
}

static void
delete_row(Writing *writing, int row)
{
	result_rows_take(writing->sink->rows, writing->rel, row, writing->old);
	queues_append(writing->queues, writing->old, -1, writing->executor->es_output_cid);
	if (!delete_old_row(writing))
		refuse_trigger(writing, "It skipped a delete.");
}

static bool
is_deletion(const Writing *writing, int row)
{
	return writing->sink->rows != NULL && sign_at(writing->columns[writing->ncolumns], row) < 0;
}

static void
write_batch(Writing *writing, int count)
{
	for (int row = 0, end; row < count; row = end)
	{
		for (end = row; end < Min(count, row + MOST_BULK_ROWS) && !is_deletion(writing, end);)
			end++;
		if (end == row)
			delete_row(writing, end++);
		else if (writing->takes_bulk && end - row >= LEAST_BULK_ROWS)
			insert_rows(writing, row, end - row);
		else
		{
			for (; row < end; row++)
				insert_row(writing, row);
		}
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
	int natts = RelationGetNumberOfAttributes(result);

	if (!is_stream(result) || result->rd_att->constr != NULL ||
		(result->trigdesc != NULL && result->trigdesc->trig_insert_before_row))
		return false;

	/* A column that was added can have its default from its domain. */
	for (int i = 0; i < natts; i++)
	{
		Oid type = TupleDescAttr(RelationGetDescr(result), i)->atttypid;

		if (type >= FirstNormalObjectId && get_typdefault(type) != NULL)
			return false;
	}
	return true;
}

int64
sink_write_blocks(Executable *executable, const ContinuousQuery *query, Relation result)
{
	Outlet outlet = outlet_begin(result, executable);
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

/* A result that only gains rows has no store by which to find those that could stay. */
static int64
delete_all_rows(Writing *writing)
{
	TableScanDesc scan = table_beginscan(writing->rel, GetActiveSnapshot(), 0, NULL);
	int64 deleted = 0;

	for (; table_scan_getnextslot(scan, ForwardScanDirection, writing->old); deleted++)
	{
		CHECK_FOR_INTERRUPTS();
		queues_append(writing->queues, writing->old, -1, writing->executor->es_output_cid);
		if (!delete_old_row(writing))
			refuse_trigger(writing, "It skipped a delete.");
		ResetPerTupleExprContext(writing->executor);
	}
	table_endscan(scan);
	return deleted;
}

static int64
write_changes(Writing *writing, bool is_whole)
{
	Sink *sink = writing->sink;
	Executable *executable = sink->executable;
	Difference *difference = NULL;
	int64 changes = 0;
	int count;

	executable_begin(executable, 0);
	if (is_whole && sink->rows == NULL && !is_stream(writing->rel))
		changes = delete_all_rows(writing);
	else if (is_whole && sink->rows != NULL && RelationGetNumberOfBlocks(writing->rel) > 0)
	{
		if (sink->difference == NULL)
			sink->difference = difference_create(executable);
		difference = sink->difference;
		while ((count = next_changes(executable)) > 0)
			difference_add(difference, count);
		writing->columns = difference_subtract(difference, writing->rel);
	}
	for (; (count = difference ? difference_next(difference) : next_changes(executable)) > 0;
		 changes += count)
	{
		if (writing->sink->rows != NULL)
			result_rows_hash(writing->sink->rows, writing->columns, count);
		write_batch(writing, count);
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
		expired += delete_old_row(writing);
		ResetPerTupleExprContext(writing->executor);
	}
	table_endscan(scan);
	return expired;
}

/* Whoever reads the result by event time learns how far it has come. */
static void
pass_watermark_on(const Writing *writing, const ContinuousQuery *query, TimestampTz old,
				  TimestampTz new)
{
	queues_pass_watermark_on(writing->queues, old, new);
	if (is_stream(writing->rel) &&
		(query->options.scales != NIL || stream_options(writing->rel).event_time != 0))
		result_pass_watermark_on(writing->rel, writing->sink->plan->clocks, old, new);
}

Sink
sink_make(const QueryPlan *plan, Executable *executable, const ContinuousQuery *query,
		  int64 *result_file)
{
	Sink sink = {plan, executable, .expired_at = DT_NOBEGIN};

	if (!plan->only_adds && !relation_is_stream(query->result))
		sink.rows = result_rows_create(executable, plan->clocks ? linitial(plan->clocks) : NULL,
									   result_file);
	return sink;
}

int64
sink_step(Sink *sink, const ContinuousQuery *query, Relation result, TimestampTz old_watermark,
		  bool is_whole)
{
	Executable *executable = sink->executable;
	TimestampTz watermark = executable->flow->watermark;
	const ResultClock *clock = sink->plan->clocks ? linitial(sink->plan->clocks) : NULL;
	int64 retention = query->options.retention;
	int64 changes;
	int64 expired = 0;
	Writing writing;

	if (sink->rows != NULL)
		result_rows_begin(sink->rows, result, query_epoch(query), executable->flow->past_horizon);
	begin_writing(&writing, sink, query, result);
	changes = sink_takes_blocks(result) ? sink_write_blocks(executable, query, result) :
										  write_changes(&writing, is_whole);
	if (watermark != old_watermark)
		pass_watermark_on(&writing, query, old_watermark, watermark);
	sink->expired_at = Min(sink->expired_at, watermark);
	if (clock != NULL && retention != OPTION_UNSET &&
		watermark > time_plus(sink->expired_at, retention / EXPIRIES_PER_RETENTION))
	{
		expired = expire_windows(&writing, clock, time_plus(watermark, -retention));
		sink->expired_at = watermark;
	}
	end_writing(&writing);
	if (changes + expired > 0)
		Async_Notify(RelationGetRelationName(result),
					 get_namespace_name(RelationGetNamespace(result)));
	return changes;
}
