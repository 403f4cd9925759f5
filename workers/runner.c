/*
 * runner.c
 *	  A database's runner.  Each pass gives a step to every continuous query that
 *	  is due, so one with a backlog does not starve the others.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "workers/runner.h"

#define IDLE_EXIT_MS (60 * 1000)

static List *queries; /* of RunQuery, in TopMemoryContext */

static void
take_stock(void *arg)
{
	list_queries(&queries);
}

/* Returns when the next pass is due, or 0. */
static TimestampTz
end_pass(const Assignment *pass, TimestampTz due)
{
	uint64 completed = pass->serial;
	bool is_blocked = false;
	int64 least_latency = 0;
	ListCell *cell;

	foreach(cell, queries)
	{
		RunQuery *query = lfirst(cell);

		if (!query_is_stopped(query))
			least_latency = earlier_due(least_latency, query->latency + 1);
		if (query->is_elsewhere)
			continue;
		if (!query->is_wanted || query_is_stopped(query))
			query->caught_up = pass->serial;
		completed = Min(completed, query->caught_up);
		is_blocked |= query->running.is_blocked && !query_is_stopped(query);
		due = earlier_due(due, next_group_step(query, pass->is_awaited));
	}
	if (my_slot->role == ROLE_RUNNER)
		database_set_latency(least_latency);
	duty_report(ROLE_RUNNER, completed, is_blocked ? pass->serial : 0, due);
	pgstat_report_activity(STATE_IDLE, NULL);
	pgstat_report_stat(false);
	return due;
}

static TimestampTz
run_pass(void)
{
	Assignment pass = duty_take(ROLE_RUNNER);
	ErrorData *error = worker_attempt(take_stock, NULL);
	TimestampTz due = 0;
	ListCell *cell;

	if (error != NULL && !worker_error_passes(error))
		ReThrowError(error);
	if (error != NULL)
	{
		database_request(MyDatabaseId, ROLE_RUNNER, ALL_WORK);
		return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), BLOCKED_RETRY_MS);
	}
	claims_follow(queries);
	foreach(cell, queries)
		((RunQuery *) lfirst(cell))->is_wanted |=
			(pass.wanted & ((RunQuery *) lfirst(cell))->mask) != 0;
	if (my_slot->role == ROLE_RUNNER)
		due = start_restored_queries(queries, pass.is_awaited);
	turns_begin_pass();
	form_groups(queries);
	step_due_queries(queries, &pass);
	return end_pass(&pass, due);
}

static bool
has_backlog(void)
{
	ListCell *cell;

	foreach(cell, queries)
	{
		if (query_is_ours_to_step(lfirst(cell)) && ((RunQuery *) lfirst(cell))->running.is_behind)
			return true;
	}
	return false;
}

/* Until when a side runner has a reason to stay, which may be past */
static TimestampTz
aside_until(void)
{
	TimestampTz until = 1;
	ListCell *cell;

	foreach(cell, queries)
	{
		const RunQuery *query = lfirst(cell);

		if (query_is_ours_to_step(query))
			until = Max(until, query->running.is_behind ? DT_NOEND : query->aside_until);
	}
	return until;
}

/* The main runner stays for as long as it has queries, since coming back means loading them. */
static bool
await_work(TimestampTz due)
{
	TimestampTz until;

	if (my_slot->role == ROLE_RUNNER)
		return worker_sleep_until(due, IDLE_EXIT_MS) || queries != NIL;
	if ((until = aside_until()) <= GetCurrentTimestamp())
		return false;
	return worker_sleep_until(earlier_due(due, until), IDLE_EXIT_MS);
}

void
weir_runner_main(Datum arg)
{
	const WorkerSlot *slot = worker_attach(arg);
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "weir pass", ALLOCSET_DEFAULT_SIZES);

	worker_commit_durably();
	MemoryContextSwitchTo(context);
	for (;;)
	{
		TimestampTz due;

		ResetLatch(MyLatch);
		worker_handle_interrupts();
		if (slot->sealing == SEALING_NOW && !has_backlog())
			shortage_rest();
		due = slot->sealing == SEALING_NOW ? sealer_pass_if_due() : 0;
		due = earlier_due(due, run_pass());
		MemoryContextReset(context);
		if (slot->dismissed || !await_work(due))
			break;
	}
	proc_exit(0);
}
