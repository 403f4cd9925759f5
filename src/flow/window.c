/*
 * window.c
 *	  The arithmetic of windows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/rangetypes.h"
#include "utils/timestamp.h"

#include "catalog/stream_options.h"
#include "compat/compat.h"
#include "flow/window.h"

/* Keeps the sum of an event time and a length within 64 bits */
#define LONGEST_YEARS 100

#define MEAN_MONTH_US (USECS_PER_DAY * 146097 / 4800)

static void
refuse_length(const char *what, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid %s for a window", what), errhint("%s", hint));
}

static int64
length_of(Datum interval, const char *what)
{
	const Interval *span = DatumGetIntervalP(interval);
	int64 microseconds = interval_microseconds(interval);

	if (span->month < 0 || span->day < 0 || span->time < 0 || microseconds == 0 ||
		microseconds > USECS_PER_DAY * 366 * LONGEST_YEARS)
		refuse_length(what,
					  psprintf("It must be above zero, and at most %d years.", LONGEST_YEARS));
	if (span->month != 0 && (span->day != 0 || span->time != 0))
		refuse_length(what, "Give either whole months, or days and less.");
	return span->month != 0 ? span->month : span->day * USECS_PER_DAY + span->time;
}

int64
window_gap(Datum gap)
{
	if (DatumGetIntervalP(gap)->month != 0)
		refuse_length("gap", "Give it in days or less.");
	return length_of(gap, "gap");
}

static Timestamp
convert(PGFunction conversion, text *zone, Timestamp time)
{
	return zone ? DatumGetTimestamp(DirectFunctionCall2(conversion, PointerGetDatum(zone),
														TimestampGetDatum(time))) :
				  time;
}

WindowSpec
window_spec(Datum size, Datum slide, NullableDatum origin, NullableDatum zone)
{
	WindowSpec spec = {.size = length_of(size, "size"),
					   .slide = length_of(slide, "slide"),
					   .in_months = DatumGetIntervalP(size)->month != 0};
	text *name = zone.isnull ? NULL : DatumGetTextPCopy(zone.value);

	if (spec.in_months != (DatumGetIntervalP(slide)->month != 0))
		refuse_length("slide", "Give both size and slide in months, or neither.");
	if (spec.size / spec.slide > MAX_OVERLAP)
		refuse_length("slide",
					  psprintf("The size can be at most %d times the slide.", MAX_OVERLAP));
	if (!origin.isnull && TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(origin.value)))
		refuse_length("origin", "It must be finite.");

	/* Hours are elapsed time even in a zone, since local ones repeat and go missing. */
	spec.origin =
		origin.isnull ? convert(timestamp_zone, name, 0) : DatumGetTimestampTz(origin.value);
	if (name != NULL && (spec.in_months || (DatumGetIntervalP(size)->time == 0 &&
											DatumGetIntervalP(slide)->time == 0)))
	{
		spec.zone = name;
		spec.origin = convert(timestamptz_zone, name, spec.origin);
	}
	else if (!spec.in_months)
		spec.origin %= spec.slide;
	return spec;
}

/*
 * The instant from which the local clock stays at or past a time.  Around a change of clocks,
 * PostgreSQL's own conversion can be later: it takes the second of two midnights, for one.
 */
static TimestampTz
local_time_reached(text *zone, Timestamp local)
{
	TimestampTz late = convert(timestamp_zone, zone, local);
	TimestampTz early;

	if (zone == NULL || !IS_VALID_TIMESTAMP(late - 2 * USECS_PER_DAY))
		return late;

	/* The clock was already this far past the time, so it got there at most that long before. */
	early = late - 2 - (convert(timestamptz_zone, zone, late - 1) - local);
	while (late - early > 1)
	{
		TimestampTz middle = early + (late - early) / 2;

		if (convert(timestamptz_zone, zone, middle) >= local)
			late = middle;
		else
			early = middle;
	}
	return late;
}

static TimestampTz
after_origin(const WindowSpec *spec, int64 length)
{
	Interval months = {.month = (int32) length};
	Timestamp time = spec->in_months ?
						 DatumGetTimestamp(DirectFunctionCall2(timestamp_pl_interval,
															   TimestampGetDatum(spec->origin),
															   IntervalPGetDatum(&months))) :
						 spec->origin + length;

	return local_time_reached(spec->zone, time);
}

TimestampTz
window_start(const WindowSpec *spec, int64 number)
{
	return after_origin(spec, number * spec->slide);
}

TimestampTz
window_end(const WindowSpec *spec, int64 number)
{
	return after_origin(spec, number * spec->slide + spec->size);
}

/* The last window for which "edge" is not after the time */
static int64
last_reached(const WindowSpec *spec, TimestampTz time, int64 length,
			 TimestampTz (*edge)(const WindowSpec *, int64))
{
	double unit = spec->in_months ? MEAN_MONTH_US : 1;
	int64 number;

	if (window_is_fixed(spec))
		return floor_quotient(time - spec->origin - length, spec->slide);
	number = (int64) ((((double) time - (double) spec->origin) / unit - (double) length) /
					  (double) spec->slide);
	while (edge(spec, number) > time)
		number--;
	while (edge(spec, number + 1) <= time)
		number++;
	return number;
}

void
windows_holding(const WindowSpec *spec, TimestampTz time, int64 *first, int64 *last)
{
	*last = last_reached(spec, time, 0, window_start);
	*first =
		spec->size == spec->slide ? *last : last_reached(spec, time, spec->size, window_end) + 1;
}

bool
fixed_window_is_valid(int64 size, int64 origin)
{
	return size > 0 && IS_VALID_TIMESTAMP(-size) && origin > -size && origin < size;
}

TimestampTz
fixed_window_start(TimestampTz time, int64 size, int64 origin)
{
	TimestampTz start = origin + floor_quotient(time - origin, size) * size;

	/* Only for its error */
	if (!IS_VALID_TIMESTAMP(start))
		(void) window_range(start, start);
	return start;
}

static TypeCacheEntry *
range_type(void)
{
	static TypeCacheEntry *type;

	if (type == NULL)
		type = lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO);
	return type;
}

Datum
window_range(TimestampTz start, TimestampTz end)
{
	RangeBound lower = {.val = TimestampTzGetDatum(start), .inclusive = true, .lower = true};
	RangeBound upper = {.val = TimestampTzGetDatum(end)};

	if (!IS_VALID_TIMESTAMP(start) || !IS_VALID_TIMESTAMP(end))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("window out of range"),
				errhint("Both its ends must be valid timestamps."));
	return RangeTypePGetDatum(range_of_bounds(range_type(), &lower, &upper));
}

TimestampTz
time_of(Datum value, bool is_range)
{
	RangeType *range;
	RangeBound lower;
	RangeBound upper;
	bool empty;

	if (!is_range)
		return DatumGetTimestampTz(value);
	range = DatumGetRangeTypeP(value);
	range_deserialize(range_type(), range, &lower, &upper, &empty);
	if (PointerGetDatum(range) != value)
		pfree(range);
	return empty || upper.infinite ? DT_NOEND : DatumGetTimestampTz(upper.val);
}
