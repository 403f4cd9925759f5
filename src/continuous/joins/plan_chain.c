/*
 * plan_chain.c
 *	  Plans an inner join of three or more insert-only inputs so that its order
 *	  can change while it runs.
 *
 * Each input keeps the same columns in any order, and keeps a row for as long as
 * a later row of any other input could join it, however indirectly.  Only those
 * stores are logged.  The ones between the joins are derived from them on loading.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "port/pg_bitutils.h"

#include "catalog/stream_options.h"
#include "continuous/planning/stage.h"

#define MAX_LEAVES 6
#define MAX_TERMS 32
#define MAX_ORDERS 24
#define UNBOUNDED PG_INT64_MAX

/* A key or a time of one input */
typedef struct Term
{
	int leaf;
	Expr *expr;
	const Clock *clock; /* or NULL */
	Var *column;
} Term;

typedef enum LinkKind
{
	LINK_OTHER,
	LINK_KEY,
	LINK_BAND /* the second term is at most the first plus the offset */
} LinkKind;

typedef struct Link
{
	Expr *qual;
	uint32 leaves; /* a bit for each that it reads */
	LinkKind kind;
	int terms[2];
	KeySpec specs[2];
	int64 offset;
} Link;

typedef struct Chain
{
	int nleaves;
	Stage *leaves[MAX_LEAVES];
	Bitmapset *columns[MAX_LEAVES];
	int keepers[MAX_LEAVES]; /* the time by which its rows are dropped, or -1 */
	List *links;
	int nterms;
	Term terms[MAX_TERMS];

	/* In joined rows, the second term is at most the first plus this. */
	int64 bounds[MAX_TERMS][MAX_TERMS];
} Chain;

static int
term_of(Chain *chain, int leaf, Expr *expr)
{
	int term = 0;

	while (term < chain->nterms && !equal(chain->terms[term].expr, expr))
		term++;
	if (term < chain->nterms)
		return term;
	chain->terms[chain->nterms++] = (Term){leaf, expr, clock_for(chain->leaves[leaf], expr), NULL};
	for (int other = 0; other < term; other++)
		chain->bounds[term][other] = chain->bounds[other][term] = UNBOUNDED;
	return term;
}

static void
classify_link(Chain *chain, Link *link)
{
	int leaves[2] = {pg_rightmost_one_pos32(link->leaves), pg_leftmost_one_pos32(link->leaves)};
	Bitmapset *columns[2] = {chain->columns[leaves[LEFT]], chain->columns[leaves[RIGHT]]};
	Expr *keys[2];
	TimeOrder order;
	int side = LEFT;

	if (as_join_key(link->qual, columns, keys, link->specs))
		link->kind = LINK_KEY;
	else if ((side = as_time_bound(link->qual, columns, &order, &link->offset)) >= 0)
		link->kind = LINK_BAND;
	else
		return;
	link->terms[0] =
		term_of(chain, leaves[side], link->kind == LINK_KEY ? keys[LEFT] : order.later);
	link->terms[1] =
		term_of(chain, leaves[!side], link->kind == LINK_KEY ? keys[RIGHT] : order.earlier);
	for (int i = 0; i < (link->kind == LINK_KEY ? 2 : 1); i++)
	{
		int64 *bound = &chain->bounds[link->terms[i]][link->terms[!i]];

		*bound = Min(*bound, link->offset);
	}
}

static bool
find_links(Chain *chain, List *quals)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		Link *link = palloc0(sizeof(Link));

		link->qual = lfirst(cell);
		for (int leaf = 0; leaf < chain->nleaves; leaf++)
			link->leaves |= (uint32) bms_overlap(expr_columns(link->qual), chain->columns[leaf])
							<< leaf;
		if (chain->nterms + 2 > MAX_TERMS)
			return false;
		if (pg_popcount32(link->leaves) == 2)
			classify_link(chain, link);
		chain->links = lappend(chain->links, link);
	}
	return true;
}

