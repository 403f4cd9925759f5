/*
 * runner_steps.c
 *	  Gives each query that is due a step, in as few transactions as is safe.
 *
 * Light steps of one owner share a transaction.  Owners never do, since a
 * function can leave a cursor or a lock behind.  A subtransaction for each step
 * would cost a transaction id for each, so there is none.  If a step in company
 * fails or turns out slow, the earlier ones are done again, and it goes alone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/timestamp.h"

#include "catalog/confine.h"
#include "catalog/settings.h"
#include "engine/placement.h"
#include "workers/runner.h"
#include "workers/worker.h"

#define APART_AFTER_ERROR_MS (10 * 1000)

/* A transaction takes at most this fraction of the server's lock table. */
#define LOCK_TABLE_DIVISOR 8
#define LOCKS_PER_STEP 10

/* A pass that cannot keep the latency in any case is cut in no more pieces for its sake. */
#define MAX_TIMELY_COMMITS 5

typedef struct Step
{
	RunQuery *query;
	List *followers;
	TimestampTz start;
	int64 microseconds;
	bool was_loaded;
	Watched watched;
} Step;

/* The steps of one transaction */
typedef struct Company
{
	const List *queries;
	const Assignment *pass;
	MemoryContext context; /* outlasts the transaction */
	List *candidates;	   /* of RunQuery, of which the first is sure to be tried */
	int ndue;			   /* in the whole pass */
	List *steps;
	bool is_committing;
} Company;

static bool
steps_alone(const RunQuery *query, TimestampTz now)
{
	return query->is_heavy || now < query->apart_until || query->running.crew != 0 ||
		   query->running.search == SEARCH_TRIALS;
}

static void
run_step(const Company *company, Step *step)
{
	RunQuery *query = step->query;
	Running *running = &query->running;
	Oid owner = query->owner;
	const ContinuousQuery *known;
	ListCell *cell;

	running->rows_in = 0;
	running->used_crew = running->wants_own_transaction = false;
	running->has_company = list_length(company->steps) > 1;
	if ((running->is_blocked = !query_try_lock(running->anchor)))
		return;
	if ((known = query_of_anchor(running->anchor)) != NULL)
		follow_catalog(query, known);
	query->is_held |= known == NULL;
	if (query_is_stopped(query))
	{
		if (running->followers != NIL)
			query_unload(running);
		return;
	}
	if ((running->wants_own_transaction = query->owner != owner))
		return;
	if (weir_shuffle_plans || running->shuffle != 0)
	{
		query_unload(running);
		running->shuffle = weir_shuffle_plans ? (uint32) segment_next_serial() : 0;
	}
	lock_followers(query);
	foreach(cell, lappend(list_copy(running->followers), query))
		allot_memory(lfirst(cell), company->queries);
	turn_start_long(query->payer, Max(query->timeouts, 1), pause_for_overrun, query);
	step_watched(company->queries, query, known, &step->watched);
	turn_stop(NULL);
	follow_catalog(query, known);
}

/* Returns NULL if the query has gone to another runner. */
static Step *
add_step(Company *company, RunQuery *query)
{
	MemoryContext previous = MemoryContextSwitchTo(company->context);
	Step *step = palloc(sizeof(Step));
	bool is_ours;

	*step = (Step){.query = query,
				   .followers = list_copy(query->running.followers),
				   .start = GetCurrentTimestamp(),
				   .was_loaded = query->running.context != NULL && query->running.state.has_begun};
	if ((is_ours = claims_add(lappend(list_copy(step->followers), query))))
	{
		company->steps = lappend(company->steps, step);
		query->stepped_in = company->pass->serial;
		query->last_start = step->start;
		query->blocked_since = query->running.is_blocked ? query->blocked_since : step->start;
	}
	MemoryContextSwitchTo(previous);
	return is_ours ? step : NULL;
}

static bool
is_full(const Company *company, int members, int64 least_latency)
{
	const Step *first = linitial(company->steps);
	const Step *last = llast(company->steps);

	return steps_alone(first->query, first->start) || last->watched.is_heavy ||
		   last->query->running.wants_own_transaction || last->query->running.used_crew ||
		   (int64) members * LOCKS_PER_STEP * LOCK_TABLE_DIVISOR >=
			   (int64) max_locks_per_xact * MaxBackends ||
		   (GetCurrentTimestamp() - first->start >= least_latency / 4 &&
			list_length(company->steps) * MAX_TIMELY_COMMITS >= company->ndue);
}

static void
run_steps(void *arg)
{
	Company *company = arg;
	int64 least_latency = PG_INT64_MAX;
	int members = 0;
	ListCell *cell;

	foreach(cell, company->candidates)
	{
		RunQuery *query = lfirst(cell);
		Step *step = add_step(company, query);

		if (step == NULL)
			break;
		run_step(company, step);
		step->microseconds = GetCurrentTimestamp() - step->start;
		CommandCounterIncrement();
		least_latency = Min(least_latency, query->latency);
		members += 1 + list_length(step->followers);
		if (is_full(company, members, least_latency) || turn_is_over(query->payer))
			break;
	}

	/* NOTIFY takes a lock of the whole cluster at commit, which another runner may hold. */
	company->is_committing = true;
	set_locally("lock_timeout", "0");
}

static void
publish(const Step *step)
{
	ListCell *cell;

	foreach(cell, lappend(list_copy(step->followers), step->query))
	{
		RunQuery *query = lfirst(cell);

		query_status_set(query->running.anchor, query->payer, &query->status);
	}
}

