/*
 * builder.c
 *	  Gathers rows into columns.  The arrays start small, as most transactions
 *	  are.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "stream/builder.h"

#define FIRST_CAPACITY 4
#define GROWTH 8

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
	MemoryContext previous;
	Datum copy;

	if (builder->copies == NULL)
		builder->copies =
			AllocSetContextCreate(builder->context, "weir block values", ALLOCSET_DEFAULT_SIZES);
	previous = MemoryContextSwitchTo(builder->copies);
	copy = type.length == -1 ? PointerGetDatum(varlena_flat(value)) : value;
	if (copy == value)
		copy = datumCopy(value, false, type.length);
	MemoryContextSwitchTo(previous);
	builder->value_bytes += datumGetSize(copy, false, type.length);
	return copy;
}

static void
set_value(ColumnValues *column, int row, Datum value, bool is_null)
{
	column->values[row] = value;
	unconstify(bool *, column->nulls)[row] = is_null;
}

void
builder_add(Builder *builder, const Datum *values, const bool *nulls)
{
	int row = builder->rows;

	if (row == builder->capacity)
		grow(builder);
	for (int i = 0; i < builder->natts; i++)
	{
		ColumnValues *column = &builder->columns[i];

		if (values == NULL || nulls[i])
			set_value(column, row, (Datum) 0, true);
		else if (column->type.by_value)
			set_value(column, row, values[i], false);
		else
			set_value(column, row, copy_value(builder, values[i], column->type), false);
	}
	set_value(&builder->columns[builder->natts], row, (Datum) 0, true);
	builder->rows++;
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

Batch *
builder_write(Builder *builder, Relation rel, BatchId id)
{
	Batch *batch = batch_write(rel, id, builder->columns, builder->natts, builder->rows,
							   builder->has_notes ? &builder->columns[builder->natts] : NULL);

	builder->rows = 0;
	builder->has_notes = false;
	builder->value_bytes = 0;
	if (builder->copies != NULL)
		MemoryContextReset(builder->copies);
	return batch;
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
