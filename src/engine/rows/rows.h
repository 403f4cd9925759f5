/*
 * rows.h
 *	  Rows that an operator keeps across batches, in private memory.
 */
#ifndef WEIR_ROWS_H
#define WEIR_ROWS_H

#include "column/block.h"

typedef struct BufferedColumn
{
	Datum *values;
	bool *nulls; /* NULL until a null is added */
	ValueType type;
} BufferedColumn;

/* Everything lives in "context"; resetting that ends the buffer. */
typedef struct RowBuffer
{
	MemoryContext context;
	uint32 nrows;
	uint32 capacity;
	int ncolumns;
	BufferedColumn *columns;
} RowBuffer;

/* The buffer's columns have the types of these vectors. */
extern void rows_init(RowBuffer *buffer, MemoryContext context, Vector *const *like, int ncolumns);
extern void rows_append(RowBuffer *buffer, Vector *const *vectors, Selection selection);

/* Makes room for so many more, for a caller that adds by-value rows itself */
extern void rows_reserve(RowBuffer *buffer, int count);

/* Leaves only the listed rows, in that order */
extern void rows_keep(RowBuffer *buffer, const uint32 *order, uint32 count);

/* Copies rows first to first + count - 1, of the buffer or of "order", into the vectors */
extern void rows_read(const RowBuffer *buffer, const uint32 *order, uint32 first, int count,
					  Vector *const *vectors, int nvectors);

/* Reads the batch after the *done rows already read, of "total", and returns its size */
extern int rows_next_batch(const RowBuffer *buffer, const uint32 *order, uint32 total, uint32 *done,
						   Vector *const *vectors, int nvectors);

/* Encodes the column's first rows, or those that "order" lists, as blocks in the region */
extern void rows_store_column(const BufferedColumn *column, const uint32 *order, uint32 nrows,
							  StoredColumn *stored, Region *region);

/* Lengthens an array with zeros.  With no elements so far, it is a new one. */
extern void *grow_zeroed(MemoryContext context, void *array, Size size, uint32 from, uint32 to);

static inline bool
buffered_is_null(const BufferedColumn *column, uint32 row)
{
	return column->nulls != NULL && column->nulls[row];
}

static inline NullableDatum
buffered_value(const BufferedColumn *column, uint32 row)
{
	return (NullableDatum){column->values[row], buffered_is_null(column, row)};
}

#endif
