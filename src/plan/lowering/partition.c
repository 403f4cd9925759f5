/*
 * partition.c
 *	  Marks the operators of a program that workers can run.
 *
 * Keys are hashed into partitions, and each worker takes a share of those.
 * All workers run the pipeline as far as its first step that gives many rows.
 * There a split keeps the rows whose next key is in the worker's partitions.
 * A merge unites the shares, after partial aggregation if that is possible.
 * When the plan relies on the order of a run, the merge has no split below it
 * and one worker does it all.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/safety.h"
#include "plan/lowering/program.h"

typedef struct Partitioner
{
	Program *program;
	int merges;

	/* For the merge being made */
	List *one_time_quals; /* on scalars alone, that the pipeline has passed */
	List *hoisted_columns;
	List *hoisted;
	Bitmapset *used_scalars;
	Bitmapset *set_scalars;
} Partitioner;

static bool tree_is_portable(Partitioner *partitioner, const Physical *plan);

static bool
find_unportable(Node *node, void *context)
{
	Partitioner *partitioner = context;
	const PlanColumn *column;

	if (node == NULL)
		return false;
	if (!node_is_portable(node))
		return true;
	if (!IsA(node, Var))
		return expression_tree_walker(node, find_unportable, context);
	column = program_column(partitioner->program, ((Var *) node)->varattno);
	return column->kind == COLUMN_SUBPLAN &&
		   (!tree_is_portable(partitioner, column->plan) ||
			find_unportable((Node *) list_make2(column->output, column->arguments), context));
}

static bool
bounds_are_portable(const Physical *plan)
{
	ListCell *cell;

	foreach(cell, plan->kind == PHYSICAL_JOIN ? as_join(plan)->bounds : NIL)
	{
		if (op_volatile(((Bound *) lfirst(cell))->opno) != PROVOLATILE_IMMUTABLE)
			return false;
	}
	return true;
}

/* The operator, and all of its inputs from "first" on */
static bool
is_portable_from(Partitioner *partitioner, const Physical *plan, int first)
{
	check_stack_depth();
	if (plan->kind == PHYSICAL_STOCK || !bounds_are_portable(plan) ||
		find_unportable(physical_exprs(plan), partitioner))
		return false;
	for (int i = first; i < list_length(plan->inputs); i++)
	{
		if (!tree_is_portable(partitioner, list_nth(plan->inputs, i)))
			return false;
	}
	return true;
}

static bool
tree_is_portable(Partitioner *partitioner, const Physical *plan)
{
	return is_portable_from(partitioner, plan, 0);
}

static bool
find_non_scalar(Node *node, void *program)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return program_column(program, ((Var *) node)->varattno)->kind != COLUMN_SCALAR;
	return expression_tree_walker(node, find_non_scalar, program);
}

/* A value such as now() is computed by the caller, and sent along with the parameters. */
static Expr *
hoist(Partitioner *partitioner, Expr *expr)
{
	Var *scalar;

	if (expr == NULL || find_non_scalar((Node *) expr, partitioner->program) ||
		!type_is_portable(exprType((Node *) expr)) || !find_unportable((Node *) expr, partitioner))
		return expr;
	scalar = program_add_column(partitioner->program, COLUMN_SCALAR, (Node *) expr);
	partitioner->hoisted_columns = lappend_int(partitioner->hoisted_columns, scalar->varattno);
	if (partitioner->one_time_quals != NIL)
		expr = case_when(
			make_ands_explicit(partitioner->one_time_quals), expr,
			(Expr *) makeNullConst(scalar->vartype, scalar->vartypmod, scalar->varcollid));
	partitioner->hoisted = lappend(partitioner->hoisted, expr);
	return (Expr *) scalar;
}

static List *
hoist_all(Partitioner *partitioner, List *exprs)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		result = lappend(result, hoist(partitioner, lfirst(cell)));
	return result;
}

static void
hoist_from_join(Partitioner *partitioner, JoinPlan *join)
{
	ListCell *cell;

	join->keys = hoist_all(partitioner, join->keys);
	foreach(cell, join->bounds = list_copy(join->bounds))
	{
		Bound *bound = memcpy(palloc(sizeof(Bound)), lfirst(cell), sizeof(Bound));

		bound->value = hoist(partitioner, bound->value);
		lfirst(cell) = bound;
	}
}

