/*
 * find_clocks.c
 *	  Finds the clocks among expressions.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "continuous/planning/stage.h"

static Clock *
copy_clock(const Clock *from, Expr *expr)
{
	Clock *clock = memcpy(palloc(sizeof(Clock)), from, sizeof(Clock));

	clock->expr = expr;
	clock->is_raw = false;
	clock->is_exact &= planner_state->options->format > QUERY_FORMAT_0_1;
	return clock;
}

Clock *
clock_make(const Clock *from, Expr *expr, int64 lag)
{
	Clock *clock = copy_clock(from, expr);

	clock->lag = lag;
	clock->is_exact = false;
	return clock;
}

Clock *
clock_rename(const Clock *from, Expr *column)
{
	return copy_clock(from, column);
}

const TimeScale *
clock_scale(const Clock *clock)
{
	const TimeScale *scale = &clock->scale;

	if (scale->type == TSTZRANGEOID ||
		(scale->type != DATEOID && scale->unit == 0 && scale->months == 0 && scale->length == 0 &&
		 scale->zone == NULL))
		return NULL;
	return memcpy(palloc(sizeof(TimeScale)), scale, sizeof(TimeScale));
}

/* Ends the making of a clock from a copy of another */
static Clock *
derived_from(Clock *clock, const Clock *inner)
{
	if (clock->is_exact)
		clock_refine_guards(clock, inner);
	return clock;
}

static int64
common_divisor(int64 a, int64 b)
{
	return b == 0 ? a : common_divisor(b, a % b);
}

/* Its grid is 1 where the windows' edges are not known. */
static Period
period_of(const WindowSpec *spec)
{
	Period period = {.zone = spec->zone ? zone_named(spec->zone) : NULL, .origin = spec->origin};
	int64 step = common_divisor(spec->size, spec->slide);
	long offset;

	period.months = spec->in_months ? (int) step : 0;
	period.length = spec->in_months ? 0 : spec->size;
	period.grid = spec->in_months ? USECS_PER_DAY : step;
	if (spec->zone != NULL && period.zone == NULL)
		return (Period){.grid = 1};
	if (period.zone != NULL && pg_get_timezone_offset(period.zone, &offset) && offset == 0)
		period.zone = NULL;
	return period;
}

/* A month that begins on a 31st is cut short, and the next one is longer than its start tells. */
static bool
has_even_months(const WindowSpec *spec)
{
	struct pg_tm fields;
	fsec_t fraction;

	return timestamp2tm(spec->origin, NULL, &fields, &fraction, NULL, NULL) == 0 &&
		   fields.tm_mday <= 28;
}

