/*
 * runner_restores.c
 *	  Starts the queries whose data was restored after their schema.
 *
 * Nothing marks the end of such a restore, so the runner looks at the waiting
 * queries from time to time.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "continuous/running/restore.h"
#include "workers/runner.h"
#include "workers/worker.h"

#define CHECK_INTERVAL_US USECS_PER_SEC

/* A check may count a large result, so checks may take only 1/CHECK_DIVISOR of the time. */
#define CHECK_DIVISOR 20

typedef struct Check
{
	Oid anchor;
	bool starts;
} Check;

static void
check_query(void *arg)
{
	Check *check = arg;
	const ContinuousQuery *query =
		query_try_lock(check->anchor) ? query_of_anchor(check->anchor) : NULL;
	char *problem;

	/* Before the anchor is refreshed, grants, indexes and triggers may be missing. */
	if (query == NULL || query->options.waiting == NULL || !query->is_populated)
		return;
	problem = restore_check_unattended(query);
	restore_set_waiting(query, problem);
	check->starts = problem == NULL;
}

static void
await_sessions(void *arg)
{
	restore_sessions_await();
}

/* Returns whether any has started. */
static bool
check_queries(const List *queries)
{
	bool any = false;
	ListCell *cell;

	foreach(cell, queries)
	{
		RunQuery *query = lfirst(cell);
		Check check = {.anchor = query->running.anchor};
		ErrorData *error = query->is_waiting ? worker_attempt(check_query, &check) : NULL;

		if (error != NULL && !worker_error_passes(error))
			ereport(
				LOG, errcode(error->sqlerrcode),
				errmsg("weir could not check the restore of the query whose anchor has OID %u: %s",
					   check.anchor, error->message));
		if (error == NULL && check.starts)
		{
			query->is_waiting = query->is_held = false;
			query->is_wanted = any = true;
		}
	}
	return any;
}

TimestampTz
start_restored_queries(const List *queries, bool is_awaited)
{
	static TimestampTz next_check = 0;
	TimestampTz start = GetCurrentTimestamp();
	bool any_waits = false;
	ListCell *cell;

	foreach(cell, queries)
		any_waits |= ((RunQuery *) lfirst(cell))->is_waiting;
	if (!any_waits)
		return 0;
	if (!is_awaited && start < next_check)
		return next_check;
	if (is_awaited)
		(void) worker_attempt(await_sessions, NULL);
	start = GetCurrentTimestamp();

	/* One that starts may be what another was waiting for. */
	while (check_queries(queries))
		;
	next_check = start + Max(CHECK_INTERVAL_US, (GetCurrentTimestamp() - start) * CHECK_DIVISOR);
	return next_check;
}
