/*
 * clock_arithmetic.c
 *	  How a clock's promise changes when its value is shifted, rounded down, or taken to a zone.
 *
 * Every lag here must be large enough.  It should also be no larger, or windows would close late:
 * an hour of minutes ends with its last minute, which only the grid can tell.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "continuous/time/clock.h"

/* The offsets of today's zones are all multiples of this. */
#define ZONE_GRID_US (15 * USECS_PER_MINUTE)

static bool
has_period(const Clock *clock)
{
	return clock->scale.months != 0 || clock->scale.length != 0;
}

/* Keeps what is known of the grid both on a zone's calendar and off it */
static void
cross_zone(Clock *clock)
{
	if (clock->grid != 0 && clock->grid % ZONE_GRID_US == 0)
		clock->grid = ZONE_GRID_US;
	else if (clock->grid != 0 && ZONE_GRID_US % clock->grid != 0)
		clock->grid = 0;
}

void
clock_forget_period(Clock *clock)
{
	TimeScale *scale = &clock->scale;

	if (!has_period(clock))
		return;
	clock->lag += scale->months * (31 * USECS_PER_DAY) + scale->length +
				  (scale->zone != NULL ? ZONE_SLACK_US : 0);
	scale->months = 0;
	scale->length = 0;
	if (scale->type == TIMESTAMPTZOID && scale->zone != NULL)
	{
		scale->zone = NULL;
		cross_zone(clock);
	}
}

void
clock_shift(Clock *clock, int64 least, int64 most)
{
	if (least == 0 && most == 0)
		return;
	clock_forget_period(clock);
	clock->lag += (clock->scale.zone != NULL ? ZONE_SLACK_US : 0) - least;
	clock->grid = least == most ? clock->grid : 0;
	clock->origin += least;
}

static bool
has_edges_on(const Period *period, int64 grid, int64 origin)
{
	return grid != 0 && period->grid % grid == 0 && (period->origin - origin) % grid == 0;
}

/* Does each of the clock's periods lie within one of these? */
static bool
nests_in(const Clock *clock, const Period *period)
{
	const TimeScale *scale = &clock->scale;

	if (scale->type == TIMESTAMPTZOID && scale->zone != period->zone)
		return false;
	if (scale->months == 0)
		return scale->length == clock->grid && has_edges_on(period, clock->grid, clock->origin);
	return period->months != 0 && period->months % scale->months == 0 && clock->origin == 0 &&
		   period->origin == 0 && clock->grid != 0;
}

void
clock_reach_end(Clock *clock, const Period *period)
{
	if (has_period(clock) && nests_in(clock, period))
		return;
	clock_forget_period(clock);
	if (period->zone != NULL)
		cross_zone(clock);
	clock->lag -= has_edges_on(period, clock->grid, clock->origin) ? clock->grid : 1;
}

/* Does rounding down leave every value as it is? */
static bool
is_rounded_to(const Clock *clock, const Period *period)
{
	return period->months == 0 && period->length == period->grid && clock->grid != 0 &&
		   (clock->scale.type != TIMESTAMPTZOID || clock->scale.zone == period->zone) &&
		   clock->grid % period->grid == 0 && (clock->origin - period->origin) % period->grid == 0;
}

void
clock_round_down(Clock *clock, const Period *period)
{
	TimeScale *scale = &clock->scale;

	if (is_rounded_to(clock, period))
		return;
	clock_reach_end(clock, period);
	if (scale->type == TIMESTAMPTZOID)
		scale->zone = period->zone;
	scale->months = period->months;
	scale->length = scale->zone != NULL ? period->length : 0;
	clock->lag += period->length - scale->length;
	clock->grid = period->grid;
	clock->origin = period->origin;
}

void
clock_to_local(Clock *clock, pg_tz *zone)
{
	long offset;

	if (clock->scale.zone != zone && pg_get_timezone_offset(zone, &offset))
	{
		if (clock->scale.zone != NULL)
			clock_forget_period(clock);
		clock_shift(clock, offset * USECS_PER_SEC, offset * USECS_PER_SEC);
	}
	else if (clock->scale.zone != zone)
	{
		clock_forget_period(clock);
		cross_zone(clock);
		clock->scale.zone = zone;
	}
	clock->scale.type = TIMESTAMPOID;
}

bool
clock_from_local(Clock *clock, pg_tz *zone)
{
	long offset;

	if (clock->scale.zone == NULL && pg_get_timezone_offset(zone, &offset))
		clock_shift(clock, -offset * USECS_PER_SEC, -offset * USECS_PER_SEC);
	else if (clock->scale.zone != zone)
		return false;
	else if (!has_period(clock))
	{
		clock->scale.zone = NULL;
		cross_zone(clock);
	}
	clock->scale.type = TIMESTAMPTZOID;
	return true;
}
