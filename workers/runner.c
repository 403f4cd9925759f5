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

/* A step that gives way loses its loaded state, so only a long one does. */
#define GIVE_WAY_AFTER_MS 1000
#define LOOK_AGAIN_MS 100

static List *queries; /* of RunQuery, in TopMemoryContext */

static TimeoutId long_step;
static volatile sig_atomic_t gave_way;

/*
 * In a signal handler: cancels a step that holds a lock which a command waits for.  Otherwise a
 * query that is far too slow could be neither paused nor dropped.
 */
static void
give_way_if_awaited(void)
{
	if (own_locks_are_awaited())
		gave_way = QueryCancelPending = InterruptPending = true;
}

static void
step_giving_way(Running *running, const ContinuousQuery *query)
{
	enable_timeout_every(long_step,
						 TimestampTzPlusMilliseconds(GetCurrentTimestamp(), GIVE_WAY_AFTER_MS),
						 LOOK_AGAIN_MS);
	PG_TRY();
	{
		query_step(running, query);
	}
	PG_FINALLY();
	{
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
	query->rate_since = GetCurrentTimestamp();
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
	query->payer = payer_for(known->owner);
	query->latency = known->options.latency;
	query->skips_errors = known->options.skips_errors;
	query->is_held = known->options.is_paused || !known->is_restored;
	query->is_waiting = known->is_populated && !known->is_restored;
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

	gave_way = false;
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
	turn_start(query->payer, pause_for_overrun, query);
	step_giving_way(&query->running, known);
	follow_catalog(query, known);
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
	if (query->is_wanted && (is_awaited || running->is_behind))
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

	/* Else a command that comes again and again would keep the step from ever ending. */
	if (error != NULL && gave_way)
		(void) shorten_steps(&query->running);
	if (has_stepped && was_loaded && followers == NIL && query->running.written > 0)
		record_time(&query->status.step_us,
					Max((double) (GetCurrentTimestamp() - now) - query->running.operators_us -
							query->running.writing_us,
						1));
	query_status_set(query->running.anchor, query->payer, &query->status);
	foreach(cell, followers)
	{
		RunQuery *follower = lfirst(cell);

		follower->last_start = now;
		if (follower->running.leader == NULL)
			follower->is_wanted = true;
		else if (has_stepped)
			note_success(follower, serial, now);
		query_status_set(follower->running.anchor, follower->payer, &follower->status);
	}
	foreach(cell, lappend(followers, query))
		keep_within_quota(lfirst(cell), queries);
}

/* The queries that share subplans step together, as soon as any of them is due. */
static TimestampTz
next_group_step(const RunQuery *query, bool is_awaited)
{
	TimestampTz start = query->running.leader ? 0 : next_step(query, is_awaited);
	ListCell *cell;

	foreach(cell, query->running.is_blocked && start != 0 ? NIL : query->running.followers)
		start = earlier_due(start, next_step(lfirst(cell), is_awaited));
	return start;
}

/* Returns false if it is due, but its owner has had its turn. */
static bool
step_if_due(RunQuery *query, const Assignment *pass)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz start = next_group_step(query, pass->is_awaited);

	if (start == 0 || start > now)
		return true;
	if (turn_is_over(query->payer))
		return false;
	query->last_start = now;
	query->blocked_since = query->running.is_blocked ? query->blocked_since : now;
	step_with_followers(query, pass->serial, now);
	return true;
}

static void
step_all(const Assignment *pass)
{
	int put_off = 0;

	turns_begin_pass();
	form_groups(queries);
	for (int i = 0; i < list_length(queries); i++)
	{
		RunQuery *query = list_nth(queries, i);

		/* Those that are put off come first in the next pass. */
		if (!step_if_due(query, pass))
			queries = list_delete_nth_cell(list_insert_nth(queries, put_off++, query), i + 1);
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
	TimestampTz due;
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
	due = start_restored_queries(queries, pass.is_awaited);
	step_all(&pass);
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
