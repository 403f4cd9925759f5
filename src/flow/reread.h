/*
 * reread.h
 *	  Gives a row's values the bytes that a dump and a restore would give them.
 *
 * A row that is taken back is found by its bytes.  Text does not keep them all:
 * a NaN loses its sign, and an array without nulls loses its null bitmap.  So
 * after a restore a row that is computed again can differ from the stored one.
 * Whoever misses a row looks once more, between these two calls.
 */
#ifndef WEIR_REREAD_H
#define WEIR_REREAD_H

#include "column/vector.h"

typedef struct Reread Reread;

/* Returns NULL if no value changes. */
extern Reread *reread_begin(Vector *const *columns, const Oid *types, int ncolumns, int row);

/*
 * Rows that a restore would make identical must be stored as one, or the log's entry for either
 * would stand for both.  This quickly finds the values to which that usually happens.
 */
extern bool reread_may_merge_type(Oid type);
extern bool reread_may_merge(const Vector *column, Oid type, int row);

/* Puts the original values back */
extern void reread_end(Reread *reread);

#endif
