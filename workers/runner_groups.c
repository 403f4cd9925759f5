/*
 * runner_groups.c
 *	  When a runner's queries begin and cease to share subplans.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "continuous/running/sharing.h"
#include "continuous/running/step.h"
#include "workers/runner.h"
#include "workers/worker.h"

#define ALONE_AFTER_ERROR_MS (10 * 1000)
#define ALONE_AFTER_LAGGING_MS (10 * 60 * 1000)

/* How long a lock on one query may hold up the queries that share its subplans */
#define MAX_BLOCKED_MS 500

/* Comparing two queries reads all their state, so the wait grows each time that they differ. */
#define FIRST_RETRY_MS 50
#define LAST_RETRY_MS (60 * 1000)

typedef struct Regrouping
{
	List *runnings;
	bool is_pending;
} Regrouping;

static TimestampTz retry_at;
static int retry_ms;

static bool
may_share(const RunQuery *query, TimestampTz now)
{
	bool holds_up = query->running.is_blocked &&
					TimestampDifferenceExceeds(query->blocked_since, now, MAX_BLOCKED_MS);

	return weir_enable_sharing && !weir_shuffle_plans && !holds_up &&
		   query_is_ours_to_step(query) && query->running.search == SEARCH_NONE &&
		   query->running.recovery == RECOVERY_NONE && now >= query->status.alone_until;
}

static void
prepare_query(void *arg)
{
	RunQuery *query = arg;
	Running *running = &query->running;
	const ContinuousQuery *known =
		query_try_lock(running->anchor) ? query_of_anchor(running->anchor) : NULL;

	turn_start(query->payer, pause_for_overrun, query);
	if (known != NULL && known->options.emitted == NIL)
		query_prepare(running, known);
}

static void
pair_up(void *arg)
{
	Regrouping *regrouping = arg;

	regrouping->is_pending = sharing_match_queries(regrouping->runnings);
}

/*
 * Loads the query's state.  An overrun is dealt with here; any other error is left for the query's
 * own step to meet.
 */
static bool
make_ready(RunQuery *query, TimestampTz now)
{
	Running *running = &query->running;
	bool shares = running->leader != NULL || running->followers != NIL;
	ErrorData *error = NULL;

	if (!may_share(query, now))
	{
		if (shares)
			query_unload(running);
		return false;
	}
	if (running->context == NULL && query->is_wanted && !running->is_blocked &&
		!turn_is_over(query->payer))
		error = worker_attempt(prepare_query, query);
	if (is_overrun(error))
		note_error(query, error);
	else if (error != NULL)
		query_unload(running);
	return running->context != NULL;
}

static void
regroup(Regrouping *regrouping, TimestampTz now)
{
	ListCell *cell;

	if (worker_attempt(pair_up, regrouping) != NULL)
	{
		foreach(cell, regrouping->runnings)
			query_unload(lfirst(cell));
	}
	retry_ms = regrouping->is_pending ? Min(Max(retry_ms * 2, FIRST_RETRY_MS), LAST_RETRY_MS) : 0;
	retry_at = regrouping->is_pending ? TimestampTzPlusMilliseconds(now, retry_ms) : 0;

	/* Queries with a common subplan come to the same positions if they step in the same pass. */
	foreach(cell, regrouping->is_pending ? regrouping->runnings : NIL)
		((RunQuery *) lfirst(cell))->last_start = 0;
}

void
form_groups(const List *queries)
{
	TimestampTz now = GetCurrentTimestamp();
	Regrouping regrouping = {0};
	bool has_news = false;
	ListCell *cell;

	foreach(cell, list_length(queries) > 1 ? queries : NIL)
	{
		RunQuery *query = lfirst(cell);

		if (!make_ready(query, now))
			continue;
		regrouping.runnings = lappend(regrouping.runnings, &query->running);
		has_news |= query->running.subplans == NIL && query->running.crew == 0;
	}

	/* Preparing one query may have unloaded followers that were listed before it. */
	foreach(cell, regrouping.runnings)
	{
		if (((Running *) lfirst(cell))->context == NULL)
			regrouping.runnings = foreach_delete_current(regrouping.runnings, cell);
	}
	if (has_news || (retry_at != 0 && now >= retry_at))
		regroup(&regrouping, now);
}

void
lock_followers(RunQuery *leader)
{
	ListCell *cell;

	foreach(cell, list_copy(leader->running.followers))
	{
		if (!query_try_lock(((Running *) lfirst(cell))->anchor))
			query_unload(lfirst(cell));
	}
}

void
dissolve_group(RunQuery *leader, const List *followers, const ErrorData *error)
{
	TimestampTz until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ALONE_AFTER_ERROR_MS);
	ListCell *cell;

	ereport(LOG, errmsg("weir repeats a shared step of %d continuous queries for each alone: %s",
						list_length(followers) + 1, error->message));
	foreach(cell, lcons(leader, list_copy(followers)))
	{
		RunQuery *query = lfirst(cell);

		query_unload(&query->running);
		query->status.alone_until =
			until + (is_overrun(error) ?
						 (int64) weir_worker_timeout_ms * 1000 * (list_length(followers) + 1) :
						 0);
		query->is_wanted = true;
	}
}

void
part_from_group(RunQuery *query)
{
	ereport(
		LOG,
		errmsg(
			"weir runs the continuous query whose anchor has OID %u by itself, since it held up those that it shared work with",
			query->running.anchor));
	query_unload(&query->running);
	query->is_heavy = true;
	query->status.alone_until =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ALONE_AFTER_LAGGING_MS);
}
