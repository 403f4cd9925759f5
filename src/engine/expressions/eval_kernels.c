/*
 * eval_kernels.c
 *	  Arithmetic and casts on integers, floats, dates and times.
 */
#include "postgres.h"

#include <math.h>

#include "common/int.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "engine/expressions/eval_call.h"

/* Computes one row, and returns true if that needs the function itself */
typedef bool (*RowKernel)(int64 a, int64 b, int64 *result);

static pg_attribute_always_inline bool
each_row(Evaluator *self, Selection selection, RowKernel compute)
{
	const Vector left = *self->args[0]->result;
	const Vector right = *self->args[self->nargs - 1]->result;
	Datum *values = self->result->values;
	bool unusual = false;

	for (int k = 0; k < selection.count; k++)
	{
		int row = selection.rows[k];
		int64 result = 0;

		unusual |=
			compute((int64) vector_value(&left, row), (int64) vector_value(&right, row), &result);
		values[row] = (Datum) result;
	}
	return !unusual;
}

/* Operands narrower than bigint cannot overflow 64 bits, so the result's width is checked after. */
static pg_attribute_always_inline bool
each_integer(Evaluator *self, Selection selection, RowKernel compute)
{
	const Datum *values = self->result->values;
	int length = self->result->type.length;
	bool fits = each_row(self, selection, compute);

	for (int k = 0; length < 8 && k < selection.count; k++)
		fits &= datum_word(values[selection.rows[k]], length) == (int64) values[selection.rows[k]];
	return fits;
}

static inline bool
row_divide(int64 a, int64 b, int64 *result)
{
	bool unusual = b == 0 || (b == -1 && a == PG_INT64_MIN);

	*result = a / (unusual ? 1 : b);
	return unusual;
}

static inline bool
row_modulo(int64 a, int64 b, int64 *result)
{
	*result = a % (b == 0 || b == -1 ? 1 : b);
	return b == 0;
}

static inline bool
row_negate(int64 a, int64 b, int64 *result)
{
	return pg_sub_s64_overflow(0, a, result);
}

static inline bool
row_copy(int64 a, int64 b, int64 *result)
{
	*result = a;
	return false;
}

static inline double
as_float(int64 word)
{
	return DatumGetFloat8((Datum) word);
}

static inline bool
float_result(double value, bool underflows, int64 *result)
{
	*result = (int64) Float8GetDatum(value);
	return !isfinite(value) || (value == 0 && underflows);
}

static inline bool
row_float_add(int64 a, int64 b, int64 *result)
{
	return float_result(as_float(a) + as_float(b), false, result);
}

static inline bool
row_float_subtract(int64 a, int64 b, int64 *result)
{
	return float_result(as_float(a) - as_float(b), false, result);
}

static inline bool
row_float_multiply(int64 a, int64 b, int64 *result)
{
	return float_result(as_float(a) * as_float(b), as_float(a) != 0 && as_float(b) != 0, result);
}

static inline bool
row_float_divide(int64 a, int64 b, int64 *result)
{
	return float_result(as_float(a) / as_float(b), as_float(a) != 0, result);
}

static inline bool
row_integer_to_float(int64 a, int64 b, int64 *result)
{
	return float_result((double) a, false, result);
}

static inline bool
row_real_to_float(int64 a, int64 b, int64 *result)
{
	return float_result(DatumGetFloat4((Datum) a), false, result);
}

static inline bool
row_date_add(int64 date, int64 days, int64 *result)
{
	*result = date + days;
	return !IS_VALID_DATE(date) || !IS_VALID_DATE(*result);
}

static inline bool
row_date_subtract(int64 date, int64 days, int64 *result)
{
	return row_date_add(date, -days, result);
}

static inline bool
row_date_difference(int64 a, int64 b, int64 *result)
{
	*result = a - b;
	return !IS_VALID_DATE(a) || !IS_VALID_DATE(b);
}

static inline bool
row_timestamp_to_date(int64 time, int64 b, int64 *result)
{
	*result = time / USECS_PER_DAY - (time % USECS_PER_DAY < 0);
	return !IS_VALID_TIMESTAMP(time);
}

/* Days and months depend on the calendar and the zone. */
static inline bool
row_time_add(int64 time, int64 span, int64 *result)
{
	const Interval *interval = DatumGetIntervalP((Datum) span);

	return pg_add_s64_overflow(time, interval->time, result) || interval->month != 0 ||
		   interval->day != 0 || !IS_VALID_TIMESTAMP(time) || !IS_VALID_TIMESTAMP(*result);
}

