/*
 * lower.c
 *	  Lowers each kind of logical node, joins aside, to operators.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/rewrite.h"
#include "plan/lowering/filter_order.h"
#include "plan/lowering/join_order.h"
#include "plan/lowering/lower.h"
#include "storage/table_version.h"

static Lowered
unordered(Physical *plan)
{
	return (Lowered){plan, false};
}

static Lowered
lower_input(Lowerer *lowerer, const Logical *rel, const Bitmapset *needed, const OrderHint *hint)
{
	return lower_rel(lowerer, linitial(rel->inputs),
					 bms_union(needed, expr_columns(logical_exprs(rel))), hint);
}

Physical *
lower_select(Lowerer *lowerer, Physical *input, List *quals)
{
	SelectPlan *select;

	if (quals == NIL)
		return input;
	select = physical_make(PHYSICAL_SELECT, input);
	select->quals = lower_exprs(lowerer, order_filters(lowerer->mode.choices, quals));
	return &select->physical;
}

/* Partitions made before and after a DROP COLUMN number their attributes differently. */
static List *
leaf_attributes(const Logical *table, Oid leaf, List *ids)
{
	List *attributes = list_make1_oid(leaf);
	ListCell *cell;

	foreach(cell, ids)
	{
		int attno = lfirst_int(cell) - table->first_column;

		if (attno > 0 && leaf != table->relid)
			attno = get_attnum(leaf, column_at(lfirst_int(cell))->name);
		attributes = lappend_oid(attributes, attno);
	}
	return attributes;
}

static Physical *
lower_scan(Lowerer *lowerer, const Logical *table, const Bitmapset *needed)
{
	ScanPlan *scan = physical_make(PHYSICAL_SCAN, NULL);
	List *ids = NIL;
	bool unsettled = false;
	ListCell *cell;

	foreach(cell, table->columns)
	{
		if (!bms_is_member(lfirst_int(cell), needed))
			continue;
		ids = lappend_int(ids, lfirst_int(cell));
		bind_output(lowerer, &scan->physical, lfirst_int(cell));
	}
	foreach(cell, relation_leaves(table->relid, table->inherit, &unsettled))
		scan->leaves = lappend(scan->leaves, leaf_attributes(table, lfirst_oid(cell), ids));
	return &scan->physical;
}

static Lowered
lower_project(Lowerer *lowerer, const Logical *rel, const Bitmapset *needed, const OrderHint *hint)
{
	Lowered input = lower_input(lowerer, rel, needed, hint);
	ListCell *column;
	ListCell *expr;

	forboth(column, rel->columns, expr, rel->exprs)
		bind_column(lfirst_int(column), (Binding){.definition = lfirst(expr)});
	return input;
}

bool
has_native_grouping(const Logical *rel)
{
	KeySpec key;
	ListCell *cell;

	foreach(cell, rel->keys)
	{
		if (!key_spec_for_group(&key, lfirst(cell),
								list_nth(rel->clauses, foreach_current_index(cell))))
			return false;
	}

	/* Others may expect the stock node's state, and it checks their owners' privileges. */
	foreach(cell, rel->exprs)
	{
		if (lfirst_node(Aggref, cell)->aggkind != AGGKIND_NORMAL ||
			lfirst_node(Aggref, cell)->aggfnoid >= FirstGenbkiObjectId)
			return false;
	}
	return list_length(rel->keys) <= MAX_KEY_COLUMNS;
}

/* Computes the aggregates of all keys at time 0 if it can, so that a request only looks one up. */
static Logical *
lift_parameters(const PlanMode *mode, const Logical *aggregate)
{
	List *probes = NIL;
	Logical *lifted = lift_keys(aggregate, &probes);

	if (lifted == NULL || !is_precomputable(mode, lifted))
		return NULL;
	return probe_lifted(aggregate, lifted, probes);
}

static Lowered
lower_aggregate(Lowerer *lowerer, Logical *rel, const Bitmapset *needed, const OrderHint *hint)
{
	Logical *lifted = lowerer->scan_first ? NULL : lift_parameters(&lowerer->mode, rel);
	bool streams = rel->exprs == NIL && rel->keys != NIL && !rel->keeps_order;
	Lowered input;
	AggregatePlan *aggregate;
	ListCell *cell;

	if (lifted != NULL)
		return lower_rel(lowerer, lifted, needed, hint);
	if (!has_native_grouping(rel))
		return unordered(lower_to_stock(lowerer, rel, needed));

	/* Groups come out in the order of their first rows. */
	input = lower_input(lowerer, rel, needed, streams ? hint : NULL);
	aggregate = physical_make(PHYSICAL_AGGREGATE, input.plan);
	aggregate->keys = lower_exprs(lowerer, rel->keys);
	aggregate->clauses = rel->clauses;
	aggregate->calls = lower_exprs(lowerer, rel->exprs);
	foreach(cell, rel->columns)
		bind_output(lowerer, &aggregate->physical, lfirst_int(cell));
	return (Lowered){&aggregate->physical, input.meets_hint};
}

