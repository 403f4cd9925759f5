/*
 * join_order.c
 *	  Tries each item as the first, goes on greedily, and keeps the cheapest.
 *
 * It also decides which nodes are computed at time 0.  The two are mutually
 * recursive: a node's size depends on the order of its joins, and that order
 * depends on which of their items are computed at time 0.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/float.h"

#include "compat/compat.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/estimate.h"
#include "plan/algebra/rewrite.h"
#include "plan/algebra/safety.h"
#include "plan/lowering/join_order.h"

/* Costs, in rows visited */
#define APPLY_COST 4.0 /* starting a subplan */
#define BUILD_COST 3.0 /* putting one row in a synopsis that only time 0 uses */
#define SORT_COST 2.0
#define UNKEYED_COST 8.0 /* a factor, since such a probe grows with its table */
#define SPLIT_OR_COST 64.0

/* By how much a step may pass the mode's max_growth if the statement has no parameter */
#define MAX_CONSTANT_WORK 1000.0

#define MAX_LEADERS 8
#define MAX_OR_ARMS 8

typedef struct Candidate
{
	const JoinItem *item;
	Bitmapset *columns;
	Bitmapset *requires; /* columns of other items */
	bool stored;
} Candidate;

typedef struct OrderSearch
{
	const PlanMode *mode;
	List *waiting; /* of Candidate */
	List *quals;
	Bitmapset *missing; /* columns of the waiting items */
	JoinOrder order;
	double rows;
	int leader; /* its place among the items, from 1 */
} OrderSearch;

static JoinStep *
make_step(const OrderSearch *search, const Candidate *candidate, const OrderHint *hint)
{
	JoinStep *step = palloc0(sizeof(JoinStep));
	List *ready =
		quals_not_reading(search->quals, bms_difference(search->missing, candidate->columns));

	step->type = candidate->item->type;
	step->source = candidate->item->source;
	step->quals = step->type == JOIN_INNER ? ready : candidate->item->quals;
	step->after = step->type == JOIN_INNER ? NIL : ready;
	if (candidate->stored)
		step->access = choose_access(search->mode, step->source, step->quals, hint);
	return step;
}

/* Returns the step's cost for one input row, and sets *returned to the rows that it gives. */
static double
step_cost(const JoinStep *step, double *returned)
{
	const Access *access = step->access;
	List *rest;
	Logical *narrowed;

	if (access != NULL)
	{
		*returned = access->returned;
		return access->visited * (access->keys == NIL && access->bounds == NIL ? UNKEYED_COST : 1);
	}
	narrowed = push_quals(step->source, step->quals, &rest);
	*returned = estimate_rows(narrowed) * (rest ? DEFAULT_SELECTIVITY : 1);
	return APPLY_COST + estimate_work(narrowed);
}

static void
take_step(OrderSearch *search, Candidate *candidate, JoinStep *step)
{
	double returned;

	search->order.cost += search->rows * step_cost(step, &returned);
	if (step->type == JOIN_SEMI || step->type == JOIN_ANTI)
		returned = DEFAULT_SELECTIVITY;
	search->rows = Max(search->rows * returned, 1);
	search->order.peak_rows = Max(search->order.peak_rows, search->rows);
	search->order.steps = lappend(search->order.steps, step);
	search->quals =
		list_difference_ptr(list_difference_ptr(search->quals, step->quals), step->after);
	search->missing = bms_difference(search->missing, candidate->columns);
	search->waiting = list_delete_ptr(list_copy(search->waiting), candidate);
}

static bool
is_connected(const JoinStep *step, const Bitmapset *placed)
{
	return expr_reads(step->quals, placed) || bms_overlap(logical_free(step->source), placed);
}

/* Filters go first, then the inner item that gives the fewest rows, and outer items last. */
static void
take_best_step(OrderSearch *search, const Bitmapset *all_columns)
{
	Bitmapset *placed = bms_difference(all_columns, search->missing);
	Candidate *best = NULL;
	JoinStep *best_step = NULL;
	double best_cost = 0;
	ListCell *cell;

	foreach(cell, search->waiting)
	{
		Candidate *candidate = lfirst(cell);
		JoinStep *step;
		double returned;
		double cost;

		if (bms_overlap(candidate->requires, search->missing))
			continue;
		step = make_step(search, candidate, NULL);
		cost = step_cost(step, &returned);
		if (step->type == JOIN_LEFT)
			cost = get_float8_infinity();
		else if (step->type != JOIN_INNER)
			cost = 0;
		else if (returned > 1 && !is_connected(step, placed))
			cost *= 1 + search->rows;
		if (best == NULL || cost < best_cost)
		{
			best = candidate;
			best_step = step;
			best_cost = cost;
		}
	}
	if (best == NULL)
		elog(ERROR, "join items depend on each other");
	take_step(search, best, best_step);
}

