/*
 * runner_watch.c
 *	  Watches a step from a timer, and keeps a slow one from harming others.
 *
 * Slowness is counted in looks of the timer, not in elapsed time, so a process
 * that was only kept from the processor for a while does not seem slow.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "continuous/running/sharing.h"
#include "storage/lock_waits.h"
#include "workers/runner.h"
#include "workers/worker.h"

#define LOOK_MS 50

/* Looks that find the operators running.  Loading a query is allowed longer. */
#define HEAVY_LOOKS 2
#define SLOW_LOOKS 4
#define LONG_LOOKS 20

/* Of a query in a shared step: so many rows earn it one more look before it counts as slow. */
#define ROWS_PER_LOOK 1000

/* A step that has given way so often in a row holds out twice as long each further time. */
#define READY_GIVE_WAYS 4
#define MAX_DOUBLINGS 20

static TimeoutId timer = MAX_TIMEOUTS;

static volatile struct
{
	const List *queries;
	const RunQuery *query;
	Oid result;
	DatabaseEntry *database;
	int looks;
	int running_looks;

	/* The one of a shared step that was last seen at work of its own */
	Running *member;
	int member_looks;

	Watched outcome;
} watch;

static void
cancel_step(void)
{
	watch.outcome.is_cancelled = true;
	QueryCancelPending = InterruptPending = true;
}

static bool
others_wait(void)
{
	uint64 wanted = pg_atomic_read_u64(&database_duty(watch.database, ROLE_RUNNER)->wanted);
	TimestampTz now = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, watch.queries)
	{
		const RunQuery *other = lfirst(cell);

		if (other != watch.query && other->running.leader != &watch.query->running &&
			query_is_ours_to_step(other) &&
			(other->is_wanted || (wanted & other->mask) != 0 || is_due(other->running.due, now)))
			return true;
	}
	return (wanted & CATALOG_WORK) != 0;
}

static void
ask_for_relief(void)
{
	uint32 slowness = STEP_IS_SLOW | (others_wait() ? STEP_HOLDS_UP_QUERIES : 0);

	if (pg_atomic_exchange_u32(&my_slot->slowness, slowness) != slowness)
		launcher_wake();
}

/*
 * A command that comes again and again must not keep a large transaction from ever being applied.
 * But a query that is far too slow can always be paused or dropped.
 */
static bool
must_give_way(void)
{
	int doublings = Min(Max(watch.query->give_ways - READY_GIVE_WAYS, 0), MAX_DOUBLINGS);

	return own_locks_are_awaited() &&
		   (watch.looks >= LONG_LOOKS << doublings ||
			relation_is_awaited(watch.query->running.anchor, ShareLock) ||
			relation_is_awaited(watch.result, AccessExclusiveLock));
}

static int64
member_excess_looks(int64 rows)
{
	return watch.member_looks - rows / ROWS_PER_LOOK;
}

/* Time in a shared subplan is spent for all, and would only be multiplied if they parted. */
static void
look_at_member(Running *member)
{
	if (member == NULL || sharing_runs_subplan())
		return;
	watch.member_looks = member == watch.member ? watch.member_looks + 1 : 1;
	watch.member = member;
	if (member_excess_looks(member->rows_in) >= SLOW_LOOKS)
	{
		watch.outcome.laggard = (RunQuery *) member;
		watch.outcome.laggard_looks = watch.member_looks;
	}
	if (member_excess_looks(member->rows_in) >= LONG_LOOKS)
		cancel_step();
}

/* In a signal handler */
static void
look_at_step(void)
{
	const Running *running = &watch.query->running;

	watch.looks++;
	watch.running_looks += running_now != NULL;
	if (running->followers != NIL)
		look_at_member(running_now);
	if (watch.running_looks < SLOW_LOOKS && watch.looks < LONG_LOOKS)
		return;
	if (running->has_company)
		cancel_step();
	else if (watch.database != NULL)
		ask_for_relief();
	if (watch.looks >= LONG_LOOKS && must_give_way())
	{
		watch.outcome.gave_way = true;
		cancel_step();
	}
}

static void
start_watch(const List *queries, const RunQuery *query, const ContinuousQuery *known)
{
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, look_at_step);
	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	watch.database = database_find(MyDatabaseId);
	LWLockRelease(segment_lock(LOCK_WORKERS));
	watch.queries = queries;
	watch.query = query;
	watch.result = known->result;
	watch.looks = watch.running_looks = 0;
	watch.member = NULL;
	watch.outcome = (Watched){0};
	enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOOK_MS),
						 LOOK_MS);
}

static void
stop_watch(Watched *outcome)
{
	const Running *laggard;

	disable_timeout(timer, false);
	QueryCancelPending = false;
	running_now = NULL;
	*outcome = watch.outcome;
	outcome->is_heavy = watch.running_looks >= HEAVY_LOOKS || watch.looks >= LONG_LOOKS;

	/* Only now is it known how much the laggard had to write. */
	laggard = outcome->laggard && !outcome->is_cancelled ? &outcome->laggard->running : NULL;
	if (laggard != NULL &&
		outcome->laggard_looks - (laggard->rows_in + laggard->written) / ROWS_PER_LOOK < SLOW_LOOKS)
		outcome->laggard = NULL;
}

void
step_watched(const List *queries, RunQuery *query, const ContinuousQuery *known, Watched *outcome)
{
	start_watch(queries, query, known);
	PG_TRY();
	{
		query_step(&query->running, known);
	}
	PG_FINALLY();
	{
		stop_watch(outcome);
	}
	PG_END_TRY();

	/* A function that traps the cancel may have returned anything. */
	if (outcome->is_cancelled)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("canceling a slow step"));
}
