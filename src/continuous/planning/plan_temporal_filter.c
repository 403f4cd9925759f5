/*
 * plan_temporal_filter.c
 *	  Plans a sliding window: a comparison of a row's time with a bound that
 *	  moves with the clock or with a watermark.
 *
 * Those only go forward, but a bound that is computed from them need not.  A month
 * before 29 March, 01:00, is earlier than a month before 28 March, 23:00, and local
 * time repeats an hour each autumn.  A bound's setback is the furthest that it can
 * fall behind a value that it has had.  The temporal filter keeps rows for that much longer.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "catalog/dependencies.h"
#include "continuous/planning/stage.h"
#include "continuous/time/time_tests.h"

/* A day by itself, and three more where an earlier setback crosses the end of a month */
#define MONTH_SETBACK_US (4 * USECS_PER_DAY)

static int64 setback_of(Expr *time);

static int64
plus(int64 setback, int64 more)
{
	return setback == UNBOUNDED_SETBACK || more == UNBOUNDED_SETBACK ? UNBOUNDED_SETBACK :
																	   setback + more;
}

/* The runner plans under the query's own TimeZone. */
static int64
local_time_setback(void)
{
	long offset;

	return pg_get_timezone_offset(session_timezone, &offset) ? 0 : ZONE_SLACK_US;
}

static int64
interval_setback(const Const *interval, bool is_local)
{
	const Interval *span = IsA(interval, Const) && !interval->constisnull ?
							   DatumGetIntervalP(interval->constvalue) :
							   NULL;
	bool has_months = span == NULL || span->month != 0;

	return (has_months ? MONTH_SETBACK_US : 0) +
		   (is_local && (has_months || span->day != 0) ? local_time_setback() : 0);
}

static bool
starts_with(const Const *name, const char *prefix)
{
	return IsA(name, Const) && !name->constisnull &&
		   pg_strncasecmp(TextDatumGetCString(name->constvalue), prefix, strlen(prefix)) == 0;
}

/* Rounding down keeps times in order, but can stretch a setback to the start of its unit. */
static int64
after_rounding(int64 setback, int64 unit)
{
	return setback == 0 ? 0 : plus(setback, unit);
}

static int64
truncation_unit(const Const *name)
{
	if (starts_with(name, "sec") || starts_with(name, "min") || starts_with(name, "hour"))
		return USECS_PER_HOUR;
	if (starts_with(name, "day"))
		return USECS_PER_DAY + ZONE_SLACK_US;
	return starts_with(name, "week") || starts_with(name, "month") ? 32 * USECS_PER_DAY :
																	 UNBOUNDED_SETBACK;
}

/* Of a call whose argument at that place moves, while the others stand still */
static int64
call_setback(Oid function, const List *arguments, int place)
{
	int64 setback = setback_of(list_nth(arguments, place));

	switch (function)
	{
		case F_TIMESTAMPTZ_PL_INTERVAL:
		case F_TIMESTAMPTZ_MI_INTERVAL:
			return plus(setback, interval_setback(lsecond(arguments), true));
		case F_TIMESTAMP_PL_INTERVAL:
		case F_TIMESTAMP_MI_INTERVAL:
		case F_DATE_PL_INTERVAL:
		case F_DATE_MI_INTERVAL:
			return plus(setback, interval_setback(lsecond(arguments), false));
		case F_DATE_PLI:
		case F_DATE_MII:
		case F_TIMESTAMP_DATE:
		case F_TIMESTAMPTZ_DATE:
			return setback;
		case F_TIMESTAMP_TIMESTAMPTZ:
		case F_TIMESTAMPTZ_TIMESTAMP:
			return plus(setback, local_time_setback());
		case F_TIMEZONE_TEXT_TIMESTAMP:
		case F_TIMEZONE_TEXT_TIMESTAMPTZ:
			return plus(setback, starts_with(linitial(arguments), "UTC") ? 0 : ZONE_SLACK_US);
		case F_DATE_TIMESTAMP:
		case F_DATE_TIMESTAMPTZ:
			return after_rounding(setback, USECS_PER_DAY);
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			return after_rounding(setback, truncation_unit(linitial(arguments)));
		case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
		case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
			return place == 1 ? after_rounding(setback, UNBOUNDED_SETBACK) : UNBOUNDED_SETBACK;
		default:
			return is_weir_function(function, "window_start") ?
					   after_rounding(setback, UNBOUNDED_SETBACK) :
					   UNBOUNDED_SETBACK;
	}
}

