/*
 * plan_join.c
 *	  Orders the items of a join in a continuous query.
 *
 * Each item that reads a stream and stands alone starts a stage.  The others
 * are attached to a stage as soon as it has what they need, since rows cost
 * less before a join of streams than after.  Stages are joined when nothing
 * else can be done.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "continuous/planning/stage.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/rewrite.h"
#include "plan/algebra/safety.h"

typedef struct Joiner
{
	List *stages;
	List *items; /* not yet attached */
	List *quals; /* not yet applied */
	const Bitmapset *needed;
} Joiner;

bool
reads_stream(const Logical *rel)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, logical_children(rel))
	{
		if (reads_stream(lfirst(cell)))
			return true;
	}
	return rel->kind == LOGICAL_TABLE;
}

Logical *
sole_source(Logical *rel)
{
	while (rel->kind == LOGICAL_JOIN && rel->quals == NIL && list_length(rel->items) == 1 &&
		   ((JoinItem *) linitial(rel->items))->type == JOIN_INNER)
		rel = ((JoinItem *) linitial(rel->items))->source;
	return rel;
}

/*
 * Removes and returns the quals that read only these columns.  With "plain", it leaves those that
 * read the clock or have a subquery.
 */
static List *
take_quals(List **quals, const Bitmapset *columns, bool plain)
{
	List *taken = NIL;
	ListCell *cell;

	foreach(cell, *quals)
	{
		if (!bms_is_subset(expr_columns(lfirst(cell)), columns) ||
			(plain && (reads_clock(lfirst(cell), true) || expr_subqueries(lfirst(cell)) != NIL)))
			continue;
		taken = lappend(taken, lfirst(cell));
		*quals = foreach_delete_current(*quals, cell);
	}
	return taken;
}

/* Does it pass on the rows of a join of several items, one for one? */
static bool
is_nested_join(const Logical *rel)
{
	while (rel->kind == LOGICAL_PROJECT)
		rel = linitial(rel->inputs);
	return rel->kind == LOGICAL_JOIN && list_length(rel->items) > 1;
}

/* Where two of the source's values equal one from outside it, they equal each other. */
static List *
implied_equalities(List *quals, const Bitmapset *defined)
{
	List *implied = NIL;
	List *known = NIL;
	ListCell *cell;
	ListCell *earlier;

	foreach(cell, quals)
	{
		Comparison *own = palloc(sizeof(Comparison));

		if (!as_comparison(lfirst(cell), defined, own) || own->is_list ||
			expr_subqueries(lfirst(cell)) != NIL || !is_timeless(lfirst(cell)) ||
			!expr_cannot_fail(own->stored))
			continue;
		foreach(earlier, known)
		{
			const Comparison *other = lfirst(earlier);
			Oid opno = equal(own->value, other->value) && own->collation == other->collation &&
							   OidIsValid(get_commutator(other->opno)) ?
						   transitive_equality(own->opno, false, get_commutator(other->opno)) :
						   InvalidOid;

			budget_step();
			if (!OidIsValid(opno))
				continue;
			implied =
				lappend(implied, make_comparison(opno, own->stored, other->stored, own->collation));
			break;
		}
		known = lappend(known, own);
	}
	return implied;
}

/* The rewriter has moved a nested join's conditions up to the item.  They go back, as its keys. */
static Logical *
with_own_quals(Logical *source, List **quals)
{
	Bitmapset *defined = logical_defined(source);
	List *own = take_quals(quals, defined, true);
	List *rest;

	source = push_quals(source, list_concat(own, implied_equalities(*quals, defined)), &rest);
	Assert(rest == NIL);
	return source;
}

static Stage *
plan_item_source(Logical *source, List **quals, const Bitmapset *needed)
{
	Stage *stage = source->kind == LOGICAL_WINDOW ? plan_ranking(source, quals, needed) : NULL;

	if (planner_state->options->format > QUERY_FORMAT_0_1 && is_nested_join(source))
		source = with_own_quals(source, quals);
	return stage ? stage : plan_rel(source, needed);
}

void
stage_join(Stage *stage, Logical *source, JoinType type, List *quals, const Bitmapset *needed)
{
	Stage *right = plan_item_source(source, &quals, needed);

	stage_filter(right, take_quals(&quals, right->defined, false), needed);
	plan_symmetric_join(stage, right, type, quals, needed);
}

/* A count that finds no group is 0. */
static void
default_counts(Stage *stage, const Logical *aggregate)
{
	ListCell *cell;

	foreach(cell, aggregate->exprs)
	{
		const Aggref *call = lfirst(cell);
		Expr *result =
			(Expr *) column_at(list_nth_int(aggregate->columns, foreach_current_index(cell)))->var;

		if (call->aggfnoid >= FirstGenbkiObjectId || call->aggkind == AGGKIND_HYPOTHETICAL)
			refuse(
				"a user-defined or hypothetical-set aggregate in a correlated subquery over a stream");
		if (aggregate_is_count(call))
			stage_substitute(stage, result,
							 (Expr *) stage_column(stage, value_or(result, bigint_constant(0))));
	}
}

