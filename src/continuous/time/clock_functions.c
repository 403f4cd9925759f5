/*
 * clock_functions.c
 *	  Follows a clock through PostgreSQL's own functions, in which people write windows:
 *	  date_trunc, date_bin, casts, AT TIME ZONE, and arithmetic on the seconds since 1970.
 */
#include "postgres.h"

#include <math.h>

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "continuous/planning/stage.h"

/* Keeps sums of lags far from overflow */
#define LONGEST_US (USECS_PER_DAY * 36600)

/* In January and in July of 2020 */
static const TimestampTz seasons[] = {7320 * USECS_PER_DAY, 7500 * USECS_PER_DAY};

static List *
call_arguments(const Expr *call, Oid *function)
{
	*function = IsA(call, FuncExpr) ? ((const FuncExpr *) call)->funcid :
				IsA(call, OpExpr)	? ((const OpExpr *) call)->opfuncid :
									  InvalidOid;
	if (!OidIsValid(*function) || *function >= FirstGenbkiObjectId)
		return NIL;
	return IsA(call, FuncExpr) ? ((const FuncExpr *) call)->args : ((const OpExpr *) call)->args;
}

static bool
is_operator(const Expr *call, const char *name)
{
	return IsA(call, OpExpr) && ((const OpExpr *) call)->opno < FirstGenbkiObjectId &&
		   list_length(((const OpExpr *) call)->args) == 2 &&
		   strcmp(get_opname(((const OpExpr *) call)->opno), name) == 0;
}

static bool
is_constant(const Node *node)
{
	return IsA(node, Const) && !((const Const *) node)->constisnull;
}

static Datum
nth_constant(const List *arguments, int n)
{
	return list_nth_node(Const, arguments, n)->constvalue;
}

/* For "x - x % c", the constant */
static const Node *
modulus_of(const Expr *call)
{
	const OpExpr *remainder = is_operator(call, "-") ? lsecond(((OpExpr *) call)->args) : NULL;

	if (remainder == NULL || !is_operator((const Expr *) remainder, "%") ||
		!equal(linitial(remainder->args), linitial(((OpExpr *) call)->args)))
		return NULL;
	return is_constant(lsecond(remainder->args)) ? lsecond(remainder->args) : NULL;
}

/* For "constant + x * interval", the product's arguments: x, then the interval */
static List *
multiple_added(const Expr *call)
{
	Oid function;
	List *sum = call_arguments(call, &function);
	List *product;

	if ((function != F_TIMESTAMPTZ_PL_INTERVAL && function != F_TIMESTAMP_PL_INTERVAL) ||
		!is_constant(linitial(sum)))
		return NIL;
	product = call_arguments(lsecond(sum), &function);
	if (function == F_INTERVAL_MUL)
		product = list_make2(lsecond(product), linitial(product));
	else if (function != F_MUL_D_INTERVAL)
		return NIL;
	return is_constant(lsecond(product)) ? product : NIL;
}

Expr *
moving_argument(Expr *call)
{
	Oid function;
	List *arguments = call_arguments(call, &function);
	Expr *moving = NULL;
	ListCell *cell;

	if (modulus_of(call) != NULL)
		return linitial(arguments);
	if (multiple_added(call) != NIL)
		return linitial(multiple_added(call));
	foreach(cell, arguments)
	{
		if (is_constant(lfirst(cell)))
			continue;
		if (moving != NULL)
			return NULL;
		moving = lfirst(cell);
	}
	return moving;
}

pg_tz *
zone_named(const text *name)
{
	pg_tz *zone = pg_tzset(text_to_cstring(name));

	for (size_t i = 0; zone != NULL && i < lengthof(seasons); i++)
	{
		Timestamp local = DatumGetTimestamp(DirectFunctionCall2(
			timestamptz_zone, PointerGetDatum(name), TimestampTzGetDatum(seasons[i])));
		struct pg_tm fields;
		fsec_t fraction;
		int offset;

		if (timestamp2tm(seasons[i], &offset, &fields, &fraction, NULL, zone) != 0 ||
			seasons[i] - offset * USECS_PER_SEC != local)
			return NULL;
	}
	return zone;
}

