/*
 * plan_join.c
 *	  Orders the items of a join in a continuous query.
 *
 * Each item that reads a stream and stands alone starts a stage.  The others
 * are attached to a stage as soon as it has what they need, since rows cost
 * less before a join of streams than after.  Stages are joined when nothing
 * else can be done.  Among followed tables, the join that is expected to give the
 * fewest rows comes first, and even before an item if it leaves that fewer rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "continuous/joins/joins.h"
#include "continuous/joins/statistics.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/rewrite.h"
#include "plan/algebra/safety.h"
#include "plan/rewriting/disjunctions.h"

typedef struct Joiner
{
	List *stages;
	List *items; /* not yet attached */
	List *quals; /* not yet applied */
	const Bitmapset *needed;
	bool goes_by_size;
} Joiner;

/* For the choice of two stages */
typedef struct PairSearch
{
	const Joiner *joiner;
	bool must_shrink;
} PairSearch;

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
	return rel->kind == LOGICAL_TABLE || rel->kind == LOGICAL_OUTER_ROWS ||
		   rel->kind == LOGICAL_WITH;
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

static List *
factored(List *quals)
{
	return planner_state->options->format > QUERY_FORMAT_0_1 ? factor_disjunctions(quals) :
															   list_copy(quals);
}

static bool
may_be_tested_early(Expr *condition)
{
	return expr_subqueries(condition) == NIL && is_timeless(condition) &&
		   !expr_may_fail(condition, expr_columns(condition));
}

/* Filters that keep out of a join's store the rows that no arm of an OR could match */
static List *
restrictions_of(const Logical *source, List *quals)
{
	return planner_state->options->format > QUERY_FORMAT_0_1 ?
			   implied_restrictions(quals, logical_defined(source), may_be_tested_early) :
			   NIL;
}

/* Each subquery is joined to the side whose columns it reads, before the sides meet. */
static List *
join_subqueries_below(Stage *left, Stage *right, List *quals, const Bitmapset *needed)
{
	ListCell *cell;

	foreach(cell, expr_subqueries(quals))
	{
		Var *column = ((Subquery *) lfirst(cell))->column;
		Stage *side = expr_reads(column, right->defined) ? right : left;
		Expr *value = stage_repeatable(side, column, bms_union(needed, expr_columns(quals)));

		quals =
			(List *) substitute_columns(quals, list_make1_int(column->varattno), list_make1(value));
	}
	return quals;
}

void
stage_join_item(Stage *stage, const JoinItem *item, const Bitmapset *needed)
{
	JoinItem rest = {item->type, NULL, factored(item->quals), item->mark};
	Stage *right;

	rest.quals = list_concat(rest.quals, restrictions_of(item->source, rest.quals));
	right = plan_item_source(item->source, &rest.quals, needed);
	stage_filter(right, take_quals(&rest.quals, right->defined, false), needed);
	rest.quals = join_subqueries_below(stage, right, rest.quals, needed);
	join_stages(stage, right, &rest, needed);
}

void
stage_join(Stage *stage, Logical *source, JoinType type, List *quals, const Bitmapset *needed)
{
	stage_join_item(stage, join_item_make(type, source, quals), needed);
}

/* One that is not followed, and so must be looked up for each row */
static bool
reads_other_table(const Logical *rel)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, logical_children(rel))
	{
		if (reads_other_table(lfirst(cell)))
			return true;
	}
	return rel->kind == LOGICAL_GENERATOR &&
		   reads_relation(((RangeTblEntry *) rel->detail)->subquery);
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
	if (reads_stream(source) || (!reads_other_table(source) && (source->kind != LOGICAL_GENERATOR ||
																expr_subqueries(quals) != NIL)))
		stage_attach(stage, join_item_make(item->type, source, quals), NIL, joiner->needed);
	else if (source->kind != LOGICAL_GENERATOR)
		refuse_with_hint("an outer join to a join of tables that it does not follow",
						 "Write the join of those tables as a subquery.");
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

	if (item->type != JOIN_INNER || item->source->kind != LOGICAL_GENERATOR)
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

	/* A chain derives each join's left store from the join below, with no Once between them. */
	if (planner_state->recursion != NULL)
		return false;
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

static void
join_pair(Joiner *joiner, Stage *left, int place)
{
	Stage *right = list_nth(joiner->stages, place);

	joiner->stages = list_delete_nth_cell(joiner->stages, place);
	plan_symmetric_join(left, right, JOIN_INNER,
						take_quals(&joiner->quals, bms_union(left->defined, right->defined), true),
						joiner->needed);
}

/* Of the pair with that number, or -1 if it has no key */
static double
pair_rows(const Joiner *joiner, int pair)
{
	const Stage *left = list_nth(joiner->stages, pair / list_length(joiner->stages));
	const Stage *right = list_nth(joiner->stages, pair % list_length(joiner->stages));

	return expected_join_rows((Bitmapset *[]){left->defined, right->defined},
							  (double[]){left->rows, right->rows}, joiner->quals);
}

