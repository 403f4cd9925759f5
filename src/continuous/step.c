/*
 * step.c
 *	  Loads a continuous query, and runs its steps.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/invalidation.h"
#include "continuous/definition.h"
#include "continuous/step.h"
#include "stream/stream_am.h"

bool
query_try_lock(Oid anchor)
{
	return ConditionalLockRelationOid(anchor, RowExclusiveLock);
}

/* Waiting could deadlock with DDL, and giving up later would cost the operators. */
static bool
try_lock_all(const Running *running, const ContinuousQuery *query)
{
	bool locked = true;
	ListCell *cell;

	for (int part = 0; part < QUERY_PARTS; part++)
		locked = locked && ConditionalLockRelationOid(query->parts[part], part == PART_DEFINITION ?
																			  AccessShareLock :
																			  RowExclusiveLock);
	foreach(cell, list_concat_copy(query->read, running->relations))
		locked = locked && ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock);
	return locked;
}

void
query_unload(Running *running)
{
	if (running->context != NULL)
		MemoryContextDelete(running->context);
	running->context = NULL;
	running->relations = NIL;
}

/* The relation must be the owner's, since nothing else says that the query may write to it. */
static Relation
open_part(const ContinuousQuery *query, Oid relid, const List *types, bool must_be_stream)
{
	Relation rel = table_open(relid, NoLock);

	if (!object_ownercheck(RelationRelationId, relid, query->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("\"%s\" and \"%s\" have different owners", RelationGetRelationName(rel),
					   get_rel_name(query->anchor)),
				errhint("Change the result's owner with ALTER TABLE, which changes them all."));
	if (!RelationIsPermanent(rel))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"%s\" is unlogged, so a crash would lose its rows",
					   RelationGetRelationName(rel)),
				errhint("Undo that with ALTER TABLE ... SET LOGGED, and call weir.resume."));
	if (rel->rd_rel->relkind != RELKIND_RELATION || !has_column_types(rel, types) ||
		(must_be_stream && !is_stream(rel)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"%s\" no longer has the columns that the continuous query needs",
					   RelationGetRelationName(rel)),
				errhint("Undo the change, or start the query afresh with weir.replace."));
	return rel;
}

static List *
event_times(const ContinuousQuery *query)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, query->read)
	{
		Relation rel = table_open(lfirst_oid(cell), NoLock);

		columns = lappend_int(columns, is_stream(rel) ? stream_options(rel).event_time : -1);
		table_close(rel, NoLock);
	}
	return columns;
}

static void
check_inputs(const QueryPlan *plan, const ContinuousQuery *query)
{
	bool fit = list_length(plan->inputs) == list_length(query->inputs);

	for (int i = 0; fit && i < list_length(plan->inputs); i++)
	{
		const InputPlan *input = list_nth(plan->inputs, i);
		Oid read = list_nth_oid(query->read, i);

		fit = input->relid == list_nth_oid(query->inputs, i) && relation_is_stream(read) &&
			  input->is_table == (read != input->relid);
	}
	if (!fit)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the continuous query no longer reads the streams that it was made for"),
				errhint("Start it afresh with weir.replace."));
}

static int64
number_at(const List *numbers, int n)
{
	return n < list_length(numbers) ? pg_strtoint64(strVal(list_nth(numbers, n))) : 0;
}

static void
load_query(Running *running, const ContinuousQuery *query, const Query *definition)
{
	MemoryContext previous;
	Relation state;

	query_unload(running);
	running->context =
		AllocSetContextCreate(TopMemoryContext, "weir continuous query", ALLOCSET_DEFAULT_SIZES);
	previous = MemoryContextSwitchTo(running->context);
	running->definition = copyObjectImpl(definition);
	running->event_times = event_times(query);
	running->plan = plan_continuous(running->definition, &query->options);
	check_inputs(running->plan, query);
	running->executable = query_executable(running->plan);
	running->sink = (Sink){running->plan, running->executable, NULL, DT_NOBEGIN};
	running->inputs = palloc0(sizeof(Input) * list_length(query->inputs));
	for (int i = 0; i < list_length(query->inputs); i++)
	{
		running->inputs[i].plan = list_nth(running->plan->inputs, i);
		running->inputs[i].step = &running->executable->flow->inputs[i];
		running->inputs[i].backfill_end = number_at(query->options.backfill, i);
		running->inputs[i].emitted_end = number_at(query->options.emitted, i + 1);
	}
	MemoryContextSwitchTo(previous);

	state = open_part(query, query->parts[PART_STATE], state_log_types(running->executable), true);
	state_log_load(&running->log, running->executable, state, query->options.consumer);
	table_close(state, NoLock);
}

/* Most changes to the catalogs are of no concern, and loading reads all the state. */
static void
follow_catalogs(Running *running, const ContinuousQuery *query)
{
	uint64 generation = catalog_generation;
	Query *definition;
	List *relations;
	MemoryContext previous;

	if (running->context != NULL && running->checked_generation == generation)
		return;
	definition = definition_analyze(query->parts[PART_DEFINITION], query->owner);
	relations = definition_check_privileges(definition);
	if (running->context == NULL || !equal(definition, running->definition) ||
		!equal(event_times(query), running->event_times))
		load_query(running, query, definition);
	check_inputs(running->plan, query);
	previous = MemoryContextSwitchTo(running->context);
	list_free(running->relations);
	running->relations = list_copy(relations);
	MemoryContextSwitchTo(previous);
	running->checked_generation = generation;
}

