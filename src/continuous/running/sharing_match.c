/*
 * sharing_match.c
 *	  Finds the queries that can share a subplan, the largest subplans first.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/syscache.h"

#include "continuous/planning/stage.h"
#include "continuous/running/sharing.h"

/*
 * Sharing queries cannot be split among workers.  A subplan without state is worth that loss only
 * if so many share it.
 */
#define LEAST_SCAN_SHARERS 3

typedef struct Offer
{
	Running *running;
	const Subplan *subplan;
} Offer;

/* Leaders come before others with the same subplan. */
static int
compare_offers(const ListCell *a, const ListCell *b)
{
	const Offer *left = lfirst(a);
	const Offer *right = lfirst(b);

	if (left->subplan->size != right->subplan->size)
		return right->subplan->size - left->subplan->size;
	if (left->subplan->hash != right->subplan->hash)
		return left->subplan->hash < right->subplan->hash ? -1 : 1;
	if ((left->running->followers != NIL) != (right->running->followers != NIL))
		return left->running->followers != NIL ? -1 : 1;
	return (left->running->anchor > right->running->anchor) -
		   (left->running->anchor < right->running->anchor);
}

static List *
list_offers(const List *queries)
{
	List *offers = NIL;
	ListCell *query;
	ListCell *cell;

	foreach(query, queries)
	{
		Running *running = lfirst(query);

		if (running->subplans == NIL)
		{
			MemoryContext previous = MemoryContextSwitchTo(running->context);

			running->subplans = executable_subplans(running->executable);
			MemoryContextSwitchTo(previous);
		}
		foreach(cell, running->leader == NULL ? running->subplans : NIL)
		{
			Offer *offer = palloc(sizeof(Offer));

			*offer = (Offer){running, lfirst(cell)};
			if (offer->subplan->stores != NIL || !running->plan->splits_state ||
				!running->plan->can_split)
				offers = lappend(offers, offer);
		}
	}
	list_sort(offers, compare_offers);
	return offers;
}

/* Would they take the same rows in each step, reject the same, and compute the same of them? */
static bool
are_twins(const Offer *a, const Offer *b)
{
	bool same = equal(a->running->conditions, b->running->conditions) &&
				equal(a->subplan->signature, b->subplan->signature);

	for (int i = 0; same && i < list_length(a->running->plan->inputs); i++)
		same = inputs_reject_alike(a->running->inputs[i].plan, b->running->inputs[i].plan);
	return same;
}

static bool
are_level(const Running *a, const Running *b)
{
	bool same = a->state.has_begun == b->state.has_begun &&
				a->state.watermark == b->state.watermark && a->state.horizon == b->state.horizon &&
				(a->state.has_begun || (a->least_moment == 0 && b->least_moment == 0));

	for (int i = 0; same && i < list_length(a->plan->inputs); i++)
		same = inputs_are_level(&a->inputs[i], &b->inputs[i]);
	return same;
}

static bool
try_to_open(QueryState *state)
{
	if (!ConditionalLockRelationOid(state->relid, AccessShareLock) ||
		!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(state->relid)))
		return false;
	state_open(state, AccessShareLock);
	return true;
}

/* Copies of the leader's runs mean the same to the follower only if its schedules agree too. */
static bool
have_equal_stores(const Offer *a, const Offer *b)
{
	bool same;

	if (a->subplan->stores == NIL)
		return true;
	same = try_to_open(&a->running->state) && try_to_open(&b->running->state);
	for (int i = 0; same && i < list_length(a->subplan->stores); i++)
	{
		const Store *left = list_nth(a->subplan->stores, i);
		const Store *right = list_nth(b->subplan->stores, i);

		same = runs_are_equal(left->runs, right->runs) &&
			   (left->schedule == NULL ||
				(left->schedule->ncolumns == right->schedule->ncolumns &&
				 runs_are_equal(left->schedule->runs, right->schedule->runs)));
	}
	if (state_is_open(&a->running->state))
		state_close(&a->running->state);
	if (state_is_open(&b->running->state))
		state_close(&b->running->state);
	return same;
}

/* A query that shares cannot be split, so a split one is unloaded, to be loaded again whole. */
static bool
try_to_follow(const Offer *own, const Offer *leader)
{
	if (!are_level(own->running, leader->running))
		return false;
	if (own->running->crew != 0 || leader->running->crew != 0)
	{
		query_unload(own->running->crew != 0 ? own->running : leader->running);
		return false;
	}
	if (!have_equal_stores(own, leader))
		return false;

	/* Its own followers come over once they are loaded again. */
	sharing_leave(own->running);
	sharing_follow(own->running, own->subplan, leader->running, leader->subplan);
	return true;
}

static bool
may_lead(const Running *running)
{
	return running->context != NULL && running->leader == NULL;
}

static bool
leads_larger_subplan(const Offer *offer)
{
	return offer->running->followers != NIL &&
		   (offer->subplan->op->tap == NULL || list_length(offer->running->taps) > 1);
}

/*
 * A query whose twin is not yet at the same position is added to "waiting", so that it does not
 * share a smaller subplan meanwhile.
 */
static void
match_equal_offers(const List *offers, int first, int end, List **waiting)
{
	for (int i = first + 1; i < end; i++)
	{
		const Offer *own = list_nth(offers, i);
		bool has_twin = false;

		if (!may_lead(own->running) || leads_larger_subplan(own) ||
			list_member_ptr(*waiting, own->running))
			continue;
		for (int k = first; k < i && may_lead(own->running); k++)
		{
			const Offer *other = list_nth(offers, k);

			CHECK_FOR_INTERRUPTS();
			if (other->running == own->running || !may_lead(other->running) ||
				!are_twins(own, other))
				continue;
			has_twin = true;
			if (!try_to_follow(own, other))
				*waiting = list_append_unique_ptr(*waiting, other->running);
		}
		if (has_twin && own->running->leader == NULL)
			*waiting = lappend(*waiting, own->running);
	}
}

bool
sharing_match_queries(const List *queries)
{
	List *offers = list_offers(queries);
	List *runs = NIL;
	List *waiting = NIL;

	/* An offer is gone once its query is unloaded, so the runs are found first. */
	for (int first = 0, end = 0; first < list_length(offers); first = end)
	{
		const Subplan *subplan = ((Offer *) list_nth(offers, first))->subplan;

		while (end < list_length(offers) &&
			   ((Offer *) list_nth(offers, end))->subplan->hash == subplan->hash)
			end++;
		if (subplan->stores != NIL || end - first >= LEAST_SCAN_SHARERS ||
			((Offer *) list_nth(offers, first))->running->followers != NIL)
			runs = lappend_int(lappend_int(runs, first), end);
	}
	for (int i = 0; i < list_length(runs); i += 2)
		match_equal_offers(offers, list_nth_int(runs, i), list_nth_int(runs, i + 1), &waiting);
	return waiting != NIL;
}