static char *
lower_case(Datum name)
{
	char *string = TextDatumGetCString(name);

	return downcase_truncate_identifier(string, (int) strlen(string), false);
}

static Period
fixed_period(int64 length, int64 origin)
{
	return (Period){.length = length, .grid = length, .origin = origin % length};
}

/* Its grid is 0 if date_trunc has no such unit, or if that is longer than a window can be. */
static Period
period_named(Datum name)
{
	int unit;

	if (DecodeUnits(0, lower_case(name), &unit) != UNITS)
		return (Period){0};
	switch (unit)
	{
		case DTK_MILLISEC:
			return fixed_period(1000, 0);
		case DTK_SECOND:
			return fixed_period(USECS_PER_SEC, 0);
		case DTK_MINUTE:
			return fixed_period(USECS_PER_MINUTE, 0);
		case DTK_HOUR:
			return fixed_period(USECS_PER_HOUR, 0);
		case DTK_DAY:
			return fixed_period(USECS_PER_DAY, 0);
		case DTK_WEEK: /* 2000 began on a Saturday */
			return fixed_period(7 * USECS_PER_DAY, 2 * USECS_PER_DAY);
		case DTK_MONTH:
			return (Period){.months = 1, .grid = USECS_PER_DAY};
		case DTK_QUARTER:
			return (Period){.months = 3, .grid = USECS_PER_DAY};
		case DTK_YEAR:
			return (Period){.months = MONTHS_PER_YEAR, .grid = USECS_PER_DAY};
		case DTK_DECADE:
			return (Period){.months = 10 * MONTHS_PER_YEAR, .grid = USECS_PER_DAY};
		default:
			return (Period){0};
	}
}

/* "zone" is NULL for a timestamp without one. */
static bool
truncate_to(Clock *clock, Datum name, pg_tz *zone)
{
	Period period = period_named(name);
	long offset;

	if (period.grid == 0)
		return false;
	if (zone != NULL && pg_get_timezone_offset(zone, &offset) &&
		(period.months == 0 || offset == 0))
		period.origin -= offset * USECS_PER_SEC;
	else if (zone != NULL && period.grid < USECS_PER_DAY)
		period.grid = Min(period.grid, 15 * USECS_PER_MINUTE); /* its length is elapsed time */
	else
		period.zone = zone;
	clock_round_down(clock, &period);
	return true;
}

static bool
round_down_to(Clock *clock, int64 length, int64 origin)
{
	Period period;

	if (length <= 0 || length > LONGEST_US)
		return false;
	period = fixed_period(length, origin);
	clock_round_down(clock, &period);
	return true;
}

static bool
bin(Clock *clock, const List *arguments)
{
	return is_constant(linitial(arguments)) && is_constant(lthird(arguments)) &&
		   DatumGetIntervalP(nth_constant(arguments, 0))->month == 0 &&
		   round_down_to(clock, interval_microseconds(nth_constant(arguments, 0)),
						 DatumGetTimestamp(nth_constant(arguments, 2)));
}

/* A range that lasts a fixed time needs no scale for its start. */
static bool
take_start(Clock *clock)
{
	TimeScale *scale = &clock->scale;

	if (scale->type != TSTZRANGEOID || (scale->months == 0 && scale->length == 0))
		return false;
	scale->type = TIMESTAMPTZOID;
	if (scale->months == 0 && scale->zone == NULL)
		clock_forget_period(clock);
	return true;
}

static bool
count_seconds(Clock *clock, const List *arguments)
{
	if (!is_constant(linitial(arguments)) ||
		strcmp(lower_case(nth_constant(arguments, 0)), "epoch") != 0)
		return false;
	if (clock->scale.type == TIMESTAMPTZOID && clock->scale.zone != NULL)
		clock_forget_period(clock);
	clock->scale.unit = USECS_PER_SEC;
	return true;
}

