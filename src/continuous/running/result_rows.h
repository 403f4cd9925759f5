/*
 * result_rows.h
 *	  Finds the rows of a result table that may yet be taken back.
 *
 * It keeps their TIDs by a hash of their values, so the table needs no index.
 * Nothing of it is logged: it is made by reading the table.
 */
#ifndef WEIR_RESULT_ROWS_H
#define WEIR_RESULT_ROWS_H

#include "catalog/query.h"
#include "flow/flow.h"

typedef struct ResultRows ResultRows;

/* "columns" are the query's outputs, and are overwritten.  "clock" may be NULL. */
extern ResultRows *result_rows_load(Relation rel, Vector *const *columns, int ncolumns,
									const ResultClock *clock, TimestampTz horizon);
extern bool result_rows_fit(const ResultRows *rows, Relation rel);
extern void result_rows_free(ResultRows *rows);

/* Call for each batch of the columns, before the two below */
extern void result_rows_hash(ResultRows *rows, int count);
extern void result_rows_add(ResultRows *rows, int row, const ItemPointerData *tid);

/* Fetches a row of the table that is identical, and forgets it */
extern void result_rows_take(ResultRows *rows, Relation rel, int row, TupleTableSlot *slot);

extern void result_rows_finish_step(ResultRows *rows, TimestampTz horizon);

/* When a row of the result is final */
extern TimestampTz result_row_settles(const ResultClock *clock, const TupleTableSlot *slot);

#endif
