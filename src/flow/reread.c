/*
 * reread.c
 *	  Writes values as text and reads them again.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/confine.h"
#include "flow/reread.h"

struct Reread
{
	MemoryContext context;
	Vector *const *columns;
	int ncolumns;
	int row;
	Datum originals[FLEXIBLE_ARRAY_MEMBER];
};

/* Under pg_dump's settings, with which no digit is lost */
static Datum
through_text(Datum value, Oid type)
{
	int level = use_exact_formats();
	Oid output;
	Oid input;
	Oid parameter;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	getTypeInputInfo(type, &input, &parameter);
	value = OidInputFunctionCall(input, OidOutputFunctionCall(output, value), parameter, -1);
	AtEOXact_GUC(false, level);
	return value;
}

static Datum
reread_value(Datum value, Oid type, bool by_value)
{
	switch (type = getBaseType(type))
	{
		case FLOAT4OID:
			return isnan(DatumGetFloat4(value)) ? Float4GetDatum(get_float4_nan()) : value;
		case FLOAT8OID:
			return isnan(DatumGetFloat8(value)) ? Float8GetDatum(get_float8_nan()) : value;

		/* Misses are common where rows settle, so spare the usual types that cannot change. */
		case BPCHAROID:
		case BYTEAOID:
		case INTERVALOID:
		case NUMERICOID:
		case TEXTOID:
		case TSTZRANGEOID:
		case UUIDOID:
		case VARCHAROID:
			return value;
		default:
			return by_value || get_typtype(type) == TYPTYPE_PSEUDO ? value :
																	 through_text(value, type);
	}
}

bool
reread_may_merge_type(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID || type_is_array(type);
}

bool
reread_may_merge(const Vector *column, Oid type, int row)
{
	Datum value = vector_value(column, row);
	ArrayType *array;

	if (vector_is_null(column, row))
		return false;
	if (type == FLOAT4OID || type == FLOAT8OID)
		return isnan(type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value));
	array = DatumGetArrayTypeP(value);
	return ARR_HASNULL(array) && !array_contains_nulls(array);
}

Reread *
reread_begin(Vector *const *columns, const Oid *types, int ncolumns, int row)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir reread", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Reread *reread = palloc(offsetof(Reread, originals) + sizeof(Datum) * ncolumns);
	bool changes = false;

	*reread = (Reread){.context = context, .columns = columns, .ncolumns = ncolumns, .row = row};
	for (int i = 0; i < ncolumns; i++)
		reread->originals[i] = vector_value(columns[i], row);
	for (int i = 0; i < ncolumns; i++)
	{
		Vector *column = columns[i];
		Datum value;

		if (vector_is_null(column, row))
			continue;
		value = reread_value(reread->originals[i], types[i], column->type.by_value);
		if (compare_images(value, reread->originals[i], column->type) == 0)
			continue;
		column->values[row & column->mask] = datum_normalized(value, column->type);
		changes = true;
	}
	MemoryContextSwitchTo(previous);
	if (changes)
		return reread;
	MemoryContextDelete(context);
	return NULL;
}

void
reread_end(Reread *reread)
{
	for (int i = 0; i < reread->ncolumns; i++)
		reread->columns[i]->values[reread->row & reread->columns[i]->mask] = reread->originals[i];
	MemoryContextDelete(reread->context);
}