static int64
setback_of_call(Oid function, const List *arguments)
{
	int moving = -1;
	ListCell *cell;

	foreach(cell, arguments)
	{
		if (!reads_clock(lfirst(cell), true))
			continue;
		if (moving >= 0)
			return UNBOUNDED_SETBACK;
		moving = foreach_current_index(cell);
	}
	if (moving >= 0)
		return call_setback(function, arguments, moving);

	/* It is the clock or a watermark itself, unless it is age(). */
	return arguments == NIL || is_weir_function(function, "watermark") ? 0 : UNBOUNDED_SETBACK;
}

/* Only functions that give a time are known, so an interval or a number that moves is unbounded. */
static int64
setback_of(Expr *time)
{
	check_stack_depth();
	time = strip_relabel(time);
	if (IsA(time, FuncExpr))
		return setback_of_call(((FuncExpr *) time)->funcid, ((FuncExpr *) time)->args);
	if (IsA(time, OpExpr))
		return setback_of_call(((OpExpr *) time)->opfuncid, ((OpExpr *) time)->args);
	if (!IsA(time, SQLValueFunction))
		return UNBOUNDED_SETBACK;
	switch (((SQLValueFunction *) time)->op)
	{
		case SVFOP_CURRENT_DATE:
		case SVFOP_CURRENT_TIMESTAMP:
		case SVFOP_CURRENT_TIMESTAMP_N:
			return 0;
		case SVFOP_LOCALTIMESTAMP:
		case SVFOP_LOCALTIMESTAMP_N:
			return local_time_setback();
		default:
			return UNBOUNDED_SETBACK;
	}
}

/*
 * A row that has become due is final under weir.emit = 'final'.  In format 1 it was too, and the
 * stores above the temporal filter were planned for rows that never go.
 */
static bool
may_take_back_due_rows(void)
{
	return !planner_state->options->emits_final &&
		   planner_state->options->format > QUERY_FORMAT_0_1;
}

void
stage_add_temporal_filter(Stage *stage, const TimeTest *test, const Var *flag)
{
	bool expires = test->expires;
	TemporalFilterPlan *filter;
	Var *time;

	require_constant(test->time, 0, stage->only_adds);
	require_constant(test->bound, VARIES_WITH_CLOCK | VARIES_WITH_WATERMARK, false);
	time = stage_column(stage, test->time);
	filter = stage_add(stage, sizeof(TemporalFilterPlan),
					   flag	   ? "Time Flag" :
					   expires ? "Expire" :
								 "Delay",
					   PHYSICAL_TEMPORAL_FILTER);
	planner_state->result->slides_by_watermark |=
		(expr_variability(test->bound) & VARIES_WITH_WATERMARK) != 0;
	filter->bound = test->bound;
	filter->expires = expires;
	filter->follows_clock = reads_clock(test->bound, false);
	filter->input_is_consolidated = stage->is_consolidated;
	filter->flow.number = flag ? flag->varattno : 0;
	filter->flow.shapes[0].clock = time;
	filter->flow.shapes[0].lag = expires != test->is_strict;
	filter->setback = expires || may_take_back_due_rows() ? setback_of(test->bound) : 0;
	stage->only_adds &= !expires && filter->setback == 0 && flag == NULL;
	stage->is_consolidated = stage->only_adds;
	stage->clocks = NIL;
}
