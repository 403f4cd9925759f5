/*
 * runner.c
 *	  A database's runner: gives its continuous queries a step each in turn, so
 *	  that one with a backlog does not starve the others.
 */
#include "postgres.h"

#include "access/xact.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "catalog/invalidation.h"
#include "catalog/settings.h"
#include "engine/placement.h"
#include "shmem/lookups.h"
#include "storage/lock_waits.h"
#include "workers/runner.h"
#include "workers/worker.h"

#define BLOCKED_RETRY_MS 50
#define IDLE_EXIT_MS (60 * 1000)
#define WHOLE_AFTER_ERROR_MS (10 * 1000)
#define RATE_SPAN_US USECS_PER_SEC
#define WRITING_DECAY 0.95

/* A step that gives way loses its loaded state, so only a long one does. */
#define GIVE_WAY_AFTER_MS 1000

static List *queries; /* of RunQuery, in TopMemoryContext */

static TimeoutId long_step;
static const List *volatile stepping; /* of ContinuousQuery */

static bool
query_is_awaited(const ContinuousQuery *query)
{
	bool is_awaited = relation_is_awaited(query->anchor, ExclusiveLock);
	ListCell *cell;

	for (int part = 0; part < QUERY_PARTS; part++)
		is_awaited |= relation_is_awaited(query->parts[part], AccessExclusiveLock);
	foreach(cell, query->read)
		is_awaited |= relation_is_awaited(lfirst_oid(cell), AccessExclusiveLock);
	return is_awaited;
}

/* In a signal handler.  Else a query that is far too slow could be neither paused nor dropped. */
static void
give_way_if_awaited(void)
{
	const List *all = stepping;
	ListCell *cell;

	foreach(cell, all)
	{
		if (query_is_awaited(lfirst(cell)))
			QueryCancelPending = InterruptPending = true;
	}
}

static void
step_giving_way(Running *running, const ContinuousQuery *query)
{
	List *all = list_make1(unconstify(ContinuousQuery *, query));
	ListCell *cell;

	foreach(cell, running->followers)
	{
		ContinuousQuery *follower = query_of_anchor(((Running *) lfirst(cell))->anchor);

		all = follower ? lappend(all, follower) : all;
	}
	stepping = all;
	enable_timeout_every(long_step,
						 TimestampTzPlusMilliseconds(GetCurrentTimestamp(), GIVE_WAY_AFTER_MS),
						 GIVE_WAY_AFTER_MS);
	PG_TRY();
	{
		query_step(running, query);
	}
	PG_FINALLY();
	{
		stepping = NIL;
		disable_timeout(long_step, false);
		QueryCancelPending = false;
	}
	PG_END_TRY();
}

static RunQuery *
take_known(List **known, Oid anchor)
{
	RunQuery *query;
	ListCell *cell;

	foreach(cell, *known)
	{
		if ((query = lfirst(cell))->running.anchor == anchor)
		{
			*known = list_delete_cell(*known, cell);
			return query;
		}
	}
	query = MemoryContextAllocZero(TopMemoryContext, sizeof(RunQuery));
	query->running.anchor = anchor;
	query->status = query_status_get(anchor);
	query->is_held = true;
	return query;
}

static void
follow_catalog(RunQuery *query, const ContinuousQuery *known)
{
	bool was_held = query->is_held;
	uint64 epoch = query_epoch(known);
	ListCell *cell;

	query->mask = 0;
	foreach(cell, list_concat_copy(known->read, query->running.relations))
		query->mask |= stream_mask(lfirst_oid(cell));
	query->latency = known->options.latency;
	query->skips_errors = known->options.skips_errors;
	query->is_held = known->options.is_paused || !known->is_restored;
	query->is_wanted |= was_held || epoch != query->epoch;
	query->epoch = epoch;
}

static void
list_queries(void *arg)
{
	static uint64 listed_generation = 0;
	uint64 generation = catalog_generation;
	List *current = generation != listed_generation ? continuous_queries() : NIL;
	List *gone = queries;
	ListCell *cell;

	if (generation == listed_generation)
		return;
	queries = NIL;
	foreach(cell, current)
	{
		RunQuery *query = take_known(&gone, ((ContinuousQuery *) lfirst(cell))->anchor);
		MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

		queries = lappend(queries, query);
		MemoryContextSwitchTo(previous);
		follow_catalog(query, lfirst(cell));
	}
	foreach(cell, gone)
	{
		query_status_forget(MyDatabaseId, ((RunQuery *) lfirst(cell))->running.anchor);
		lookups_forget(MyDatabaseId, ((RunQuery *) lfirst(cell))->running.anchor, 0);
		query_unload(&((RunQuery *) lfirst(cell))->running);
	}
	list_free_deep(gone);
	listed_generation = generation;
}

