/*
 * vector.c
 *	  Makes and moves vectors.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "column/vector.h"
#include "shmem/arena.h"

const bool no_nulls[BATCH_ROWS] = {false};
RowIndex every_row[BATCH_ROWS];

void
vectors_init(void)
{
	for (int i = 0; i < BATCH_ROWS; i++)
		every_row[i] = (RowIndex) i;
}

ValueType
value_type(Oid type)
{
	ValueType result;

	get_typlenbyvalalign(type, &result.length, &result.by_value, &result.align);
	result.packable = result.length == -1 && get_typstorage(type) != TYPSTORAGE_PLAIN;
	return result;
}

static Vector *
allocate_vector(ValueType type, int rows)
{
	Vector *vector = palloc(sizeof(Vector) + rows * (sizeof(Datum) + sizeof(bool)));

	vector->values = (Datum *) (vector + 1);
	vector->null_buffer = (bool *) (vector->values + rows);
	vector->nulls = no_nulls;
	vector->mask = rows == 1 ? 0 : ~0;
	vector->type = type;
	return vector;
}

Vector *
vector_create(ValueType type)
{
	return allocate_vector(type, BATCH_ROWS);
}

Vector *
vector_create_scalar(ValueType type)
{
	return allocate_vector(type, 1);
}

void
vector_gather(Vector *target, const Vector *source, const RowIndex *rows, int count)
{
	const Datum *values = source->values;
	const bool *nulls = source->nulls;
	Datum *gathered = target->values;
	int mask = source->mask;

	for (int k = 0; k < count; k++)
		gathered[k] = values[rows[k] & mask];
	if (nulls == no_nulls)
	{
		target->nulls = no_nulls;
		return;
	}
	for (int k = 0; k < count; k++)
		target->null_buffer[k] = nulls[rows[k] & mask];
	target->nulls = target->null_buffer;
}

bool *
vector_allow_nulls(Vector *vector, int count)
{
	if (!vector_has_nulls(vector))
		memset(vector->null_buffer, 0, count);
	vector->nulls = vector->null_buffer;
	return vector->null_buffer;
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
