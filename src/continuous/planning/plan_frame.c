/*
 * plan_frame.c
 *	  Plans window functions, by how far their frames can see.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "continuous/planning/stage.h"
#include "continuous/time/current_time.h"
#include "continuous/time/state_ttl.h"

/* How far the functions of one window see, and how much of that is ahead */
typedef struct Reach
{
	FramePlan plan;
	bool sees_rows_ahead;
	int64 span_ahead;
	int session;			/* its column, or 0 */
	const Clock *clock;		/* by which its rows are trimmed */
	LateSessionsPlan *late; /* or NULL */
} Reach;

static void
reach_rows(Reach *reach, int64 rows, bool is_ahead)
{
	reach->plan.is_unbounded |= rows < 0;
	reach->plan.rows = Min(reach->plan.rows + Max(rows, 0), MAX_COUNT);
	reach->sees_rows_ahead |= is_ahead && rows > 0;
}

static void
reach_frame(Reach *reach, const WindowClause *clause, bool is_by_time)
{
	int options = clause->frameOptions;
	Node *offsets[2] = {clause->startOffset, clause->endOffset};
	bool is_ahead[2] = {options & FRAMEOPTION_START_OFFSET_FOLLOWING,
						options & FRAMEOPTION_END_OFFSET_FOLLOWING};

	reach->plan.is_unbounded |=
		(options & (FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING |
					FRAMEOPTION_GROUPS)) ||
		((options & FRAMEOPTION_RANGE) && !is_by_time);
	if (options & FRAMEOPTION_RANGE)
		reach->plan.span = 0;
	for (int i = 0; i < 2; i++)
	{
		int64 least;
		int64 most;

		if (offsets[i] == NULL)
			continue;
		if (options & FRAMEOPTION_ROWS)
			reach_rows(reach, constant_count(offsets[i]), is_ahead[i]);
		else if (!interval_bounds(offsets[i], &least, &most))
			reach->plan.is_unbounded = true;
		else
		{
			reach->plan.span += most;
			reach->span_ahead = Max(reach->span_ahead, is_ahead[i] ? most : 0);
		}
	}
}

/* "time" is the first sort key if that is a time, and "ascends" if in order of it. */
static Reach
find_reach(const Logical *window, const WindowClause *clause, const Expr *time, bool ascends)
{
	Reach reach = {.plan.span = -1};
	bool uses_frame = false;
	ListCell *cell;

	foreach(cell, window->exprs)
	{
		const WindowFunc *call = lfirst(cell);
		const char *name =
			call->winfnoid < FirstGenbkiObjectId ? get_func_name(call->winfnoid) : "";
		const Const *second = list_length(call->args) > 1 ? lsecond(call->args) : NULL;

		if (call->winagg || strcmp(name, "first_value") == 0 || strcmp(name, "last_value") == 0 ||
			strcmp(name, "nth_value") == 0)
			uses_frame = true;
		else if (strcmp(name, "lag") == 0 || strcmp(name, "lead") == 0)
			reach_rows(&reach, second ? constant_count((Node *) second) : 1,
					   strcmp(name, "lead") == 0);
		else if (is_weir_function(call->winfnoid, "session") && ascends &&
				 equal(linitial(call->args), time) && second != NULL && IsA(second, Const) &&
				 !second->constisnull)
		{
			int64 gap = window_gap(second->constvalue);

			reach.session = reach.plan.gap == 0 ?
								list_nth_int(window->columns, foreach_current_index(cell)) :
								0;
			reach.plan.gap = Max(reach.plan.gap, gap);
			planner_state->result->has_windows = true;
		}
		else
			reach.plan.is_unbounded = true;
	}
	if (uses_frame)
		reach_frame(&reach, clause, time != NULL);
	return reach;
}

/*
 * Lets the store drop rows by their own time, if all the frames are bounded in one way: by rows, by
 * a span or by a gap.  Returns the clocks of the output.
 */
