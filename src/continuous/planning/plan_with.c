/*
 * plan_with.c
 *	  Plans the WITH queries that are computed once, and the leaves that read them.
 *
 * Each hangs from a With node at the plan's root, so that its stores have their place in the
 * log whichever order the joins that read it take.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "continuous/planning/stage.h"

/* What the leaves need to know of a column of the spooled rows */
typedef struct SpooledColumn
{
	Var *var;
	const Clock *clock; /* or NULL */
	int64 window_size;	/* if it holds the start of a fixed window in the window's place; else 0 */
} SpooledColumn;

typedef struct WithPlan
{
	Stage stage;
	FlowPlan *node; /* the With */
	List *columns;	/* the outputs, and then any other clocks */
} WithPlan;

static void
spool_column(WithPlan *plan, Expr *value, const Clock *clock, int64 window_size)
{
	SpooledColumn *column = palloc(sizeof(SpooledColumn));

	*column = (SpooledColumn){stage_column(&plan->stage, value), clock, window_size};
	plan->columns = lappend(plan->columns, column);
	plan->node->reads = lappend(plan->node->reads, column->var);
}

static void
spool_outputs(WithPlan *plan, List *outputs)
{
	Stage *stage = &plan->stage;
	List *values = NIL;
	ListCell *cell;

	foreach(cell, outputs)
	{
		int64 size = 0;
		Expr *start = window_start_of(lfirst(cell), &size);

		values = lappend(values, start ? start : lfirst(cell));
		spool_column(plan, llast(values), clock_on_any_scale(stage, llast(values)), size);
	}
	foreach(cell, stage->clocks)
	{
		const Clock *clock = lfirst(cell);

		if (!list_member(values, clock->expr))
			spool_column(plan, clock->expr, clock, 0);
	}
}

static Stage *
make_reader(const Logical *leaf, const FlowPlan *owner)
{
	Stage *stage = palloc0(sizeof(Stage));
	WithReaderPlan *reader =
		stage_add(stage, sizeof(WithReaderPlan),
				  psprintf("Rows of %s", leaf->with->definition->ctename), PHYSICAL_WITH_READER);

	reader->owner = &owner->physical;
	return stage;
}

Stage *
plan_with_reader(const Logical *leaf)
{
	const WithPlan *plan = leaf->with->plan;
	Stage *stage = make_reader(leaf, plan ? plan->node : &planner_state->recursion->flow);
	ListCell *cell;

	if (plan == NULL)
	{
		stage->plan->columns = leaf->columns;
		return stage;
	}
	stage->only_adds = plan->stage.only_adds;
	stage->is_consolidated = plan->stage.is_consolidated;
	foreach(cell, plan->columns)
	{
		const SpooledColumn *spooled = lfirst(cell);
		int place = foreach_current_index(cell);
		Var *own = place < list_length(leaf->columns) ?
					   column_at(list_nth_int(leaf->columns, place))->var :
					   NULL;
		Var *column =
			own && spooled->window_size == 0 ? own : column_like((Node *) spooled->var, NULL);

		stage->plan->columns = lappend_int(stage->plan->columns, column->varattno);
		if (own != NULL && column != own)
			stage_substitute(stage, (Expr *) own,
							 window_from((Expr *) column, spooled->window_size));
		if (spooled->clock != NULL)
			stage->clocks = lappend(stage->clocks, clock_rename(spooled->clock, (Expr *) column));
	}
	return stage;
}

void
plan_with_queries(void)
{
	ListCell *cell;

	foreach(cell, statement->with_queries)
	{
		WithQuery *with = lfirst(cell);
		WithPlan *plan = with->plan = palloc0(sizeof(WithPlan));
		Bitmapset *needed = expr_columns(with->outputs);
		List *outputs;

		plan->stage = *plan_rel(with->rel, needed);
		outputs = stage_repeatable(&plan->stage, with->outputs, needed);
		plan->node = stage_add(&(Stage){0}, sizeof(FlowPlan),
							   psprintf("With %s", with->definition->ctename), PHYSICAL_WITH);
		spool_outputs(plan, outputs);
	}
}

/* A query can read those before it, so the first comes outermost. */
Physical *
add_with_nodes(Physical *root)
{
	for (int i = list_length(statement->with_queries) - 1; i >= 0; i--)
	{
		const WithPlan *plan = ((WithQuery *) list_nth(statement->with_queries, i))->plan;

		plan->node->physical.inputs = list_make2(root, plan->stage.plan);
		root = &plan->node->physical;
	}
	return root;
}