static void
run_step(void *arg)
{
	RunQuery *query = arg;
	const ContinuousQuery *known;

	query->running.rows_in = 0;
	query->running.used_crew = false;
	if ((query->running.is_blocked = !query_try_lock(query->running.anchor)))
		return;
	if ((known = query_of_anchor(query->running.anchor)) != NULL)
		follow_catalog(query, known);
	query->is_held |= known == NULL;
	if (query_is_stopped(query))
	{
		if (query->running.followers != NIL)
			query_unload(&query->running);
		return;
	}
	if (weir_shuffle_plans || query->running.shuffle != 0)
	{
		query_unload(&query->running);
		query->running.shuffle = weir_shuffle_plans ? (uint32) segment_next_serial() : 0;
	}
	lock_followers(query);
	step_giving_way(&query->running, known);
	follow_catalog(query, known);
}

static void
set_failure(RunQuery *query, const char *error)
{
	if (query->running.failure != NULL)
		pfree(query->running.failure);
	query->running.failure = error ? MemoryContextStrdup(TopMemoryContext, error) : NULL;
}

static void
note_success(RunQuery *query, uint64 serial, TimestampTz now)
{
	Running *running = &query->running;
	QueryStatus *status = &query->status;

	/* The rows that hold a failing one are halved until it stands alone. */
	query->suspects = running->failure != NULL || running->rows_in == 0 ?
						  0 :
						  Max(query->suspects - running->rows_in, 0);
	set_failure(query, NULL);
	query->is_wanted = running->is_behind || running->limit > 0 || !running->has_surveyed;
	if (running->has_surveyed)
		query->chasing = serial;
	if (!running->is_behind && running->limit == 0)
		query->caught_up = query->chasing;
	running->limit = (query->suspects + 1) / 2;

	query->rate_rows += running->rows_in;
	if (now - query->rate_since >= RATE_SPAN_US)
	{
		status->rows_per_second =
			(double) query->rate_rows * USECS_PER_SEC / (double) (now - query->rate_since);
		query->rate_since = now;
		query->rate_rows = 0;
	}
	build_status_set(&status->failure, STATE_READY, NULL);
	status->last_step = now;
	status->watermark = running->log.watermark;
	status->rows_in += running->rows_in;
	status->rows_out += running->rows_out;
	status->state_rows = running->stored_rows;
	status->memory_bytes = running->memory_bytes;
	status->workers = shares_count(running);
	status->leader = running->leader ? running->leader->anchor : InvalidOid;
	if (running->written > 0)
	{
		status->written = status->written * WRITING_DECAY + (double) running->written;
		status->writing_us = status->writing_us * WRITING_DECAY + running->writing_us;
	}
}

/* Is the error one that a row's values can cause? */
static bool
may_be_a_row(const ErrorData *error)
{
	static const int categories[] = {
		ERRCODE_DATA_EXCEPTION,		   ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION,
		ERRCODE_CARDINALITY_VIOLATION, ERRCODE_PLPGSQL_ERROR,
		ERRCODE_SQL_ROUTINE_EXCEPTION, ERRCODE_EXTERNAL_ROUTINE_EXCEPTION,
		ERRCODE_SYNTAX_ERROR};

	for (size_t i = 0; i < lengthof(categories); i++)
	{
		if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == categories[i] ||
			error->sqlerrcode == categories[i])
			return true;
	}
	return false;
}

/* Alone, the runner either succeeds or meets the error that counts. */
static void
keep_whole(Running *running, const ErrorData *error)
{
	running->whole_until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), WHOLE_AFTER_ERROR_MS);
	ereport(
		LOG,
		errmsg(
			"weir repeats a step of the continuous query whose anchor has OID %u without assistants: %s",
			running->anchor, error->message));
}

static void
note_error(RunQuery *query, const ErrorData *error)
{
	Running *running = &query->running;

	query_unload(running);
	query->is_wanted = true;
	if (running->used_crew)
		keep_whole(running, error);
	if ((running->is_blocked = running->used_crew || worker_error_passes(error)))
		return;

	/* A step with a limit reads one input, which tells whose rows are to blame. */
	if (query->skips_errors && may_be_a_row(error) && running->rows_in > 0 &&
		(running->may_skip || running->limit == 0) && running->failure == NULL)
	{
		set_failure(query, running->limit == 1 ? error->message : NULL);
		query->suspects = running->rows_in;
		running->limit = (query->suspects + 1) / 2;
		return;
	}
	set_failure(query, NULL);
	query->suspects = running->limit = 0;
	query->status.failed_epoch = query->epoch;
	query->status.state_rows = query->status.memory_bytes = query->status.workers = 0;
	build_status_set(&query->status.failure, STATE_INVALID, error->message);
	ereport(LOG, errcode(error->sqlerrcode),
			errmsg("weir paused the continuous query whose anchor has OID %u: %s", running->anchor,
				   error->message),
			error->detail ? errdetail_internal("%s", error->detail) : 0,
			error->hint ? errhint("%s", error->hint) : 0);
}

