/*
 * plan_top.c
 *	  Plans what keeps only the first rows: LIMIT, DISTINCT ON and top-n by rank.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "optimizer/optimizer.h"

#include "continuous/planning/stage.h"
#include "continuous/time/state_ttl.h"
#include "plan/algebra/conditions.h"
#include "plan/matching/sites.h"

int64
constant_count(const Node *expr)
{
	const Const *count = (Const *) eval_const_expressions(NULL, unconstify(Node *, expr));

	if (count == NULL || !IsA(count, Const) || count->constisnull ||
		!is_integer_type(count->consttype))
		return -1;
	return Max(Min(datum_word(count->constvalue, count->constlen), MAX_COUNT), -1);
}

Shape
ordered_shape(Stage *stage, const Logical *keyed, const Logical *sorted, List **clocks,
			  const Bitmapset *needed)
{
	List *both = stage_repeatable(
		stage, list_make2(keyed ? keyed->keys : NIL, sorted ? sorted->keys : NIL), needed);
	Shape shape = {0};
	ListCell *cell;

	for (int i = 0; keyed != NULL && i < list_length(keyed->keys); i++)
		shape_add_key(stage, &shape, list_nth(linitial(both), i), list_nth(keyed->clauses, i),
					  clocks);
	foreach(cell, (List *) lsecond(both))
	{
		if (sorted != NULL && !list_member(linitial(both), lfirst(cell)))
			shape_add_order(stage, &shape, lfirst(cell),
							list_nth(sorted->clauses, foreach_current_index(cell)));
	}
	return shape;
}

static TopPlan *
add_top(Stage *stage, const Logical *keyed, const Logical *sorted, int64 limit,
		const Bitmapset *needed)
{
	List *clocks = NIL;
	Shape shape = ordered_shape(stage, keyed, sorted, &clocks, needed);
	TopPlan *top = stage_add(stage, sizeof(TopPlan), "Top", PHYSICAL_TOP);

	top->flow.shapes[0] = shape;
	top->limit = limit;
	top->only_adds = stage->only_adds;
	if (stage->only_adds)
		plan_forgetting(&top->flow);
	stage->only_adds = false;
	stage->is_consolidated = false;
	stage->clocks = clocks;
	return top;
}

/* LIMIT ALL is a null. */
static bool
is_absent(Node *count)
{
	count = eval_const_expressions(NULL, count);
	return count == NULL || (IsA(count, Const) && ((Const *) count)->constisnull);
}

static void
skip_first_rows(Stage *stage, const Logical *keyed, const Logical *sorted, int64 count,
				const Bitmapset *needed)
{
	if (count == 0)
		return;

	/* No row may be forgotten for being past the limit. */
	stage->only_adds = false;
	add_top(stage, keyed, sorted, count, needed)->gives_the_rest = true;
	as_flow(stage->plan)->name = "Offset";
	stage_consolidate(stage);
}

Stage *
plan_first_rows(Logical *rel, const Bitmapset *needed)
{
	Logical *input = linitial(rel->inputs);

	/* DISTINCT ON takes over its query's ORDER BY. */
	const Logical *sort = sort_below(input->keeps_order ? input : rel);
	Stage *stage = plan_rel(input, needed);
	Logical partition = {.keys = rel->partition, .clauses = rel->partition_clauses};
	int64 skipped;
	int64 count;
	TopPlan *top;

	if (rel->kind == LOGICAL_AGGREGATE)
	{
		(void) add_top(stage, rel, sort, 1, needed);
		return stage;
	}
	skipped = is_absent(linitial(rel->exprs)) ? 0 : constant_count(linitial(rel->exprs));
	count = is_absent(lsecond(rel->exprs)) ? 0 : constant_count(lsecond(rel->exprs));
	if (skipped < 0 || count < 0)
		refuse_with_hint("a LIMIT or an OFFSET that is negative, or not a constant",
						 "Number the rows with row_number() in a subquery, and compare that.");
	if (rel->keys != NIL && skipped > 0)
		refuse_with_hint(
			"both OFFSET and WITH TIES",
			"Number the rows with row_number() and rank() in a subquery, and compare those.");
	if (is_absent(lsecond(rel->exprs)))
	{
		skip_first_rows(stage, &partition, sort, skipped, needed);
		return stage;
	}
	top = add_top(stage, &partition, rel->keys != NIL ? rel : sort, skipped + count, needed);
	top->skipped = skipped;
	top->ranking = rel->keys != NIL ? RANKING_RANK : RANKING_ROW_NUMBER;
	return stage;
}

