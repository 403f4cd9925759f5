/*
 * runner_claims.c
 *	  Which of a database's runners steps which query.
 *
 * The main runner has all queries that no side runner has claimed.  It claims
 * those of a transaction while that lasts.  If a slow step there holds up others,
 * the launcher starts a new main runner, and the old one becomes a side runner
 * with the claims that it had.  A side runner only ever gives claims up, so no
 * runner has a query loaded that another steps.
 *
 * LOCK_WORKERS guards the claims and the role.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/settings.h"
#include "workers/runner.h"
#include "workers/worker.h"

static bool
is_claimed(const WorkerSlot *slot, Oid anchor)
{
	for (int i = 0; i < slot->nclaims; i++)
	{
		if (slot->claims[i] == anchor)
			return true;
	}
	return false;
}

static bool
is_claimed_aside(Oid anchor)
{
	for (const WorkerSlot *slot = registry->workers; slot < registry->workers + weir_max_workers;
		 slot++)
	{
		if (slot->role == ROLE_SIDE_RUNNER && slot->dbid == MyDatabaseId &&
			is_claimed(slot, anchor))
			return true;
	}
	return false;
}

/* Anchors that were written by hand can be more than a slot has room for. */
bool
claims_add(const List *group)
{
	bool is_ours = true;
	ListCell *cell;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	foreach(cell, group)
	{
		Oid anchor = ((Running *) lfirst(cell))->anchor;

		if (my_slot->role == ROLE_SIDE_RUNNER)
			is_ours &= is_claimed(my_slot, anchor);
		else if (my_slot->nclaims < MAX_QUERIES)
			my_slot->claims[my_slot->nclaims++] = anchor;
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return is_ours;
}

/* What another runner has done with a query is in shared memory, and in the query's relations. */
static void
move_query(RunQuery *query, bool is_elsewhere)
{
	if (is_elsewhere == query->is_elsewhere)
		return;
	query_unload(&query->running);
	query->is_elsewhere = is_elsewhere;
	query->status = query_status_get(query->running.anchor);
	query->is_wanted = true;
	query->caught_up = query->chasing = 0;
}

void
claims_follow(const List *queries)
{
	Bitmapset *elsewhere = NULL;
	ListCell *cell;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	foreach(cell, queries)
	{
		Oid anchor = ((RunQuery *) lfirst(cell))->running.anchor;

		if (my_slot->role == ROLE_SIDE_RUNNER ? !is_claimed(my_slot, anchor) :
												is_claimed_aside(anchor))
			elsewhere = bms_add_member(elsewhere, foreach_current_index(cell));
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	foreach(cell, queries)
		move_query(lfirst(cell), bms_is_member(foreach_current_index(cell), elsewhere));
}

void
claims_end(const List *queries, const RunQuery *kept)
{
	const List *group = lcons(unconstify(RunQuery *, kept), list_copy(kept->running.followers));
	bool has_moved;
	int before;
	ListCell *cell;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	pg_atomic_write_u32(&my_slot->slowness, 0);
	before = my_slot->nclaims;
	my_slot->nclaims = 0;
	has_moved = my_slot->role == ROLE_SIDE_RUNNER;
	foreach(cell, has_moved ? group : NIL)
	{
		if (my_slot->nclaims < before)
			my_slot->claims[my_slot->nclaims++] = ((Running *) lfirst(cell))->anchor;
	}
	if (has_moved && my_slot->nclaims < before)
		duty_hand_back();
	LWLockRelease(segment_lock(LOCK_WORKERS));
	if (has_moved)
		claims_follow(queries);
}
