/*
 * window.h
 *	  Tumbling and hopping windows.  Window k is [origin + k * slide, that +
 *	  size), in elapsed time, or on a calendar for months and local days.
 */
#ifndef WEIR_WINDOW_H
#define WEIR_WINDOW_H

#include "common/int.h"
#include "datatype/timestamp.h"

/* Windows that one row can be in */
#define MAX_OVERLAP 10000

typedef struct WindowSpec
{
	int64 size; /* in months, or else microseconds */
	int64 slide;
	bool in_months;
	text *zone;		  /* NULL unless the calendar is a local one */
	Timestamp origin; /* on that calendar */
} WindowSpec;

/* Raises an error for arguments that make no windows.  The last two may be null. */
extern WindowSpec window_spec(Datum size, Datum slide, NullableDatum origin, NullableDatum zone);
extern int64 window_gap(Datum gap);

/* The windows that hold a finite time are those from *first to *last, which may be none. */
extern void windows_holding(const WindowSpec *spec, TimestampTz time, int64 *first, int64 *last);
extern TimestampTz window_start(const WindowSpec *spec, int64 number);
extern TimestampTz window_end(const WindowSpec *spec, int64 number);

/* For windows that follow each other, with lengths in microseconds.  The time must be finite. */
extern bool fixed_window_is_valid(int64 size, int64 origin);
extern TimestampTz fixed_window_start(TimestampTz time, int64 size, int64 origin);

extern Datum window_range(TimestampTz start, TimestampTz end);

/* A timestamp as it is, or a tstzrange's end */
extern TimestampTz time_of(Datum value, bool is_range);

static inline bool
window_is_fixed(const WindowSpec *spec)
{
	return !spec->in_months && spec->zone == NULL;
}

static inline int64
floor_quotient(int64 dividend, int64 divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

/* Infinities stay as they are, and a sum that does not fit becomes one. */
static inline TimestampTz
time_plus(TimestampTz time, int64 microseconds)
{
	TimestampTz sum;

	if (TIMESTAMP_NOT_FINITE(time))
		return time;
	if (unlikely(pg_add_s64_overflow(time, microseconds, &sum)))
		return microseconds > 0 ? DT_NOEND : DT_NOBEGIN;
	return sum;
}

#endif