/* Returns false if the bounds contradict each other. */
static bool
close_bounds(Chain *chain)
{
	for (int via = 0; via < chain->nterms; via++)
	{
		for (int i = 0; i < chain->nterms * chain->nterms; i++)
		{
			int from = i / chain->nterms;
			int to = i % chain->nterms;

			if (chain->bounds[from][via] != UNBOUNDED && chain->bounds[via][to] != UNBOUNDED)
				chain->bounds[from][to] =
					Min(chain->bounds[from][to], chain->bounds[from][via] + chain->bounds[via][to]);
			if (from == to && chain->bounds[from][to] < 0)
				return false;
		}
	}
	return true;
}

/* How long after a term's time a later row of the leaf may still join it, and by which clock */
static int64
reach(const Chain *chain, int term, int leaf, const Clock **by)
{
	int64 least = UNBOUNDED;

	for (int other = 0; other < chain->nterms; other++)
	{
		const Clock *clock = chain->terms[other].clock;

		if (chain->terms[other].leaf != leaf || clock == NULL ||
			chain->bounds[term][other] == UNBOUNDED ||
			chain->bounds[term][other] + clock->lag >= least)
			continue;
		least = chain->bounds[term][other] + clock->lag;
		*by = clock;
	}
	return least;
}

/* The same for all the other leaves, as one clock; NULL if there is no end to it */
static Clock *
retention(const Chain *chain, int term)
{
	Clock *all = palloc0(sizeof(Clock));

	all->lag = PG_INT64_MIN;
	for (int leaf = 0; leaf < chain->nleaves; leaf++)
	{
		const Clock *by = NULL;
		int64 lag = leaf == chain->terms[term].leaf ? PG_INT64_MIN : reach(chain, term, leaf, &by);

		if (lag == UNBOUNDED)
			return NULL;
		all->lag = Max(all->lag, lag);
		all->guards = list_concat(all->guards, by ? by->guards : NIL);
	}
	return all;
}

/*
 * Finds the time by which each input's rows can be dropped.  Returns false if only some can be:
 * what is kept then depends on the join order, so that must not change.
 */
static bool
find_keepers(Chain *chain)
{
	bool any_bounded = false;
	bool all_kept = true;

	for (int term = chain->nterms - 1; term >= 0; term--)
	{
		const Clock *by;

		for (int leaf = 0; leaf < chain->nleaves; leaf++)
			any_bounded |=
				leaf != chain->terms[term].leaf && reach(chain, term, leaf, &by) != UNBOUNDED;
		if (retention(chain, term) != NULL)
			chain->keepers[chain->terms[term].leaf] = term;
	}
	for (int leaf = 0; leaf < chain->nleaves; leaf++)
		all_kept &= chain->keepers[leaf] >= 0;
	return all_kept || !any_bounded;
}

/* Is the link checked when that leaf is joined to those placed? */
static bool
is_due(const Link *link, uint32 placed, int leaf)
{
	uint32 joined = placed | 1U << leaf;

	return (link->leaves & ~joined) == 0 &&
		   (pg_popcount32(placed) == 1 || (link->leaves & ~placed) != 0);
}

/*
 * Adds the orders that begin with "order" and need no cross join, or with "by_keys" no join without
 * a key.  Leaves count from 1 there.
 */
static List *
add_orders(const Chain *chain, List *orders, List *order, uint32 placed, bool by_keys)
{
	if (list_length(order) == chain->nleaves)
		return lappend(orders, order);
	for (int leaf = list_length(order) == 1 ? linitial_int(order) : 0;
		 leaf < chain->nleaves && list_length(orders) < MAX_ORDERS; leaf++)
	{
		bool is_linked = placed == 0;
		ListCell *cell;

		foreach(cell, chain->links)
		{
			const Link *link = lfirst(cell);

			is_linked |= is_due(link, placed, leaf) && (link->leaves & placed) &&
						 (link->leaves >> leaf & 1) && (!by_keys || link->kind == LINK_KEY);
		}
		if (is_linked && !(placed >> leaf & 1))
			orders = add_orders(chain, orders, lappend_int(list_copy(order), leaf + 1),
								placed | 1U << leaf, by_keys);
	}
	return orders;
}

