/*
 * block.c
 *	  Reads stored columns.
 */
#include "postgres.h"

#include "column/block.h"

void
blockset_init(BlockSet *set, Region *region, int64 nrows, int ncolumns)
{
	set->nrows = nrows;
	set->tail_rows = 0;
	set->ncolumns = ncolumns;
	set->columns = region_alloc(region, sizeof(StoredColumn) * ncolumns);
}

void
column_init(StoredColumn *column, Region *region, ValueType type, int64 nrows)
{
	column->blocks = region_alloc(
		region, sizeof(BlockColumn) * (blocks_for(nrows) + blocks_for(tail_capacity(nrows))));
	column->type = type;
	column->has_nulls = false;
}

void
column_store(StoredColumn *column, Region *region, int64 first, Datum *values, const bool *nulls,
			 int count)
{
	BlockColumn *block = &column->blocks[first >> BLOCK_SHIFT];

	block_encode(block, region, column->type, values, nulls, count);
	column->has_nulls |= block->nulls != NULL;
}

void
column_read(const StoredColumn *column, const Vector *positions, Selection selection,
			Vector *result)
{
	Datum *values = result->values;

	if (column->has_nulls || vector_has_nulls(positions))
	{
		for (int k = 0; k < selection.count; k++)
		{
			int row = selection.rows[k];
			bool is_null = vector_is_null(positions, row) ||
						   column_is_null(column, vector_value(positions, row));

			result->null_buffer[row] = is_null;
			values[row] = is_null ? 0 : column_value(column, vector_value(positions, row));
		}
		result->nulls = result->null_buffer;
	}
	else
	{
		for (int k = 0; k < selection.count; k++)
			values[selection.rows[k]] =
				column_value(column, vector_value(positions, selection.rows[k]));
		result->nulls = no_nulls;
	}

	/* Whoever asked will look at the bytes next; overlap those cache misses. */
	if (!column->type.by_value)
	{
		for (int k = 0; k < selection.count; k++)
			__builtin_prefetch(DatumGetPointer(values[selection.rows[k]]));
	}
}
