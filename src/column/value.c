/*
 * value.c
 *	  Copies, saves and compares single values.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "column/value.h"
#include "shmem/arena.h"

ValueType
value_type(Oid type)
{
	ValueType result;

	get_typlenbyvalalign(type, &result.length, &result.by_value, &result.align);
	result.packable = result.length == -1 && get_typstorage(type) != TYPSTORAGE_PLAIN;
	return result;
}

Datum
value_retain(Datum value, ValueType type)
{
	if (type.by_value || arena_contains(DatumGetPointer(value)))
		return value;
	if (type.length == -1)
	{
		Datum flat = PointerGetDatum(varlena_flat(value));

		if (flat != value)
			return flat;
	}
	return datumCopy(value, false, type.length);
}

void
value_save(StringInfo bytes, NullableDatum value, ValueType type)
{
	int length = (int) datumEstimateSpace(value.value, value.isnull, type.by_value, type.length);
	char *end;

	enlargeStringInfo(bytes, length);
	end = bytes->data + bytes->len;
	datumSerialize(value.value, value.isnull, type.by_value, type.length, &end);
	bytes->len += length;
}

NullableDatum
value_restore(char **cursor)
{
	NullableDatum value;

	value.value = datumRestore(cursor, &value.isnull);
	return value;
}

int
compare_images(Datum a, Datum b, ValueType type)
{
	const char *left;
	const char *right;
	Size left_length;
	Size right_length;

	if (type.by_value)
		return (datum_word(a, type.length) > datum_word(b, type.length)) -
			   (datum_word(a, type.length) < datum_word(b, type.length));
	left = value_bytes(a, type, &left_length);
	right = value_bytes(b, type, &right_length);
	if (left_length != right_length)
		return left_length < right_length ? -1 : 1;
	return memcmp(left, right, left_length);
}