/* Makes a semi-join lead, if it is tied to the other items by equalities alone. */
static JoinStep *
lead_with_semi_join(OrderSearch *search, const Candidate *candidate)
{
	Bitmapset *others = bms_difference(search->missing, candidate->columns);
	JoinStep *step = palloc0(sizeof(JoinStep));
	List *links;
	ListCell *cell;

	step->type = JOIN_INNER;
	step->source = candidate->item->source;
	step->quals = quals_not_reading(candidate->item->quals, others);
	links = list_difference_ptr(candidate->item->quals, step->quals);
	if (links == NIL || list_length(links) > MAX_KEY_COLUMNS ||
		bms_overlap(logical_free(step->source), others))
		return NULL;
	foreach(cell, links)
	{
		AccessKey *key = palloc(sizeof(AccessKey));

		if (!as_comparison(lfirst(cell), candidate->columns, &key->comparison) ||
			key->comparison.is_list || !comparison_key(&key->comparison, &key->spec))
			return NULL;
		step->distinct = lappend(step->distinct, key);
	}
	if (candidate->stored)
		step->access = choose_access(search->mode, step->source, step->quals, NULL);
	search->quals = list_concat_copy(search->quals, links);
	return step;
}

/* Returns false if the item cannot be the first. */
static bool
take_first_step(OrderSearch *search, Candidate *leader, const OrderHint *hint, bool scan_first)
{
	JoinStep *step = NULL;

	if (leader->item->type == JOIN_SEMI && !scan_first)
		step = lead_with_semi_join(search, leader);
	else if (leader->item->type == JOIN_INNER && bms_is_empty(leader->requires))
		step = make_step(search, leader, hint);
	if (step == NULL)
		return false;

	if (scan_first)
		step->access = NULL;
	take_step(search, leader, step);
	if (scan_first)
		search->order.cost -= BUILD_COST * estimate_rows(step->source);
	return true;
}

static void
finish_order(OrderSearch *search, const Bitmapset *all_columns, const OrderHint *hint)
{
	const JoinStep *first;

	while (search->waiting != NIL)
		take_best_step(search, all_columns);
	first = search->order.steps ? linitial(search->order.steps) : NULL;
	if (hint != NULL && first != NULL && !(first->access && first->access->meets_hint))
		search->order.cost += search->rows * SORT_COST;
}

static Candidate *
make_candidate(const PlanMode *mode, const JoinItem *item, const Bitmapset *all_columns)
{
	Candidate *candidate = palloc(sizeof(Candidate));

	candidate->item = item;
	candidate->columns = logical_defined(item->source);
	candidate->requires =
		bms_intersect(bms_union(logical_free(item->source),
								bms_difference(expr_columns(item->quals), candidate->columns)),
					  all_columns);

	/* A bare sort can hand its order to a synopsis further down. */
	candidate->stored = item->source->kind != LOGICAL_SORT && is_precomputable(mode, item->source);
	return candidate;
}

static int
cheaper_first(const ListCell *a, const ListCell *b)
{
	double left = ((OrderSearch *) lfirst(a))->order.cost;
	double right = ((OrderSearch *) lfirst(b))->order.cost;

	return (left > right) - (left < right);
}

static List *
keep_chosen_leader(Choices *choices, List *searches, int site)
{
	List *leaders = NIL;
	int chosen;
	ListCell *cell;

	foreach(cell, searches)
		leaders = lappend_int(leaders, ((OrderSearch *) lfirst(cell))->leader);
	chosen = choose_number(choices, RULES_JOIN, Max(site, 0), leaders, 0);
	foreach(cell, searches)
	{
		if (((OrderSearch *) lfirst(cell))->leader == chosen)
			return list_make1(lfirst(cell));
	}
	return searches;
}

