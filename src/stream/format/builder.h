/*
 * builder.h
 *	  Gathers rows of a stream into columns, until they make a block.
 */
#ifndef WEIR_BUILDER_H
#define WEIR_BUILDER_H

#include "stream/format/batch.h"

/* A block is full at BLOCK_ROWS, or once its by-reference values take this much. */
#define BLOCK_BYTES (4 * 1024 * 1024)

typedef struct Builder
{
	MemoryContext context; /* holds the builder, and is its own */
	MemoryContext copies;  /* of by-reference values; made when needed */
	char *free;
	Size room;
	int natts;
	AttrNumber event_time; /* the caller sets it before builder_copy() */
	int rows;
	bool has_notes;
	int capacity;
	Size value_bytes;
	ColumnValues columns[FLEXIBLE_ARRAY_MEMBER]; /* the attributes, then the notes */
} Builder;

extern Builder *builder_create(TupleDesc desc);
extern void builder_free(Builder *builder);

/* Fills in all but the values */
extern ColumnValues column_of_attribute(Form_pg_attribute attribute);

/* Copies a row.  After an error nothing was added. */
extern void builder_add(Builder *builder, const Datum *values, const bool *nulls);

/* Copies some columns of the next row, whose others are null.  The caller then counts the row. */
extern void builder_set(Builder *builder, int first, const Datum *values, const bool *nulls,
						int count);

/* Copies the first columns of rows "first" to "end" until it is full.  Returns the next row. */
extern int builder_add_vectors(Builder *builder, Vector *const *vectors, int nvectors, int first,
							   int end);

/* Copies a row of a batch, through the slot.  It keeps the row's note, or else erases the row. */
extern void builder_copy(Builder *builder, const OpenBatch *open, int row, bool erases,
						 TupleTableSlot *slot);

/* These empty the builder.  The second leaves out the notes. */
extern Batch *builder_write(Builder *builder, Relation rel, BatchId id);
extern BlockImage *builder_encode(Builder *builder, Size *value_bytes);

/* The first rows, leaving the builder as it is */
extern Batch *builder_peek(const Builder *builder, BatchId id, int rows);

static inline bool
builder_is_full(const Builder *builder)
{
	return builder->rows == BLOCK_ROWS || builder->value_bytes >= BLOCK_BYTES;
}

#endif
