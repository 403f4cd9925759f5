/*
 * state_ttl.c
 *	  Plans the forgetting of idle keys, and says how far the clock has come for that.
 *
 * Only an operator whose input only adds rows can forget: any other might be asked to take back a
 * row that it no longer knows.  A window is not forgotten either, since it would then come twice.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "catalog/stream_options.h"
#include "continuous/planning/stage.h"
#include "continuous/time/state_ttl.h"

bool
may_forget_keys(const Shape *shape)
{
	return planner_state->options->state_ttl != OPTION_UNSET && !planner_state->keeps_keys &&
		   shape->keys != NIL && !bms_overlap(expr_columns(shape->keys), planner_state->windows);
}

void
plan_forgetting(FlowPlan *node)
{
	ListCell *cell;

	foreach(cell, may_forget_keys(&node->shapes[LEFT]) ? node->physical.inputs : NIL)
	{
		const Shape *shape = &node->shapes[foreach_current_index(cell)];
		Stage stage = {.plan = lfirst(cell)};
		FlowPlan *last_seen = stage_add(&stage, sizeof(FlowPlan), "Last Seen", PHYSICAL_LAST_SEEN);
		Var *time = column_make(TIMESTAMPTZOID, -1, InvalidOid, NULL);

		last_seen->number = time->varattno;
		last_seen->shapes[0] = (Shape){.keys = shape->keys, .specs = shape->specs, .clock = time};
		lfirst(cell) = last_seen;
		planner_state->result->forgets_keys = true;
	}
}

/* No later than when the first row that the step leaves unread had its tick */
static TimestampTz
first_unread(const FlowInput *step)
{
	StreamReader *reader = reader_begin_for_query(step->rel, step->snapshot);
	TimestampTz arrival = DT_NOEND;

	if (step->to < reader->state.next_offset)
	{
		reader_seek(reader, step->to);
		arrival = reader_next_batch(reader) ? reader->open.batch->first_sealed : DT_NOBEGIN;
	}
	reader_end(reader);
	return arrival;
}

/* A query that is behind must not forget a key whose next row is in its backlog. */
void
step_forget_keys(Executable *executable, int ninputs)
{
	const Flow *flow = executable->flow;
	TimestampTz reached = flow->now;

	for (int i = 0; i < ninputs; i++)
	{
		TimestampTz arrival = first_unread(&flow->inputs[i]);

		reached = Min(reached, arrival);
	}
	flow_forget_idle_keys(executable, reached);
}
