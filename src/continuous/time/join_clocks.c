/*
 * join_clocks.c
 *	  Carries clocks through a series of joins that are bounded by time.
 *
 * A join's output changes because one side does.  A time of the other side is then a clock too if
 * it cannot be far before a clock of the side that changed.  In a funnel that follows only from
 * several conditions together: a purchase is soon after a cart, which is soon after a view.
 */
#include "postgres.h"

#include "continuous/planning/stage.h"

#define UNBOUNDED PG_INT64_MAX

/* More are forgotten, which costs state and nothing else. */
#define MAX_BOUNDS 256

/* Of two columns, since an expression need not be null where an outer join has no partner */
typedef struct TimeBound
{
	Expr *earlier;
	Expr *later;
	int64 offset;
} TimeBound;

List *
with_time_bound(List *bounds, Expr *earlier, Expr *later, int64 offset)
{
	TimeBound bound = {strip_relabel(earlier), strip_relabel(later), offset};

	if (!IsA(bound.earlier, Var) || !IsA(bound.later, Var) || list_length(bounds) >= MAX_BOUNDS)
		return bounds;
	return lappend(bounds, memcpy(palloc(sizeof(TimeBound)), &bound, sizeof(TimeBound)));
}

static int64
least_offset(const List *bounds, const Expr *earlier, const Expr *later)
{
	int64 least = UNBOUNDED;
	ListCell *cell;

	foreach(cell, bounds)
	{
		const TimeBound *bound = lfirst(cell);

		if (equal(bound->earlier, earlier) && equal(bound->later, later))
			least = Min(least, bound->offset);
	}
	return least;
}

/* Adds what follows from one bound of each list, in that order. */
static List *
add_sums(List *bounds, const List *firsts, const List *seconds)
{
	ListCell *a;
	ListCell *b;

	foreach(a, firsts)
	{
		foreach(b, seconds)
		{
			const TimeBound *first = lfirst(a);
			const TimeBound *second = lfirst(b);
			int64 sum = first->offset + second->offset;

			if (equal(first->later, second->earlier) &&
				sum < least_offset(bounds, first->earlier, second->later))
				bounds = with_time_bound(bounds, first->earlier, second->later, sum);
		}
	}
	return bounds;
}

/* The lag that a clock of one side has for the changes of the other, or NULL if there is none */
static Clock *
through_join(const Clock *ours, const Stage *other, const List *bounds)
{
	Clock *best = NULL;
	ListCell *cell;

	foreach(cell, bounds)
	{
		const TimeBound *bound = lfirst(cell);
		const Clock *theirs =
			equal(bound->later, ours->expr) ? clock_unless_null(other, bound->earlier) : NULL;
		int64 lag = theirs ? Max(ours->lag, theirs->lag + bound->offset) : UNBOUNDED;

		if (theirs == NULL || (best != NULL && best->lag <= lag))
			continue;
		best = clock_make(ours, ours->expr, lag);
		best->guards = list_concat_copy(ours->guards, theirs->guards);
	}
	return best;
}

static bool
has_clock(const List *clocks, const Expr *expr)
{
	ListCell *cell;

	foreach(cell, clocks)
	{
		if (equal(((Clock *) lfirst(cell))->expr, expr))
			return true;
	}
	return false;
}

List *
add_join_clocks(List *clocks, Stage *const *sides, JoinType type, List *bounds)
{
	List *below = list_concat_copy(sides[LEFT]->time_bounds, sides[RIGHT]->time_bounds);
	bool shows_right = type == JOIN_INNER || type == JOIN_LEFT;
	ListCell *cell;

	if (planner_state->options->format == QUERY_FORMAT_0_1)
		return clocks;
	bounds = add_sums(list_copy(bounds), below, bounds);
	bounds = add_sums(list_copy(bounds), bounds, below);
	for (int side = LEFT; side <= (shows_right ? RIGHT : LEFT); side++)
	{
		foreach(cell, sides[side]->clocks)
		{
			const Clock *ours = lfirst(cell);
			Clock *kept = has_clock(clocks, ours->expr) || clock_scale(ours) != NULL ?
							  NULL :
							  through_join(ours, sides[!side], bounds);

			if (kept == NULL)
				continue;
			kept->may_be_null |= side == RIGHT && type == JOIN_LEFT;
			clocks = lappend(clocks, kept);
		}
	}
	if (shows_right)
		sides[LEFT]->time_bounds = list_concat(bounds, below);
	return clocks;
}
