/*
 * step.c
 *	  Runs the steps of a continuous query.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/confine.h"
#include "continuous/errors/bad_rows.h"
#include "continuous/moments/chains.h"
#include "continuous/planning/definition.h"
#include "continuous/running/fill.h"
#include "continuous/running/sharing.h"
#include "continuous/time/horizon.h"
#include "continuous/time/state_ttl.h"
#include "engine/placement.h"
#include "shmem/crew.h"
#include "continuous/running/step.h"
#include "engine/driver.h"
#include "stream/stream_am.h"

/* A step with more rows does not keep earlier ones waiting for its end. */
#define MAX_ROWS_IN_COMPANY 4096

/* A tick wakes a query that waits for an input.  This is for when a lock was in the way. */
#define LOOK_AGAIN_MS 1000

/* Writers are held up for a fill until a tick comes, which is at most a tenth of a second away. */
#define HOLD_WRITERS_MS 150
#define HOLD_POLL_MS 5

/* Splitting empties the caches, so it is not tried again at once. */
#define WHOLE_AFTER_LATE_MS 10000

Running *volatile running_now;

bool
query_try_lock(Oid anchor)
{
	return ConditionalLockRelationOid(anchor, RowExclusiveLock);
}

/* Waiting could deadlock with DDL, and failing later in the step would throw the operators away. */
static bool
try_lock_all(const Running *running, const ContinuousQuery *query)
{
	bool locked = ConditionalLockRelationOid(query->result, RowExclusiveLock) &&
				  ConditionalLockRelationOid(query->definition, AccessShareLock) &&
				  ConditionalLockRelationOid(query->state_log, RowExclusiveLock) &&
				  ConditionalLockRelationOid(query->rejects, RowExclusiveLock);
	ListCell *cell;

	foreach(cell, list_concat_copy(query->read, running->relations))
		locked = locked && ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock);
	return locked;
}

/* Followers stop where their leader does. */
static bool
is_aligned(const Running *running, const ContinuousQuery *query)
{
	bool aligned = has_chain_role(query->result, CHAIN_ALIGNED);
	ListCell *cell;

	foreach(cell, running->followers)
	{
		const ContinuousQuery *follower = query_of_anchor(((Running *) lfirst(cell))->anchor);

		aligned |= follower != NULL && has_chain_role(follower->result, CHAIN_ALIGNED);
	}
	return aligned;
}

static void
choose_rows(Running *running, const ContinuousQuery *query)
{
	int count = list_length(query->read);

	/* A fetch undoes all the changes after the cut, so it leaves as few as it can. */
	int64 step_rows = running->plan->fetches_rows ?
						  PG_INT64_MAX :
						  running->plan->step_rows * shares_count(running);
	bool is_short = running->max_rows > 0 && running->max_rows < step_rows;

	running->is_replaying = query->options.emitted != NIL && !running->state.has_begun;
	running->ends_replay = true;
	for (Input *input = running->inputs;
		 query->options.emitted != NIL && input < running->inputs + count; input++)
	{
		running->ends_replay &=
			input_choose_replay(input, is_short ? running->max_rows : running->plan->step_rows) ==
			0;
		running->is_replaying |= input->step->to > input->step->from;
	}
	if (!running->state.has_begun)
		running->inputs->cut.least_moment = running->least_moment;
	if (running->is_replaying)
		running->cut = (Cut){.is_moment = true};
	else if (!fills_find(running))
		running->cut = (Cut){.must_wait = true};
	else if (running->recovery != RECOVERY_NONE)
	{
		CutInput *first = &running->inputs->cut;

		first->least_moment = Max(first->least_moment, running->recovery_moment);
		running->cut = inputs_choose_rows(running->inputs, count, PG_INT64_MAX, false);
	}
	else
		running->cut = inputs_choose_rows(running->inputs, count,
										  running->is_filling ? PG_INT64_MAX :
										  is_short			  ? running->max_rows :
																step_rows,
										  is_aligned(running, query));
}

