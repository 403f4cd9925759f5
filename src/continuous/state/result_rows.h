/*
 * result_rows.h
 *	  Finds the rows of a result table that may yet be taken back.
 *
 * It keeps their TIDs by a hash of their values, so the table needs no index.
 * They are saved with the query's other stores.  No dump carries them, and a rewrite
 * of the table moves its rows, so they are then found again by reading it.
 */
#ifndef WEIR_RESULT_ROWS_H
#define WEIR_RESULT_ROWS_H

#include "catalog/query.h"
#include "flow/flow.h"

typedef struct ResultRows ResultRows;

/* Of the executable's outputs.  "clock" may be NULL.  *file is saved with the stores. */
extern ResultRows *result_rows_create(Executable *executable, const ResultClock *clock,
									  int64 *file);

/* Before each step.  Reads the table, unless it is as it was in this epoch. */
extern void result_rows_begin(ResultRows *rows, Relation rel, uint64 epoch, TimestampTz horizon);

/* Call for each batch, which has the types of the outputs, before the two below */
extern void result_rows_hash(ResultRows *rows, Vector *const *columns, int count);
extern void result_rows_add(ResultRows *rows, int row, const ItemPointerData *tid);

/* Fetches a row of the table that is identical, and forgets it */
extern void result_rows_take(ResultRows *rows, Relation rel, int row, TupleTableSlot *slot);

/* When a row of the result is final */
extern TimestampTz result_row_settles(const ResultClock *clock, const TupleTableSlot *slot);

#endif
