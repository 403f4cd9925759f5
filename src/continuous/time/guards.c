/*
 * guards.c
 *	  Decides which rows of a query's inputs must be rejected, for the clocks that it relies on.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "continuous/planning/stage.h"

typedef struct Substitution
{
	const Expr *pattern;
	Expr *replacement;
} Substitution;

static Node *
substitute(Node *node, void *context)
{
	const Substitution *substitution = context;

	if (node != NULL && equal(node, substitution->pattern))
		return (Node *) substitution->replacement;
	return expression_tree_mutator(node, substitute, context);
}

static List *
copy_guards(const List *guards)
{
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, guards)
		copies = lappend(copies, memcpy(palloc(sizeof(Guard)), lfirst(cell), sizeof(Guard)));
	return copies;
}

void
clock_refine_guards(Clock *clock, const Clock *inner)
{
	ListCell *cell;

	foreach(cell, clock->guards = copy_guards(inner->guards))
	{
		Guard *guard = lfirst(cell);

		guard->value =
			(Expr *) substitute((Node *) clock->expr, &(Substitution){inner->expr, guard->value});
		guard->is_range = false;
		guard->scale = clock_scale(clock);
		guard->lag = clock->lag;
		guard->is_strictest = false;
	}
}

List *
window_guards(const Clock *time, const WindowSpec *spec, int64 lag)
{
	List *guards = copy_guards(time->guards);
	ListCell *cell;

	foreach(cell, guards)
	{
		Guard *guard = lfirst(cell);

		guard->scale = NULL;
		guard->spec = spec;
		guard->lag = lag;
		guard->is_strictest = false;
	}
	return guards;
}

void
clock_note_hop(Clock *clock, HopPlan *hop)
{
	ListCell *cell;

	foreach(cell, planner_state->options->format > QUERY_FORMAT_0_1 ? clock->guards : NIL)
	{
		Guard *guard = lfirst(cell);

		if (guard->spec != &hop->spec)
			continue;
		guard->hop = hop;
		hop->lag = guard->lag;
	}
}

static bool
same_windows(const WindowSpec *a, const WindowSpec *b)
{
	if (a == NULL || b == NULL)
		return a == b;
	return a->size == b->size && a->slide == b->slide && a->in_months == b->in_months &&
		   a->origin == b->origin &&
		   (a->zone == NULL || b->zone == NULL ?
				a->zone == b->zone :
				compare_images(PointerGetDatum(a->zone), PointerGetDatum(b->zone),
							   value_type(TEXTOID)) == 0);
}

static bool
same_guards(const Guard *a, const Guard *b)
{
	return a->column == b->column && equal(a->value, b->value) && same_scales(a->scale, b->scale) &&
		   same_windows(a->spec, b->spec) && a->lag == b->lag &&
		   (a->hop == NULL) == (b->hop == NULL);
}

bool
inputs_reject_alike(const InputPlan *a, const InputPlan *b)
{
	bool same = a->is_timed == b->is_timed && a->keeps_rows == b->keeps_rows &&
				a->judged_column == b->judged_column &&
				list_length(a->guards) == list_length(b->guards);

	for (int i = 0; same && i < list_length(a->guards); i++)
		same = same_guards(list_nth(a->guards, i), list_nth(b->guards, i));
	return same;
}

static bool
is_guarded(const Guard *guard)
{
	ListCell *cell;

	if (guard->is_in_plan)
		return true;
	foreach(cell, guard->input->guards)
	{
		const Guard *other = lfirst(cell);

		if ((other->is_strictest && other->column == guard->column) || same_guards(other, guard))
			return true;
	}
	return false;
}

/* In format 1, the query that writes a table has rejected whatever was late. */
void
clock_rely(const Clock *clock)
{
	ListCell *cell;

	foreach(cell, clock->guards)
	{
		Guard *guard = lfirst(cell);

		guard->input->is_timed = true;
		if (guard->hop != NULL)
			guard->hop->skips_closed = true;
		if (!is_guarded(guard) &&
			(!guard->input->is_table || planner_state->options->format > QUERY_FORMAT_0_1))
			guard->input->guards = lappend(guard->input->guards, guard);
	}
}

bool
clock_is_relied_on(const Clock *clock)
{
	ListCell *cell;

	foreach(cell, clock->guards)
	{
		const Guard *guard = lfirst(cell);

		if (!guard->input->is_punctual && !is_guarded(guard))
			return false;
	}
	clock_rely(clock);
	return true;
}

void
shape_set_clock(Stage *stage, Shape *shape, Expr *expr, const Clock *clock, int64 lag)
{
	clock_rely(clock);
	shape->clock = stage_column(stage, expr);
	shape->lag = lag;
	shape->scale = clock_scale(clock);
}

/* Are the node's rows those of its inputs, and not one for many of them? */
static bool
gives_input_rows(const Physical *node)
{
	ListCell *cell;

	check_stack_depth();
	if (node->kind == PHYSICAL_GROUP || node->kind == PHYSICAL_SESSION ||
		node->kind == PHYSICAL_TOP || node->kind == PHYSICAL_AGGREGATE)
		return false;
	foreach(cell, node->inputs)
	{
		if (gives_input_rows(lfirst(cell)))
			return true;
	}
	return node->inputs == NIL;
}

/* Does it store no more than it gives? */
static bool
keeps_only_results(const Physical *node)
{
	ListCell *cell;

	if (node->kind == PHYSICAL_TOP)
		return as_top(node)->only_adds;
	if (node->kind != PHYSICAL_GROUP)
		return node->kind == PHYSICAL_TEMPORAL_FILTER || node->kind == PHYSICAL_SET_OPERATION;
	foreach(cell, as_group(node)->calls)
	{
		const GroupCall *call = lfirst(cell);

		if (call->mode != CALL_KEEPS_STATE && !(call->value != NULL && as_group(node)->only_adds))
			return false;
	}
	return true;
}

bool
plan_settles_input_rows(const Physical *node)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, node->inputs)
	{
		if (keeps_rows(node) && as_flow(node)->shapes[foreach_current_index(cell)].clock != NULL &&
			!keeps_only_results(node) && gives_input_rows(lfirst(cell)))
			return true;
		if (plan_settles_input_rows(lfirst(cell)))
			return true;
	}
	return false;
}