/* When its next step may begin, or 0 if nothing calls for one */
static TimestampTz
next_step(const RunQuery *query, bool is_awaited)
{
	const Running *running = &query->running;

	if (query_is_stopped(query) || (!query->is_wanted && running->due == 0))
		return 0;
	if (running->is_blocked)
		return TimestampTzPlusMilliseconds(query->last_start, BLOCKED_RETRY_MS);
	if (query->is_wanted && (is_awaited || running->is_behind || running->limit > 0))
		return query->last_start + 1;

	/* The other half of the latency is for the tick, and for the work. */
	return Max(query->last_start + query->latency / 2, query->is_wanted ? 1 : running->due);
}

static void
step_with_followers(RunQuery *query, uint64 serial, TimestampTz now)
{
	List *followers = list_copy(query->running.followers);
	bool was_loaded = query->running.context != NULL && query->running.log.has_begun;
	ErrorData *error = worker_attempt(run_step, query);
	bool has_stepped = error == NULL && !query->running.is_blocked && !query_is_stopped(query);
	ListCell *cell;

	if (error != NULL && followers != NIL)
		dissolve_group(query, followers, error);
	else if (error != NULL)
		note_error(query, error);
	else if (has_stepped)
		note_success(query, serial, now);
	if (has_stepped && was_loaded && followers == NIL && query->running.written > 0)
		record_time(&query->status.step_us,
					Max((double) (GetCurrentTimestamp() - now) - query->running.operators_us -
							query->running.writing_us,
						1));
	query_status_set(query->running.anchor, &query->status);
	foreach(cell, followers)
	{
		RunQuery *follower = lfirst(cell);

		follower->last_start = now;
		if (follower->running.leader == NULL)
			follower->is_wanted = true;
		else if (has_stepped)
			note_success(follower, serial, now);
		query_status_set(follower->running.anchor, &follower->status);
	}
}

/* A leader steps when any of its group would. */
static TimestampTz
next_group_step(const RunQuery *query, bool is_awaited)
{
	TimestampTz start = query->running.leader ? 0 : next_step(query, is_awaited);
	ListCell *cell;

	foreach(cell, query->running.is_blocked && start != 0 ? NIL : query->running.followers)
		start = earlier_due(start, next_step(lfirst(cell), is_awaited));
	return start;
}

static void
step_if_due(RunQuery *query, const Assignment *pass)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz start = next_group_step(query, pass->is_awaited);

	if (start != 0 && start <= now)
	{
		query->last_start = now;
		query->blocked_since = query->running.is_blocked ? query->blocked_since : now;
		step_with_followers(query, pass->serial, now);
	}
}

static TimestampTz
run_pass(void)
{
	Assignment pass = duty_take(ROLE_RUNNER);
	ErrorData *error = worker_attempt(list_queries, NULL);
	uint64 completed = pass.serial;
	bool is_blocked = false;
	int64 least_latency = 0;
	TimestampTz due = 0;
	ListCell *cell;

	if (error != NULL && !worker_error_passes(error))
		ReThrowError(error);
	if (error != NULL)
	{
		database_request(MyDatabaseId, ROLE_RUNNER, ALL_WORK);
		return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), BLOCKED_RETRY_MS);
	}
	foreach(cell, queries)
		((RunQuery *) lfirst(cell))->is_wanted |=
			(pass.wanted & ((RunQuery *) lfirst(cell))->mask) != 0;
	form_groups(queries);
	foreach(cell, queries)
		step_if_due(lfirst(cell), &pass);
	foreach(cell, queries)
	{
		RunQuery *query = lfirst(cell);

		if (!query->is_wanted || query_is_stopped(query))
			query->caught_up = pass.serial;
		completed = Min(completed, query->caught_up);
		is_blocked |= query->running.is_blocked && !query_is_stopped(query);
		due = earlier_due(due, next_group_step(query, pass.is_awaited));
		least_latency = query_is_stopped(query) ? least_latency :
												  earlier_due(least_latency, query->latency + 1);
	}
	database_set_latency(least_latency);
	duty_report(ROLE_RUNNER, completed, is_blocked ? pass.serial : 0, due);
	pgstat_report_stat(false);
	return due;
}

/* It stays for as long as it has queries, since coming back means loading their state. */
void
weir_runner_main(Datum arg)
{
	const WorkerSlot *slot = worker_attach(arg);
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "weir pass", ALLOCSET_DEFAULT_SIZES);

	worker_commit_durably();
	long_step = RegisterTimeout(USER_TIMEOUT, give_way_if_awaited);
	MemoryContextSwitchTo(context);
	for (;;)
	{
		TimestampTz due;

		ResetLatch(MyLatch);
		worker_handle_interrupts();
		due = run_pass();
		MemoryContextReset(context);
		if (slot->dismissed || (!worker_sleep_until(due, IDLE_EXIT_MS) && queries == NIL))
			break;
	}
	proc_exit(0);
}