static bool
apply_to_time(Clock *clock, Oid function, const List *arguments)
{
	bool is_named = is_constant(linitial(arguments));
	pg_tz *zone;

	switch (function)
	{
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
			return is_named && truncate_to(clock, nth_constant(arguments, 0), NULL);
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
			return is_named && truncate_to(clock, nth_constant(arguments, 0), session_timezone);
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			return is_named && is_constant(lthird(arguments)) &&
				   (zone = zone_named(DatumGetTextPP(nth_constant(arguments, 2)))) != NULL &&
				   truncate_to(clock, nth_constant(arguments, 0), zone);
		case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
		case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
			return bin(clock, arguments);
		case F_DATE_TIMESTAMPTZ:
			clock_to_local(clock, session_timezone);
			return round_down_to(clock, USECS_PER_DAY, 0);
		case F_DATE_TIMESTAMP:
			return round_down_to(clock, USECS_PER_DAY, 0);
		case F_TIMESTAMP_DATE:
			return true;
		case F_TIMESTAMP_TIMESTAMPTZ:
			clock_to_local(clock, session_timezone);
			return true;
		case F_TIMESTAMPTZ_TIMESTAMP:
		case F_TIMESTAMPTZ_DATE:
			return clock_from_local(clock, session_timezone);
		case F_TIMEZONE_TEXT_TIMESTAMPTZ:
		case F_TIMEZONE_TEXT_TIMESTAMP:
			if (!is_named ||
				(zone = zone_named(DatumGetTextPP(nth_constant(arguments, 0)))) == NULL)
				return false;
			if (function == F_TIMEZONE_TEXT_TIMESTAMP)
				return clock_from_local(clock, zone);
			clock_to_local(clock, zone);
			return true;
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
		case F_EXTRACT_TEXT_DATE:
		case F_DATE_PART_TEXT_TIMESTAMP:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
			return count_seconds(clock, arguments);
		default:
			return false;
	}
}

static bool
is_number_type(Oid type)
{
	return type == INT4OID || type == INT8OID || type == FLOAT8OID || type == NUMERICOID;
}

/* Its value if that is a whole number of a sensible size, or else 0 */
static int64
whole_constant(const Node *node)
{
	const Const *constant = (const Const *) node;
	double value;

	if (!is_constant(node) || !is_number_type(constant->consttype))
		return 0;
	value =
		constant->consttype == INT4OID ?
			DatumGetInt32(constant->constvalue) :
		constant->consttype == INT8OID ?
			(double) DatumGetInt64(constant->constvalue) :
		constant->consttype == FLOAT8OID ?
			DatumGetFloat8(constant->constvalue) :
			DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, constant->constvalue));
	return value == floor(value) && fabs(value) < (double) LONGEST_US ? (int64) value : 0;
}

/* So many of the clock's units in microseconds, or 0 if that is too long */
static int64
in_units(const Clock *clock, const Node *number)
{
	int64 count = whole_constant(number);

	return labs(count) <= LONGEST_US / clock->scale.unit ? count * clock->scale.unit : 0;
}

/* To the nearest whole number, or to the next: either way, at most "lost" is taken off. */
static bool
round_off(Clock *clock, int64 lost)
{
	int64 unit = clock->scale.unit;

	if (clock->grid != 0 && clock->grid % unit == 0 && (clock->origin - UNIX_EPOCH_US) % unit == 0)
		return true;
	clock_forget_period(clock);
	clock_shift(clock, -lost, 0);
	clock->grid = unit;
	clock->origin = UNIX_EPOCH_US % unit;
	return true;
}

static bool
divide_by(Clock *clock, const Node *divisor, bool is_whole)
{
	if ((clock->scale.unit = in_units(clock, divisor)) <= 0)
		return false;
	return !is_whole || round_down_to(clock, clock->scale.unit, UNIX_EPOCH_US);
}