static void
move_watermark(Running *running, const ContinuousQuery *query)
{
	TimestampTz reached = inputs_watermark(running->inputs, list_length(query->read));

	if (running->is_replaying)
	{
		TimestampTz emitted = running->emitted_watermark;

		reached = running->ends_replay ? emitted : Min(reached, emitted);
		running->has_surveyed = false;
	}
	horizon_move(running, query, reached);
}

static Relation
open_input(const Running *running, const ContinuousQuery *query, int number)
{
	const InputPlan *plan = running->inputs[number].plan;
	Oid relid = list_nth_oid(query->read, number);

	if (plan->is_table && !plan->is_followed)
		return query_open_companion(query, relid, queue_column_types(relid, plan->relid), true);
	return table_open(relid, NoLock);
}

static void
begin_inputs(Running *running, const ContinuousQuery *query)
{
	int count = list_length(query->read);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());

	running->has_surveyed = !running->inputs->is_behind;
	running->rows_in = 0;
	for (int i = 0; i < count; i++)
		input_begin(&running->inputs[i], open_input(running, query, i), snapshot,
					query->options.consumer);
	UnregisterSnapshot(snapshot);
	inputs_share_watermarks(running->inputs, count);
	running->is_filling = false;
	choose_rows(running, query);
	running->is_behind = false;
	for (Input *input = running->inputs; input < running->inputs + count; input++)
	{
		input_survey(input, &running->cut, running->context);
		running->rows_in += input->step->to - input->step->from;
		running->is_behind |= input->is_behind;
	}
	if (running->is_filling && running->cut.is_moment)
	{
		running->rows_in += running->fill_estimate = fills_begin(running);
		running->cut.is_least = true;
	}
}

static void
run_operators(Running *running, const ContinuousQuery *query)
{
	Executable *executable = running->executable;
	Oid result_id = query->result;
	Relation result =
		query_open_companion(query, result_id,
							 sink_column_types(running->plan, relation_is_stream(result_id) &&
																  !query->options.emits_final),
							 false);
	instr_time start;

	executable->flow->past_horizon = running->state.horizon;
	executable->flow->starts_afresh = running->is_filling && running->plan->can_start_afresh;
	executable->flow->state_ttl = query->options.state_ttl;
	executable->flow->now = GetCurrentTimestamp();
	assistants_begin_step(running, !running->is_replaying && sink_takes_blocks(result));

	/* Tables must be seen no earlier than the streams were. */
	PushCopiedSnapshot(GetTransactionSnapshot());
	query_open_state(running, query, RowExclusiveLock);
	executable->flow->operators_us = 0;
	INSTR_TIME_SET_CURRENT(start);
	if (!running->is_replaying)
		running->rows_out = sink_step(&running->sink, query, result, running->state.watermark,
									  !running->state.has_begun &&
										  (query->tables != NIL || running->least_moment != 0));
	else
	{
		for (executable_begin(executable, 0); executable_next(executable) > 0;)
			CHECK_FOR_INTERRUPTS();
	}
	if (running->plan->forgets_keys)
		step_forget_keys(executable, list_length(query->read));
	state_save(&running->state);
	if (!running->used_crew && !running->is_replaying)
	{
		running->written = running->rows_out + running->state.entries;
		running->operators_us = executable->flow->operators_us;
		running->writing_us = microseconds_since(start) - running->operators_us;
	}
	executable_end(executable);
	assistants_end_request(running);
	running->due = executable->flow->due;

	/* Followers copy its new runs, so those must not be merged yet. */
	if (running->followers == NIL)
		query_close_state(running);
	PopActiveSnapshot();
	table_close(result, NoLock);
}

