/*
 * plan_split.c
 *	  Finds the subtrees of a plan that workers can run side by side.
 *
 * Each subtree ends in a gather.  If it keeps no state, each worker reads a
 * stretch of the input.  Otherwise all its stores must have some keys in common:
 * every worker reads all the input, and a split keeps the rows whose keys are its
 * own.  No row passes from one worker to another, except up to the runner.
 */
#include "postgres.h"

#include "continuous/planning/stage.h"

/* Columns by which rows are divided among workers, and how each is hashed */
typedef struct Cut
{
	List *columns;
	List *specs;
} Cut;

static void
cut_add(Cut *cut, Var *column, KeySpec *spec)
{
	cut->columns = lappend(cut->columns, column);
	cut->specs = lappend(cut->specs, spec);
}

static bool
has_node(const Physical *node, bool (*test)(const Physical *))
{
	ListCell *cell;

	check_stack_depth();
	budget_step();
	foreach(cell, node->inputs)
	{
		if (has_node(lfirst(cell), test))
			return true;
	}
	return test(node);
}

/* A spool, of a tee or of a WITH query, and its readers must be in one process. */
static bool
is_spooled(const Physical *node)
{
	return node->kind == PHYSICAL_TEE || node->kind == PHYSICAL_OUTER_ROWS ||
		   node->kind == PHYSICAL_WITH || node->kind == PHYSICAL_WITH_READER ||
		   node->kind == PHYSICAL_ONCE || node->kind == PHYSICAL_RECURSION;
}

/* Two workers that both ran it might not see the same rows. */
static bool
may_differ(const Physical *node)
{
	return keeps_rows(node) || node->kind == PHYSICAL_STOCK || is_spooled(node) ||
		   !is_timeless(flow_exprs(node));
}

/* Does it do more than it would cost to send its rows to the runner? */
static bool
earns_a_gather(const Physical *node)
{
	return keeps_rows(node) || node->kind == PHYSICAL_STOCK || node->kind == PHYSICAL_SELECT ||
		   node->kind == PHYSICAL_AGGREGATE;
}

static int
place_of(List *columns, const Var *column)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (lfirst_int(cell) == column->varattno)
			return foreach_current_index(cell);
	}
	return -1;
}

static int
key_place(const Shape *shape, const Var *column, const KeySpec *spec)
{
	for (int k = 0; k < list_length(shape->keys); k++)
	{
		if (list_nth_node(Var, shape->keys, k)->varattno == column->varattno &&
			key_specs_share_codes(list_nth(shape->specs, k), spec))
			return k;
	}
	return -1;
}

static bool
trace_key(const Physical *node, int side, Var *column, KeySpec *spec, Cut *below)
{
	const Shape *shapes = as_flow(node)->shapes;
	int k = key_place(&shapes[LEFT], column, spec);

	/* An outer join's right key is null in rows of any share. */
	if (k < 0 && list_length(node->inputs) == 2 && as_symmetric_join(node)->join_type == JOIN_INNER)
		k = key_place(&shapes[RIGHT], column, spec);
	if (k >= 0)
		cut_add(below, list_nth(shapes[side].keys, k), list_nth(shapes[side].specs, k));
	return k >= 0;
}

/*
 * Finds the column of that input which hashes to the same worker as the node's column does, and
 * adds it to "below".  Returns false if there is none.
 */
static bool
trace_column(const Physical *node, int side, Var *column, KeySpec *spec, Cut *below)
{
	int place = place_of(node->columns, column);
	Node *source = (Node *) column;

	if (node->kind == PHYSICAL_TEMPORAL_FILTER)
		source = as_temporal_filter(node)->bound == NULL ? source : NULL;
	else if (is_spooled(node) || node->kind == PHYSICAL_LAST_SEEN ||
			 node->kind == PHYSICAL_MIRROR || node->kind == PHYSICAL_FETCH)
		source = NULL;
	else if (keeps_rows(node))
		return trace_key(node, side, column, spec, below);
	else if (node->kind == PHYSICAL_HOP)
		source = as_flow(node)->number != column->varattno ? source : NULL;
	else if (node->kind == PHYSICAL_PROJECT && place >= 0)
		source = list_nth(as_project(node)->exprs, place);
	else if (node->kind == PHYSICAL_UNION)
		source = list_nth(list_nth(as_union(node)->input_exprs, side), place);
	else if (node->kind == PHYSICAL_AGGREGATE)
		source = list_member(as_aggregate(node)->keys, column) ? source : NULL;
	else if (node->kind == PHYSICAL_STOCK)
		source = bms_is_member(column->varattno, expr_columns(as_stock(node)->input_exprs)) ?
					 source :
					 NULL;
	if (source == NULL || !IsA(source, Var))
		return false;
	cut_add(below, (Var *) source, spec);
	return true;
}

