/*
 * tally.c
 *	  Finds the aggregate to be tallied, and plans its signed rows.
 *
 * Each inner table of its input has a mover, which joins that table's signed
 * rows to the tables before it as they are now, and to those after it as they
 * were.  Together the movers give exactly the change in the input.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat/compat.h"
#include "plan/aggregates.h"
#include "plan/conditions.h"
#include "plan/rewrite.h"
#include "plan/tally.h"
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

/* A group keeps its key when its first row goes, so no other row may spell it otherwise. */
static bool
can_be_tallied(const Logical *rel)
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
mark_aggregate(Logical *rel, List *key_quals, Tally *tally)
{
	List *below = quals_for_input(rel, 0, key_quals);
	Logical *child = only_child(rel);
	Logical *copy = logical_copy(rel);

	check_stack_depth();
	if (child == NULL || list_length(below) != list_length(key_quals) ||
		expr_subqueries(logical_exprs(rel)) != NIL)
		return NULL;
	if (can_be_tallied(rel))
	{
		tally->aggregate = rel;
		tally->key_quals = below;
		tally->seldom_recounts = seldom_recounts(rel);
		copy->tallied = true;
		child = logical_filter(child, below);
	}
	else if ((child = mark_aggregate(child, below, tally)) == NULL)
		return NULL;

	if (rel->kind == LOGICAL_JOIN)
		copy->items = list_make1(join_item_make(JOIN_INNER, child, NIL));
	else
		copy->inputs = list_make1(child);
	return copy;
}

Tally *
find_tally(Logical *source, const Division *division)
{
	Tally *tally = palloc0(sizeof(Tally));

	tally->refill = mark_aggregate(source, division->quals, tally);
	return tally->refill ? tally : NULL;
}

Physical *
lower_tally(Lowerer *lowerer, Logical *rel, const Bitmapset *needed)
{
	Logical *input = linitial(rel->inputs);
	Bitmapset *ids =
		bms_intersect(bms_union(needed, expr_columns(logical_exprs(rel))), logical_defined(input));
	Physical *project = physical_make(PHYSICAL_PROJECT, lower_rel(lowerer, input, ids, NULL).plan);
	Physical *tally = physical_make(PHYSICAL_TALLY, project);
	ListCell *cell;

	lowerer->tallied_columns = NIL;
	for (int id = -1; (id = bms_next_member(ids, id)) >= 0;)
		lowerer->tallied_columns = lappend(lowerer->tallied_columns, column_at(id)->var);
	project->exprs = lower_exprs(lowerer, lowerer->tallied_columns);
	foreach(cell, lowerer->tallied_columns)
		bind_output(lowerer, project, lfirst_node(Var, cell)->varattno);

	tally->keys = lower_exprs(lowerer, rel->keys);
	tally->clauses = rel->clauses;
	tally->exprs = lower_exprs(lowerer, rel->exprs);
	foreach(cell, rel->columns)
		bind_output(lowerer, tally, lfirst_int(cell));
	return tally;
}

static Logical *
mover_join(const Logical *join, int changed)
{
	Logical *mover = logical_copy(join);
	ListCell *cell;

	mover->items = NIL;
	foreach(cell, join->items)
	{
		const JoinItem *item = lfirst(cell);
		Logical *table = logical_copy(item->source);

		table->as_it_was = foreach_current_index(cell) > changed;
		if (foreach_current_index(cell) == changed)
			mover->scanned = table;
		mover->items = lappend(mover->items, join_item_make(item->type, table, item->quals));
	}
	return mover;
}

static void
add_movers(Lowerer *lowerer, SynopsisPlan *plan, const Branch *branch)
{
	ListCell *cell;

	foreach(cell, branch->join->items)
	{
		const JoinItem *item = lfirst(cell);
		bool unsettled = false;

		if (item->type == JOIN_INNER)
			plan->movers = lappend(
				plan->movers,
				lower_subprogram(lowerer, mover_join(branch->join, foreach_current_index(cell)),
								 branch->exprs, true));
		else
			plan->unmoved =
				list_concat(plan->unmoved, relation_leaves(item->source->relid,
														   item->source->inherit, &unsettled));
	}
}

void
plan_movers(Lowerer *lowerer, SynopsisPlan *plan, const Tally *tally)
{
	List *outputs = tally->key_quals ? NIL : list_make1(integer_constant(0));
	List *branches = NIL;
	ListCell *cell;

	foreach(cell, tally->key_quals)
		outputs = lappend(outputs, linitial(lfirst_node(OpExpr, cell)->args));
	(void) list_branches(linitial(tally->aggregate->inputs), NIL,
						 list_concat(outputs, lowerer->tallied_columns), &branches);
	foreach(cell, branches)
		add_movers(lowerer, plan, lfirst(cell));
}
