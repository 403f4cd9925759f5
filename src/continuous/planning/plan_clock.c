/*
 * plan_clock.c
 *	  Finds the clocks among expressions.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "continuous/planning/stage.h"

Clock *
clock_make(const Clock *from, Expr *expr, int64 lag)
{
	Clock *clock = palloc(sizeof(Clock));

	*clock = (Clock){expr, lag, from->guards, false};
	return clock;
}

Clock *
clock_of_window(const Clock *time, Expr *expr, const WindowSpec *spec, bool is_start)
{
	Clock *clock;
	ListCell *cell;

	if (time == NULL)
		return NULL;
	clock = clock_make(time, expr, time->lag - 1 + (is_start ? spec->size : 0));
	if (!time->is_raw)
		return clock;
	clock->guards = NIL;
	foreach(cell, time->guards)
	{
		Guard *guard = palloc(sizeof(Guard));

		*guard = (Guard){((Guard *) lfirst(cell))->input, spec};
		clock->guards = lappend(clock->guards, guard);
	}
	return clock;
}

bool
interval_bounds(const Node *interval, int64 *least, int64 *most)
{
	const Const *constant = (const Const *) interval;
	const Interval *span;
	int64 slack;

	if (!IsA(interval, Const) || constant->constisnull || constant->consttype != INTERVALOID)
		return false;
	span = DatumGetIntervalP(constant->constvalue);
	slack = 3 * USECS_PER_DAY * Min(labs(span->month), 12000) +
			(span->month != 0 || span->day != 0 ? ZONE_SLACK_US : 0);
	*least = interval_microseconds(constant->constvalue) - slack;
	*most = *least + 2 * slack;
	return *least > -USECS_PER_DAY * 36600 && *most < USECS_PER_DAY * 36600;
}

Expr *
strip_offset(Expr *expr, int64 *least, int64 *most)
{
	for (;;)
	{
		const OpExpr *sum = (OpExpr *) (expr = strip_relabel(expr));
		Oid function = IsA(expr, OpExpr) ? sum->opfuncid : InvalidOid;
		bool adds = function == F_TIMESTAMPTZ_PL_INTERVAL || function == F_TIMESTAMP_PL_INTERVAL;
		int64 low;
		int64 high;

		if ((!adds && function != F_TIMESTAMPTZ_MI_INTERVAL &&
			 function != F_TIMESTAMP_MI_INTERVAL) ||
			!interval_bounds(lsecond(sum->args), &low, &high))
			return expr;
		*least += adds ? low : -high;
		*most += adds ? high : -low;
		expr = linitial(sum->args);
	}
}

static Clock *
clock_of_call(const Stage *stage, FuncExpr *call)
{
	WindowSpec *spec = call_windows(call, false);
	Expr *expr = (Expr *) call;
	const Clock *inner = call->args ? clock_for(stage, linitial(call->args)) : NULL;
	int64 size;

	if (inner == NULL)
		return NULL;
	if (spec != NULL)
		return clock_of_window(inner, expr, spec, false);
	if (window_start_of(expr, &size) != NULL)
		return clock_make(inner, expr, inner->lag - size);
	if (call->funcid == F_UPPER_ANYRANGE)
		return clock_make(inner, expr, inner->lag);
	if (!is_weir_function(call->funcid, "window_start") || !IsA(lsecond(call->args), Const) ||
		!IsA(lthird(call->args), Const) ||
		(size = DatumGetInt64(lsecond_node(Const, call->args)->constvalue)) <= 0)
		return NULL;
	spec = palloc(sizeof(WindowSpec));
	*spec = (WindowSpec){size, size, false, NULL,
						 DatumGetInt64(lthird_node(Const, call->args)->constvalue) % size};
	return clock_of_window(inner, expr, spec, true);
}

Clock *
clock_for(const Stage *stage, Expr *expr)
{
	int64 least = 0;
	int64 most = 0;
	Expr *base = strip_offset(expr = strip_relabel(expr), &least, &most);
	const Clock *inner;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, stage->clocks)
	{
		if (equal(((Clock *) lfirst(cell))->expr, expr))
			return lfirst(cell);
	}
	if (base != expr)
		return (inner = clock_for(stage, base)) != NULL ?
				   clock_make(inner, expr, inner->lag - least) :
				   NULL;
	return IsA(expr, FuncExpr) ? clock_of_call(stage, (FuncExpr *) expr) : NULL;
}

bool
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

bool
inputs_reject_alike(const InputPlan *a, const InputPlan *b)
{
	bool same = a->is_timed == b->is_timed && list_length(a->guards) == list_length(b->guards);

	for (int i = 0; same && i < list_length(a->guards); i++)
		same = same_windows(list_nth(a->guards, i), list_nth(b->guards, i));
	return same;
}

/* Rejecting every row that is behind the watermark serves any window too. */
static bool
is_guarded(const Guard *guard)
{
	ListCell *cell;

	foreach(cell, guard->input->guards)
	{
		if (lfirst(cell) == NULL || same_windows(lfirst(cell), guard->spec))
			return true;
	}
	return false;
}

static void
clock_rely(const Clock *clock)
{
	ListCell *cell;

	foreach(cell, clock->guards)
	{
		const Guard *guard = lfirst(cell);

		guard->input->is_timed = true;
		if (!is_guarded(guard))
			guard->input->guards =
				lappend(guard->input->guards, unconstify(WindowSpec *, guard->spec));
	}
}

bool
clock_is_relied_on(const Clock *clock)
{
	ListCell *cell;

	foreach(cell, clock->guards)
	{
		Guard *guard = lfirst(cell);

		/* Another query has rejected what is late, so relying on its clock costs no row. */
		if (guard->input->is_table)
			guard->input->is_timed = true;
		else if (!is_guarded(guard))
			return false;
	}
	return true;
}

void
shape_set_clock(Stage *stage, Shape *shape, Expr *expr, const Clock *clock, int64 lag)
{
	clock_rely(clock);
	shape->clock = stage_column(stage, expr);
	shape->lag = lag;
}

bool
as_time_order(Expr *qual, TimeOrder *order)
{
	const OpExpr *comparison = (OpExpr *) qual;
	List *meanings = IsA(qual, OpExpr) && comparison->opno < FirstGenbkiObjectId ?
						 btree_meanings(comparison->opno) :
						 NIL;
	const BtreeMeaning *meaning = meanings ? linitial(meanings) : NULL;
	bool ascends;

	if (meaning == NULL || meaning->lefttype != meaning->righttype ||
		meaning->strategy == BTEqualStrategyNumber ||
		(meaning->lefttype != TIMESTAMPTZOID && meaning->lefttype != TIMESTAMPOID))
		return false;
	ascends = meaning->strategy < BTEqualStrategyNumber;
	*order = (TimeOrder){list_nth(comparison->args, !ascends), list_nth(comparison->args, ascends),
						 meaning->strategy == BTLessStrategyNumber ||
							 meaning->strategy == BTGreaterStrategyNumber};
	return true;
}
