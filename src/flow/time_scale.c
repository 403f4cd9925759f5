/*
 * time_scale.c
 *	  Reads the values of clocks.  A value that is out of range becomes an infinity, not an error.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"

#include "flow/time_scale.h"
#include "flow/window.h"

static TimestampTz
infinity_towards(double sign)
{
	return sign < 0 ? DT_NOBEGIN : DT_NOEND;
}

/* Whole units are counted exactly, which a product of doubles would not do. */
static Timestamp
units_after(Timestamp origin, double number, int64 unit)
{
	double whole = floor(number);

	if (!(fabs(number * (double) unit) < (double) (PG_INT64_MAX / 2)))
		return infinity_towards(number);
	return origin + (int64) whole * unit + (int64) rint((number - whole) * (double) unit);
}

static Timestamp
value_as_timestamp(Datum value, const TimeScale *scale)
{
	switch (scale->type)
	{
		case DATEOID:
			return units_after(0, DatumGetDateADT(value), USECS_PER_DAY);
		case INT4OID:
			return units_after(UNIX_EPOCH_US, DatumGetInt32(value), scale->unit);
		case INT8OID:
			return units_after(UNIX_EPOCH_US, (double) DatumGetInt64(value), scale->unit);
		case FLOAT8OID:
			return units_after(UNIX_EPOCH_US, DatumGetFloat8(value), scale->unit);
		case NUMERICOID:
			return units_after(
				UNIX_EPOCH_US,
				DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value)),
				scale->unit);
		default:
			return DatumGetTimestamp(value);
	}
}

/* A local time that comes twice is taken as the later one, so that nothing settles too soon. */
static TimestampTz
end_of_period(Timestamp start, const TimeScale *scale)
{
	bool is_instant = scale->type == TIMESTAMPTZOID && scale->zone != NULL;
	struct pg_tm fields;
	fsec_t fraction;
	Timestamp end;
	int offset;

	if (!IS_VALID_TIMESTAMP(start) || timestamp2tm(start, is_instant ? &offset : NULL, &fields,
												   &fraction, NULL, scale->zone) != 0)
		return infinity_towards((double) start);
	fields.tm_year += (fields.tm_mon - 1 + scale->months) / MONTHS_PER_YEAR;
	fields.tm_mon = (fields.tm_mon - 1 + scale->months) % MONTHS_PER_YEAR + 1;
	if (tm2timestamp(&fields, fraction, NULL, &end) != 0)
		return infinity_towards((double) start);
	end = time_plus(end, scale->length);
	if (scale->zone == NULL)
		return end;
	if (!IS_VALID_TIMESTAMP(end) || timestamp2tm(end, NULL, &fields, &fraction, NULL, NULL) != 0)
		return infinity_towards((double) end);
	return end + DetermineTimeZoneOffset(&fields, scale->zone) * USECS_PER_SEC;
}

TimestampTz
clock_time(Datum value, bool is_range, const TimeScale *scale)
{
	Timestamp time;

	if (scale == NULL || scale->type == TSTZRANGEOID)
		return time_of(value, is_range);
	time = value_as_timestamp(value, scale);
	return scale->zone == NULL && scale->months == 0 ? time_plus(time, scale->length) :
													   end_of_period(time, scale);
}

bool
same_scales(const TimeScale *a, const TimeScale *b)
{
	if (a == NULL || b == NULL)
		return a == b;
	return a->type == b->type && a->unit == b->unit && a->months == b->months &&
		   a->length == b->length && a->zone == b->zone;
}
