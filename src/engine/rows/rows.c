/*
 * rows.c
 *	  A growing buffer of rows, held by column.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "engine/rows/rows.h"

#define INITIAL_ROWS 32

void
rows_init(RowBuffer *buffer, MemoryContext context, Vector *const *like, int ncolumns)
{
	*buffer = (RowBuffer){.context = context, .capacity = INITIAL_ROWS, .ncolumns = ncolumns};
	buffer->columns = MemoryContextAlloc(context, sizeof(BufferedColumn) * ncolumns);
	for (int i = 0; i < ncolumns; i++)
		buffer->columns[i] = (BufferedColumn){
			MemoryContextAlloc(context, sizeof(Datum) * INITIAL_ROWS), NULL, like[i]->type};
}

static void
make_room(RowBuffer *buffer, uint32 nrows)
{
	if (nrows > MAX_ROWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a synopsis or a sort can have at most %lld rows", (long long) MAX_ROWS),
				errhint("Leave the statement to the stock planner."));
	buffer->capacity = Max(nrows, buffer->capacity * 2);
	for (int i = 0; i < buffer->ncolumns; i++)
	{
		BufferedColumn *column = &buffer->columns[i];

		column->values = repalloc_huge(column->values, sizeof(Datum) * buffer->capacity);
		if (column->nulls != NULL)
			column->nulls = repalloc_huge(column->nulls, buffer->capacity);
	}
}

void
rows_reserve(RowBuffer *buffer, int count)
{
	if (buffer->nrows + count > buffer->capacity)
		make_room(buffer, buffer->nrows + count);
}

static void
append_column(const RowBuffer *buffer, BufferedColumn *column, const Vector *vector,
			  Selection selection)
{
	Datum *values = column->values + buffer->nrows;

	for (int k = 0; k < selection.count; k++)
		values[k] = vector_value(vector, selection.rows[k]);
	if (column->nulls == NULL && vector_has_nulls(vector))
		column->nulls = palloc_extended(buffer->capacity, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	for (int k = 0; column->nulls != NULL && k < selection.count; k++)
		column->nulls[buffer->nrows + k] = vector_is_null(vector, selection.rows[k]);

	for (int k = 0; !column->type.by_value && k < selection.count; k++)
	{
		if (!vector_is_null(vector, selection.rows[k]))
			values[k] = value_retain(values[k], column->type);
	}
}

void
rows_append(RowBuffer *buffer, Vector *const *vectors, Selection selection)
{
	MemoryContext previous = MemoryContextSwitchTo(buffer->context);

	rows_reserve(buffer, selection.count);
	for (int i = 0; i < buffer->ncolumns; i++)
		append_column(buffer, &buffer->columns[i], vectors[i], selection);
	buffer->nrows += selection.count;
	MemoryContextSwitchTo(previous);
}

void
rows_keep(RowBuffer *buffer, const uint32 *order, uint32 count)
{
	NullableDatum *kept = palloc_extended(sizeof(NullableDatum) * count, MCXT_ALLOC_HUGE);

	for (int i = 0; i < buffer->ncolumns; i++)
	{
		BufferedColumn *column = &buffer->columns[i];

		for (uint32 k = 0; k < count; k++)
			kept[k] = (NullableDatum){column->values[order[k]], buffered_is_null(column, order[k])};
		for (uint32 k = 0; k < count; k++)
		{
			column->values[k] = kept[k].value;
			if (column->nulls != NULL)
				column->nulls[k] = kept[k].isnull;
		}
	}
	buffer->nrows = count;
	pfree(kept);
}

void
rows_read(const RowBuffer *buffer, const uint32 *order, uint32 first, int count,
		  Vector *const *vectors, int nvectors)
{
	for (int i = 0; i < nvectors; i++)
	{
		const BufferedColumn *column = &buffer->columns[i];
		Vector *vector = vectors[i];

		for (int k = 0; k < count; k++)
			vector->values[k] = column->values[order ? order[first + k] : first + k];
		for (int k = 0; column->nulls != NULL && k < count; k++)
			vector->null_buffer[k] = column->nulls[order ? order[first + k] : first + k];
		vector->nulls = column->nulls ? vector->null_buffer : no_nulls;
	}
}

int
rows_next_batch(const RowBuffer *buffer, const uint32 *order, uint32 total, uint32 *done,
				Vector *const *vectors, int nvectors)
{
	int count = (int) Min(total - *done, BATCH_ROWS);

	rows_read(buffer, order, *done, count, vectors, nvectors);
	*done += count;
	return count;
}

void
rows_store_column(const BufferedColumn *column, const uint32 *order, uint32 nrows,
				  StoredColumn *stored, Region *region)
{
	Datum *values = palloc(sizeof(Datum) * Min(nrows, BLOCK_ROWS));
	bool *nulls = palloc(Min(nrows, BLOCK_ROWS));

	column_init(stored, region, column->type, nrows);
	for (uint32 first = 0; first < nrows; first += BLOCK_ROWS)
	{
		int count = (int) Min(nrows - first, BLOCK_ROWS);

		CHECK_FOR_INTERRUPTS();
		for (int k = 0; k < count; k++)
		{
			uint32 row = order ? order[first + k] : first + k;

			values[k] = column->values[row];
			nulls[k] = buffered_is_null(column, row);
		}
		column_store(stored, region, first, values, nulls, count);
	}
	pfree(values);
	pfree(nulls);
}

void *
grow_zeroed(MemoryContext context, void *array, Size size, uint32 from, uint32 to)
{
	array =
		from == 0 ? MemoryContextAllocHuge(context, size * to) : repalloc_huge(array, size * to);
	memset((char *) array + size * from, 0, size * (to - from));
	return array;
}