static bool
apply_operator(Clock *clock, Expr *call, const List *arguments, bool is_whole)
{
	const Node *constant = list_nth(arguments, is_constant(lsecond(arguments)));
	int64 amount;

	if (modulus_of(call) != NULL)
		return round_down_to(clock, in_units(clock, modulus_of(call)), UNIX_EPOCH_US);
	if (is_operator(call, "/"))
		return divide_by(clock, lsecond(arguments), is_whole);
	if (is_operator(call, "*"))
	{
		if ((amount = whole_constant(constant)) <= 0 || clock->scale.unit % amount != 0)
			return false;
		clock->scale.unit /= amount;
		return true;
	}
	amount = is_operator(call, "+") ? in_units(clock, constant) :
			 is_operator(call, "-") ? -in_units(clock, lsecond(arguments)) :
									  0;
	clock_shift(clock, amount, amount);
	return amount != 0;
}

static bool
count_from(Clock *clock, Timestamp start, int64 unit)
{
	if (clock->scale.unit != unit || clock->scale.zone != NULL || TIMESTAMP_NOT_FINITE(start) ||
		labs(start - UNIX_EPOCH_US) > LONGEST_US)
		return false;
	clock_shift(clock, start - UNIX_EPOCH_US, start - UNIX_EPOCH_US);
	clock->scale.unit = 0;
	return true;
}

/* round(x) of a numeric is inlined as round(x, 0), and trunc(x) likewise. */
static bool
has_no_decimals(Oid function, const List *arguments)
{
	return (function == F_ROUND_NUMERIC_INT4 || function == F_TRUNC_NUMERIC_INT4) &&
		   is_constant(lsecond(arguments)) && DatumGetInt32(nth_constant(arguments, 1)) == 0;
}

/* Truncation towards zero gives no less than floor does, so it keeps the same promise. */
static bool
apply_to_number(Clock *clock, Expr *call, Oid function, const List *arguments)
{
	Oid type = exprType((Node *) call);
	const char *name = get_func_name(function);

	if (multiple_added(call) != NIL)
	{
		const Interval *step = DatumGetIntervalP(nth_constant(multiple_added(call), 1));

		return step->month == 0 && step->day == 0 &&
			   count_from(clock, DatumGetTimestamp(nth_constant(arguments, 0)), step->time);
	}
	if (function == F_TO_TIMESTAMP_FLOAT8)
		return count_from(clock, UNIX_EPOCH_US, USECS_PER_SEC);
	if (!is_number_type(type))
		return false;
	if (function == F_DIV)
		return divide_by(clock, lsecond(arguments), true);
	if (list_length(arguments) == 2 && !has_no_decimals(function, arguments))
		return apply_operator(clock, call, arguments, type == INT4OID || type == INT8OID);
	if (strcmp(name, "floor") == 0 || strcmp(name, "trunc") == 0)
		return round_down_to(clock, clock->scale.unit, UNIX_EPOCH_US);
	if (strcmp(name, "ceil") == 0 || strcmp(name, "ceiling") == 0)
		return round_off(clock, 0);
	if (strcmp(name, "round") == 0 || strcmp(name, "int4") == 0 || strcmp(name, "int8") == 0)
		return round_off(clock, clock->scale.unit / 2);
	return strcmp(name, "float8") == 0 || strcmp(name, "numeric") == 0;
}

bool
clock_apply_call(Clock *clock, Expr *call)
{
	Oid function;
	List *arguments = call_arguments(call, &function);
	bool is_clock;

	if (function == F_LOWER_ANYRANGE)
		return take_start(clock);
	clock->scale.type = getBaseType(exprType((Node *) moving_argument(call)));
	if (is_number_type(clock->scale.type))
		is_clock = clock->scale.unit > 0 && apply_to_number(clock, call, function, arguments);
	else
		is_clock = apply_to_time(clock, function, arguments);
	clock->scale.type = exprType((Node *) call);
	return is_clock;
}
