/*
 * exact_float.c
 *	  The state of sum and avg over floats when rows can be retracted.  The sum is kept
 *	  exactly, in fixed point, so a large value that has gone leaves no error behind.
 */
#include "postgres.h"

#include <math.h>

#include "utils/float.h"
#include "utils/fmgroids.h"

#include "engine/aggregates/states.h"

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

typedef struct ExactFloatStates
{
	States base;
	Oid function;
} ExactFloatStates;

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

static void
change_rows(States *states, const Vector *input, const Code *groups, Selection rows, int sign)
{
	RowIndex present[BATCH_ROWS];

	rows = vector_rows_present(input, rows, present);
	for (int k = 0; k < rows.count; k++)
	{
		FloatSum *sum = (FloatSum *) states->each + group_index(groups, rows.rows[k]);
		Datum datum = vector_value(input, rows.rows[k]);
		double value =
			input->type.length == sizeof(float4) ? DatumGetFloat4(datum) : DatumGetFloat8(datum);

		sum->count += sign;
		if (isnan(value))
			sum->nans += sign;
		else if (isinf(value))
			sum->infinities[value < 0] += sign;
		else if (value == 0)
			sum->negative_zeros += signbit(value) ? sign : 0;
		else
			add_finite(sum, value, (value < 0) != (sign < 0));
	}
}

static void
exact_add(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	change_rows(states, arguments->vectors[0], groups, rows, 1);
}

static void
exact_retract(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	change_rows(states, arguments->vectors[0], groups, rows, -1);
}

static SavedState
exact_save(States *states, uint32 index)
{
	StringInfoData bytes;

	saved_bytes_begin(&bytes);
	appendBinaryStringInfo(&bytes, (char *) ((FloatSum *) states->each + index), sizeof(FloatSum));
	return saved_bytes_end(&bytes);
}

/* 0.1.0 saved no bytes for a sum that had had no input. */
static void
exact_load(States *states, uint32 index, SavedState saved)
{
	const bytea *bytes = saved.value.isnull ? NULL : DatumGetByteaPP(saved.value.value);

	if (bytes == NULL ||
		(VARSIZE_ANY_EXHDR(bytes) != sizeof(FloatSum) && VARSIZE_ANY_EXHDR(bytes) != 0))
		report_damaged_state();
	memcpy((FloatSum *) states->each + index, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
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

static NullableDatum
exact_finish(States *states, uint32 index)
{
	Oid function = ((ExactFloatStates *) states)->function;
	FloatSum sum = ((FloatSum *) states->each)[index];
	double total;

	if (sum.count == 0)
		return (NullableDatum){0, true};
	if (function == F_AVG_FLOAT4 || function == F_AVG_FLOAT8)
		return (NullableDatum){Float8GetDatum(total_of(&sum) / (double) sum.count), false};
	total = sum.negative_zeros == sum.count ? -0.0 : total_of(&sum);
	if (function == F_SUM_FLOAT8)
		return (NullableDatum){Float8GetDatum(total), false};
	if (isinf((float4) total) && !isinf(total))
		float_overflow_error();
	return (NullableDatum){Float4GetDatum((float4) total), false};
}

States *
exact_float_states(const StateSetup *setup)
{
	static const StateMethods methods = {.size = sizeof(FloatSum),
										 .add = exact_add,
										 .retract = exact_retract,
										 .save = exact_save,
										 .load = exact_load,
										 .finish = exact_finish};
	ExactFloatStates *states = states_make(sizeof(ExactFloatStates), &methods, setup);

	states->function = setup->call->aggfnoid;
	return &states->base;
}
