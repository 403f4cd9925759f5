/*
 * row_batch.h
 *	  Gathers a few rows into a batch whose prefix is a list of them (row_list.h).
 */
#ifndef WEIR_ROW_BATCH_H
#define WEIR_ROW_BATCH_H

#include "stream/format/builder.h"

/* Returns NULL if there are too many columns. */
extern Batch *row_batch_create(BatchId id, TupleDesc desc);

/* Returns false, having added nothing, if there is no room or a value is not flat. */
extern bool row_batch_add(Batch *batch, const Datum *values, const bool *nulls);

/* A copy with just the first rows */
extern Batch *row_batch_peek(const Batch *batch, int rows);

/* Adds the rows to a builder that has the same columns */
extern void row_batch_copy(const Batch *batch, Builder *builder);

#endif
