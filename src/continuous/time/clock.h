/*
 * clock.h
 *	  What the planner knows of time.
 *
 * A clock is what lets state go.  It is an expression, such as a time, a date or a window's range,
 * with a promise: after a step, every later change of the stage has "time + lag > horizon".  The
 * promise holds because the rows that would break it are rejected, so whoever relies on a clock
 * must say so, with shape_set_clock() or clock_is_relied_on().
 */
#ifndef WEIR_CLOCK_H
#define WEIR_CLOCK_H

#include "continuous/planning/plan.h"

/* The most by which clock changes can stretch a number of local days */
#define ZONE_SLACK_US (2 * USECS_PER_HOUR)

struct Stage;

typedef struct Clock
{
	Expr *expr;
	int64 lag;
	List *guards;

	/* How its value is read.  Of a range, this gives the length, if that is known. */
	TimeScale scale;

	/* Its values, or a range's starts, are "origin" plus multiples of "grid", unless that is 0. */
	int64 grid;
	int64 origin;

	bool is_raw;	  /* an event time as it arrives, which is no window */
	bool is_exact;	  /* its guards compute it, so a window over it can have guards of its own */
	bool may_be_null; /* in an outer join, and then it promises nothing */
} Clock;

/* "earlier < later", or "<=", of two times of one type */
typedef struct TimeOrder
{
	Expr *earlier;
	Expr *later;
	bool is_strict;
} TimeOrder;

/*
 * find_clocks.c.  clock_for() gives only a timestamp or a range that needs no scale, so that it can
 * be compared with other times.  clock_unless_null() is the same, but allows "may_be_null".
 */
extern Clock *clock_for(const struct Stage *stage, Expr *expr);
extern Clock *clock_unless_null(const struct Stage *stage, Expr *expr);
extern Clock *clock_on_any_scale(const struct Stage *stage, Expr *expr);

/* For the output of an operator that keeps rows */
extern Clock *clock_make(const Clock *from, Expr *expr, int64 lag);

/* The same clock, as a column that has been computed from it */
extern Clock *clock_rename(const Clock *from, Expr *column);

/* NULL unless the value is known to be the start of a window, or a time that is no local one */
extern Clock *clock_of_window(const Clock *time, Expr *expr, const WindowSpec *spec, bool is_start);

/* What Shape and ResultClock need */
extern const TimeScale *clock_scale(const Clock *clock);

/* Strips constant intervals, and adds the least and the most that they can come to */
extern Expr *strip_offset(Expr *expr, int64 *least, int64 *most);
extern bool interval_bounds(const Node *interval, int64 *least, int64 *most);
extern bool as_time_order(Expr *qual, TimeOrder *order);

/*
 * clock_arithmetic.c.  These turn a copy of a clock into that of a function of it.  They change
 * neither its expression nor its guards.
 */
typedef struct Period
{
	int months;
	int64 length;
	pg_tz *zone; /* on whose calendar, or NULL for the value's own */

	/* There, periods begin and end at "origin" plus multiples of "grid". */
	int64 grid;
	int64 origin;
} Period;

extern void clock_shift(Clock *clock, int64 least, int64 most);
extern void clock_round_down(Clock *clock, const Period *period);

/* Makes the value stand for itself, and not for the end of a period that it begins */
extern void clock_forget_period(Clock *clock);

/* Leaves the lag that goes with the end of the period that holds the value */
extern void clock_reach_end(Clock *clock, const Period *period);
extern void clock_to_local(Clock *clock, pg_tz *zone);
extern bool clock_from_local(Clock *clock, pg_tz *zone);

/* clock_functions.c.  The argument through which a call of PostgreSQL's could be a clock, or NULL
 */
extern Expr *moving_argument(Expr *call);

/* Given that argument's clock.  Returns false if the call is none. */
extern bool clock_apply_call(Clock *clock, Expr *call);

/* NULL unless AT TIME ZONE takes the name for a zone, and not for an abbreviation that differs */
extern pg_tz *zone_named(const text *name);

/* guards.c */
extern void shape_set_clock(struct Stage *stage, Shape *shape, Expr *expr, const Clock *clock,
							int64 lag);

/* Can it be relied on without making more rows late?  If so, it is. */
extern bool clock_is_relied_on(const Clock *clock);

/* Gives the inputs the guards that make it hold */
extern void clock_rely(const Clock *clock);

/* Gives an exact clock, which has been computed from "inner", guards that do the same */
extern void clock_refine_guards(Clock *clock, const Clock *inner);

/* Guards that let a row through while a window of its time is open */
extern List *window_guards(const Clock *time, const WindowSpec *spec, int64 lag);

/* The hop computes the clock, and must leave out closed windows if that is relied on. */
extern void clock_note_hop(Clock *clock, HopPlan *hop);

/*
 * late_sessions.c.  For sessions of that shape over the stage's rows, adds an operator that lets a
 * late row through to an open one, and replaces the clock.  Returns NULL if the guard must do.
 */
extern LateSessionsPlan *stage_judge_late_sessions(struct Stage *stage, const Shape *shape,
												   const Clock **clock, int64 gap);

/* source_clocks.c.  Adds the clocks of a stage that is a source. */
extern void stage_add_source_clocks(struct Stage *stage, InputPlan *input, Relation rel);
extern ResultClock *clock_of_result(const Clock *clock, int column);

/* join_clocks.c.  In the stage's rows, "earlier <= later + offset" unless either is null. */
extern List *with_time_bound(List *bounds, Expr *earlier, Expr *later, int64 offset);

/*
 * The clocks of a join's output that follow from the bounds in its condition, and from those of the
 * joins below.  They are added to "clocks".  Leaves the output's bounds in the left side.
 */
extern List *add_join_clocks(List *clocks, struct Stage *const *sides, JoinType type, List *bounds);

#endif
