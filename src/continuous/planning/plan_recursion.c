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

/* Returns the query's own columns.  The depth comes after them. */
static List *
add_columns(RecursionPlan *recursion, const WithQuery *with)
{
	const SetOperationStmt *both =
		(SetOperationStmt *) castNode(Query, with->definition->ctequery)->setOperations;
	Stage *stage = &(Stage){.plan = &recursion->flow.physical};
	List *columns = NIL;
	Expr *depth;
	ListCell *cell;

	foreach(cell, with->outputs)
	{
		Var *own =
			column_at(list_nth_int(with->self_reference->columns, foreach_current_index(cell)))
				->var;

		columns = lappend(columns, column_like((Node *) own, NULL));
		stage->plan->columns =
			lappend_int(stage->plan->columns, llast_node(Var, columns)->varattno);
	}
	depth = (Expr *) column_make(INT4OID, -1, InvalidOid, "depth");
	stage->plan->columns = lappend_int(stage->plan->columns, expr_as_column(depth));
	foreach(cell, both->groupClauses)
		shape_add_key(stage, &recursion->derivations,
					  list_nth(columns, foreach_current_index(cell)), lfirst(cell), NULL);
	shape_add_order(stage, &recursion->derivations, depth, default_clause(INT4OID));
	shape_add_key(stage, &recursion->agenda, depth, default_clause(INT4OID), NULL);
	recursion->is_all = both->all;
	return columns;
}

Stage *
plan_recursion(const WithQuery *with, RecursionPlan *recursion, List **outputs)
{
	Stage *stage = palloc0(sizeof(Stage));
	List *repeated = NIL;

	stage->plan = &recursion->flow.physical;
	stage->plan->kind = PHYSICAL_RECURSION;
	stage->plan->inputs =
		list_make1(plan_term(with->rel, with->outputs, &recursion->derived[LEFT]));
	planner_state->is_in_recursive_term = true;
	stage->plan->inputs =
		lappend(stage->plan->inputs, plan_term(with->recursive_term, with->recursive_outputs,
											   &recursion->derived[RIGHT]));
	planner_state->is_in_recursive_term = false;
	(void) separate_repeated(lsecond(stage->plan->inputs), recursion, &repeated);
	*outputs = add_columns(recursion, with);
	recursion->query_name = with->definition->ctename;
	recursion->flow.name = recursion->is_all ? "Recursive Union All" : "Recursive Union: kept";
	stage_consolidate(stage);
	return stage;
}
