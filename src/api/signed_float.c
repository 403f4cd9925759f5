/*
 * signed_float.c
 *	  Sums of floats from which values can be taken back.  The sum is kept exactly,
 *	  in fixed point, so a large value that has gone leaves no error behind.
 */
#include "postgres.h"

#include <math.h>

#include "utils/float.h"

#include "api/api.h"
#include "compat/compat.h"

/* Bit 0 is the least double, 2^-1074.  There is room for 2^63 of the greatest, and for a sign. */
#define LIMBS 34
#define LEAST_EXPONENT (-1074)
#define FRACTION_BITS 52

/* Part of the state log's format */
typedef struct FloatSum
{
	uint64 count;
	uint64 nans;
	uint64 infinities[2]; /* by whether they are negative */
	uint64 negative_zeros;
	uint64 limbs[LIMBS]; /* two's complement, the lowest first */
} FloatSum;

static FloatSum
read_sum(const bytea *state)
{
	FloatSum sum = {0};

	if (VARSIZE_ANY_EXHDR(state) == sizeof(sum))
		memcpy(&sum, VARDATA_ANY(state), sizeof(sum));
	else if (VARSIZE_ANY_EXHDR(state) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid state of a sum of floats"),
				errhint("This function is for continuous queries' own use."));
	return sum;
}

static void
add_finite(FloatSum *sum, double value, bool subtracts)
{
	uint64 bits;
	int exponent;
	int shift;
	uint128 rest;

	memcpy(&bits, &value, sizeof(bits));
	exponent = (int) (bits >> FRACTION_BITS & 0x7FF);
	shift = Max(exponent - 1, 0);
	rest = (uint128) ((bits & ((UINT64CONST(1) << FRACTION_BITS) - 1)) | (uint64) (exponent > 0)
																			 << FRACTION_BITS)
		   << shift % 64;
	for (int i = shift / 64; rest != 0 && i < LIMBS; i++)
	{
		bool carries = subtracts ?
						   __builtin_sub_overflow(sum->limbs[i], (uint64) rest, &sum->limbs[i]) :
						   __builtin_add_overflow(sum->limbs[i], (uint64) rest, &sum->limbs[i]);

		rest = (rest >> 64) + carries;
	}
}

WEIR_FUNCTION(weir_float_change);
Datum
weir_float_change(PG_FUNCTION_ARGS)
{
	FloatSum sum = read_sum(PG_GETARG_BYTEA_PP(0));
	double value = PG_GETARG_FLOAT8(1);
	int sign = PG_GETARG_INT32(2) < 0 ? -1 : 1;
	bytea *state = palloc(VARHDRSZ + sizeof(sum));

	sum.count += sign;
	if (isnan(value))
		sum.nans += sign;
	else if (isinf(value))
		sum.infinities[value < 0] += sign;
	else if (value == 0)
		sum.negative_zeros += signbit(value) ? sign : 0;
	else
		add_finite(&sum, value, (value < 0) != (sign < 0));
	SET_VARSIZE(state, VARHDRSZ + sizeof(sum));
	memcpy(VARDATA(state), &sum, sizeof(sum));
	PG_RETURN_BYTEA_P(state);
}

/* The nearest double */
static double
finite_total(FloatSum *sum)
{
	bool is_negative = sum->limbs[LIMBS - 1] >> 63;
	bool carries = true;
	int top = LIMBS - 1;
	uint128 leading;
	double total;

	for (int i = 0; is_negative && i < LIMBS; i++)
		carries = __builtin_add_overflow(~sum->limbs[i], carries, &sum->limbs[i]);
	while (top > 1 && sum->limbs[top] == 0)
		top--;

	/* What lies below the two leading limbs only breaks a tie. */
	leading = (uint128) sum->limbs[top] << 64 | sum->limbs[top - 1];
	for (int i = 0; i < top - 1; i++)
		leading |= sum->limbs[i] != 0;
	if (isinf(total = ldexp((double) leading, 64 * (top - 1) + LEAST_EXPONENT)))
		float_overflow_error();
	return is_negative ? -total : total;
}

static double
total_of(FloatSum *sum)
{
	if (sum->nans > 0 || (sum->infinities[0] > 0 && sum->infinities[1] > 0))
		return get_float8_nan();
	if (sum->infinities[0] > 0 || sum->infinities[1] > 0)
		return sum->infinities[0] > 0 ? get_float8_infinity() : -get_float8_infinity();
	return finite_total(sum);
}

WEIR_FUNCTION(weir_float_sum);
Datum
weir_float_sum(PG_FUNCTION_ARGS)
{
	FloatSum sum = read_sum(PG_GETARG_BYTEA_PP(0));

	fcinfo->isnull = sum.count == 0;
	PG_RETURN_FLOAT8(sum.negative_zeros == sum.count ? -0.0 : total_of(&sum));
}

WEIR_FUNCTION(weir_real_sum);
Datum
weir_real_sum(PG_FUNCTION_ARGS)
{
	Datum total = weir_float_sum(fcinfo);

	if (isinf((float4) DatumGetFloat8(total)) && !isinf(DatumGetFloat8(total)))
		float_overflow_error();
	PG_RETURN_FLOAT4((float4) DatumGetFloat8(total));
}

WEIR_FUNCTION(weir_float_avg);
Datum
weir_float_avg(PG_FUNCTION_ARGS)
{
	FloatSum sum = read_sum(PG_GETARG_BYTEA_PP(0));

	if (sum.count == 0)
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(total_of(&sum) / (double) sum.count);
}