static void
choose_rows(Running *running, const ContinuousQuery *query)
{
	int count = list_length(query->read);

	running->is_replaying = query->options.emitted != NIL && !running->log.has_begun;
	running->ends_replay = true;
	for (Input *input = running->inputs;
		 query->options.emitted != NIL && input < running->inputs + count; input++)
	{
		running->ends_replay &= input_choose_replay(input) == 0;
		running->is_replaying |= input->step->to > input->step->from;
	}
	if (running->is_replaying)
		return;

	/* Another input may have come to lead since the row failed. */
	if (running->failure != NULL)
		inputs_choose_rows(running->inputs + running->last_read, 1, running->limit);
	else
		inputs_choose_rows(running->inputs, count, running->limit);
}

static void
move_watermark(Running *running, const ContinuousQuery *query)
{
	Flow *flow = running->executable->flow;
	TimestampTz reached = inputs_watermark(running->inputs, list_length(query->read));

	if (running->is_replaying)
	{
		TimestampTz emitted = number_at(query->options.emitted, 0);

		reached = running->ends_replay ? emitted : Min(reached, emitted);
		running->has_surveyed = running->may_skip = false;
	}
	flow->watermark = Max(flow->watermark, reached);
}

static void
begin_inputs(Running *running, const ContinuousQuery *query)
{
	int count = list_length(query->read);

	running->has_surveyed = running->may_skip = true;
	for (int i = 0; i < count; i++)
	{
		Input *input = &running->inputs[i];
		Relation rel = table_open(list_nth_oid(query->read, i), NoLock);

		if (input->plan->is_table)
			table_close(open_part(query, RelationGetRelid(rel),
								  lcons_oid(INT4OID, column_types(input->plan->relid)), true),
						NoLock);
		running->has_surveyed &= input_begin(input, rel, query->options.consumer, running->context);
	}
	choose_rows(running, query);
	for (const Input *input = running->inputs; input < running->inputs + count; input++)
	{
		if (input->step->to > input->step->from)
			running->last_read = (int) (input - running->inputs);
		running->rows_in += input->step->to - input->step->from;
		running->is_behind |= input_is_behind(input);
		running->may_skip &= !input->plan->is_table || input->step->to == input->step->from;
	}
}

/* Where the query's watermark is one stream's, a row is late exactly as of its own tick. */
static void
reject_rows(Running *running, const ContinuousQuery *query)
{
	Relation rejects = open_part(query, query->parts[PART_REJECTS], reject_column_types(), true);
	Input *end = running->inputs + list_length(query->read);
	int ntimed = 0;

	for (const Input *input = running->inputs; input < end; input++)
		ntimed += input->plan->is_timed;
	for (Input *input = running->inputs; input < end; input++)
	{
		if (running->failure != NULL && input->step->to > input->step->from)
			input_reject_failed(input, running->failure, rejects);
		else
			input_reject_late(input, running->log.watermark, ntimed == 1, rejects);
	}
	table_close(rejects, NoLock);
}

static void
run_operators(Running *running, const ContinuousQuery *query)
{
	Executable *executable = running->executable;
	Oid result_id = query->parts[PART_RESULT];
	Relation result = open_part(query, result_id,
								sink_column_types(running->plan, relation_is_stream(result_id) &&
																	 !query->options.emits_final),
								false);
	Relation state = open_part(query, query->parts[PART_STATE], state_log_types(executable), true);

	reject_rows(running, query);

	/* Tables must be seen no earlier than the streams were. */
	PushCopiedSnapshot(GetTransactionSnapshot());
	executable->memory_limit = query->options.max_memory;
	if (!running->is_replaying)
		running->rows_out = sink_step(&running->sink, query, result, running->log.watermark);
	else
	{
		for (executable_begin(executable, 0); executable_next(executable) > 0;)
			CHECK_FOR_INTERRUPTS();
	}
	executable_check_memory(executable, executable->context);
	state_log_append(&running->log, executable->flow, state, query->options.consumer);
	executable_end(executable);
	PopActiveSnapshot();
	table_close(state, NoLock);
	table_close(result, NoLock);
}

void
query_step(Running *running, const ContinuousQuery *query)
{
	int count = list_length(query->read);
	Flow *flow;
	int level;

	running->rows_in = running->rows_out = running->due = 0;
	running->has_surveyed = running->is_behind = running->may_skip = false;
	if ((running->is_blocked = !try_lock_all(running, query)))
		return;
	SetUserIdAndSecContext(query->owner, SECURITY_RESTRICTED_OPERATION);
	level = definition_apply_settings(&query->options);
	follow_catalogs(running, query);
	begin_inputs(running, query);

	/* While a failing row is sought, nothing else may be what fails. */
	flow = running->executable->flow;
	flow->due = 0;
	if (running->limit == 0)
		move_watermark(running, query);
	if (running->rows_in > 0 || flow->watermark != running->log.watermark || flow->has_gates ||
		!running->log.has_begun)
		run_operators(running, query);
	running->due = flow->due;

	for (int i = 0; i < count; i++)
	{
		input_end(&running->inputs[i], query->options.consumer);
		table_close(running->inputs[i].step->rel, NoLock);
	}

	/* Deferred triggers are users' code too, so they must not wait for the commit. */
	AfterTriggerFireDeferred();
	AtEOXact_GUC(false, level);
}
