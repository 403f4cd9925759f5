/*
 * late_sessions.c
 *	  Plans the operator that judges a session's late rows, in place of the input's guard.
 */
#include "postgres.h"

#include "continuous/planning/stage.h"

/* The stream whose rows the node gives, with their offsets, or NULL */
static const Physical *
sole_stream(const Physical *node)
{
	while (node->kind == PHYSICAL_SELECT || node->kind == PHYSICAL_PROJECT ||
		   node->kind == PHYSICAL_LATE_SESSIONS)
		node = linitial(node->inputs);
	return node->kind == PHYSICAL_SOURCE && !as_source(node)->is_signed ? node : NULL;
}

static bool
is_event_time(const Clock *clock)
{
	const Guard *guard = linitial(clock->guards);

	return clock->is_exact && guard->is_strictest && guard->input->has_event_time;
}

LateSessionsPlan *
stage_judge_late_sessions(Stage *stage, const Shape *shape, const Clock **clock, int64 gap)
{
	const QueryOptions *options = planner_state->options;
	const Physical *source = sole_stream(stage->plan);
	LateSessionsPlan *plan;
	Guard *guard;
	Clock *judged;

	if (options->updates_late || options->format == QUERY_FORMAT_0_1 || source == NULL ||
		!is_event_time(*clock))
		return NULL;
	plan = stage_add(stage, sizeof(LateSessionsPlan), "Late Rows", PHYSICAL_LATE_SESSIONS);
	plan->keys = shape->keys;
	plan->time = linitial(shape->order);
	plan->offset = column_at(linitial_int(source->columns))->var;
	plan->input = as_source(source)->input;
	plan->gap = gap;
	plan->flow.reads = list_concat(list_make2(plan->time, plan->offset), plan->keys);

	guard = memcpy(palloc(sizeof(Guard)), linitial((*clock)->guards), sizeof(Guard));
	guard->is_in_plan = true;
	guard->input->judged_column = guard->column;
	judged = clock_make(*clock, (*clock)->expr, (*clock)->lag);
	judged->guards = list_make1(guard);
	*clock = judged;
	return plan;
}