/* The projection gives the input the same columns as the delta queries will. */
static Physical *
lower_saved_aggregate(Lowerer *lowerer, Logical *rel, const Bitmapset *needed)
{
	Logical *input = linitial(rel->inputs);
	Bitmapset *ids =
		bms_intersect(bms_union(needed, expr_columns(logical_exprs(rel))), logical_defined(input));
	ProjectPlan *project =
		physical_make(PHYSICAL_PROJECT, lower_rel(lowerer, input, ids, NULL).plan);
	AggregatePlan *aggregate = physical_make(PHYSICAL_SAVED_AGGREGATE, &project->physical);
	ListCell *cell;

	lowerer->saved_columns = NIL;
	for (int id = -1; (id = bms_next_member(ids, id)) >= 0;)
		lowerer->saved_columns = lappend(lowerer->saved_columns, column_at(id)->var);
	project->exprs = lower_exprs(lowerer, lowerer->saved_columns);
	foreach(cell, lowerer->saved_columns)
		bind_output(lowerer, &project->physical, lfirst_node(Var, cell)->varattno);

	aggregate->keys = lower_exprs(lowerer, rel->keys);
	aggregate->clauses = rel->clauses;
	aggregate->calls = lower_exprs(lowerer, rel->exprs);
	foreach(cell, rel->columns)
		bind_output(lowerer, &aggregate->physical, lfirst_int(cell));
	return &aggregate->physical;
}

static Physical *
lower_sort(Lowerer *lowerer, const Logical *rel, const Bitmapset *needed, bool limited)
{
	OrderHint hint = {rel->keys, rel->clauses, limited};
	Lowered input = lower_input(lowerer, rel, needed, &hint);
	SortPlan *sort;

	if (input.meets_hint)
		return input.plan;
	sort = physical_make(PHYSICAL_SORT, input.plan);
	sort->keys = lower_exprs(lowerer, rel->keys);
	sort->clauses = rel->clauses;
	return &sort->physical;
}

static Physical *
lower_limit(Lowerer *lowerer, const Logical *rel, const Bitmapset *needed)
{
	const Logical *input = linitial(rel->inputs);
	LimitPlan *limit;

	if (input->kind == LOGICAL_SORT)
		limit = physical_make(PHYSICAL_LIMIT,
							  lower_sort(lowerer, input, needed, lsecond(rel->exprs) != NULL));
	else
		limit = physical_make(PHYSICAL_LIMIT, lower_input(lowerer, rel, needed, NULL).plan);
	limit->offset = lower_expr(lowerer, linitial(rel->exprs));
	limit->count = lower_expr(lowerer, lsecond(rel->exprs));
	limit->keys = lower_exprs(lowerer, rel->keys);
	limit->clauses = rel->clauses;
	return &limit->physical;
}

static bool
starts_with_order(const Logical *rel, const OrderHint *hint)
{
	if (hint == NULL || list_length(hint->keys) > list_length(rel->keys))
		return false;
	for (int i = 0; i < list_length(hint->keys); i++)
	{
		const SortGroupClause *wanted = list_nth(hint->clauses, i);
		const SortGroupClause *given = list_nth(rel->clauses, i);

		if (!equal(list_nth(hint->keys, i), list_nth(rel->keys, i)) ||
			wanted->sortop != given->sortop || wanted->nulls_first != given->nulls_first)
			return false;
	}
	return true;
}

/* With one window clause weir does the sort, since a synopsis's order may save it. */
static Lowered
lower_window(Lowerer *lowerer, Logical *rel, const Bitmapset *needed, const OrderHint *hint)
{
	bool presorted = list_length((List *) rel->detail) == 1 && rel->keys != NIL;
	Logical *sort = logical_make(LOGICAL_SORT, linitial(rel->inputs));
	Physical *plan;
	ListCell *cell;

	foreach(cell, rel->clauses)
		presorted &= OidIsValid(lfirst_node(SortGroupClause, cell)->sortop);
	if (presorted)
	{
		sort->keys = rel->keys;
		sort->clauses = rel->clauses;
		rel = logical_copy(rel);
		rel->inputs = list_make1(sort);
	}
	plan = lower_to_stock(lowerer, rel, needed);
	as_stock(plan)->presorted = presorted;
	return (Lowered){plan, presorted && starts_with_order(rel, hint)};
}