static List *
trim_by_time(Stage *stage, Reach *reach, const Clock *clock)
{
	FramePlan *plan = &reach->plan;

	if (clock == NULL || plan->is_unbounded ||
		(plan->rows > 0) + (plan->span >= 0) + (plan->gap > 0) > 1)
		return NIL;
	plan->trims = true;
	if (plan->gap > 0)
		reach->late = stage_judge_late_sessions(stage, &plan->flow.shapes[0], &clock, plan->gap);
	reach->clock = clock;
	shape_set_clock(stage, &plan->flow.shapes[0], linitial(plan->flow.shapes[0].order), clock,
					clock->lag + Max(plan->span, 0) + Max(plan->gap - 1, 0) +
						(reach->late ? plan->gap : 0));
	if (plan->gap > 0)
		return reach->session ?
				   list_make1(
					   clock_make(clock, (Expr *) column_at(reach->session)->var, clock->lag - 1)) :
				   NIL;
	return reach->sees_rows_ahead ?
			   NIL :
			   list_make1(clock_make(clock, clock->expr, clock->lag + reach->span_ahead));
}

/*
 * If the rows are in order of time, a new row changes no earlier row's result, so the clock holds.
 */
static void
add_running(Stage *stage, RunningPlan *running, Shape shape, const Clock *clock, List *clocks)
{
	if (shape.clock == NULL && clock != NULL)
	{
		shape_set_clock(stage, &shape, linitial(shape.order), clock, clock->lag);
		clocks = list_make1(clock_make(clock, clock->expr, clock->lag));
	}
	running->flow.shapes[0] = shape;
	running->flow.physical.inputs = list_make1(stage->plan);
	if (stage->only_adds)
		plan_forgetting(&running->flow);
	stage->plan = &running->flow.physical;
	stage->clocks = clocks;
	stage->only_adds = false;
	stage_consolidate(stage);
}

/*
 * Sorts the stored rows further by the order that the input came in, if the functions can tell.
 * Returns false if one of them would then mistake rows that are peers for rows that are not.
 */
static bool
break_ties(Stage *stage, Shape *shape, const Logical *ties, const Logical *functions,
		   const WindowClause *clause, const Bitmapset *needed)
{
	bool sees_order = false;
	bool sees_peers = false;
	ListCell *cell;

	foreach(cell, functions->exprs)
	{
		const WindowFunc *call = lfirst(cell);

		sees_order |= window_function_sees_order(call, clause);
		sees_peers |= call->winagg ? !(clause->frameOptions & FRAMEOPTION_ROWS) :
									 ranking_of(call->winfnoid) != RANKING_ROW_NUMBER;
	}
	if (ties == NULL || !sees_order)
		return true;
	foreach(cell, (List *) stage_repeatable(stage, ties->keys, needed))
		shape_add_order(stage, shape, lfirst(cell),
						list_nth(ties->clauses, foreach_current_index(cell)));
	return !sees_peers;
}

