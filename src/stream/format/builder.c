/*
 * builder.c
 *	  Gathers rows into columns.  The arrays start small, as most transactions
 *	  are.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "compat/assertion.h"
#include "stream/format/builder.h"

#define FIRST_CAPACITY 4
#define GROWTH 8

/* Values are copied end to end into pieces, which grow to this size. */
#define PIECE_BYTES ((Size) 64 * 1024)

ColumnValues
column_of_attribute(Form_pg_attribute attribute)
{
	return (ColumnValues){
		.type = {attribute->attlen, attribute->attbyval, attribute->attalign,
				 attribute->attlen == -1 && attribute->attstorage != TYPSTORAGE_PLAIN},
		.compressible = attribute->attstorage == TYPSTORAGE_EXTENDED ||
						attribute->attstorage == TYPSTORAGE_MAIN};
}

Builder *
builder_create(TupleDesc desc)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir block", ALLOCSET_DEFAULT_SIZES);
	Builder *builder = MemoryContextAllocZero(
		context, offsetof(Builder, columns) + sizeof(ColumnValues) * (desc->natts + 1));

	builder->context = context;
	builder->natts = desc->natts;
	for (int i = 0; i < desc->natts; i++)
		builder->columns[i] = column_of_attribute(TupleDescAttr(desc, i));
	builder->columns[desc->natts].type = (ValueType){sizeof(int64), true, TYPALIGN_DOUBLE, false};
	return builder;
}

void
builder_free(Builder *builder)
{
	MemoryContextDelete(builder->context);
}

static void
grow(Builder *builder)
{
	int capacity = Min(Max(builder->capacity * GROWTH, FIRST_CAPACITY), BLOCK_ROWS);

	for (int i = 0; i <= builder->natts; i++)
	{
		ColumnValues *column = &builder->columns[i];
		Datum *values =
			MemoryContextAlloc(builder->context, capacity * (sizeof(Datum) + sizeof(bool)));

		memset(values + capacity, true, capacity);
		if (builder->rows > 0)
		{
			memcpy(values, column->values, builder->rows * sizeof(Datum));
			memcpy(values + capacity, column->nulls, builder->rows * sizeof(bool));
			pfree(column->values);
		}
		column->values = values;
		column->nulls = (bool *) (values + capacity);
	}
	builder->capacity = capacity;
}

static Datum
copy_value(Builder *builder, Datum value, ValueType type)
{
	const struct varlena *flat = type.length == -1 ? varlena_flat(value) : NULL;
	Size size = flat ? VARSIZE_ANY(flat) : datumGetSize(value, false, type.length);
	char *copy;

	if (MAXALIGN(size) > builder->room)
	{
		if (builder->copies == NULL)
			builder->copies = AllocSetContextCreate(builder->context, "weir block values",
													ALLOCSET_DEFAULT_SIZES);
		builder->room = MAXALIGN(Max(size, Min(builder->value_bytes, PIECE_BYTES)));
		builder->free = MemoryContextAlloc(builder->copies, builder->room);
	}
	copy = memcpy(builder->free, flat ? (const void *) flat : DatumGetPointer(value), size);
	builder->free += MAXALIGN(size);
	builder->room -= MAXALIGN(size);
	builder->value_bytes += size;
	if (flat != NULL && PointerGetDatum(flat) != value)
		pfree(unconstify(struct varlena *, flat));
	return PointerGetDatum(copy);
}

static void
set_value(ColumnValues *column, int row, Datum value, bool is_null)
{
	column->values[row] = value;
	unconstify(bool *, column->nulls)[row] = is_null;
}

void
builder_set(Builder *builder, int first, const Datum *values, const bool *nulls, int count)
{
	weir_assert(builder->rows < BLOCK_ROWS && first + count <= builder->natts);
	if (builder->rows == builder->capacity)
		grow(builder);
	for (int i = 0; i < count; i++)
	{
		ColumnValues *column = &builder->columns[first + i];

		if (values == NULL || nulls[i])
			set_value(column, builder->rows, (Datum) 0, true);
		else if (column->type.by_value)
			set_value(column, builder->rows, values[i], false);
		else
			set_value(column, builder->rows, copy_value(builder, values[i], column->type), false);
	}
}