static inline bool
row_time_subtract(int64 time, int64 span, int64 *result)
{
	const Interval *interval = DatumGetIntervalP((Datum) span);

	return pg_sub_s64_overflow(time, interval->time, result) || interval->month != 0 ||
		   interval->day != 0 || !IS_VALID_TIMESTAMP(time) || !IS_VALID_TIMESTAMP(*result);
}

#define DEFINE_KERNEL(name, loop, compute)                                                         \
	static bool name(Evaluator *self, Selection selection)                                         \
	{                                                                                              \
		return loop(self, selection, compute);                                                     \
	}

DEFINE_KERNEL(integer_add, each_integer, pg_add_s64_overflow)
DEFINE_KERNEL(integer_subtract, each_integer, pg_sub_s64_overflow)
DEFINE_KERNEL(integer_multiply, each_integer, pg_mul_s64_overflow)
DEFINE_KERNEL(integer_divide, each_integer, row_divide)
DEFINE_KERNEL(integer_modulo, each_integer, row_modulo)
DEFINE_KERNEL(integer_negate, each_integer, row_negate)
DEFINE_KERNEL(integer_cast, each_integer, row_copy)
DEFINE_KERNEL(float_add, each_row, row_float_add)
DEFINE_KERNEL(float_subtract, each_row, row_float_subtract)
DEFINE_KERNEL(float_multiply, each_row, row_float_multiply)
DEFINE_KERNEL(float_divide, each_row, row_float_divide)
DEFINE_KERNEL(integer_to_float, each_row, row_integer_to_float)
DEFINE_KERNEL(real_to_float, each_row, row_real_to_float)
DEFINE_KERNEL(date_add, each_row, row_date_add)
DEFINE_KERNEL(date_subtract, each_row, row_date_subtract)
DEFINE_KERNEL(date_difference, each_row, row_date_difference)
DEFINE_KERNEL(timestamp_to_date, each_row, row_timestamp_to_date)
DEFINE_KERNEL(time_add, each_row, row_time_add)
DEFINE_KERNEL(time_subtract, each_row, row_time_subtract)

#define MAX_FUNCTIONS 9

static const struct
{
	Kernel kernel;
	Oid functions[MAX_FUNCTIONS];
} kernels[] = {
	{integer_add,
	 {F_INT2PL, F_INT24PL, F_INT28PL, F_INT42PL, F_INT4PL, F_INT48PL, F_INT82PL, F_INT84PL,
	  F_INT8PL}},
	{integer_subtract,
	 {F_INT2MI, F_INT24MI, F_INT28MI, F_INT42MI, F_INT4MI, F_INT48MI, F_INT82MI, F_INT84MI,
	  F_INT8MI}},
	{integer_multiply,
	 {F_INT2MUL, F_INT24MUL, F_INT28MUL, F_INT42MUL, F_INT4MUL, F_INT48MUL, F_INT82MUL, F_INT84MUL,
	  F_INT8MUL}},
	{integer_divide,
	 {F_INT2DIV, F_INT24DIV, F_INT28DIV, F_INT42DIV, F_INT4DIV, F_INT48DIV, F_INT82DIV, F_INT84DIV,
	  F_INT8DIV}},
	{integer_modulo, {F_INT2MOD, F_INT4MOD, F_INT8MOD}},
	{integer_negate, {F_INT2UM, F_INT4UM, F_INT8UM}},
	{integer_cast, {F_INT2_INT4, F_INT2_INT8, F_INT4_INT2, F_INT4_INT8, F_INT8_INT2, F_INT8_INT4}},
	{float_add, {F_FLOAT8PL}},
	{float_subtract, {F_FLOAT8MI}},
	{float_multiply, {F_FLOAT8MUL}},
	{float_divide, {F_FLOAT8DIV}},
	{integer_to_float, {F_FLOAT8_INT2, F_FLOAT8_INT4, F_FLOAT8_INT8}},
	{real_to_float, {F_FLOAT8_FLOAT4}},
	{date_add, {F_DATE_PLI}},
	{date_subtract, {F_DATE_MII}},
	{date_difference, {F_DATE_MI}},
	{timestamp_to_date, {F_DATE_TIMESTAMP}},
	{time_add, {F_TIMESTAMP_PL_INTERVAL, F_TIMESTAMPTZ_PL_INTERVAL}},
	{time_subtract, {F_TIMESTAMP_MI_INTERVAL, F_TIMESTAMPTZ_MI_INTERVAL}}};

Kernel
kernel_for(Oid function)
{
	for (Size i = 0; i < lengthof(kernels); i++)
	{
		for (int k = 0; k < MAX_FUNCTIONS; k++)
		{
			if (kernels[i].functions[k] == function)
				return kernels[i].kernel;
		}
	}
	return NULL;
}
