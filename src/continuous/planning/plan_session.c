/*
 * plan_session.c
 *	  Plans an aggregate by session, in place of the window function and the
 *	  group above it, which would each keep and revisit a session's rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"

#include "continuous/planning/stage.h"
#include "plan/algebra/aggregates.h"

/* Are the keys the session, and those of its partition? */
static bool
groups_by_session(const Stage *stage, const Shape *shape, List *keys, List *clauses)
{
	List *wanted = lappend(list_copy(shape->keys), stage->session);
	ListCell *cell;

	if (list_difference(keys, wanted) != NIL || list_difference(wanted, keys) != NIL)
		return false;
	foreach(cell, keys)
	{
		KeySpec spec;

		if (!key_spec_for_group(&spec, lfirst(cell),
								list_nth(clauses, foreach_current_index(cell))))
			return false;
	}
	return true;
}

static bool
can_combine(const Stage *stage, List *calls)
{
	ListCell *cell;

	foreach(cell, calls)
	{
		if (!aggregate_can_combine(lfirst(cell)))
			return false;
	}
	return !bms_is_member(stage->session->varattno, expr_columns(calls));
}

/* Rows within one slice, which is a gap long, are in one session. */
static AggregatePlan *
make_slices(const FramePlan *frame, List *calls, List *results)
{
	const Shape *shape = &frame->flow.shapes[0];
	AggregatePlan *slices =
		physical_make(PHYSICAL_AGGREGATE, linitial(frame->flow.physical.inputs));
	List *time = list_make1(as_timestamptz(linitial(shape->order)));
	ListCell *cell;

	slices->flushes = true;
	slices->keys =
		lappend(list_copy(shape->keys), window_start_call(linitial(time), frame->gap, 0));
	foreach(cell, shape->specs)
		slices->clauses = lappend(slices->clauses, key_group_clause(lfirst(cell)));
	slices->clauses = lappend(slices->clauses, default_clause(TIMESTAMPTZOID));
	slices->calls = list_concat(list_make2(aggregate_make(F_MIN_TIMESTAMPTZ, TIMESTAMPTZOID, time),
										   aggregate_make(F_MAX_TIMESTAMPTZ, TIMESTAMPTZOID, time)),
								calls);
	for (int i = 0; i < 2; i++)
		slices->physical.columns =
			lappend_int(slices->physical.columns, column_like(linitial(time), NULL)->varattno);
	slices->physical.columns = list_concat(slices->physical.columns, results);
	return slices;
}

static void
add_combining(SessionPlan *plan, const AggregatePlan *slices)
{
	Var *run = column_make(INT8OID, -1, InvalidOid, NULL);
	AggregatePlan *inner = physical_make(PHYSICAL_AGGREGATE, make_replay(run->varattno));
	ListCell *cell;

	inner->keys = list_make1(run);
	inner->clauses = list_make1(default_clause(INT8OID));
	foreach(cell, slices->calls)
	{
		Var *partial =
			column_at(list_nth_int(slices->physical.columns, foreach_current_index(cell)))->var;

		inner->calls = lappend(inner->calls, aggregate_combining(lfirst(cell), partial));
		inner->physical.columns =
			lappend_int(inner->physical.columns, column_like((Node *) partial, NULL)->varattno);
		plan->flow.reads = lappend(plan->flow.reads, partial);
	}
	plan->flow.inner = &inner->physical;
	plan->partials = slices->physical.columns;
}

static void
define_session(Stage *stage, Var *first, Var *last, int64 gap)
{
	stage->plan = physical_project(stage->plan, list_make1_int(stage->session->varattno),
								   list_make1(window_around((Expr *) first, (Expr *) last, gap)));
}

/* A closed session is kept for one more gap, but a final one must be given at once. */
static void
take_over_late_rows(SessionPlan *plan, Physical *input)
{
	if (input->kind != PHYSICAL_LATE_SESSIONS)
		return;
	as_late_sessions(input)->owner = &plan->flow.physical;
	plan->keeps_ended = plan->is_final;
	plan->flow.shapes[0].lag -= plan->is_final ? plan->gap : 0;
}

bool
plan_sessions(Stage *stage, const Logical *aggregate, List *keys, List *calls)
{
	const FramePlan *frame =
		stage->plan == stage->sessions ? as_frame(linitial(stage->plan->inputs)) : NULL;
	const Clock *clock = stage->session_clock;
	AggregatePlan *slices;
	SessionPlan *plan;
	Shape *shape;

	if (frame == NULL ||
		!groups_by_session(stage, &frame->flow.shapes[0], keys, aggregate->clauses) ||
		!can_combine(stage, calls))
		return false;
	slices = make_slices(frame, calls, aggregate->columns);
	stage->plan = &slices->physical;
	plan = stage_add(stage, sizeof(SessionPlan), "Session", PHYSICAL_SESSION);
	plan->gap = frame->gap;
	plan->is_final = planner_state->options->emits_final;
	add_combining(plan, slices);
	shape = &plan->flow.shapes[0];
	*shape = frame->flow.shapes[0];
	shape->order = list_make1(column_at(linitial_int(slices->physical.columns))->var);
	shape->clauses = list_make1(default_clause(TIMESTAMPTZOID));
	shape->clock = column_at(lsecond_int(slices->physical.columns))->var;
	take_over_late_rows(plan, linitial(frame->flow.physical.inputs));
	define_session(stage, linitial(shape->order), shape->clock, frame->gap);
	stage->clocks = list_make1(clock_make(clock, (Expr *) stage->session, clock->lag - 1));
	stage->only_adds = plan->is_final;
	stage->is_consolidated = true;
	return true;
}