/* An aggregate of the rows with an outer row's key is a join to the aggregates of all keys. */
static bool
join_correlated_aggregate(Stage *stage, Logical *aggregate, JoinType type, List *quals,
						  const Bitmapset *needed)
{
	List *key_quals = NIL;
	Logical *lifted = aggregate->kind == LOGICAL_AGGREGATE && !aggregate->keeps_order ?
						  lift_keys(aggregate, &key_quals) :
						  NULL;

	if (lifted == NULL || !bms_is_empty(logical_free(lifted)) ||
		(aggregate->keys == NIL && (quals != NIL || type == JOIN_SEMI || type == JOIN_ANTI)))
		return false;
	quals = list_concat(key_quals, quals);
	needed = bms_union(needed, expr_columns(quals));
	plan_symmetric_join(stage, plan_rel(lifted, needed), aggregate->keys ? type : JOIN_LEFT, quals,
						needed);
	if (aggregate->keys == NIL)
		default_counts(stage, aggregate);
	return true;
}

static void
join_stream(Stage *stage, Logical *source, JoinType type, List *quals, const Bitmapset *needed)
{
	if (!bms_is_empty(logical_free(source)))
	{
		if (quals == NIL && plan_asof(stage, source, type, needed))
			return;
		if (!join_correlated_aggregate(stage, source, type, quals, needed))
			refuse(
				"a correlated subquery over a stream, other than an aggregate by equal keys or the nearest row in time");
		return;
	}
	stage_join(stage, source, type, quals, needed);
}

static List *
without_trivial(List *quals)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		const Const *constant = lfirst(cell);

		if (!IsA(constant, Const) || constant->constisnull || !DatumGetBool(constant->constvalue))
			kept = lappend(kept, lfirst(cell));
	}
	return kept;
}

static void
attach_item(Joiner *joiner, Stage *stage, JoinItem *item)
{
	List *quals = without_trivial(item->quals);
	Logical *source = item->source;

	joiner->items = list_delete_ptr(joiner->items, item);
	if (reads_stream(source))
		join_stream(stage, source, item->type, quals, joiner->needed);
	else if (source->kind != LOGICAL_GENERATOR)
		refuse("an outer join to a join of tables; write that as a subquery");
	else if (item->type != JOIN_INNER || !plan_hop(stage, source, joiner->needed))
	{
		if (item->type == JOIN_INNER)
			quals = take_quals(&joiner->quals, bms_union(stage->defined, logical_defined(source)),
							   true);
		plan_lookup(stage, source, item->type, quals, joiner->needed);
	}
}

static Bitmapset *
item_needs(const JoinItem *item)
{
	return bms_del_members(bms_union(logical_free(item->source), expr_columns(item->quals)),
						   logical_defined(item->source));
}

static bool
are_connected(const Joiner *joiner, const Bitmapset *a, const Bitmapset *b)
{
	ListCell *cell;

	foreach(cell, joiner->quals)
	{
		Bitmapset *used = expr_columns(lfirst(cell));

		if (bms_overlap(used, a) && bms_overlap(used, b) && bms_is_subset(used, bms_union(a, b)))
			return true;
	}
	return false;
}

/*
 * Should the item be attached now?  One that may multiply rows, such as a function, waits until a
 * qual or another item needs it.
 */
static bool
is_urgent(const Joiner *joiner, const Stage *stage, const JoinItem *item)
{
	Bitmapset *defined = logical_defined(item->source);
	Bitmapset *awaited = expr_columns(joiner->quals);
	ListCell *cell;

	if (item->type != JOIN_INNER || reads_stream(item->source))
		return true;
	if (bms_is_empty(item_needs(item)))
		return are_connected(joiner, stage->defined, defined);
	foreach(cell, joiner->items)
		awaited = bms_join(awaited, item_needs(lfirst(cell)));
	return bms_overlap(awaited, defined) ||
		   ((RangeTblEntry *) item->source->detail)->rtekind == RTE_SUBQUERY;
}

static bool
attach_any(Joiner *joiner, bool only_urgent)
{
	ListCell *item;
	ListCell *stage;

	foreach(item, joiner->items)
	{
		foreach(stage, joiner->stages)
		{
			if (bms_is_subset(item_needs(lfirst(item)), ((Stage *) lfirst(stage))->defined) &&
				(!only_urgent || is_urgent(joiner, lfirst(stage), lfirst(item))))
			{
				attach_item(joiner, lfirst(stage), lfirst(item));
				return true;
			}
		}
	}
	return false;
}