Clock *
clock_of_window(const Clock *time, Expr *expr, const WindowSpec *spec, bool is_start)
{
	Period period = period_of(spec);
	Clock *clock;

	if (time == NULL || (time->scale.zone != NULL && time->scale.type != TIMESTAMPTZOID))
		return NULL;
	clock = clock_make(time, expr, time->lag);
	clock->scale.type = TIMESTAMPTZOID;
	clock_reach_end(clock, &period);
	if (time->is_exact)
		clock->guards = window_guards(time, spec, clock->lag);
	clock->lag += is_start ? spec->size : 0;
	clock->scale = (TimeScale){.type = is_start ? TIMESTAMPTZOID : TSTZRANGEOID};
	clock->grid = 0;
	if (planner_state->options->format == QUERY_FORMAT_0_1 ||
		(!window_is_fixed(spec) && period.grid == 1) || (spec->in_months && !has_even_months(spec)))
		return clock;
	clock->grid = !spec->in_months ? spec->slide : spec->size == spec->slide ? USECS_PER_DAY : 0;
	clock->origin = spec->origin;
	if (!is_start)
		clock->scale = (TimeScale){TSTZRANGEOID, 0, spec->in_months ? (int) spec->size : 0,
								   period.length, period.zone};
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

static Clock *find_clock(const Stage *stage, Expr *expr);

static Clock *
clock_of_start(const Clock *inner, FuncExpr *call)
{
	WindowSpec *spec;
	int64 size;

	if (!IsA(lsecond(call->args), Const) || !IsA(lthird(call->args), Const) ||
		(size = DatumGetInt64(lsecond_node(Const, call->args)->constvalue)) <= 0)
		return NULL;
	spec = palloc(sizeof(WindowSpec));
	*spec = (WindowSpec){size, size, false, NULL,
						 DatumGetInt64(lthird_node(Const, call->args)->constvalue) % size};
	return clock_of_window(inner, (Expr *) call, spec, true);
}

static Clock *
clock_of_range(const Clock *start, Expr *expr, int64 size)
{
	Clock *clock = clock_make(start, expr, start->lag - size);

	clock->scale = (TimeScale){.type = TSTZRANGEOID, .length = size};
	return clock_scale(start) == NULL ? clock : NULL;
}

static Clock *
clock_of_end(const Clock *range, Expr *expr)
{
	Clock *clock = copy_clock(range, expr);

	if (range->scale.length == 0 || range->scale.zone != NULL)
		clock->grid = 0;
	clock->origin += range->scale.length;
	clock->scale = (TimeScale){0};
	return derived_from(clock, range);
}

static Clock *
clock_of_call(const Stage *stage, Expr *expr)
{
	FuncExpr *call = IsA(expr, FuncExpr) ? (FuncExpr *) expr : NULL;
	WindowSpec *spec = call_windows((FuncExpr *) expr, false);
	bool is_own = call != NULL && call->funcid >= FirstNormalObjectId && call->args != NIL;
	Expr *argument = is_own ? linitial(call->args) : moving_argument(expr);
	const Clock *inner = argument ? find_clock(stage, argument) : NULL;
	Clock *clock;
	int64 size;

	if (inner == NULL)
		return NULL;
	if (spec != NULL)
		return clock_of_window(inner, expr, spec, false);
	if (window_start_of(expr, &size) != NULL)
		return clock_of_range(inner, expr, size);
	if (is_own)
		return is_weir_function(call->funcid, "window_start") ? clock_of_start(inner, call) : NULL;
	if (call != NULL && call->funcid == F_UPPER_ANYRANGE)
		return clock_of_end(inner, expr);
	clock = copy_clock(inner, expr);
	if (planner_state->options->format == QUERY_FORMAT_0_1 || !clock_apply_call(clock, expr))
		return NULL;
	return derived_from(clock, inner);
}

static Clock *
find_clock(const Stage *stage, Expr *expr)
{
	int64 least = 0;
	int64 most = 0;
	Expr *base = strip_offset(expr = strip_relabel(expr), &least, &most);
	const Clock *inner;
	Clock *clock;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, stage->clocks)
	{
		if (equal(((Clock *) lfirst(cell))->expr, expr))
			return lfirst(cell);
	}
	if (base == expr)
		return clock_of_call(stage, expr);
	if ((inner = find_clock(stage, base)) == NULL)
		return NULL;
	clock_shift(clock = copy_clock(inner, expr), least, most);
	return derived_from(clock, inner);
}

Clock *
clock_on_any_scale(const Stage *stage, Expr *expr)
{
	Clock *clock = find_clock(stage, expr);

	return clock != NULL && !clock->may_be_null ? clock : NULL;
}

Clock *
clock_unless_null(const Stage *stage, Expr *expr)
{
	Clock *found = find_clock(stage, expr);
	Clock *clock;

	if (found == NULL || clock_scale(found) == NULL)
		return found;
	clock_forget_period(clock = copy_clock(found, found->expr));
	return clock_scale(clock) == NULL ? derived_from(clock, found) : NULL;
}

Clock *
clock_for(const Stage *stage, Expr *expr)
{
	Clock *clock = clock_unless_null(stage, expr);

	return clock != NULL && !clock->may_be_null ? clock : NULL;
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
