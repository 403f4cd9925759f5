/*
 * delta_queries.c
 *	  Finds the aggregate whose states are saved, and plans its signed rows.
 *
 * Each inner table of its input has a delta query, which joins that table's signed
 * rows to the tables before it as they are now, and to those after it as they
 * were.  Together the delta queries give exactly the change in the input.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat/compat.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/rewrite.h"
#include "plan/upkeep/delta_queries.h"
#include "storage/table_version.h"

/* A join of tables, and some expressions of the aggregate's input in its terms */
typedef struct Branch
{
	Logical *join;
	List *exprs;
} Branch;

static Logical *
only_child(const Logical *rel)
{
	const JoinItem *item = list_length(rel->items) == 1 ? linitial(rel->items) : NULL;

	if (item != NULL)
		return item->type == JOIN_INNER ? item->source : NULL;
	return list_length(rel->inputs) == 1 ? linitial(rel->inputs) : NULL;
}

static bool
joins_tables_only(const Logical *join)
{
	bool has_inner = false;
	ListCell *cell;

	foreach(cell, join->items)
	{
		if (((JoinItem *) lfirst(cell))->source->kind != LOGICAL_TABLE)
			return false;
		has_inner |= ((JoinItem *) lfirst(cell))->type == JOIN_INNER;
	}
	return has_inner;
}

/* Returns false unless the node's rows are just those of some joins of tables. */
static bool
list_branches(Logical *rel, List *quals, List *exprs, List **branches)
{
	ListCell *cell;

	check_stack_depth();
	if (expr_subqueries(logical_exprs(rel)) != NIL)
		return false;
	if (joins_tables_only(rel))
	{
		Branch *branch = palloc(sizeof(Branch));

		*branch = (Branch){logical_filter(rel, quals), exprs};
		*branches = lappend(*branches, branch);
		return true;
	}
	if (rel->kind == LOGICAL_JOIN)
		return only_child(rel) != NULL &&
			   list_branches(only_child(rel), list_concat_copy(quals, rel->quals), exprs, branches);
	if (rel->kind != LOGICAL_UNION)
		return false;
	foreach(cell, rel->inputs)
	{
		List *own = list_nth(rel->exprs, foreach_current_index(cell));

		if (!list_branches(lfirst(cell), (List *) substitute_columns(quals, rel->columns, own),
						   (List *) substitute_columns(exprs, rel->columns, own), branches))
			return false;
	}
	return true;
}

/* A group keeps its key when its first row goes, so equal keys must be identical. */
static bool
can_save_states(const Logical *rel)
{
	List *branches = NIL;
	ListCell *cell;

	if (rel->kind != LOGICAL_AGGREGATE || rel->keeps_order || !has_native_grouping(rel))
		return false;
	foreach(cell, rel->keys)
	{
		if (!equal_means_identical(lfirst(cell)))
			return false;
	}
	foreach(cell, rel->exprs)
	{
		if (aggregate_state_plan(lfirst(cell), true).kind == STATE_NONE)
			return false;
	}
	return list_branches(linitial(rel->inputs), NIL, NIL, &branches);
}

static bool
seldom_recounts(const Logical *rel)
{
	List *branches = NIL;
	ListCell *cell;
	ListCell *item;

	(void) list_branches(linitial(rel->inputs), NIL, NIL, &branches);
	foreach(cell, branches)
	{
		foreach(item, ((Branch *) lfirst(cell))->join->items)
		{
			if (((JoinItem *) lfirst(item))->type != JOIN_INNER)
				return false;
		}
	}
	return true;
}

/* Copies the nodes down to the aggregate, and puts the quals below it. */
static Logical *
copy_with_saved_aggregate(Logical *rel, List *key_quals, SavedAggregate *saved)
{
	List *below = quals_for_input(rel, 0, key_quals);
	Logical *child = only_child(rel);
	Logical *copy = logical_copy(rel);

	check_stack_depth();
	if (child == NULL || list_length(below) != list_length(key_quals) ||
		expr_subqueries(logical_exprs(rel)) != NIL)
		return NULL;
	if (can_save_states(rel))
	{
		saved->aggregate = rel;
		saved->key_quals = below;
		saved->seldom_recounts = seldom_recounts(rel);
		copy->saves_states = true;
		child = logical_filter(child, below);
	}
	else if ((child = copy_with_saved_aggregate(child, below, saved)) == NULL)
		return NULL;

	if (rel->kind == LOGICAL_JOIN)
		copy->items = list_make1(join_item_make(JOIN_INNER, child, NIL));
	else
		copy->inputs = list_make1(child);
	return copy;
}

SavedAggregate *
find_saved_aggregate(Logical *source, const Division *division)
{
	SavedAggregate *saved = palloc0(sizeof(SavedAggregate));

	saved->refill = copy_with_saved_aggregate(source, division->quals, saved);
	return saved->refill ? saved : NULL;
}

static Logical *
delta_join(const Logical *join, int changed)
{
	Logical *delta = logical_copy(join);
	ListCell *cell;

	delta->items = NIL;
	foreach(cell, join->items)
	{
		const JoinItem *item = lfirst(cell);
		Logical *table = logical_copy(item->source);

		table->as_it_was = foreach_current_index(cell) > changed;
		if (foreach_current_index(cell) == changed)
			delta->scanned = table;
		delta->items = lappend(delta->items, join_item_make(item->type, table, item->quals));
	}
	return delta;
}

static void
add_delta_queries(Lowerer *lowerer, SynopsisPlan *plan, const Branch *branch)
{
	ListCell *cell;

	foreach(cell, branch->join->items)
	{
		const JoinItem *item = lfirst(cell);
		bool unsettled = false;

		if (item->type == JOIN_INNER)
			plan->delta_queries = lappend(
				plan->delta_queries,
				lower_subprogram(lowerer, delta_join(branch->join, foreach_current_index(cell)),
								 branch->exprs, true));
		else
			plan->without_delta = list_concat(
				plan->without_delta,
				relation_leaves(item->source->relid, item->source->inherit, &unsettled));
	}
}

void
plan_delta_queries(Lowerer *lowerer, SynopsisPlan *plan, const SavedAggregate *saved)
{
	List *outputs = saved->key_quals ? NIL : list_make1(integer_constant(0));
	List *branches = NIL;
	ListCell *cell;

	foreach(cell, saved->key_quals)
		outputs = lappend(outputs, linitial(lfirst_node(OpExpr, cell)->args));
	(void) list_branches(linitial(saved->aggregate->inputs), NIL,
						 list_concat(outputs, lowerer->saved_columns), &branches);
	foreach(cell, branches)
		add_delta_queries(lowerer, plan, lfirst(cell));
}
