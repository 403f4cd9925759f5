/*
 * advice_gather.c
 *	  Merges the entries of the workload that one declaration would serve, and
 *	  ranks them.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "tuning/advice/advice_steps.h"

#define LOCK_WAIT_MS 50

/* Calls of weir's own functions, and resets of the statistics, are not the application's. */
static bool
is_administration(const Advice *advice)
{
	return advice->tables == NIL && advice->pattern != NULL &&
		   (strstr(advice->text, "weir.") != NULL ||
			strstr(advice->text, "pg_stat_statements") != NULL);
}

static bool
includes(const Advice *wide, const Advice *narrow)
{
	if ((wide->refusal == NULL) != (narrow->refusal == NULL))
		return false;
	if (wide->pattern == NULL || narrow->pattern == NULL)
		return wide->pattern == narrow->pattern && strcmp(wide->text, narrow->text) == 0;
	return wide->shape_hash == narrow->shape_hash && pattern_covers(wide->pattern, narrow->pattern);
}

/* Adds the other entry's counts to this one, and frees the other. */
static void
absorb(Advice *advice, Advice *other)
{
	advice->calls += other->calls;
	advice->total_ms += other->total_ms;
	advice->is_verified |= other->is_verified;
	MemoryContextDelete(GetMemoryChunkContext(other));
}

static List *
merge(List *ranking, Advice *advice)
{
	ListCell *cell;

	foreach(cell, ranking)
	{
		if (includes(lfirst(cell), advice))
		{
			absorb(lfirst(cell), advice);
			return ranking;
		}
	}
	foreach(cell, ranking)
	{
		if (includes(advice, lfirst(cell)))
		{
			absorb(advice, lfirst(cell));
			ranking = foreach_delete_current(ranking, cell);
		}
	}
	return lappend(ranking, advice);
}

static int
longest_first(const ListCell *a, const ListCell *b)
{
	const Advice *left = lfirst(a);
	const Advice *right = lfirst(b);

	return (left->total_ms < right->total_ms) - (left->total_ms > right->total_ms);
}

List *
advice_gather(Effort effort)
{
	Workload workload = workload_read(effort.entries);
	MemoryContext caller = CurrentMemoryContext;
	int max_wait_ms = LOCK_WAIT_MS;
	List *ranking = NIL;
	ListCell *cell;

	foreach(cell, workload.entries)
	{
		MemoryContext own = AllocSetContextCreate(caller, "weir advice", ALLOCSET_SMALL_SIZES);
		Advice *advice;

		MemoryContextSwitchTo(own);
		advice = judge_entry(lfirst(cell), foreach_current_index(cell) < effort.thorough_entries,
							 &max_wait_ms);
		MemoryContextSwitchTo(caller);
		if (advice == NULL || is_administration(advice))
			MemoryContextDelete(own);
		else
			ranking = merge(ranking, advice);
	}
	foreach(cell, ranking)
	{
		Advice *advice = lfirst(cell);

		advice->fraction =
			advice->total_ms > 0 ? advice->total_ms / Max(workload.total_ms, advice->total_ms) : 0;
		estimate_stability(advice, workload.seconds);
	}
	list_sort(ranking, longest_first);
	return ranking;
}
