/*
 * change_paths.c
 *	  Walks down to each table, and gathers on the way what must hold of a row
 *	  of it that matters.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat/compat.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/estimate.h"
#include "plan/algebra/rewrite.h"
#include "plan/lowering/join_order.h"
#include "plan/upkeep/change_paths.h"

/*
 * What the walk knows of any row below that matters: it joins to a row of each of these tables, and
 * the quals hold for them.
 */
typedef struct Trail
{
	List *tables;
	List *quals;
	List *key_quals;
	int nkeys;
} Trail;

static bool walk(Logical *rel, Trail trail, List **paths);

static List *
reading_only(List *quals, const Bitmapset *columns)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		if (bms_is_subset(expr_columns(lfirst(cell)), columns) &&
			expr_subqueries(lfirst(cell)) == NIL)
			kept = lappend(kept, lfirst(cell));
	}
	return kept;
}

/* Adds the tables' rows that any one row of the node is made from, or passes on. */
static Trail
with_support(Trail trail, Logical *rel)
{
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == LOGICAL_TABLE)
		trail.tables = lappend(list_copy(trail.tables), rel);
	else if (list_length(rel->inputs) == 1 && (rel->kind != LOGICAL_AGGREGATE || rel->keys != NIL))
		trail = with_support(trail, linitial(rel->inputs));
	trail.quals = list_concat_copy(trail.quals, rel->quals);
	foreach(cell, rel->items)
	{
		if (((JoinItem *) lfirst(cell))->type == JOIN_INNER)
			trail = with_support(trail, ((JoinItem *) lfirst(cell))->source);
	}
	return trail;
}

static bool
tests_for_null(List *quals)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		if (IsA(lfirst(cell), NullTest) && ((NullTest *) lfirst(cell))->nulltesttype == IS_NULL)
			return true;
	}
	return false;
}

/* NOT IN has change paths with no key, but only a row with a null follows them. */
static bool
is_narrow(const PlanMode *mode, const Logical *join)
{
	ListCell *cell;

	for_each_from(cell, order_join(mode, join, NULL, true)->steps, 1)
	{
		const JoinStep *step = lfirst(cell);

		if (step->access->keys == NIL && step->access->visited > FEW_ROWS)
			return tests_for_null(join->quals);
	}
	return true;
}

static bool
add_path(Logical *table, Trail trail, List **paths)
{
	ChangePath *path = palloc0(sizeof(ChangePath));
	Bitmapset *columns;
	ListCell *cell;

	path->join = logical_filter(table, NIL);
	path->join->scanned = table;
	foreach(cell, trail.tables)
		path->join->items =
			lappend(path->join->items, join_item_make(JOIN_INNER, lfirst(cell), NIL));
	columns = logical_defined(path->join);
	path->join->quals = reading_only(trail.quals, columns);
	foreach(cell, trail.key_quals)
		path->keys = lappend(path->keys, linitial(lfirst_node(OpExpr, cell)->args));
	*paths = lappend(*paths, path);
	return list_length(reading_only(path->keys, columns)) == trail.nkeys;
}

static bool
walk_subqueries(const void *exprs, Trail trail, List **paths)
{
	ListCell *cell;

	foreach(cell, expr_subqueries(exprs))
	{
		const Subquery *subquery = lfirst(cell);

		if (!walk(subquery->rel, trail, paths) ||
			!walk_subqueries(subquery->output, with_support(trail, subquery->rel), paths))
			return false;
	}
	return true;
}

/* Adds what holds of the join's other items wherever the given one has a row that counts. */
static Trail
with_siblings(Trail trail, const Logical *join, const JoinItem *item)
{
	List *needed = item->quals;

	trail.quals = list_concat_copy(trail.quals, join->quals);
	for (int i = list_length(join->items) - 1; i >= 0; i--)
	{
		const JoinItem *sibling = list_nth(join->items, i);

		if (sibling == item || (sibling->type != JOIN_INNER &&
								(sibling->type != JOIN_LEFT ||
								 !quals_reject_nulls(needed, logical_defined(sibling->source)))))
			continue;
		needed = list_concat_copy(needed, sibling->quals);
		trail.quals = list_concat(trail.quals, sibling->quals);
		trail = with_support(trail, sibling->source);
	}

	/*
	 * Quals above an outer or anti join may hold when the item has no row, so they cannot be asked
	 * of the changed row.
	 */
	if (item->type != JOIN_INNER)
	{
		trail.quals = quals_not_reading(trail.quals, logical_defined(item->source));
		trail.key_quals = quals_not_reading(trail.key_quals, logical_defined(item->source));
	}
	trail.quals = list_concat(trail.quals, item->quals);
	return trail;
}

static bool
walk_join(Logical *join, Trail trail, List **paths)
{
	ListCell *cell;

	foreach(cell, join->items)
	{
		const JoinItem *item = lfirst(cell);
		Trail beside = with_siblings(trail, join, item);

		if (!walk(item->source, beside, paths) ||
			!walk_subqueries(item->quals, with_support(beside, item->source), paths))
			return false;
	}
	return walk_subqueries(join->quals, with_support(trail, join), paths);
}

static bool
walk(Logical *rel, Trail trail, List **paths)
{
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == LOGICAL_TABLE)
		return add_path(rel, trail, paths);
	if (rel->kind == LOGICAL_JOIN)
		return walk_join(rel, trail, paths);
	foreach(cell, rel->inputs)
	{
		int input = foreach_current_index(cell);
		Trail below = trail;
		bool has_branches = list_length(rel->inputs) > 1;

		below.quals = quals_for_input(rel, input, trail.quals);
		below.key_quals = quals_for_input(rel, input, trail.key_quals);
		if (!walk(lfirst(cell), below, paths) ||
			!walk_subqueries(has_branches ? list_nth(rel->exprs, input) : logical_exprs(rel),
							 rel->kind == LOGICAL_LIMIT ? below : with_support(below, lfirst(cell)),
							 paths))
			return false;
	}
	return true;
}

bool
find_change_paths(Logical *rel, List *exprs, List *key_quals, List **paths)
{
	Trail trail = {NIL, NIL, key_quals, list_length(key_quals)};

	*paths = NIL;
	return walk(rel, trail, paths) && walk_subqueries(exprs, with_support(trail, rel), paths);
}

bool
change_paths_are_narrow(const PlanMode *mode, List *paths)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		if (!is_narrow(mode, ((ChangePath *) lfirst(cell))->join))
			return false;
	}
	return true;
}