/* Returns a copy of the operator with its probe values hoisted, or NULL if it is not portable. */
static Physical *
portable_copy(Partitioner *partitioner, const Physical *plan)
{
	Physical *copy = physical_copy(plan);
	int hoisted = list_length(partitioner->hoisted);

	if (plan->kind == PHYSICAL_JOIN)
		hoist_from_join(partitioner, as_join(copy));
	else if (plan->kind == PHYSICAL_UNNEST)
		as_unnest(copy)->array = hoist(partitioner, as_unnest(plan)->array);
	else if (plan->kind == PHYSICAL_SELECT && list_length(as_select(plan)->quals) == 1)
		as_select(copy)->quals = hoist_all(partitioner, as_select(plan)->quals);
	if (is_portable_from(partitioner, copy, plan->kind != PHYSICAL_UNION))
		return copy;
	partitioner->hoisted = list_truncate(partitioner->hoisted, hoisted);
	partitioner->hoisted_columns = list_truncate(partitioner->hoisted_columns, hoisted);
	return NULL;
}

static void note_scalars(Partitioner *partitioner, const Physical *plan);

static void
note_set_scalars(Partitioner *partitioner, List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
		partitioner->set_scalars = bms_add_member(partitioner->set_scalars, lfirst_int(cell));
}

static bool
note_expr_scalars(Node *node, void *context)
{
	Partitioner *partitioner = context;
	const PlanColumn *column;

	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, note_expr_scalars, context);
	column = program_column(partitioner->program, ((Var *) node)->varattno);
	if (column->kind == COLUMN_SCALAR)
		partitioner->used_scalars =
			bms_add_member(partitioner->used_scalars, ((Var *) node)->varattno);
	if (column->kind != COLUMN_SUBPLAN)
		return false;
	note_scalars(partitioner, column->plan);
	note_set_scalars(partitioner, column->argument_columns);
	return note_expr_scalars((Node *) list_make2(column->output, column->arguments), context);
}

static void
note_scalars(Partitioner *partitioner, const Physical *plan)
{
	ListCell *cell;

	(void) note_expr_scalars(physical_exprs(plan), partitioner);
	if (plan->kind == PHYSICAL_APPLY)
		note_set_scalars(partitioner, as_apply(plan)->argument_columns);
	else if (plan->kind == PHYSICAL_MERGE)
		note_set_scalars(partitioner, as_merge(plan)->hoisted_columns);
	foreach(cell, plan->inputs)
		note_scalars(partitioner, lfirst(cell));
}

static Physical *
make_merge(Partitioner *partitioner, Physical *input)
{
	MergePlan *merge = physical_make(PHYSICAL_MERGE, input);
	Bitmapset *shipped;

	merge->id = ++partitioner->merges;
	merge->hoisted_columns = partitioner->hoisted_columns;
	merge->hoisted = partitioner->hoisted;
	partitioner->used_scalars = partitioner->set_scalars = NULL;
	note_scalars(partitioner, input);
	shipped = bms_difference(partitioner->used_scalars, partitioner->set_scalars);
	for (int id = -1; (id = bms_next_member(shipped, id)) >= 0;)
		merge->shipped = lappend_int(merge->shipped, id);
	return &merge->physical;
}

static bool
can_aggregate_partially(const Physical *plan)
{
	ListCell *cell;

	foreach(cell, as_aggregate(plan)->calls)
	{
		if (!aggregate_can_combine(lfirst(cell)))
			return false;
	}
	return true;
}

static Physical *
aggregate_partially(Partitioner *partitioner, Physical *aggregate)
{
	AggregatePlan *final = physical_copy(aggregate);
	ListCell *cell;

	aggregate->columns = final->calls = NIL;
	foreach(cell, as_aggregate(aggregate)->calls)
	{
		Aggref *call = lfirst(cell);
		Var *partial = program_add_column(partitioner->program, COLUMN_VECTOR, (Node *) call);

		program_column(partitioner->program, partial->varattno)->name = "partial";
		aggregate->columns = lappend_int(aggregate->columns, partial->varattno);
		final->calls = lappend(final->calls, aggregate_combining(call, partial));
	}
	final->physical.inputs = list_make1(make_merge(partitioner, aggregate));
	return &final->physical;
}

static bool
is_row_by_row(const Physical *plan)
{
	return plan->kind == PHYSICAL_NOW || plan->kind == PHYSICAL_SELECT ||
		   plan->kind == PHYSICAL_PROJECT || plan->kind == PHYSICAL_UNNEST ||
		   plan->kind == PHYSICAL_APPLY || (plan->kind == PHYSICAL_JOIN && !as_join(plan)->ordered);
}

/* The place in the chain of the step after which to split, or -1 */
static int
find_split(List *chain, int row_by_row)
{
	for (int i = 0; i < row_by_row; i++)
	{
		const Physical *plan = list_nth(chain, i);

		/* Its rows may be in an order that matters. */
		if (plan->kind == PHYSICAL_APPLY)
			return -1;
		if (plan->kind == PHYSICAL_UNNEST ||
			(plan->kind == PHYSICAL_JOIN && as_join(plan)->join_type == JOIN_INNER))
			return i + 1 < list_length(chain) ? i : -1;
	}
	return -1;
}

