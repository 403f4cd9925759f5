/*
 * vector.c
 *	  Makes and moves vectors.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/datum.h"

#include "column/vector.h"

const bool no_nulls[BATCH_ROWS] = {false};
RowIndex every_row[BATCH_ROWS];

void
vectors_init(void)
{
	for (int i = 0; i < BATCH_ROWS; i++)
		every_row[i] = (RowIndex) i;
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
	vector->dictionary.serial = 0;
	vector->codes = NULL;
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

Vector *
vector_allow_codes(Vector *vector)
{
	vector->codes = palloc(sizeof(uint16) * BATCH_ROWS);
	return vector;
}

VectorDictionary
dictionary_of(const Datum *entries, int count)
{
	static uint64 last_serial;

	return (VectorDictionary){entries ? ++last_serial : 0, count, entries};
}

static void
gather_codes(Vector *target, const Vector *source, const RowIndex *rows, int count)
{
	const uint16 *codes = source->codes;
	uint16 *gathered = target->codes;

	target->dictionary = source->dictionary;
	for (int k = 0; source->dictionary.serial != 0 && k < count; k++)
		gathered[k] = codes[rows[k]];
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
	if (target->codes != NULL)
		gather_codes(target, source, rows, count);
	if (nulls == no_nulls)
	{
		target->nulls = no_nulls;
		return;
	}
	for (int k = 0; k < count; k++)
		target->null_buffer[k] = nulls[rows[k] & mask];
	target->nulls = target->null_buffer;
}

Size
vector_store(Vector *vector, int row, Datum value, bool is_null)
{
	if ((vector->null_buffer[row] = is_null))
		vector->nulls = vector->null_buffer;
	if (is_null || vector->type.by_value)
	{
		vector->values[row] = is_null ? 0 : datum_normalized(value, vector->type);
		return 0;
	}
	vector->values[row] = datumCopy(value, false, vector->type.length);
	if (vector->type.length == -1)
		return toast_raw_datum_size(vector->values[row]);
	return datumGetSize(vector->values[row], false, vector->type.length);
}

Selection
rows_present(const bool *nulls, Selection selection, RowIndex *buffer)
{
	int count = 0;

	if (nulls == no_nulls)
		return selection;
	for (int k = 0; k < selection.count; k++)
	{
		RowIndex row = selection.rows[k];

		buffer[count] = row;
		count += !nulls[row];
	}
	return (Selection){count, buffer};
}

bool *
vector_allow_nulls(Vector *vector, int count)
{
	if (!vector_has_nulls(vector))
		memset(vector->null_buffer, 0, count);
	vector->nulls = vector->null_buffer;
	return vector->null_buffer;
}
