/*
 * values.c
 *	  Checks the parsers of plain values against the C library.
 */
#include "postgres.h"

#include <math.h>
#include <regex.h>
#include <time.h>

#include "copy/plain.h"

#include "fuzz.h"

#define MAX_GROUPS 12
#define SECONDS_BEFORE_2000 946684800

#define DECIMAL "^(-?)0*([0-9]*[0-9])(\\.([0-9]+))?$"
#define DATE "^([0-9]{4})-([0-9]{2})-([0-9]{2})"

static const char *const patterns[NUM_PARSERS] = {
	[PARSER_BOOL] = "^((t|true|True|TRUE|1)|f|false|False|FALSE|0)$",
	[PARSER_INTEGER] = "^-?[0-9]+$",
	[PARSER_FLOAT4] = DECIMAL,
	[PARSER_FLOAT8] = DECIMAL,
	[PARSER_NUMERIC] = DECIMAL,
	[PARSER_UUID] = "^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$",
	[PARSER_DATE] = DATE "$", /* NOLINT(bugprone-suspicious-missing-comma) */
	[PARSER_TIMESTAMP] = DATE "([ T]([0-9]{2}):([0-9]{2}):([0-9]{2})(\\.[0-9]+)?"
							  "(Z|([-+][0-9]{2})(:?[0-9]{2})?)?)?$",
};

/* The text last accepted, and the groups of its pattern */
static char *accepted;
static regmatch_t groups[MAX_GROUPS];

static void
match(Parser parser, Field field)
{
	static regex_t compiled[NUM_PARSERS];
	static bool is_compiled[NUM_PARSERS];

	if (!is_compiled[parser])
		verify(regcomp(&compiled[parser], patterns[parser], REG_EXTENDED) == 0);
	is_compiled[parser] = true;
	free(accepted);
	accepted = strndup(field.bytes, field.length);
	verify(accepted != NULL && (int) strlen(accepted) == field.length);
	verify(regexec(&compiled[parser], accepted, MAX_GROUPS, groups, 0) == 0);
}

static int
group_length(int group)
{
	return groups[group].rm_eo - groups[group].rm_so;
}

static const char *
group_start(int group)
{
	return group_length(group) > 0 ? accepted + groups[group].rm_so : "";
}

/* From the digits in it; 0 if it is absent */
static int
group_number(int group)
{
	int number = 0;

	for (int i = 0; i < group_length(group); i++)
	{
		if (strchr("0123456789", group_start(group)[i]))
			number = number * 10 + group_start(group)[i] - '0';
	}
	return number;
}

static bool
check_bool(Field field)
{
	bool value;

	if (!plain_bool(field, &value))
		return false;
	match(PARSER_BOOL, field);
	verify(value == (group_length(2) > 0));
	return true;
}

static bool
check_integer(Field field)
{
	int64 value;

	if (!plain_integer(field, &value))
		return false;
	match(PARSER_INTEGER, field);
	errno = 0;
	verify(value == strtoll(accepted, NULL, 10) && errno == 0);
	return true;
}

static bool
check_float(Parser parser, Field field)
{
	float4 narrow;
	float8 value;

	if (parser == PARSER_FLOAT4 ? !plain_float4(field, &narrow) : !plain_float8(field, &value))
		return false;
	match(parser, field);
	if (parser == PARSER_FLOAT4)
		value = narrow;
	verify(value == (parser == PARSER_FLOAT4 ? strtof(accepted, NULL) : strtod(accepted, NULL)));
	verify((signbit(value) != 0) == (accepted[0] == '-'));
	return true;
}

/* The matched decimal's digit for a power of ten */
static int
written_digit(int power)
{
	if (power >= 0)
		return power < group_length(2) ? group_start(2)[group_length(2) - 1 - power] - '0' : 0;
	return -power <= group_length(4) ? group_start(4)[-power - 1] - '0' : 0;
}