static bool
join_all_stages(Joiner *joiner)
{
	Bitmapset *defined = NULL;
	List *rest = list_copy(joiner->quals);
	Stage *chain;
	ListCell *cell;

	foreach(cell, joiner->stages)
		defined = bms_union(defined, ((Stage *) lfirst(cell))->defined);
	if ((chain = plan_chain(joiner->stages, take_quals(&rest, defined, true), joiner->needed)) ==
		NULL)
		return false;
	joiner->stages = list_make1(chain);
	joiner->quals = rest;
	return true;
}

static bool
have_key(const Joiner *joiner, const Stage *left, const Stage *right)
{
	Bitmapset *columns[2] = {left->defined, right->defined};
	ListCell *cell;

	foreach(cell, joiner->quals)
	{
		Expr *keys[2];
		KeySpec specs[2];

		budget_step();
		if (as_join_key(lfirst(cell), columns, keys, specs))
			return true;
	}
	return false;
}

/* Finds the first two stages that can be joined by a key, which any others had better wait for */
static void
prefer_keys(const Joiner *joiner, Stage **left, int *right)
{
	for (int i = 0; i < list_length(joiner->stages); i++)
	{
		for (int k = i + 1; k < list_length(joiner->stages); k++)
		{
			if (!have_key(joiner, list_nth(joiner->stages, i), list_nth(joiner->stages, k)))
				continue;
			*left = list_nth(joiner->stages, i);
			*right = k;
			return;
		}
	}
}

static bool
join_two_stages(Joiner *joiner)
{
	Stage *left = linitial(joiner->stages);
	int chosen = 1;
	Stage *right;

	if (list_length(joiner->stages) == 1)
		return false;
	for (int i = list_length(joiner->stages) - 1; i > 0; i--)
	{
		if (are_connected(joiner, left->defined, ((Stage *) list_nth(joiner->stages, i))->defined))
			chosen = i;
	}
	if (planner_state->options->format > QUERY_FORMAT_0_1)
		prefer_keys(joiner, &left, &chosen);
	right = list_nth(joiner->stages, chosen);
	joiner->stages = list_delete_nth_cell(joiner->stages, chosen);
	plan_symmetric_join(left, right, JOIN_INNER,
						take_quals(&joiner->quals, bms_union(left->defined, right->defined), true),
						joiner->needed);
	return true;
}

Stage *
plan_join(Logical *join, const Bitmapset *needed)
{
	Joiner joiner = {.quals = without_trivial(join->quals), .needed = needed};
	ListCell *cell;

	foreach(cell, join->items)
		joiner.needed = bms_union(joiner.needed, item_needs(lfirst(cell)));
	foreach(cell, join->items)
	{
		JoinItem *item = lfirst(cell);

		if (item->type == JOIN_INNER && bms_is_empty(item_needs(item)) &&
			reads_stream(item->source))
			joiner.stages = lappend(joiner.stages,
									plan_item_source(item->source, &joiner.quals, joiner.needed));
		else
			joiner.items = lappend(joiner.items, item);
	}
	if (joiner.stages == NIL)
		joiner.stages = list_make1(plan_first_row(join));
	do
	{
		foreach(cell, joiner.stages)
			stage_filter(lfirst(cell),
						 take_quals(&joiner.quals, ((Stage *) lfirst(cell))->defined, false),
						 joiner.needed);
	} while (attach_any(&joiner, true) || join_all_stages(&joiner) || join_two_stages(&joiner) ||
			 attach_any(&joiner, false));

	if (joiner.items != NIL || joiner.quals != NIL)
		refuse("a subquery over a stream that refers to a query two levels out");
	return linitial(joiner.stages);
}

bool
has_one_row_at_most(const Logical *rel)
{
	const Node *count = rel->kind == LOGICAL_LIMIT ? lsecond(rel->exprs) : NULL;

	if (rel->kind == LOGICAL_AGGREGATE)
		return rel->keys == NIL;
	return count != NULL && rel->keys == NIL && constant_count(count) == 1;
}

void
stage_join_subquery(Stage *stage, Var *column, const Bitmapset *needed)
{
	const Subquery *subquery = column_at(column->varattno)->subquery;
	Logical *source = sole_source(subquery->rel);
	Expr *output = subquery->output;

	if (subquery->kind != EXPR_SUBLINK)
		refuse("EXISTS, IN or ARRAY over a stream anywhere but as a condition of WHERE");
	if (source->kind == LOGICAL_GENERATOR)
		plan_lookup(stage, source, JOIN_INNER, NIL, bms_union(needed, expr_columns(output)));
	else if (!has_one_row_at_most(source))
		refuse("a scalar subquery over a stream that has neither an aggregate nor LIMIT 1");
	else
	{
		/* Without a row the output is null, whatever it is. */
		if (source->kind == LOGICAL_LIMIT)
			output = (Expr *) logical_define(source = logical_make(LOGICAL_PROJECT, source), output,
											 NULL);
		join_stream(stage, source, JOIN_LEFT, NIL, bms_union(needed, expr_columns(output)));
	}
	stage_substitute(stage, (Expr *) column,
					 (Expr *) stage_column(stage, stage_repeatable(stage, output, needed)));
}
