/*
 * plan_early_group.c
 *	  Aggregates one table of a join before the join, which then keeps a row for
 *	  each of its keys and not for each of its rows.
 *
 * The table is grouped by all that the rest of the query reads of it.  Each group
 * meets the partners that its rows would have met, so the aggregate above gets the
 * same totals from the partial ones.  This is Yan and Larson's eager aggregation.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "catalog/stream_options.h"
#include "continuous/joins/joins.h"
#include "continuous/joins/statistics.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/partial_aggregates.h"

/* The groups are stored twice, in the aggregate and in the join. */
#define LEAST_REDUCTION 2.0

typedef struct EarlyGroup
{
	int place; /* of the item */
	const JoinItem *item;
	Bitmapset *defined;
	List *filters; /* the quals that read nothing else */
	List *keys;
} EarlyGroup;

static bool
reads_only(const EarlyGroup *early, const void *expr)
{
	return bms_is_subset(expr_columns(expr), early->defined);
}

/* It will be computed for rows that have no partner too. */
static bool
can_go_below(const EarlyGroup *early, const void *expr)
{
	return reads_only(early, expr) && expr_subqueries(expr) == NIL && is_timeless(expr) &&
		   !expr_may_fail(expr, early->defined);
}

static bool
is_time_type(Oid type)
{
	return type == TIMESTAMPTZOID || type == TIMESTAMPOID;
}