static bool
check_numeric(const uint8 *settings, Field field)
{
	const int max_weight = MAX_PLAIN_DIGITS / 4 + 1;
	NumericShape shape = {settings[0] % (MAX_PLAIN_DIGITS + 1),
						  settings[1] % (MAX_PLAIN_DIGITS + 2) - 1};
	uint16 words[MAX_NUMERIC_WORDS];
	int count;
	int first_weight;

	if (!plain_numeric(field, shape, words, &count))
		return false;
	match(PARSER_NUMERIC, field);
	verify(group_length(4) <= (shape.scale < 0 ? MAX_PLAIN_DIGITS : shape.scale));
	for (int power = shape.integer_digits; power < group_length(2); power++)
		verify(written_digit(power) == 0);

	first_weight = (words[0] & 0x3F) - (words[0] & 0x40);
	verify(words[0] >> 14 == 2);
	verify((words[0] >> 13 & 1) == (count > 1 && accepted[0] == '-'));
	verify((words[0] >> 7 & 0x3F) == (shape.scale < 0 ? group_length(4) : shape.scale));
	verify(count == 1 ? first_weight == 0 : words[1] != 0 && words[count - 1] != 0);
	for (int weight = -max_weight; weight <= max_weight; weight++)
	{
		int index = 1 + first_weight - weight;
		int expected = 0;

		for (int power = 4 * weight + 3; power >= 4 * weight; power--)
			expected = expected * 10 + written_digit(power);
		verify((index >= 1 && index < count ? words[index] : 0) == expected);
	}
	return true;
}

static bool
check_uuid(Field field)
{
	uint8 bytes[UUID_BYTES];
	const char *cursor;

	if (!plain_uuid(field, bytes))
		return false;
	match(PARSER_UUID, field);
	cursor = accepted;
	for (int i = 0; i < UUID_BYTES; i++, cursor += 2)
	{
		cursor += *cursor == '-';
		verify(bytes[i] == strtol((char[]){cursor[0], cursor[1], '\0'}, NULL, 16));
	}
	return true;
}

/* Since 2000.  timegm() mends a part that is out of range, which shows that it was. */
static int64
matched_seconds(bool has_clock)
{
	struct tm written = {
		.tm_year = group_number(1) - 1900,
		.tm_mon = group_number(2) - 1,
		.tm_mday = group_number(3),
		.tm_hour = has_clock ? group_number(5) : 0,
		.tm_min = has_clock ? group_number(6) : 0,
		.tm_sec = has_clock ? group_number(7) : 0,
	};
	struct tm mended = written;
	time_t seconds = timegm(&mended);

	verify(group_number(1) > 0 && mended.tm_mon == written.tm_mon &&
		   mended.tm_mday == written.tm_mday && mended.tm_hour == written.tm_hour &&
		   mended.tm_min == written.tm_min && mended.tm_sec == written.tm_sec);
	return seconds - SECONDS_BEFORE_2000;
}

static bool
check_date(Field field)
{
	int32 days;

	if (!plain_date(field, &days))
		return false;
	match(PARSER_DATE, field);
	verify((int64) days * SECS_PER_DAY == matched_seconds(false));
	return true;
}

static bool
check_timestamp(Field field)
{
	PlainTime time;
	int64 microseconds;
	char zone;

	if (!plain_timestamp(field, &time))
		return false;
	match(PARSER_TIMESTAMP, field);
	microseconds = (int64) rint(strtod(group_start(8), NULL) * 1e6);
	verify(microseconds < USECS_PER_SEC);
	verify(time.local == matched_seconds(true) * USECS_PER_SEC + microseconds);

	zone = group_start(9)[0];
	verify(time.zone == (zone == '\0' ? ZONE_ABSENT : zone == 'Z' ? ZONE_Z : ZONE_OFFSET));
	verify(group_number(10) <= 15 && group_number(11) <= 59);
	verify(time.seconds_east ==
		   (zone == '-' ? -1 : 1) * (group_number(10) * 3600 + group_number(11) * 60));
	return true;
}

bool
check_value(Parser parser, const uint8 *settings, Field field)
{
	switch (parser)
	{
		case PARSER_BOOL:
			return check_bool(field);
		case PARSER_INTEGER:
			return check_integer(field);
		case PARSER_FLOAT4:
		case PARSER_FLOAT8:
			return check_float(parser, field);
		case PARSER_NUMERIC:
			return check_numeric(settings, field);
		case PARSER_UUID:
			return check_uuid(field);
		case PARSER_DATE:
			return check_date(field);
		default:
			return check_timestamp(field);
	}
}
