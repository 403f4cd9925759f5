/*
 * sharing_match.c
 *	  Finds the queries that can share a part, the largest parts first.
 */
#include "postgres.h"

#include "continuous/planning/stage.h"
#include "continuous/running/sharing.h"

/* Queries that share are not split, so a part without state must save more than that would. */
#define LEAST_SCAN_SHARERS 3

typedef struct Offer
{
	Running *running;
	const Subplan *part;
} Offer;

/* Leaders come before others with the same part. */
static int
compare_offers(const ListCell *a, const ListCell *b)
{
	const Offer *left = lfirst(a);
	const Offer *right = lfirst(b);

	if (left->part->size != right->part->size)
		return right->part->size - left->part->size;
	if (left->part->hash != right->part->hash)
		return left->part->hash < right->part->hash ? -1 : 1;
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

		if (running->parts == NIL)
		{
			MemoryContext previous = MemoryContextSwitchTo(running->context);

			running->parts = executable_subplans(running->executable);
			MemoryContextSwitchTo(previous);
		}
		foreach(cell, running->leader == NULL ? running->parts : NIL)
		{
			Offer *offer = palloc(sizeof(Offer));

			*offer = (Offer){running, lfirst(cell)};
			if (offer->part->stores != NIL || !running->plan->splits_state ||
				!running->plan->can_split)
				offers = lappend(offers, offer);
		}
	}
	list_sort(offers, compare_offers);
	return offers;
}

static bool
have_same_guards(const InputPlan *a, const InputPlan *b)
{
	bool same = a->is_timed == b->is_timed && list_length(a->guards) == list_length(b->guards);

	for (int i = 0; same && i < list_length(a->guards); i++)
		same = same_windows(list_nth(a->guards, i), list_nth(b->guards, i));
	return same;
}

/* Would they take the same rows in each step, reject the same, and compute the same of them? */
static bool
are_twins(const Offer *a, const Offer *b)
{
	bool same = equal(a->running->conditions, b->running->conditions) &&
				equal(a->part->signature, b->part->signature);

	for (int i = 0; same && i < list_length(a->running->plan->inputs); i++)
		same = have_same_guards(a->running->inputs[i].plan, b->running->inputs[i].plan);
	return same;
}

static bool
are_level(const Running *a, const Running *b)
{
	bool same = a->log.has_begun == b->log.has_begun && a->log.watermark == b->log.watermark;

	for (int i = 0; same && i < list_length(a->plan->inputs); i++)
		same = inputs_are_level(&a->inputs[i], &b->inputs[i]);
	return same;
}

static bool
have_equal_stores(const Subplan *a, const Subplan *b)
{
	bool same = true;

	for (int i = 0; same && i < list_length(a->stores); i++)
		same = stores_are_equal(list_nth(a->stores, i), list_nth(b->stores, i));
	return same;
}

/* The state of a split query is out of reach, so it is unloaded, to come back whole. */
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
	if (!have_equal_stores(own->part, leader->part))
		return false;

	/* Its own followers come over once they are loaded again. */
	sharing_leave(own->running);
	sharing_follow(own->running, own->part, leader->running, leader->part);
	return true;
}

static bool
may_lead(const Running *running)
{
	return running->context != NULL && running->leader == NULL;
}

static bool
leads_larger_part(const Offer *offer)
{
	return offer->running->followers != NIL &&
		   (offer->part->op->tap == NULL || list_length(offer->running->taps) > 1);
}

/* One that must wait for a twin is added to "waiting", lest it settle for a smaller part. */
static void
pair_up_run(const List *offers, int first, int end, List **waiting)
{
	for (int i = first + 1; i < end; i++)
	{
		const Offer *own = list_nth(offers, i);
		bool has_twin = false;

		if (!may_lead(own->running) || leads_larger_part(own) ||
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
		const Subplan *part = ((Offer *) list_nth(offers, first))->part;

		while (end < list_length(offers) &&
			   ((Offer *) list_nth(offers, end))->part->hash == part->hash)
			end++;
		if (part->stores != NIL || end - first >= LEAST_SCAN_SHARERS ||
			((Offer *) list_nth(offers, first))->running->followers != NIL)
			runs = lappend_int(lappend_int(runs, first), end);
	}
	for (int i = 0; i < list_length(runs); i += 2)
		pair_up_run(offers, list_nth_int(runs, i), list_nth_int(runs, i + 1), &waiting);
	return waiting != NIL;
}