/* "functions" has those of one window clause, in the stage's terms. */
static void
add_frame(Stage *stage, const Logical *window, Logical *functions, WindowClause *clause,
		  const Bitmapset *needed)
{
	Logical *keyed = keys_named(window, clause->partitionClause);
	Logical *sorted = keys_named(window, clause->orderClause);
	List *order = stage_repeatable(stage, sorted->keys, needed);
	Oid type = order ? exprType(linitial(order)) : InvalidOid;
	List *clocks = NIL;
	Shape shape;
	Expr *time;
	bool descends = true;
	Reach reach;
	FramePlan *frame;
	RunningPlan *running;
	const Clock *clock;
	bool has_only_sessions;

	functions->keys = stage_repeatable(stage, list_concat_copy(keyed->keys, sorted->keys), needed);
	functions->clauses = list_concat_copy(keyed->clauses, sorted->clauses);
	functions->detail = (Node *) list_make1(clause);
	shape = ordered_shape(stage, keyed, sorted, &clocks, needed);
	time = (type == TIMESTAMPTZOID || type == TIMESTAMPOID) &&
				   list_length(shape.order) == list_length(order) ?
			   linitial(order) :
			   NULL;
	if (time != NULL)
		(void) ordering_op_family(linitial_node(SortGroupClause, sorted->clauses)->sortop,
								  &descends);
	clock = descends ? NULL : clock_for(stage, time);
	if (break_ties(stage, &shape, sort_below(window), functions, clause, needed) &&
		(running = plan_running(functions, clause)) != NULL)
	{
		add_running(stage, running, shape, clock, clocks);
		return;
	}
	reach = find_reach(functions, clause, time, !descends);
	reach.plan.flow.shapes[0] = shape;
	if (shape.clock == NULL && !descends)
		clocks = trim_by_time(stage, &reach, clock);
	has_only_sessions = stage->only_adds && reach.plan.trims && reach.session != 0 &&
						list_length(functions->exprs) == 1;

	stage->clocks = reach.plan.gap > 0 && shape.clock == NULL ? NIL : clocks;
	reach.plan.flow.inner =
		plan_stock_grouping(functions, stage_passed(stage, needed), 0, &reach.plan.flow.reads);
	as_stock(reach.plan.flow.inner)->presorted = true;
	as_stock(reach.plan.flow.inner)->needs_input = true;
	reach.plan.flow.physical.inputs = list_make1(stage->plan);
	reach.plan.flow.physical.kind = PHYSICAL_FRAME;
	reach.plan.flow.name = "Window";
	frame = memcpy(palloc(sizeof(FramePlan)), &reach.plan, sizeof(FramePlan));
	if (stage->only_adds && frame->gap == 0)
		plan_forgetting(&frame->flow);
	if (reach.late != NULL)
		reach.late->owner = &frame->flow.physical;
	stage->plan = &frame->flow.physical;
	stage->clocks = clocks;
	stage->only_adds = false;
	stage_consolidate(stage);
	stage->sessions = has_only_sessions ? stage->plan : NULL;
	stage->session = has_only_sessions ? column_at(reach.session)->var : NULL;
	stage->session_clock = reach.clock;
}

Stage *
plan_windows(Logical *window, const Bitmapset *needed)
{
	Stage *stage = plan_rel(linitial(window->inputs), needed);
	List *ties = sort_below(window) ? sort_below(window)->keys : NIL;
	ListCell *each;
	ListCell *cell;

	/* What a later window reads must pass through the earlier ones. */
	needed = bms_union(needed, expr_columns(ties));
	(void) stage_expr(stage, list_make3(window->exprs, window->keys, ties), needed);
	foreach(each, (List *) window->detail)
	{
		WindowClause *clause = copyObject(lfirst_node(WindowClause, each));
		Logical *functions = logical_make(LOGICAL_WINDOW, NULL);

		foreach(cell, window->exprs)
		{
			if (lfirst_node(WindowFunc, cell)->winref != clause->winref)
				continue;
			functions->exprs = lappend(functions->exprs, lfirst(cell));
			functions->columns = lappend_int(
				functions->columns, list_nth_int(window->columns, foreach_current_index(cell)));
		}
		if (functions->exprs == NIL)
			continue;
		clause->startOffset = eval_const_expressions(NULL, clause->startOffset);
		clause->endOffset = eval_const_expressions(NULL, clause->endOffset);
		functions->exprs =
			stage_follow_time(stage, stage_expr(stage, functions->exprs, needed), false, needed);
		if (!bms_is_empty(expr_columns(list_make2(clause->startOffset, clause->endOffset))) ||
			expr_subqueries(list_make2(clause->startOffset, clause->endOffset)) != NIL ||
			!is_timeless(list_make3(functions->exprs, clause->startOffset, clause->endOffset)))
			refuse_with_hint(
				"a function that is not IMMUTABLE in a window function, or a frame that is not constant",
				"Write the frame's bounds as constants, and mark a function IMMUTABLE if it is.");
		require_constant(list_make2(functions->exprs, clause), 0, false);

		/* It is the only window of the stock query that it becomes. */
		clause->winref = 1;
		foreach(cell, functions->exprs)
			lfirst_node(WindowFunc, cell)->winref = 1;
		add_frame(stage, window, functions, clause, needed);
		foreach(cell, functions->columns)
			stage->defined = bms_add_member(stage->defined, lfirst_int(cell));
	}
	return stage;
}
