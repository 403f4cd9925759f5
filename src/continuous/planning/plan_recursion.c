/*
 * plan_recursion.c
 *	  Plans a recursive WITH query.  flow/operators/op_recursion.c has the algorithm.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "continuous/planning/stage.h"

static Physical *
plan_term(Logical *rel, List *outputs, List **columns)
{
	Bitmapset *needed = expr_columns(outputs);
	Stage *stage = plan_rel(rel, needed);
	ListCell *cell;

	foreach(cell, (List *) stage_repeatable(stage, outputs, needed))
		*columns = lappend(*columns, stage_column(stage, lfirst(cell)));
	return stage->plan;
}

static Physical *
make_once(Physical *input, const RecursionPlan *recursion)
{
	WithReaderPlan *once =
		stage_add(&(Stage){.plan = input}, sizeof(WithReaderPlan), "Once", PHYSICAL_ONCE);

	once->owner = &recursion->flow.physical;
	return &once->flow.physical;
}

/*
 * The recursive term runs many times in a step.  Returns whether the node depends on the recursion,
 * and if so has those of its inputs that do not run only once.  "repeated" collects such nodes.
 */
static bool
separate_repeated(Physical *node, RecursionPlan *recursion, List **repeated)
{
	bool repeats =
		(node->kind == PHYSICAL_WITH_READER &&
		 as_with_reader(node)->owner == &recursion->flow.physical) ||
		(node->kind == PHYSICAL_OUTER_ROWS && list_member_ptr(*repeated, as_outer_rows(node)->tee));
	ListCell *cell;

	check_stack_depth();
	foreach(cell, node->inputs)
		repeats |= separate_repeated(lfirst(cell), recursion, repeated);
	if (!repeats)
		return false;
	*repeated = lappend(*repeated, node);
	foreach(cell, node->inputs)
	{
		if (!list_member_ptr(*repeated, lfirst(cell)))
			lfirst(cell) = make_once(lfirst(cell), recursion);
	}

	/* A symmetric join deals with each batch by itself. */
	if (keeps_rows(node) && node->kind != PHYSICAL_SYMMETRIC_JOIN)
		recursion->in_rounds = lappend(recursion->in_rounds, node);
	return true;
}

static void
add_columns(Stage *stage, RecursionPlan *recursion, const Logical *rel)
{
	Var *depth = column_make(INT4OID, -1, InvalidOid, "depth");
	ListCell *cell;

	stage->plan->columns = lappend_int(list_copy(rel->columns), depth->varattno);
	foreach(cell, recursion->is_all ? NIL : rel->clauses)
		shape_add_key(
			stage, &recursion->derivations,
			(Expr *) column_at(list_nth_int(rel->columns, foreach_current_index(cell)))->var,
			lfirst(cell), NULL);
	shape_add_order(stage, &recursion->derivations, (Expr *) depth, default_clause(INT4OID));
	shape_add_key(stage, &recursion->agenda, (Expr *) depth, default_clause(INT4OID), NULL);
}

Stage *
plan_recursion(const Logical *rel)
{
	Stage *stage = palloc0(sizeof(Stage));
	bool is_all = castNode(SetOperationStmt, rel->detail)->all;
	RecursionPlan *recursion =
		stage_add(stage, sizeof(RecursionPlan),
				  is_all ? "Recursive Union All" : "Recursive Union: kept", PHYSICAL_RECURSION);
	List *repeated = NIL;

	/* Only a correlated one can be here, since the others are at the plan's root. */
	if (planner_state->recursion != NULL)
		refuse_with_hint(
			"a recursive WITH query that refers to a row of another one's recursive term",
			"Compute it beforehand for all such rows, with their key as a column, and join by that.");
	recursion->is_all = is_all;
	recursion->query_name = rel->with->definition->ctename;
	for (int side = LEFT; side <= RIGHT; side++)
	{
		planner_state->recursion = side == RIGHT ? recursion : NULL;
		stage->plan->inputs = lappend(stage->plan->inputs, plan_term(list_nth(rel->inputs, side),
																	 list_nth(rel->exprs, side),
																	 &recursion->derived[side]));
	}
	planner_state->recursion = NULL;
	(void) separate_repeated(lsecond(stage->plan->inputs), recursion, &repeated);
	add_columns(stage, recursion, rel);
	stage_consolidate(stage);
	return stage;
}