static bool
is_user_function(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

/* Such as weir.tumble or date_trunc of a column */
static bool
is_period(Expr *expr)
{
	const FuncExpr *call = (FuncExpr *) expr;

	if (IsA(expr, FuncExpr) && is_weir_function(call->funcid, "tumble"))
		expr = linitial(call->args);
	while (expr != NULL && !IsA(expr, Var))
		expr = check_functions_in_node((Node *) expr, is_user_function, NULL) ?
				   NULL :
				   moving_argument(expr);
	return expr != NULL &&
		   (is_time_type(exprType((Node *) expr)) || exprType((Node *) expr) == DATEOID);
}

static void
add_columns_as_keys(EarlyGroup *early, const Bitmapset *columns)
{
	early->keys =
		list_concat_unique(early->keys, columns_as_vars(bms_intersect(columns, early->defined)));
}

static void
add_group_key(EarlyGroup *early, Expr *key)
{
	if (early->item->type == JOIN_INNER && expr_reads(key, early->defined) &&
		(can_go_below(early, key) || (reads_only(early, key) && expr_subqueries(key) == NIL &&
									  is_timeless(key) && is_period(key))))
		early->keys = list_append_unique(early->keys, key);
	else
		add_columns_as_keys(early, expr_columns(key));
}

static bool
can_split(const EarlyGroup *early, const Aggref *call)
{
	Expr *argument = call->args ? linitial_node(TargetEntry, call->args)->expr : NULL;

	if (!aggregate_can_split(call))
		return false;

	/* A row without a partner must add what a null does. */
	if (early->item->type == JOIN_LEFT &&
		(call->aggfilter != NULL || (argument != NULL && expr_as_column(argument) == 0)))
		return false;
	return can_go_below(early, list_make2(argument, call->aggfilter));
}

static EarlyGroup *
consider_item(const Logical *aggregate, const Logical *join, int place, const Bitmapset *needed)
{
	EarlyGroup *early = palloc0(sizeof(EarlyGroup));
	const JoinItem *item = early->item = list_nth(join->items, early->place = place);
	ListCell *cell;

	if (item->source->kind != LOGICAL_TABLE ||
		(item->type != JOIN_INNER && item->type != JOIN_LEFT))
		return NULL;
	early->defined = logical_defined(item->source);
	foreach(cell, aggregate->exprs)
	{
		const Aggref *call = lfirst(cell);

		if (can_split(early, call))
			continue;
		if (call->aggdistinct == NIL && !aggregate_is_extreme(call))
			return NULL;
		add_columns_as_keys(early, expr_columns(call));
	}
	foreach(cell, item->type == JOIN_INNER ? join->quals : item->quals)
	{
		if (expr_reads(lfirst(cell), early->defined) && reads_only(early, lfirst(cell)))
			early->filters = lappend(early->filters, lfirst(cell));
	}
	add_columns_as_keys(early, expr_columns(list_difference_ptr(join->quals, early->filters)));
	foreach(cell, join->items)
	{
		const JoinItem *other = lfirst(cell);

		add_columns_as_keys(early, expr_columns(list_difference_ptr(other->quals, early->filters)));
		add_columns_as_keys(early, logical_free(other->source));
	}
	foreach(cell, aggregate->keys)
		add_group_key(early, lfirst(cell));
	if (aggregate->by_primary_key)
		add_columns_as_keys(early, needed);
	return early->keys != NIL ? early : NULL;
}

/* Nothing is known of a stream's keys, except that hardly two of its rows have one time. */
static double
rows_saved(const EarlyGroup *early)
{
	double rows = expected_rows(early->item->source, early->filters);
	double groups = expected_groups(early->keys, rows);
	ListCell *cell;

	if (!is_input_stream(early->item->source->relid))
		return groups * LEAST_REDUCTION <= rows ? rows - groups : 0;
	foreach(cell, early->keys)
	{
		if (IsA(lfirst(cell), Var) && is_time_type(exprType(lfirst(cell))))
			return 0;
	}
	return rows;
}

static int
choose_candidate(const void *arg)
{
	const List *candidates = arg;
	double most = 0;
	int chosen = 0;
	ListCell *cell;

	foreach(cell, candidates)
	{
		double saved = rows_saved(lfirst(cell));

		if (saved <= most)
			continue;
		most = saved;
		chosen = foreach_current_index(cell) + 1;
	}
	return chosen;
}

static Logical *
group_early(const Logical *aggregate, const Logical *original, const EarlyGroup *early)
{
	Logical *below =
		logical_make(LOGICAL_AGGREGATE, logical_filter(early->item->source, early->filters));
	Logical *join = logical_filter(unconstify(Logical *, original), NIL);
	Logical *above = logical_copy(aggregate);
	Logical *project = logical_make(LOGICAL_PROJECT, above);
	ListCell *cell;

	foreach(cell, below->keys = early->keys)
		below->clauses = lappend(below->clauses, identity_clause());
	join->quals = list_difference_ptr(join->quals, early->filters);
	lfirst(list_nth_cell(join->items, early->place)) = join_item_make(
		early->item->type, below, list_difference_ptr(early->item->quals, early->filters));
	above->inputs = list_make1(join);
	above->columns = above->exprs = NIL;
	project->columns = aggregate->columns;
	foreach(cell, aggregate->exprs)
		project->exprs =
			lappend(project->exprs, can_split(early, lfirst(cell)) ?
										aggregate_split(lfirst(cell), below, above,
														early->item->type == JOIN_LEFT) :
										(Expr *) logical_define(above, lfirst(cell), NULL));
	return project;
}

/* What forgets keys must have the stream's own rows. */
Logical *
with_early_group(Logical *aggregate, const Bitmapset *needed)
{
	const Logical *join = linitial(aggregate->inputs);
	List *candidates = NIL;
	int chosen;

	if (aggregate->keeps_order || join->kind != LOGICAL_JOIN || list_length(join->items) < 2 ||
		!joins_followed_table(join) || planner_state->options->state_ttl != OPTION_UNSET)
		return aggregate;
	for (int place = 0; place < list_length(join->items); place++)
	{
		EarlyGroup *early = consider_item(aggregate, join, place, needed);

		if (early != NULL)
			candidates = lappend(candidates, early);
	}
	chosen =
		candidates ? decide_once(list_length(candidates) + 1, choose_candidate, candidates) : 0;
	return chosen > 0 ? group_early(aggregate, join, list_nth(candidates, chosen - 1)) : aggregate;
}
