/*
 * sorter.h
 *	  Sorts the row numbers of a RowBuffer.  Ties keep their order.
 */
#ifndef WEIR_SORTER_H
#define WEIR_SORTER_H

#include "utils/sortsupport.h"

#include "engine/rows/rows.h"

typedef struct SortKey
{
	int column;	  /* of the buffer */
	bool is_word; /* Datums compare as signed integers */
	bool by_image;
	SortSupportData support;
} SortKey;

typedef struct Sorter
{
	int nkeys;
	SortKey *keys;
} Sorter;

/* InvalidOid for sortop means ascending integers. */
extern void sorter_add_key(Sorter *sorter, int column, Oid sortop, Oid collation, bool nulls_first);

/* A key of any type, in an order that means nothing */
extern void sorter_add_image_key(Sorter *sorter, int column);

/* Adds a key for each expression and its SortGroupClause, in consecutive columns */
extern void sorter_add_clauses(Sorter *sorter, int first_column, List *exprs, List *clauses);

extern int sorter_compare(const Sorter *sorter, const RowBuffer *rows, uint32 a, uint32 b);
extern void sorter_sort(const Sorter *sorter, const RowBuffer *rows, uint32 *order, uint32 count);

/* The numbers of the buffer's best "count" rows, sorted, in the buffer's memory */
extern uint32 *sorter_order(const Sorter *sorter, const RowBuffer *rows, uint32 count);

#endif