/* Where the query's watermark is one stream's, a row is late exactly as of its own tick. */
static void
reject_rows(Running *running, const ContinuousQuery *query)
{
	Relation rejects = query_open_companion(query, query->rejects, reject_column_types(), true);
	Input *end = running->inputs + list_length(query->read);
	int ntimed = 0;

	for (const Input *input = running->inputs; input < end; input++)
		ntimed += input->plan->is_timed;
	for (Input *input = running->inputs; input < end; input++)
	{
		if (running->leader != NULL &&
			running->leader->inputs[input - running->inputs].step->nrejected == 0)
			continue;
		input_reject_late(input, running->state.horizon, horizon_excused(running, query),
						  ntimed == 1 && !query->options.updates_late, rejects);
	}
	for (const Input *input = running->inputs; input < end; input++)
		running->unlogged_late_rows += input->step->nrejected;
	bad_rows_reject(running, query, rejects, run_operators);
	table_close(rejects, NoLock);
}

static void
reject_left_out(Running *running, const ContinuousQuery *query)
{
	for (int i = 0; i < list_length(query->read); i++)
	{
		Relation rejects;

		if (running->inputs[i].step->left_out == NIL)
			continue;
		rejects = query_open_companion(query, query->rejects, reject_column_types(), true);
		running->unlogged_late_rows += input_reject_left_out(&running->inputs[i], rejects);
		table_close(rejects, NoLock);
	}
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

/* A session's late row is judged by state that an assistant may have. */
static void
stay_whole_for_late_rows(Running *running, const ContinuousQuery *query)
{
	bool has_any = false;

	for (int i = 0; running->plan->can_split && i < list_length(query->read); i++)
		has_any |= input_has_rows_to_judge(&running->inputs[i], running->state.horizon);
	if (!has_any)
		return;
	running->whole_until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), WHOLE_AFTER_LATE_MS);
	if (running->crew == 0)
		return;
	query_end_inputs(running, query, false);
	query_load(running, query, 0, 1);
	begin_inputs(running, query);
}

/* Assistants cannot fill, as they have not the step's snapshot. */
static void
prepare_fills(Running *running, const ContinuousQuery *query)
{
	bool starts_afresh = fills_start_afresh(running);

	if (!starts_afresh && (!running->is_filling || running->crew == 0))
		return;
	if (starts_afresh)
		fills_forget_state(running, query);
	query_end_inputs(running, query, false);
	query_load(running, query, 0, 1);
	begin_inputs(running, query);
}

static void
catch_up_with_resets(Running *running, const ContinuousQuery *query)
{
	if (!fills_hold_writers(running, query))
		return;
	for (int ms = 0; !running->cut.is_moment && ms < HOLD_WRITERS_MS; ms += HOLD_POLL_MS)
	{
		query_end_inputs(running, query, false);
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, HOLD_POLL_MS, PG_WAIT_EXTENSION);
		CHECK_FOR_INTERRUPTS();
		begin_inputs(running, query);
	}
	fills_release_writers(query);
}

/* The runner plans afresh as its assistants do, lest a function have changed since it last did. */
static void
load_and_begin(Running *running, const ContinuousQuery *query)
{
	uint64 crew;

	if (!assistants_are_intact(running))
		query_unload(running);
	query_follow_catalogs(running, query);
	if (running->policies != query->options.policies)
		fills_follow_policies(running, query);
	begin_inputs(running, query);
	prepare_fills(running, query);
	if (!running->has_company)
		catch_up_with_resets(running, query);
	stay_whole_for_late_rows(running, query);
	running->wants_own_transaction =
		running->has_company && (running->rows_in > MAX_ROWS_IN_COMPANY ||
								 running->fill_waits_since != 0 || assistants_would_pay(running));
	if (running->wants_own_transaction || !assistants_would_pay(running))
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
	begin_inputs(running, query);
	prepare_fills(running, query);
	stay_whole_for_late_rows(running, query);
}