/* The smaller goes on the left, where its keys can choose the rows of the right. */
static int
choose_pair(const void *arg)
{
	const PairSearch *search = arg;
	List *stages = search->joiner->stages;
	int count = list_length(stages);
	double fewest = 0;
	int chosen = 0;

	for (int i = 0; i < count; i++)
	{
		for (int k = i + 1; k < count; k++)
		{
			double rows = pair_rows(search->joiner, i * count + k);
			double larger =
				Max(((Stage *) list_nth(stages, i))->rows, ((Stage *) list_nth(stages, k))->rows);

			if (rows < 0 || (chosen > 0 && rows >= fewest) ||
				(search->must_shrink && 2 * rows > larger))
				continue;
			fewest = rows;
			chosen = ((Stage *) list_nth(stages, i))->rows < larger ? i * count + k : k * count + i;
		}
	}
	return chosen;
}

static bool
join_smallest(Joiner *joiner, bool must_shrink)
{
	int count = list_length(joiner->stages);
	Stage *left;
	double rows;
	int pair;

	if (!joiner->goes_by_size || count < 2 ||
		(must_shrink && joiner->items == NIL && expr_subqueries(joiner->quals) == NIL))
		return false;
	pair = decide_once(count * count, choose_pair, &(PairSearch){joiner, must_shrink});
	if (pair / count == pair % count)
		return false;
	left = list_nth(joiner->stages, pair / count);
	rows = planner_state->options->consults_statistics ? pair_rows(joiner, pair) : 0;
	join_pair(joiner, left, pair % count);
	left->rows = rows;
	return true;
}

static bool
join_two_stages(Joiner *joiner)
{
	Stage *left = linitial(joiner->stages);
	int chosen = 1;

	if (list_length(joiner->stages) == 1)
		return false;
	for (int i = list_length(joiner->stages) - 1; i > 0; i--)
	{
		if (are_connected(joiner, left->defined, ((Stage *) list_nth(joiner->stages, i))->defined))
			chosen = i;
	}
	if (planner_state->options->format > QUERY_FORMAT_0_1)
		prefer_keys(joiner, &left, &chosen);
	join_pair(joiner, left, chosen);
	return true;
}

static void
filter_stages(Joiner *joiner, bool spares_subqueries)
{
	ListCell *cell;
	ListCell *qual;

	foreach(cell, joiner->stages)
	{
		Stage *stage = lfirst(cell);
		List *quals = take_quals(&joiner->quals, stage->defined, false);

		foreach(qual, quals)
		{
			if (!spares_subqueries || expr_subqueries(lfirst(qual)) == NIL)
				continue;
			joiner->quals = lappend(joiner->quals, lfirst(qual));
			quals = foreach_delete_current(quals, qual);
		}
		stage_filter(stage, quals, joiner->needed);
	}
}

static void
start_stage(Joiner *joiner, Logical *source)
{
	double rows = 0;
	Stage *stage;

	joiner->quals = list_concat(joiner->quals, restrictions_of(source, joiner->quals));
	if (joiner->goes_by_size && planner_state->options->consults_statistics)
		rows = source->rows = expected_rows(source, joiner->quals);
	stage = plan_item_source(source, &joiner->quals, joiner->needed);
	stage->rows = rows;
	joiner->stages = lappend(joiner->stages, stage);
}

/* Between streams, the order is that of the FROM clause, in which their bounds on time carry. */
static bool
goes_by_size(const Logical *join)
{
	int nstreams = 0;
	ListCell *cell;

	foreach(cell, join->items)
	{
		const Logical *source = ((JoinItem *) lfirst(cell))->source;

		nstreams += source->kind == LOGICAL_TABLE && is_input_stream(source->relid);
	}
	return nstreams < 2 && (joins_followed_table(join) || planner_state->result->can_start_afresh);
}

Stage *
plan_join(Logical *join, const Bitmapset *needed)
{
	Joiner joiner = {.quals = without_trivial(factored(join->quals)),
					 .needed = needed,
					 .goes_by_size = goes_by_size(join)};
	ListCell *cell;

	foreach(cell, join->items)
		joiner.needed = bms_union(joiner.needed, item_needs(lfirst(cell)));
	foreach(cell, join->items)
	{
		JoinItem *item = lfirst(cell);

		if (item->type == JOIN_INNER && bms_is_empty(item_needs(item)) &&
			reads_stream(item->source))
			start_stage(&joiner, item->source);
		else
			joiner.items = lappend(joiner.items, item);
	}
	if (joiner.stages == NIL)
		joiner.stages = list_make1(plan_first_row(join));
	do
	{
		do
			filter_stages(&joiner, joiner.goes_by_size);
		while (join_smallest(&joiner, true));
		filter_stages(&joiner, false);
	} while (attach_any(&joiner, true) || join_smallest(&joiner, false) ||
			 join_all_stages(&joiner) || join_two_stages(&joiner) || attach_any(&joiner, false));

	if (joiner.items != NIL || joiner.quals != NIL)
		elog(ERROR, "could not order the items of a join");
	return linitial(joiner.stages);
}