static List *
possible_orders(const Chain *chain)
{
	List *orders = planner_state->options->format > QUERY_FORMAT_0_1 ?
					   add_orders(chain, NIL, NIL, 0, true) :
					   NIL;

	return orders ? orders : add_orders(chain, NIL, NIL, 0, false);
}

static void
add_band(SymmetricJoinPlan *join, int changed, Side end, Var *time, Var *sought, int64 offset)
{
	Shape *other = &join->flow.shapes[!changed];

	if (other->order == NIL)
	{
		other->order = list_make1(sought);
		other->clauses = list_make1(default_clause(TIMESTAMPTZOID));
	}
	if (join->bands[changed][end].time == NULL && linitial(other->order) == sought)
		join->bands[changed][end] = (Band){time, offset};
}

static void
add_link(const Chain *chain, SymmetricJoinPlan *join, Link *link, int right_leaf)
{
	const Term *first = &chain->terms[link->terms[0]];
	const Term *second = &chain->terms[link->terms[1]];
	int side = first->leaf == right_leaf ? RIGHT : LEFT;

	if (link->kind != LINK_KEY)
		join->quals = lappend(join->quals, link->qual);
	if (link->kind == LINK_BAND)
	{
		add_band(join, side, AFTER, first->column, second->column, link->offset);
		add_band(join, !side, BEFORE, second->column, first->column, -link->offset);
		join->flow.reads = lappend(lappend(join->flow.reads, first->column), second->column);
	}
	for (int i = 0; link->kind == LINK_KEY && i < 2; i++)
	{
		Shape *shape = &join->flow.shapes[side ^ i];

		shape->keys = lappend(shape->keys, chain->terms[link->terms[i]].column);
		shape->specs = lappend(shape->specs, &link->specs[i]);
	}
}

/* The leaf's store gets all that any order would need of it. */
static void
attach_leaf(const Chain *chain, SymmetricJoinPlan *join, int side, int leaf)
{
	List **stored = &join->flow.reads;
	int keeper = chain->keepers[leaf];
	ListCell *cell;

	for (const Term *term = chain->terms; term < chain->terms + chain->nterms; term++)
		*stored = term->leaf == leaf ? lappend(*stored, term->column) : *stored;
	foreach(cell, chain->links)
	{
		const Link *link = lfirst(cell);

		if (link->kind != LINK_KEY)
			*stored = list_concat(*stored, columns_as_vars(bms_intersect(expr_columns(link->qual),
																		 chain->columns[leaf])));
	}
	join->flow.physical.inputs = lappend(join->flow.physical.inputs, chain->leaves[leaf]->plan);
	join->flow.places[side] = leaf + 1;
	if (keeper >= 0)
	{
		const Clock *clock = retention(chain, keeper);

		shape_set_clock(chain->leaves[leaf], &join->flow.shapes[side],
						(Expr *) chain->terms[keeper].column, clock, clock->lag);
	}
}

static void
attach_joined(const Chain *chain, SymmetricJoinPlan *join, Physical *joined, uint32 placed,
			  int right_leaf)
{
	Shape *shape = &join->flow.shapes[LEFT];

	join->flow.physical.inputs = list_make1(joined);
	join->derives_left = true;
	for (int leaf = 0; leaf < chain->nleaves; leaf++)
	{
		int keeper = placed >> leaf & 1 ? chain->keepers[leaf] : -1;
		const Clock *by;
		int64 lag = keeper >= 0 ? reach(chain, keeper, right_leaf, &by) : UNBOUNDED;

		if (lag < (shape->clock ? shape->lag : UNBOUNDED))
		{
			shape->clock = chain->terms[keeper].column;
			shape->lag = lag;
		}
	}
}