void
builder_add(Builder *builder, const Datum *values, const bool *nulls)
{
	builder_set(builder, 0, values, nulls, builder->natts);
	builder->rows++;
}

int
builder_add_vectors(Builder *builder, Vector *const *vectors, int nvectors, int first, int end)
{
	int count = 0;

	end = Min(end, first + BLOCK_ROWS - builder->rows);
	while (builder->rows + end - first > builder->capacity)
		grow(builder);

	/* By-reference values go row by row, since they decide when the block is full. */
	for (; first + count < end && builder->value_bytes < BLOCK_BYTES; count++)
	{
		for (int i = 0; i < nvectors; i++)
		{
			ColumnValues *column = &builder->columns[i];

			if (!column->type.by_value && !vector_is_null(vectors[i], first + count))
				column->values[builder->rows + count] =
					copy_value(builder, vectors[i]->values[first + count], column->type);
		}
	}
	for (int i = 0; i < nvectors; i++)
	{
		ColumnValues *column = &builder->columns[i];

		if (column->type.by_value)
			memcpy(column->values + builder->rows, vectors[i]->values + first,
				   sizeof(Datum) * count);
		memcpy(unconstify(bool *, column->nulls) + builder->rows, vectors[i]->nulls + first, count);
	}
	builder->rows += count;
	return first + count;
}

void
builder_copy(Builder *builder, const OpenBatch *open, int row, bool erases, TupleTableSlot *slot)
{
	TimestampTz note = Min(batch_row_watermark(open, row), ERASED_NOTE - 1);
	AttrNumber event_time = builder->event_time;

	batch_read_row(open, row, slot);
	if (erases || batch_row_is_erased(open, row))
		note = ERASED_NOTE;
	else if (event_time == 0 || (int64) slot->tts_values[event_time - 1] >= note)
		note = DT_NOBEGIN;
	builder_add(builder, note == ERASED_NOTE ? NULL : slot->tts_values, slot->tts_isnull);
	set_value(&builder->columns[builder->natts], builder->rows - 1, (Datum) note,
			  note == DT_NOBEGIN);
	builder->has_notes |= note != DT_NOBEGIN;
}

static void
builder_empty(Builder *builder)
{
	for (int i = 0; builder->rows > 0 && i <= builder->natts; i++)
		memset(unconstify(bool *, builder->columns[i].nulls), true, builder->rows);
	builder->rows = 0;
	builder->has_notes = false;
	builder->value_bytes = builder->room = 0;
	if (builder->copies != NULL)
		MemoryContextReset(builder->copies);
}

Batch *
builder_write(Builder *builder, Relation rel, BatchId id)
{
	Batch *batch = batch_write(rel, id, builder->columns, builder->natts, builder->rows,
							   builder->has_notes ? &builder->columns[builder->natts] : NULL);

	builder_empty(builder);
	return batch;
}

BlockImage *
builder_encode(Builder *builder, Size *value_bytes)
{
	BlockImage *image = image_encode(builder->columns, builder->natts, builder->rows, value_bytes);

	builder_empty(builder);
	return image;
}

Batch *
builder_peek(const Builder *builder, BatchId id, int rows)
{
	ColumnValues *columns = palloc(sizeof(ColumnValues) * builder->natts);
	Datum *values = palloc(sizeof(Datum) * builder->natts * rows);
	Batch *batch;

	for (int i = 0; i < builder->natts; i++)
	{
		columns[i] = builder->columns[i];
		columns[i].compressible = false;
		columns[i].values =
			memcpy(values + (Size) i * rows, columns[i].values, sizeof(Datum) * rows);
	}
	batch = batch_in_memory(id, columns, builder->natts, rows);
	pfree(values);
	pfree(columns);
	return batch;
}
