/*
 * runner_queries.c
 *	  A runner's list of queries, and when each is due.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/invalidation.h"
#include "shmem/lookups.h"
#include "workers/runner.h"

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

void
follow_catalog(RunQuery *query, const ContinuousQuery *known)
{
	bool was_held = query->is_held;
	ListCell *cell;

	query->mask = 0;
	foreach(cell, list_concat_copy(known->read, query->running.relations))
		query->mask |= stream_mask(lfirst_oid(cell));
	query->owner = known->owner;
	query->payer = payer_for(known->owner);
	query->latency = known->options.latency;
	query->skips_errors = known->options.skips_errors;
	query->is_held = known->options.is_paused || !known->is_restored;
	query->is_waiting = known->is_populated && !known->is_restored;
	query->is_wanted |= was_held || known->generation != query->generation;
	query->generation = known->generation;
	query->epoch = query_epoch(known);
}

void
list_queries(List **queries)
{
	static uint64 listed_generation = 0;
	uint64 generation = catalog_generation;
	List *current = generation != listed_generation ? continuous_queries() : NIL;
	List *gone = *queries;
	ListCell *cell;

	if (generation == listed_generation)
		return;
	*queries = NIL;
	foreach(cell, current)
	{
		RunQuery *query = take_known(&gone, ((ContinuousQuery *) lfirst(cell))->anchor);
		MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

		*queries = lappend(*queries, query);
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

/* When its next step may begin, or 0 if nothing calls for one */
static TimestampTz
next_step(const RunQuery *query, bool is_awaited)
{
	const Running *running = &query->running;

	if (!query_is_ours_to_step(query) || (!query->is_wanted && running->due == 0))
		return 0;
	if (running->is_blocked)
		return TimestampTzPlusMilliseconds(query->last_start, BLOCKED_RETRY_MS);
	if (query->is_wanted && (is_awaited || running->is_behind))
		return query->last_start + 1;

	/* The other half of the latency is for the tick, and for the work. */
	return Max(query->last_start + query->latency / 2, query->is_wanted ? 1 : running->due);
}

/* The queries that share subplans step together, as soon as any of them is due. */
TimestampTz
next_group_step(const RunQuery *query, bool is_awaited)
{
	TimestampTz start = query->running.leader ? 0 : next_step(query, is_awaited);
	ListCell *cell;

	foreach(cell, query->running.is_blocked && start != 0 ? NIL : query->running.followers)
		start = earlier_due(start, next_step(lfirst(cell), is_awaited));
	return start;
}