static Physical *
make_split(Physical *input, const Physical *next)
{
	SplitPlan *split = physical_make(PHYSICAL_SPLIT, input);
	int own = linitial_int(input->columns);

	if (input->kind == PHYSICAL_UNNEST)
		split->keys = as_unnest(input)->keys;
	else if (next->kind == PHYSICAL_JOIN && as_join(next)->coded)
		split->keys = as_join(next)->keys;
	else
		split->keys = list_make1(makeVar(1, (AttrNumber) own, INT8OID, -1, InvalidOid, 0));
	split->clauses = input->kind == PHYSICAL_UNNEST ? as_unnest(input)->clauses : NIL;
	return &split->physical;
}

static Physical *
stack_on(Physical *plan, Physical *input)
{
	if (input != NULL)
		plan->inputs = lcons(input, list_copy_tail(plan->inputs, 1));
	return plan;
}

static bool
reads_synopsis(Physical *plan)
{
	ListCell *cell;

	foreach(cell, plan->inputs)
	{
		if (reads_synopsis(lfirst(cell)))
			return true;
	}
	return plan->kind == PHYSICAL_JOIN;
}

/* The pipeline from its start up to "plan" */
static List *
chain_to(Physical *plan)
{
	List *chain = list_make1(plan);

	while (plan->inputs != NIL && plan->kind != PHYSICAL_UNION)
	{
		plan = linitial(plan->inputs);
		chain = lcons(plan, chain);
	}
	return chain;
}

/* Rebuilds the portable start of a chain under a merge.  Sets *used to the operators taken. */
static Physical *
merge_chain(Partitioner *partitioner, List *portable, int *used)
{
	Physical *top = NULL;
	Physical *next;
	int row_by_row = 0;
	int split;

	while (row_by_row < list_length(portable) && is_row_by_row(list_nth(portable, row_by_row)))
		row_by_row++;
	split = find_split(portable, row_by_row);
	next = row_by_row < list_length(portable) ? list_nth(portable, row_by_row) : NULL;

	/* With nothing to do between the split and the merge, one worker is enough. */
	if (split + 1 == row_by_row &&
		!(next && next->kind == PHYSICAL_AGGREGATE && can_aggregate_partially(next)))
		split = -1;
	*used = split < 0 ? list_length(portable) : row_by_row;
	for (int i = 0; i < *used; i++)
	{
		top = stack_on(list_nth(portable, i), top);
		if (i == split)
			top = make_split(top, list_nth(portable, i + 1));
	}
	if (split < 0 || next == NULL || next->kind != PHYSICAL_AGGREGATE ||
		!can_aggregate_partially(next))
		return make_merge(partitioner, top);
	++*used;
	return aggregate_partially(partitioner, stack_on(next, top));
}

/* A hoisted value could fail, so it is computed only for requests that pass these quals. */
static void
note_one_time_quals(Partitioner *partitioner, List *quals)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		if (!find_non_scalar(lfirst(cell), partitioner->program))
			partitioner->one_time_quals = lappend(partitioner->one_time_quals, lfirst(cell));
	}
}

static Physical *
partition_plan(Partitioner *partitioner, Physical *plan)
{
	List *chain = chain_to(plan);
	List *portable = NIL;
	Physical *top;
	int used;
	ListCell *cell;

	check_stack_depth();
	partitioner->one_time_quals = partitioner->hoisted = partitioner->hoisted_columns = NIL;
	foreach(cell, chain)
	{
		Physical *copy = portable_copy(partitioner, lfirst(cell));

		if (copy == NULL)
			break;
		portable = lappend(portable, copy);
		if (copy->kind == PHYSICAL_SELECT)
			note_one_time_quals(partitioner, as_select(lfirst(cell))->quals);
	}

	if (portable != NIL && reads_synopsis(llast(portable)))
	{
		top = merge_chain(partitioner, portable, &used);
		for_each_from(cell, chain, used)
			top = stack_on(lfirst(cell), top);
		return top;
	}

	/* The pipeline starts in the caller, so look to the plans that it runs. */
	foreach(cell, chain)
	{
		Physical *step = lfirst(cell);

		for (int i = step->kind != PHYSICAL_UNION; i < list_length(step->inputs); i++)
			lfirst(list_nth_cell(step->inputs, i)) =
				partition_plan(partitioner, list_nth(step->inputs, i));
	}
	return plan;
}

void
program_partition(Program *program)
{
	Partitioner partitioner = {.program = program};

	program->root = partition_plan(&partitioner, program->root);
	for (int id = 1; partitioner.merges == 0 && id <= program->nown_columns; id++)
	{
		PlanColumn *column = program_column(program, id);

		if (column->kind == COLUMN_SUBPLAN)
			column->plan = partition_plan(&partitioner, column->plan);
	}
}
