/*
 * plain_time.c
 *	  The plain spellings of dates and timestamps.
 *
 * DateStyle does not affect a date that starts with a year of four digits.
 */
#include "postgres.h"

#include "copy/plain.h"

#define DATE_LENGTH ((int) sizeof("2000-01-01") - 1)
#define CLOCK_LENGTH ((int) sizeof(" 00:00:00") - 1)

#define NANOSECOND_DIGITS 9

/* Larger than any part of a date or a time, and than 9999 when taken as a century */
#define NOT_DIGITS 10000

static inline int
two_digits(const char *text)
{
	unsigned tens = digit_value(text[0]);
	unsigned ones = digit_value(text[1]);

	return tens > 9 || ones > 9 ? NOT_DIGITS : (int) (tens * 10 + ones);
}

static inline bool
read_date(const char *text, int32 *days)
{
	static const int16 days_before_month[] = {0,   31,	59,	 90,  120, 151, 181,
											  212, 243, 273, 304, 334, 365};
	const int days_before_2000 = 730119;
	unsigned year = two_digits(text) * 100 + two_digits(text + 2);
	int month = two_digits(text + 5);
	int day = two_digits(text + 8);
	unsigned past = year - 1;
	bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

	if (text[4] != '-' || text[7] != '-' || year < 1 || year > 9999 || month < 1 || month > 12 ||
		day < 1 ||
		day > days_before_month[month] - days_before_month[month - 1] + (is_leap && month == 2))
		return false;
	*days = (int32) (past * 365 + past / 4 - past / 100 + past / 400) +
			days_before_month[month - 1] + (is_leap && month > 2) + day - 1 - days_before_2000;
	return true;
}

bool
plain_date(Field field, int32 *days)
{
	return field.length == DATE_LENGTH && read_date(field.bytes, days);
}

/* Neither 24:00:00 nor a leap second is plain. */
static inline bool
read_clock(const char *text, int *seconds)
{
	int hour = two_digits(text + 1);
	int minute = two_digits(text + 4);
	int second = two_digits(text + 7);

	*seconds = (hour * MINS_PER_HOUR + minute) * SECS_PER_MINUTE + second;
	return (text[0] == ' ' || text[0] == 'T') && text[3] == ':' && text[6] == ':' &&
		   hour < HOURS_PER_DAY && minute < MINS_PER_HOUR && second < SECS_PER_MINUTE;
}

/*
 * Reads from after the point; returns where it stopped, or NULL.  PostgreSQL
 * rounds in floating point, so a tie is left to it.  So is a carry into the
 * next second, which may lie across a change of the zone's offset.
 */
static inline const char *
read_fraction(const char *start, const char *end, int *microseconds)
{
	static const int nanoseconds_per_unit[NANOSECOND_DIGITS] = {
		100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
	int limit = Min(end - start, NANOSECOND_DIGITS);
	int nanoseconds = 0;
	int digits = 0;

	for (; digits < limit && digit_value(start[digits]) <= 9; digits++)
		nanoseconds += (int) digit_value(start[digits]) * nanoseconds_per_unit[digits];
	*microseconds = (nanoseconds + 500) / 1000;
	if (digits == 0 || nanoseconds % 1000 == 500 || *microseconds == USECS_PER_SEC)
		return NULL;
	return start + digits;
}

/* Z, +hh, +hhmm or +hh:mm */
static inline bool
read_zone(const char *text, int length, PlainTime *time)
{
	int hours;
	int minutes = 0;

	if (length == 1 && text[0] == 'Z')
	{
		time->zone = ZONE_Z;
		return true;
	}
	if (length < 3 || (text[0] != '+' && text[0] != '-'))
		return false;
	hours = two_digits(text + 1);
	if (length == 5 || (length == 6 && text[3] == ':'))
		minutes = two_digits(text + length - 2);
	else if (length != 3)
		return false;
	time->zone = ZONE_OFFSET;
	time->seconds_east =
		(hours * MINS_PER_HOUR + minutes) * (text[0] == '-' ? -SECS_PER_MINUTE : SECS_PER_MINUTE);
	return hours <= MAX_TZDISP_HOUR && minutes < MINS_PER_HOUR;
}

bool
plain_timestamp(Field field, PlainTime *result)
{
	const char *end = field.bytes + field.length;
	const char *cursor;
	int32 days;
	int seconds;
	int microseconds = 0;

	if (field.length < DATE_LENGTH || !read_date(field.bytes, &days))
		return false;
	*result = (PlainTime){.local = days * USECS_PER_DAY, .zone = ZONE_ABSENT};
	if (field.length == DATE_LENGTH)
		return true;

	if (field.length < DATE_LENGTH + CLOCK_LENGTH ||
		!read_clock(field.bytes + DATE_LENGTH, &seconds))
		return false;
	cursor = field.bytes + DATE_LENGTH + CLOCK_LENGTH;
	if (cursor < end && *cursor == '.')
		cursor = read_fraction(cursor + 1, end, &microseconds);
	if (cursor == NULL)
		return false;
	result->local += seconds * USECS_PER_SEC + microseconds;
	return cursor == end || read_zone(cursor, end - cursor, result);
}