static bool
trace_cut(const Physical *node, int side, const Cut *cut, Cut *below)
{
	*below = (Cut){0};
	for (int i = 0; i < list_length(cut->columns); i++)
	{
		if (!trace_column(node, side, list_nth(cut->columns, i), list_nth(cut->specs, i), below))
			return false;
	}
	return true;
}

/* NULL if a column's own collation would not hash it as the cut does */
static Physical *
make_split(Physical *input, const Cut *cut)
{
	SplitPlan *split = physical_make(PHYSICAL_SPLIT, input);

	split->keys = cut->columns;
	for (int i = 0; i < list_length(cut->columns); i++)
	{
		const KeySpec *wanted = list_nth(cut->specs, i);
		KeySpec spec;

		split->clauses = lappend(split->clauses, key_group_clause(wanted));
		if (!key_spec_for_group(&spec, list_nth(cut->columns, i), llast(split->clauses)) ||
			!key_specs_share_codes(&spec, wanted))
			return NULL;
	}
	return &split->physical;
}

static bool can_cut(Physical *node, const Cut *cut);

static bool
can_cut_inputs(Physical *node, const Cut *cut)
{
	ListCell *cell;
	Cut below;

	check_stack_depth();
	foreach(cell, node->inputs)
	{
		if (!trace_cut(node, foreach_current_index(cell), cut, &below) ||
			!can_cut(lfirst(cell), &below))
			return false;
	}
	return node->inputs != NIL;
}

/* Can each worker get just the node's rows of its own keys? */
static bool
can_cut(Physical *node, const Cut *cut)
{
	return can_cut_inputs(node, cut) ||
		   (!has_node(node, may_differ) && make_split(node, cut) != NULL);
}

static void
split_shape(Shape *shape, const Cut *cut)
{
	shape->split = cut->columns;
	shape->split_specs = cut->specs;
}

/* The splits go as low as they can. */
static Physical *
apply_cut(Physical *node, const Cut *cut)
{
	ListCell *cell;
	Cut below = {0};

	if (!can_cut_inputs(node, cut))
		return make_split(node, cut);
	foreach(cell, node->inputs)
	{
		(void) trace_cut(node, foreach_current_index(cell), cut, &below);
		if (keeps_rows(node))
			split_shape(&as_flow(node)->shapes[foreach_current_index(cell)], &below);
		lfirst(cell) = apply_cut(lfirst(cell), &below);
	}
	foreach(cell, node->kind == PHYSICAL_GROUP ? as_group(node)->calls : NIL)
		split_shape(&((GroupCall *) lfirst(cell))->shape, &below);
	return node;
}

/* The keys of the nearest stores, of those that the node's own rows show */
static void
find_candidates(const Physical *node, const Bitmapset *shown, Cut *plain, Cut *clocks)
{
	while (node->inputs != NIL && (!keeps_rows(node) || node->kind == PHYSICAL_TEMPORAL_FILTER))
		node = linitial(node->inputs);
	for (int side = 0; side < list_length(node->inputs); side++)
	{
		const Shape *shape = &as_flow(node)->shapes[side];

		for (int k = 0; k < list_length(shape->keys); k++)
		{
			Var *key = list_nth(shape->keys, k);

			if (shown == NULL ? side == LEFT : bms_is_member(key->varattno, shown))
				cut_add(equal(key, shape->clock) ? clocks : plain, key, list_nth(shape->specs, k));
		}
	}
}

/* All the keys spread rows best, but one alone is hashed sooner. */
static Cut
chosen_key(Cut all)
{
	List *numbers = NIL;
	int chosen;

	for (int i = 1; list_length(all.columns) > 1 && i <= list_length(all.columns); i++)
		numbers = lappend_int(numbers, i);
	if ((chosen = choose_number(planner_state->choices, RULES_KEY, 0, numbers, 0)) == 0)
		return all;
	return (Cut){list_make1(list_nth(all.columns, chosen - 1)),
				 list_make1(list_nth(all.specs, chosen - 1))};
}