static void
run_if_needed(Running *running, const ContinuousQuery *query)
{
	Flow *flow = running->executable->flow;

	flow->due = 0;
	running_now = running;
	if (running->cut.is_moment &&
		(running->rows_in > 0 || running->is_filling ||
		 flow->watermark != running->state.watermark || flow->horizon != running->state.horizon ||
		 flow->has_moving_bounds || !running->state.has_begun || running->state.is_merging))
	{
		reject_rows(running, query);
		run_operators(running, query);
		reject_left_out(running, query);
		log_late_rows(running, query);
		if (running->is_filling)
			fills_count_rows(running);
	}
	running_now = NULL;
	result_add_receipt(query, running->cut.span, running->rows_out > 0);
	if (running->cut.must_wait)
	{
		TimestampTz again = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOOK_AGAIN_MS);

		running->due = running->due != 0 ? Min(running->due, again) : again;
	}
}

static void
forget_last_step(Running *running)
{
	running->rows_in = running->rows_out = running->bad_rows = running->written = running->due = 0;
	running->has_surveyed = running->is_behind = running->wants_own_transaction = false;
}

/* The caller has the result locked. */
static void
report_activity(const ContinuousQuery *query)
{
	pgstat_report_activity(
		STATE_RUNNING,
		psprintf("stepping %s",
				 quote_qualified_identifier(get_namespace_name(get_rel_namespace(query->result)),
											get_rel_name(query->result))));
}

static void
step_follower(Running *running, const ContinuousQuery *query)
{
	const Running *leader = running->leader;

	forget_last_step(running);
	if (query->options.is_paused || !try_lock_all(running, query))
		query_unload(running);
	else
		query_follow_catalogs(running, query);
	if (running->leader == NULL)
		return;
	report_activity(query);
	for (int i = 0; i < list_length(query->read); i++)
		input_begin_after(&running->inputs[i], &leader->inputs[i], open_input(running, query, i),
						  query->options.consumer);
	running->cut = leader->cut;
	running->rows_in = leader->rows_in;
	running->has_surveyed = leader->has_surveyed;
	running->is_behind = leader->is_behind;
	running->is_blocked = running->is_replaying = false;
	running->executable->flow->watermark = leader->executable->flow->watermark;
	running->executable->flow->horizon = leader->executable->flow->horizon;
	run_if_needed(running, query);
	query_end_inputs(running, query, true);
}

static void
step_followers(const Running *leader)
{
	ListCell *cell;

	foreach(cell, list_copy(leader->followers))
	{
		Running *follower = lfirst(cell);
		const ContinuousQuery *query = query_of_anchor(follower->anchor);

		CommandCounterIncrement();
		if (query == NULL || query->owner != GetUserId())
			query_unload(follower);
		else
			step_follower(follower, query);
	}
}

/* Returns the level of its settings. */
static int
become_owner(const ContinuousQuery *query)
{
	report_activity(query);
	restrict_to_role(query->owner);
	return definition_apply_settings(&query->options);
}

void
query_prepare(Running *running, const ContinuousQuery *query)
{
	int level;

	if (!try_lock_all(running, query))
		return;
	level = become_owner(query);
	query_follow_catalogs(running, query);
	AtEOXact_GUC(false, level);
}

void
query_step(Running *running, const ContinuousQuery *query)
{
	int level;

	forget_last_step(running);
	if ((running->is_blocked = !try_lock_all(running, query)))
		return;
	level = become_owner(query);

	/*
	 * Triggers are users' code, so none may wait for the commit, and PostgreSQL refuses to defer
	 * one in a restricted operation.  They fire once all of the step's changes are in the result.
	 */
	AfterTriggerSetState(&(ConstraintsSetStmt){T_ConstraintsSetStmt, NIL, false});
	load_and_begin(running, query);
	if (!running->wants_own_transaction)
	{
		move_watermark(running, query);
		sharing_begin_step(running);
		run_if_needed(running, query);
		step_followers(running);
		sharing_end_step(running);
		query_close_state(running);
	}
	query_end_inputs(running, query, !running->wants_own_transaction);
	AtEOXact_GUC(false, level);
}