/* Lowers each branch with its list of outputs, and makes their union produce "columns". */
Lowered
lower_branches(Lowerer *lowerer, List *branches, List *outputs, List *columns,
			   const OrderHint *hint)
{
	UnionPlan *both = physical_make(PHYSICAL_UNION, NULL);
	Lowered result = {&both->physical, hint != NULL};
	ListCell *branch;
	ListCell *exprs;

	forboth(branch, branches, exprs, outputs)
	{
		Lowered input = lower_rel(lowerer, lfirst(branch), expr_columns(lfirst(exprs)), hint);

		/* If the union as a whole must be sorted, no harm is done by a sorted branch. */
		result.meets_hint &= input.meets_hint;
		result.plan->inputs = lappend(result.plan->inputs, input.plan);
		both->input_exprs = lappend(both->input_exprs, lower_exprs(lowerer, lfirst(exprs)));
	}
	foreach(branch, columns)
		bind_output(lowerer, result.plan, lfirst_int(branch));
	return result;
}

/*
 * Such a limit only reads the start of a sorted synopsis.  Storing its result would save nothing,
 * since upkeep would need that synopsis too.
 */
static bool
limits_one_synopsis(const Logical *rel)
{
	const Logical *below = rel->kind == LOGICAL_LIMIT ? linitial(rel->inputs) : NULL;

	if (below == NULL || below->kind != LOGICAL_SORT)
		return false;
	below = linitial(below->inputs);
	return below->kind == LOGICAL_AGGREGATE || list_length(below->items) == 1;
}

Lowered
lower_rel(Lowerer *lowerer, Logical *rel, const Bitmapset *needed, const OrderHint *hint)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	/* What no parameter affects is computed once, and only read at each request. */
	if (!lowerer->scan_first && rel->kind != LOGICAL_JOIN && rel->kind != LOGICAL_SORT &&
		is_precomputable(&lowerer->mode, rel) && !limits_one_synopsis(rel))
		rel = logical_filter(rel, NIL);

	switch (rel->kind)
	{
		case LOGICAL_TABLE:
			return unordered(lower_scan(lowerer, rel, needed));
		case LOGICAL_JOIN:
			return lower_join(lowerer, rel, needed, hint);
		case LOGICAL_PROJECT:
			return lower_project(lowerer, rel, needed, hint);
		case LOGICAL_AGGREGATE:
			if (rel->saves_states)
				return unordered(lower_saved_aggregate(lowerer, rel, needed));
			return lower_aggregate(lowerer, rel, needed, hint);
		case LOGICAL_WINDOW:
			return lower_window(lowerer, rel, needed, hint);
		case LOGICAL_SORT:
			return unordered(lower_sort(lowerer, rel, needed, false));
		case LOGICAL_LIMIT:
			return unordered(lower_limit(lowerer, rel, needed));
		case LOGICAL_UNION:
			return lower_branches(lowerer, rel->inputs, rel->exprs, rel->columns, NULL);
		default:
			return unordered(lower_to_stock(lowerer, rel, needed));
	}
}

Subprogram *
lower_subprogram(Lowerer *lowerer, Logical *rel, List *outputs, bool scan_first)
{
	Subprogram *subprogram = palloc0(sizeof(Subprogram));

	lowerer->scan_first = scan_first;
	lowerer->or_splits = 0;
	subprogram->root = lower_rel(lowerer, rel, expr_columns(outputs), NULL).plan;
	subprogram->outputs = lower_exprs(lowerer, outputs);
	return subprogram;
}

Lowerer *
lower_program(const PlanMode *mode, Logical *rel, List *outputs, bool at_time_zero)
{
	Program *program = palloc0(sizeof(Program));
	Lowerer *lowerer = palloc(sizeof(Lowerer));

	*lowerer = (Lowerer){.mode = *mode, .program = program, .scan_first = at_time_zero};
	program->nparameters = at_time_zero ? 0 : statement->nparameters;
	for (int id = 1; id <= program->nparameters; id++)
	{
		Var *scalar = program_add_column(program, COLUMN_SCALAR, (Node *) column_at(id)->var);

		bind_column(id, (Binding){.lowered = (Expr *) scalar});
	}
	program->root = lower_rel(lowerer, rel, expr_columns(outputs), NULL).plan;
	program->outputs = lower_exprs(lowerer, outputs);
	program->nown_columns = list_length(program->columns);
	return lowerer;
}