bool
state_stays_in_runner(void)
{
	return choose_number(planner_state->choices, RULES_PLACEMENT, 0, list_make1_int(1), 0) == 1;
}

/*
 * A window is the last choice of key, since few are open at a time.  NULL for "shown" allows any
 * key.
 */
static Cut
choose_cut(Physical *node, const Bitmapset *shown)
{
	Cut candidates[2] = {0};
	Cut chosen = {0};

	if (state_stays_in_runner())
		return chosen;
	find_candidates(node, shown, &candidates[0], &candidates[1]);
	for (const Cut *from = candidates; from < candidates + 2 && chosen.columns == NIL; from++)
	{
		for (int i = 0; i < Min(list_length(from->columns), MAX_KEY_COLUMNS); i++)
		{
			Cut single = {list_make1(list_nth(from->columns, i)),
						  list_make1(list_nth(from->specs, i))};

			if (can_cut(node, &single))
				cut_add(&chosen, linitial(single.columns), linitial(single.specs));
		}
	}
	return chosen_key(chosen);
}

/*
 * Can workers give the node's rows between them, in any way?  "outputs" are the result's columns,
 * which are all that the temporal filter of a final result is sure to store.
 */
static bool
divide(Physical *node, const Bitmapset *outputs, bool applies)
{
	ListCell *cell;

	check_stack_depth();
	if (is_spooled(node))
		return false;
	if (keeps_rows(node))
	{
		Cut cut = choose_cut(node, node->kind == PHYSICAL_TEMPORAL_FILTER ? outputs : NULL);

		if (applies)
			(void) apply_cut(node, &cut);
		return cut.columns != NIL;
	}
	if (node->kind == PHYSICAL_SOURCE)
	{
		as_source(node)->is_divided = applies;
		return !as_source(node)->is_signed;
	}
	foreach(cell, node->inputs)
	{
		if (!divide(lfirst(cell), outputs, applies))
			return false;
	}
	return true;
}

static Physical *
add_gather(QueryPlan *plan, Physical *node)
{
	Stage stage = {.plan = node};

	(void) stage_add(&stage, sizeof(FlowPlan), "Gather", PHYSICAL_GATHER);
	plan->can_split = true;
	plan->splits_state |= has_node(node, keeps_rows);
	return stage.plan;
}

static void
gather_inputs(QueryPlan *plan, Physical *node, const Bitmapset *outputs)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, node->inputs)
	{
		/* A store that is derived must be in the process that has what it is derived from. */
		bool derives = node->kind == PHYSICAL_SYMMETRIC_JOIN &&
					   as_symmetric_join(node)->derives_left && foreach_current_index(cell) == LEFT;

		if (!derives && has_node(lfirst(cell), earns_a_gather) &&
			divide(lfirst(cell), outputs, false) && divide(lfirst(cell), outputs, true))
			lfirst(cell) = add_gather(plan, lfirst(cell));
		else
			gather_inputs(plan, lfirst(cell), outputs);
	}
}

/*
 * The root's changes are consolidated.  Each worker can do that alone if rows of different shares
 * are never the same, and the result has no unique index, which would need all removals before any
 * insertion.
 */
static bool
divide_root(Physical *root, const Bitmapset *outputs, bool result_is_stream)
{
	Cut cut;

	if (root->kind != PHYSICAL_CONSOLIDATE)
		return (result_is_stream || has_node(root, earns_a_gather)) &&
			   divide(root, outputs, false) && divide(root, outputs, true);
	cut = choose_cut(root, outputs);
	return result_is_stream && cut.columns != NIL && apply_cut(root, &cut) != NULL;
}

void
plan_split(QueryPlan *plan, bool result_is_stream)
{
	Program *program = plan->program;
	const Bitmapset *outputs = vectors_used(program, program->outputs);

	if (divide_root(program->root, outputs, result_is_stream))
		program->root = add_gather(plan, program->root);
	else
		gather_inputs(plan, program->root, outputs);
	plan->heavy = plan->splits_state ? chosen_values(planner_state->choices, RULES_HEAVY, 0) : NIL;
	if (plan->can_split &&
		choose_number(planner_state->choices, RULES_WORKERS, 0, list_make1_int(1), 0) == 1)
		plan->can_split = false;
}