/* "commit_us" is the step's part of the time that the commit took. */
static void
after_commit(const Company *company, const Step *step, int64 commit_us)
{
	RunQuery *query = step->query;
	const Running *running = &query->running;
	bool has_stepped =
		!running->is_blocked && !running->wants_own_transaction && !query_is_stopped(query);
	ListCell *cell;

	if (running->wants_own_transaction)
	{
		query->is_heavy = query->is_wanted = true;
		query->stepped_in = query->last_start = 0;
	}
	if (has_stepped)
	{
		note_success(query, company->pass->serial, step->start);
		query->is_heavy = step->watched.is_heavy || (query->is_heavy && running->rows_in == 0);
	}
	if (has_stepped && step->was_loaded && step->followers == NIL && running->written > 0)
		record_time(&query->status.step_us, Max((double) (step->microseconds + commit_us) -
													running->operators_us - running->writing_us,
												1));
	foreach(cell, step->followers)
	{
		RunQuery *follower = lfirst(cell);

		follower->last_start = step->start;
		if (follower->running.leader == NULL)
			follower->is_wanted = true;
		else if (has_stepped)
			note_success(follower, company->pass->serial, step->start);
	}
	if (step->watched.laggard != NULL)
		part_from_group(step->watched.laggard);
	publish(step);
}

/* The step was rolled back, and nothing is held against it yet. */
static void
repeat(const Step *step)
{
	ListCell *cell;

	foreach(cell, lappend(list_copy(step->followers), step->query))
	{
		RunQuery *query = lfirst(cell);

		query_unload(&query->running);
		query->is_wanted = true;
		query->stepped_in = query->last_start = 0;
	}
}

static void
after_own_error(const Step *step, const ErrorData *error)
{
	RunQuery *query = step->query;

	if (step->watched.laggard != NULL && !step->watched.gave_way && step->watched.is_cancelled)
	{
		repeat(step);
		part_from_group(step->watched.laggard);
	}
	else if (step->followers != NIL)
		dissolve_group(query, step->followers, error);
	else
		note_error(query, error);
	if (step->watched.gave_way)
	{
		query->give_ways++;
		(void) shorten_steps(&query->running);
	}
	publish(step);
}

/* An error at commit can be any step's. */
static void
after_error(const Company *company, const ErrorData *error)
{
	const Step *last = llast(company->steps);
	ListCell *cell;

	foreach(cell, company->steps)
	{
		const Step *step = lfirst(cell);

		step->query->is_heavy |= step->watched.is_heavy;
		if (step == last || company->is_committing)
			step->query->apart_until =
				TimestampTzPlusMilliseconds(GetCurrentTimestamp(), APART_AFTER_ERROR_MS);
		if (list_length(company->steps) > 1)
			repeat(step);
		else
			after_own_error(step, error);
	}
}

static void
run_transaction(Company *company)
{
	ErrorData *error = worker_attempt(run_steps, company);
	const Step *last = company->steps ? llast(company->steps) : NULL;
	TimestampTz end = GetCurrentTimestamp();
	RunQuery *slowest;
	ListCell *cell;

	/* It could not even begin. */
	if (last == NULL && error != NULL && !worker_error_passes(error))
		ReThrowError(error);
	((RunQuery *) linitial(company->candidates))->stepped_in = company->pass->serial;
	if (last == NULL)
		return;
	if (error != NULL)
		after_error(company, error);
	foreach(cell, error == NULL ? company->steps : NIL)
		after_commit(company, lfirst(cell),
					 (end - last->start - last->microseconds) / list_length(company->steps));
	slowest = last->watched.laggard ? last->watched.laggard : last->query;
	if (last->watched.is_heavy)
		note_heavy_step(slowest, last->start, end);
	claims_end(company->queries, slowest);
	keep_within_quota(last->query->payer, company->queries);
}

static bool
awaits_step(const RunQuery *query, const Assignment *pass, TimestampTz now)
{
	return query->stepped_in != pass->serial &&
		   is_due(next_group_step(query, pass->is_awaited), now);
}

/* The first light query that is due with the others of its owner, or else the first heavy one */
static void
choose_candidates(Company *company)
{
	TimestampTz now = GetCurrentTimestamp();
	RunQuery *heavy = NULL;
	ListCell *cell;

	foreach(cell, company->queries)
	{
		RunQuery *query = lfirst(cell);

		if (!awaits_step(query, company->pass, now) || turn_is_over(query->payer))
			continue;
		if (steps_alone(query, now))
			heavy = heavy ? heavy : query;
		else if (company->candidates == NIL ||
				 query->owner == ((RunQuery *) linitial(company->candidates))->owner)
			company->candidates = lappend(company->candidates, query);
	}
	if (company->candidates == NIL && heavy != NULL)
		company->candidates = list_make1(heavy);
}

void
step_due_queries(List *queries, const Assignment *pass)
{
	int ndue = 0;
	int put_off = 0;

	for (;;)
	{
		Company company = {.queries = queries, .pass = pass, .context = CurrentMemoryContext};

		choose_candidates(&company);
		if (company.candidates == NIL)
			break;
		company.ndue = ndue = Max(ndue, list_length(company.candidates));
		run_transaction(&company);
		list_free(company.candidates);
	}

	/* Those whose owner has had its turn come first in the next pass. */
	for (int i = 0; i < list_length(queries); i++)
	{
		RunQuery *query = list_nth(queries, i);

		if (awaits_step(query, pass, GetCurrentTimestamp()))
			queries = list_delete_nth_cell(list_insert_nth(queries, put_off++, query), i + 1);
	}
}