JoinOrder *
order_join(const PlanMode *mode, const Logical *join, const OrderHint *hint, bool scan_first)
{
	Bitmapset *columns = logical_defined(join);
	OrderSearch *start = palloc0(sizeof(OrderSearch));
	OrderSearch *best = NULL;
	List *searches = NIL;
	ListCell *cell;

	start->mode = mode;
	start->quals = propagate_values(join->quals, columns);
	start->order.one_time_quals = quals_not_reading(start->quals, columns);
	start->quals = list_difference_ptr(start->quals, start->order.one_time_quals);
	start->missing = columns;
	start->rows = 1;
	foreach(cell, join->items)
		start->waiting = lappend(start->waiting, make_candidate(mode, lfirst(cell), columns));

	foreach(cell, start->waiting)
	{
		OrderSearch *search = memcpy(palloc(sizeof(OrderSearch)), start, sizeof(OrderSearch));

		if (scan_first && join->scanned != NULL &&
			((Candidate *) lfirst(cell))->item->source != join->scanned)
			continue;
		search->leader = foreach_current_index(cell) + 1;
		if (take_first_step(search, lfirst(cell), hint, scan_first))
			searches = lappend(searches, search);
	}
	if (!scan_first && list_length(searches) > 1)
		searches = keep_chosen_leader(mode->choices, searches, bms_next_member(columns, -1));
	list_sort(searches, cheaper_first);
	foreach(cell, searches ? list_truncate(searches, MAX_LEADERS) : list_make1(start))
	{
		OrderSearch *search = lfirst(cell);

		finish_order(search, columns, hint);
		if (best == NULL || search->order.cost < best->order.cost)
			best = search;
	}
	return &best->order;
}

/* Returns the rows of all tables below the node, and sets *largest to its largest step's. */
static double
measure(const PlanMode *mode, const Logical *rel, double *largest)
{
	double table_rows = rel->kind == LOGICAL_TABLE ? estimate_rows(rel) : 0;
	ListCell *cell;

	check_stack_depth();
	if (list_length(rel->items) > 1)
		*largest = fmax(*largest, order_join(mode, rel, NULL, true)->peak_rows);
	foreach(cell, logical_children(rel))
		table_rows += measure(mode, lfirst(cell), largest);
	return table_rows;
}

static bool
fits_time_zero(const PlanMode *mode, const Logical *rel)
{
	double largest = 0;
	double table_rows;

	if (!bms_is_empty(logical_free(rel)) || !logical_is_safe_at_time_zero(rel, mode->cautious))
		return false;
	table_rows = measure(mode, rel, &largest);

	/* With no parameter, every request would otherwise do the same work. */
	if (statement->nparameters == 0)
		largest = fmax(estimate_rows(rel), largest / MAX_CONSTANT_WORK);
	return table_rows > 0 && largest <= table_rows * mode->max_growth;
}

/* The answer is kept, or nested joins would be ordered exponentially often. */
bool
is_precomputable(const PlanMode *mode, Logical *rel)
{
	if (mode->tables_only)
		return rel->kind == LOGICAL_TABLE;
	if (!rel->precomputable_known)
		rel->precomputable = rel->kind == LOGICAL_TABLE || fits_time_zero(mode, rel);
	rel->precomputable_known = true;
	return rel->precomputable;
}

static Expr *
is_not_true(Expr *condition)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = condition;
	test->booltesttype = IS_NOT_TRUE;
	test->location = -1;
	return (Expr *) test;
}

static Expr *
any_of(List *conditions)
{
	return list_length(conditions) == 1 ? linitial(conditions) : make_orclause(conditions);
}

/* Each branch takes one arm, and leaves out the rows of those before it. */
static List *
branches_of(const Logical *join, Expr *qual, List *arms)
{
	List *quals = list_delete_ptr(list_copy(join->quals), qual);
	List *branches = NIL;
	ListCell *cell;

	foreach(cell, arms)
	{
		Logical *branch = logical_copy(join);

		branch->quals = list_concat_copy(quals, make_ands_implicit(lfirst(cell)));
		branches = lappend(branches, branch);
		quals = lappend(quals, is_not_true(lfirst(cell)));
	}
	return branches;
}

List *
split_join_on_or(const PlanMode *mode, const Logical *join, const OrderHint *hint, bool *exclusive)
{
	Bitmapset *columns = logical_defined(join);
	double whole_cost = -1;
	ListCell *cell;

	foreach(cell, join->quals)
	{
		List *arms = is_orclause(lfirst(cell)) ? lfirst_node(BoolExpr, cell)->args : NIL;
		List *switches = quals_not_reading(arms, columns);
		List *branches;
		double cost = 0;

		if (arms == NIL || list_length(arms) > MAX_OR_ARMS ||
			list_length(switches) == list_length(arms))
			continue;
		if (whole_cost < 0)
			whole_cost = order_join(mode, join, hint, false)->cost;
		if (whole_cost < SPLIT_OR_COST)
			return NIL;

		/* An arm such as "$1 IS NULL" only switches the others off; its branch costs as before. */
		arms = list_difference_ptr(arms, switches);
		*exclusive = list_length(arms) == 1;
		branches = branches_of(join, lfirst(cell), switches ? lcons(any_of(switches), arms) : arms);
		for (int i = switches != NIL; i < list_length(branches); i++)
			cost += order_join(mode, list_nth(branches, i), hint, false)->cost;
		if (cost < whole_cost / 2)
			return branches;
	}
	return NIL;
}
