/*
 * numbers.c
 *	  Converts values to doubles and back.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/float.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "tuning/models/numbers.h"

/* The greatest double that an int64 holds */
#define MAX_WORD 9223372036854774784.0

bool
type_is_time(Oid type)
{
	return type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

bool
type_is_number(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT4OID ||
		   type == FLOAT8OID || type == NUMERICOID || type == DATEOID || type_is_time(type);
}

double
number_of(Datum value, Oid type)
{
	double number;

	switch (type)
	{
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
			return DatumGetInt32(value);
		case INT8OID:
			return (double) DatumGetInt64(value);
		case DATEOID:
			return DATE_NOT_FINITE(DatumGetDateADT(value)) ? get_float8_nan() :
															 DatumGetDateADT(value);
		case FLOAT4OID:
			number = DatumGetFloat4(value);
			break;
		case FLOAT8OID:
			number = DatumGetFloat8(value);
			break;
		case NUMERICOID:
			number = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
			break;
		default:
			return TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value)) ?
					   get_float8_nan() :
					   (double) DatumGetTimestamp(value);
	}
	return isfinite(number) ? number : get_float8_nan();
}

double
number_unit(Datum value, Oid type)
{
	if (type == NUMERICOID)
		return pow(10, -Min(DatumGetInt32(DirectFunctionCall1(numeric_scale, value)), 300));
	return type == FLOAT4OID || type == FLOAT8OID ? 0 : 1;
}

Datum
number_value(double number, Oid type, double unit)
{
	if (type == FLOAT4OID)
		return Int32GetDatum(DatumGetInt32(Float4GetDatum((float4) number)));
	if (type == FLOAT8OID)
		return Float8GetDatum(number);
	if (type != NUMERICOID)
		return Int64GetDatum((int64) Min(rint(number), MAX_WORD));
	if (fabs(number / unit) >= MAX_WORD)
		return DirectFunctionCall1(float8_numeric, Float8GetDatum(number));
	return NumericGetDatum(
		int64_div_fast_to_numeric((int64) rint(number / unit), (int) rint(-log10(unit))));
}