Logical *
keys_named(const Logical *window, List *clauses)
{
	Logical *named = logical_make(LOGICAL_WINDOW, NULL);
	ListCell *cell;

	foreach(cell, named->clauses = clauses)
	{
		int i = 0;

		while (list_nth_node(SortGroupClause, window->clauses, i)->tleSortGroupRef !=
			   lfirst_node(SortGroupClause, cell)->tleSortGroupRef)
			i++;
		named->keys = lappend(named->keys, list_nth(window->keys, i));
	}
	return named;
}

/*
 * The greatest rank that the qual lets through, or -1.  Sets *is_all if the qual means only that
 * limit.
 */
static int64
rank_limit(Expr *qual, int column, bool *is_all)
{
	Comparison comparison;
	List *meanings;
	int strategy;
	int64 bound;

	if (!as_comparison(qual, bms_make_singleton(column), &comparison) || comparison.is_list ||
		expr_as_column(comparison.stored) != column ||
		(meanings = btree_meanings(comparison.opno)) == NIL ||
		(bound = constant_count((Node *) comparison.value)) < 0)
		return -1;
	strategy = ((BtreeMeaning *) linitial(meanings))->strategy;
	*is_all = strategy != BTEqualStrategyNumber || bound == 1;
	return strategy > BTEqualStrategyNumber ? -1 : bound - (strategy == BTLessStrategyNumber);
}

const WindowClause *
window_clause_of(const Logical *window, const WindowFunc *call)
{
	ListCell *cell;

	foreach(cell, (List *) window->detail)
	{
		if (lfirst_node(WindowClause, cell)->winref == call->winref)
			return lfirst(cell);
	}
	elog(ERROR, "could not find window %u", call->winref);
	pg_unreachable();
}

Stage *
plan_ranking(Logical *window, List **quals, const Bitmapset *needed)
{
	const WindowFunc *call = list_length(window->exprs) == 1 ? linitial(window->exprs) : NULL;
	Ranking ranking = ranking_of(call ? call->winfnoid : InvalidOid);
	ListCell *cell;

	foreach(cell, call != NULL && ranking != RANKINGS ? *quals : NIL)
	{
		const WindowClause *clause = window_clause_of(window, call);
		bool is_all = false;
		int64 limit = rank_limit(lfirst(cell), linitial_int(window->columns), &is_all);
		Logical *sorted = keys_named(window, clause->orderClause);
		const Logical *ties = sort_below(window);
		Stage *stage;
		TopPlan *top;

		if (limit < 0)
			continue;
		if (is_all)
			*quals = list_delete_cell(*quals, cell);
		if (ties != NULL)
		{
			sorted->keys = list_concat_copy(sorted->keys, ties->keys);
			sorted->clauses = list_concat_copy(sorted->clauses, ties->clauses);
		}
		needed = bms_union(needed, expr_columns(list_make2(window->keys, sorted->keys)));
		stage = plan_rel(linitial(window->inputs), needed);
		top = add_top(stage, keys_named(window, clause->partitionClause), sorted, limit, needed);
		top->ranking = ranking;
		top->flow.number = linitial_int(window->columns);
		stage->defined = bms_add_member(stage->defined, top->flow.number);
		return stage;
	}
	return NULL;
}
