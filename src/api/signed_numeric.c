/*
 * signed_numeric.c
 *	  Sums of numerics from which values can be taken back.  PostgreSQL's own
 *	  inverse gives up when the last value of the greatest scale goes.
 *
 * The state is an array: the sum of the finite values, and then a specimen and a
 * count for each kind of value that is present.  A specimen is NaN, an infinity,
 * or a zero of some scale, so their sum tells what the result must look like.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "api/api.h"

typedef struct NumericSum
{
	Datum *parts; /* with room for one more kind */
	int count;
} NumericSum;

static Datum
numeric_of(int64 value)
{
	return NumericGetDatum(int64_to_numeric(value));
}

static Datum
plus(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_add, a, b);
}

static bool
is_finite(Datum value)
{
	return !numeric_is_nan(DatumGetNumeric(value)) && !numeric_is_inf(DatumGetNumeric(value));
}

static NumericSum
read_sum(ArrayType *state)
{
	NumericSum sum;

	deconstruct_array(state, NUMERICOID, -1, false, TYPALIGN_INT, &sum.parts, NULL, &sum.count);
	if (sum.count % 2 == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid state of a sum of numerics"),
				errhint("This function is for continuous queries' own use."));
	sum.parts = repalloc(sum.parts, sizeof(Datum) * (sum.count + 2));
	return sum;
}

static void
count_kind(NumericSum *sum, Datum specimen, int sign)
{
	int at = 1;
	int64 count;

	while (at < sum->count && !datum_image_eq(sum->parts[at], specimen, false, -1))
		at += 2;
	count = sign + (at < sum->count ?
						DatumGetInt64(DirectFunctionCall1(numeric_int8, sum->parts[at + 1])) :
						0);
	sum->count = Max(sum->count, at + 2);
	sum->parts[at] = specimen;
	sum->parts[at + 1] = numeric_of(count);
	if (count == 0)
		memmove(&sum->parts[at], &sum->parts[at + 2], sizeof(Datum) * ((sum->count -= 2) - at));
}

WEIR_FUNCTION(weir_numeric_change);
Datum
weir_numeric_change(PG_FUNCTION_ARGS)
{
	NumericSum sum = read_sum(PG_GETARG_ARRAYTYPE_P(0));
	Datum value = NumericGetDatum(PG_GETARG_NUMERIC(1));
	int sign = PG_GETARG_INT32(2) < 0 ? -1 : 1;

	if (is_finite(value))
		sum.parts[0] =
			DirectFunctionCall2(sign < 0 ? numeric_sub : numeric_add, sum.parts[0], value);
	count_kind(&sum, is_finite(value) ? DirectFunctionCall2(numeric_sub, value, value) : value,
			   sign);
	PG_RETURN_ARRAYTYPE_P(
		construct_array(sum.parts, sum.count, NUMERICOID, -1, false, TYPALIGN_INT));
}

/* Adds up every other part, from this one on */
static Datum
add_parts(const NumericSum *sum, int first)
{
	Datum total = sum->parts[first];

	for (int at = first + 2; at < sum->count; at += 2)
		total = plus(total, sum->parts[at]);
	return total;
}

static Datum
total_of(const NumericSum *sum)
{
	return plus(DirectFunctionCall1(numeric_trim_scale, sum->parts[0]), add_parts(sum, 1));
}

WEIR_FUNCTION(weir_numeric_sum);
Datum
weir_numeric_sum(PG_FUNCTION_ARGS)
{
	NumericSum sum = read_sum(PG_GETARG_ARRAYTYPE_P(0));

	if (sum.count == 1)
		PG_RETURN_NULL();
	return total_of(&sum);
}

WEIR_FUNCTION(weir_numeric_avg);
Datum
weir_numeric_avg(PG_FUNCTION_ARGS)
{
	NumericSum sum = read_sum(PG_GETARG_ARRAYTYPE_P(0));

	if (sum.count == 1)
		PG_RETURN_NULL();
	return DirectFunctionCall2(numeric_div, total_of(&sum), add_parts(&sum, 2));
}
