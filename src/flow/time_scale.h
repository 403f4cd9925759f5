/*
 * time_scale.h
 *	  Reads the value of a clock as an instant, to compare it with a watermark.
 *
 * A clock need not be a timestamp.  It can be a date, a local time, a number of minutes since 1970,
 * or the start of a month, which must last until the month's end.
 */
#ifndef WEIR_TIME_SCALE_H
#define WEIR_TIME_SCALE_H

#include "datatype/timestamp.h"
#include "pgtime.h"

/* Where numbers count from, as a timestamp */
#define UNIX_EPOCH_US ((int64) (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY)

typedef struct TimeScale
{
	Oid type;	/* of the value */
	int64 unit; /* of a number, in microseconds */

	/* The value begins a period of this length on the zone's calendar, and stands for its end. */
	int months;
	int64 length;
	pg_tz *zone; /* NULL for UTC */
} TimeScale;

/* A range stands for its end.  "scale" may be NULL for that, and for a timestamp as it is. */
extern TimestampTz clock_time(Datum value, bool is_range, const TimeScale *scale);

extern bool same_scales(const TimeScale *a, const TimeScale *b);

#endif
