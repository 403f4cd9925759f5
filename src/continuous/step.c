/*
 * step.c
 *	  Runs the steps of a continuous query.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "continuous/definition.h"
#include "continuous/step.h"
#include "shmem/crew.h"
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
		inputs_choose_rows(running->inputs + running->last_read, 1, running->limit, 1);
	else
		inputs_choose_rows(running->inputs, count, running->limit, shares_count(running));
}

static void
move_watermark(Running *running, const ContinuousQuery *query)
{
	Flow *flow = running->executable->flow;
	TimestampTz reached = inputs_watermark(running->inputs, list_length(query->read));

	if (running->is_replaying)
	{
		TimestampTz emitted = running->emitted_watermark;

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
	running->rows_in = 0;
	for (int i = 0; i < count; i++)
	{
		Input *input = &running->inputs[i];
		Relation rel = table_open(list_nth_oid(query->read, i), NoLock);

		if (input->plan->is_table)
			table_close(query_open_part(query, RelationGetRelid(rel),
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
	Relation rejects =
		query_open_part(query, query->parts[PART_REJECTS], reject_column_types(), true);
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
	Relation result =
		query_open_part(query, result_id,
						sink_column_types(running->plan, relation_is_stream(result_id) &&
															 !query->options.emits_final),
						false);
	Relation state = query_open_state(running, query);

	reject_rows(running, query);
	shares_begin_step(running, !running->is_replaying && sink_takes_blocks(result));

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
	state_log_append(&running->log, executable, state, false);
	executable_end(executable);
	shares_end_request(running);
	if (state_log_start_over(&running->log, state, query->options.consumer, running->stored_rows))
	{
		shares_ask_for_state(running);
		state_log_append(&running->log, executable, state, true);
		shares_end_request(running);
	}
	PopActiveSnapshot();
	table_close(state, NoLock);
	table_close(result, NoLock);
}

void
query_end_inputs(Running *running, const ContinuousQuery *query, bool has_read)
{
	for (Input *input = running->inputs; input < running->inputs + list_length(query->read);
		 input++)
	{
		input_end(input, has_read ? query->options.consumer : NULL);
		table_close(input->step->rel, NoLock);
	}
}

/* The runner plans afresh as its assistants do, lest a function have changed since it last did. */
static void
load_and_begin(Running *running, const ContinuousQuery *query)
{
	uint64 crew;

	if (!shares_are_intact(running))
		query_unload(running);
	query_follow_catalogs(running, query);
	begin_inputs(running, query);
	if (!shares_would_pay(running))
		return;

	/* From here an error is no reason to pause the query. */
	running->used_crew = true;
	crew = crew_hire();
	running->used_crew = crew != 0;
	if (crew == 0)
		return;
	query_end_inputs(running, query, false);
	query_load(running, query, 0, crew_size() + 1);
	running->crew = crew;
	query_follow_catalogs(running, query);
	begin_inputs(running, query);
}

void
query_step(Running *running, const ContinuousQuery *query)
{
	Flow *flow;
	int level;

	running->rows_in = running->rows_out = running->due = 0;
	running->has_surveyed = running->is_behind = running->may_skip = false;
	if ((running->is_blocked = !try_lock_all(running, query)))
		return;
	SetUserIdAndSecContext(query->owner, SECURITY_RESTRICTED_OPERATION);
	level = definition_apply_settings(&query->options);
	load_and_begin(running, query);

	/* While a failing row is sought, nothing else may be what fails. */
	flow = running->executable->flow;
	flow->due = 0;
	if (running->limit == 0)
		move_watermark(running, query);
	if (running->rows_in > 0 || flow->watermark != running->log.watermark || flow->has_gates ||
		!running->log.has_begun)
		run_operators(running, query);
	running->due = flow->due;
	query_end_inputs(running, query, true);

	/* Deferred triggers are users' code too, so they must not wait for the commit. */
	AfterTriggerFireDeferred();
	AtEOXact_GUC(false, level);
}