static Physical *
join_in_order(const Chain *chain, const List *order)
{
	uint32 placed = 1U << (linitial_int(order) - 1);
	Physical *joined = NULL;

	for (int i = 1; i < chain->nleaves; i++)
	{
		int leaf = list_nth_int(order, i) - 1;
		SymmetricJoinPlan *join =
			stage_add(&(Stage){0}, sizeof(SymmetricJoinPlan), "Join", PHYSICAL_SYMMETRIC_JOIN);
		ListCell *cell;

		join->join_type = JOIN_INNER;
		if (joined == NULL)
			attach_leaf(chain, join, LEFT, linitial_int(order) - 1);
		else
			attach_joined(chain, join, joined, placed, leaf);
		attach_leaf(chain, join, RIGHT, leaf);
		foreach(cell, chain->links)
		{
			if (is_due(lfirst(cell), placed, leaf))
				add_link(chain, join, lfirst(cell), leaf);
		}
		joined = &join->flow.physical;
		placed |= 1U << leaf;
	}
	return joined;
}

static Stage *
joined_stage(const Chain *chain, Physical *plan)
{
	Stage *stage = palloc0(sizeof(Stage));

	*stage = (Stage){.plan = plan, .only_adds = true, .is_consolidated = true};
	for (int leaf = 0; leaf < chain->nleaves; leaf++)
	{
		stage->defined = bms_union(stage->defined, chain->leaves[leaf]->defined);
		stage->patterns = list_concat(stage->patterns, chain->leaves[leaf]->patterns);
		stage->replacements = list_concat(stage->replacements, chain->leaves[leaf]->replacements);
	}
	for (int i = 0; i < chain->nterms; i++)
	{
		const Term *term = &chain->terms[i];
		Clock *clock = term->clock ? retention(chain, i) : NULL;

		for (int other = 0; other < chain->nterms; other++)
		{
			if (other != i && chain->bounds[i][other] != UNBOUNDED)
				stage->time_bounds = with_time_bound(stage->time_bounds, chain->terms[other].expr,
													 term->expr, chain->bounds[i][other]);
		}
		if (clock == NULL)
			continue;
		clock->expr = strip_relabel(term->expr);
		clock->lag = Max(clock->lag, term->clock->lag);
		clock->guards = list_concat_copy(term->clock->guards, clock->guards);
		stage->clocks = lappend(stage->clocks, clock);
	}
	return stage;
}

Stage *
plan_chain(List *stages, List *quals, const Bitmapset *needed)
{
	Chain *chain;
	List *orders;
	List *chosen;

	/* A key that one join had forgotten would come back when the stores between them are derived.
	 */
	if (list_length(stages) < 3 || list_length(stages) > MAX_LEAVES ||
		planner_state->options->state_ttl != OPTION_UNSET)
		return NULL;
	chain = palloc0(sizeof(Chain));
	needed = bms_union(needed, expr_columns(quals));
	for (int leaf = 0; leaf < list_length(stages); leaf++)
	{
		Stage *stage = chain->leaves[chain->nleaves++] = list_nth(stages, leaf);

		if (!stage->only_adds)
			return NULL;
		chain->columns[leaf] = stage_passed(stage, needed);
		chain->columns[leaf] = bms_del_member(chain->columns[leaf], planner_state->result->sign);
		chain->keepers[leaf] = -1;
		quals = stage_expr(stage, quals, needed);
	}
	if (!is_timeless(quals) || !find_links(chain, quals) || !close_bounds(chain) ||
		!find_keepers(chain) || (orders = possible_orders(chain)) == NIL)
		return NULL;
	require_constant(quals, 0, false);

	for (Term *term = chain->terms; term < chain->terms + chain->nterms; term++)
		term->column = stage_column(chain->leaves[term->leaf], term->expr);
	chosen =
		choose(planner_state->choices, RULES_JOIN,
			   Max(bms_next_member(chain->leaves[0]->defined, -1), 0), list_copy_tail(orders, 1));
	return joined_stage(chain, join_in_order(chain, chosen ? chosen : linitial(orders)));
}
