/*
 * row_batch.c
 *	  The writer's side of a batch that has no image.
 */
#include "postgres.h"

#include "compat/assertion.h"
#include "stream/format/row_batch.h"
#include "stream/format/row_list.h"

Batch *
row_batch_create(BatchId id, TupleDesc desc)
{
	Batch *batch;

	if (desc->natts > ROW_LIST_COLUMNS)
		return NULL;
	batch = memset(palloc(offsetof(Batch, runs) + ROW_LIST_BYTES), 0, offsetof(Batch, runs));
	batch->writer = id.writer;
	batch->serial = id.serial;
	batch->watermark = DT_NOBEGIN;
	batch->prefix_bytes = row_list_begin((RowList *) batch->runs, desc);
	return batch;
}

bool
row_batch_add(Batch *batch, const Datum *values, const bool *nulls)
{
	Size size = row_list_add((RowList *) batch->runs, batch->prefix_bytes, values, nulls,
							 &batch->value_bytes);

	if (size == 0)
		return false;
	batch->prefix_bytes = size;
	batch->rows++;
	return true;
}

Batch *
row_batch_peek(const Batch *batch, int rows)
{
	Size size = offsetof(Batch, runs) + batch->prefix_bytes;
	Batch *copy = memcpy(palloc(size), batch, size);

	weir_assert(rows <= batch->rows);
	copy->rows = rows;
	return copy;
}

void
row_batch_copy(const Batch *batch, Builder *builder)
{
	MemoryContext previous = MemoryContextSwitchTo(builder->context);
	ColumnValues columns[ROW_LIST_COLUMNS];
	int natts = row_list_read((const RowList *) batch->runs, batch->rows, columns);

	weir_assert(builder->natts == natts);
	for (int row = 0; row < batch->rows; row++, builder->rows++)
	{
		for (int i = 0; i < natts; i++)
			builder_set(builder, i, &columns[i].values[row], &columns[i].nulls[row], 1);
	}
	MemoryContextSwitchTo(previous);
}
