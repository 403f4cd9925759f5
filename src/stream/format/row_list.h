/*
 * row_list.h
 *	  A few rows, one after another, that a batch can have in place of an image.
 *
 * Most transactions change a row or two of a followed table, and making a block of those would cost
 * them more than storing it.  So they add to the change log's inbox in this form, and whoever reads
 * the batch makes its image.  A tick copies the rows into a block, so no segment has this form.
 */
#ifndef WEIR_ROW_LIST_H
#define WEIR_ROW_LIST_H

#include "access/tupdesc.h"

#include "column/image.h"

#define ROW_LIST_BYTES 960
#define ROW_LIST_COLUMNS 64

typedef struct RowList RowList;

/* These return the list's new size.  It has room for ROW_LIST_BYTES. */
extern Size row_list_begin(RowList *list, TupleDesc desc);

/* Or 0, with the list as it was, if there is no room or a value is not flat */
extern Size row_list_add(RowList *list, Size size, const Datum *values, const bool *nulls,
						 uint32 *by_reference_bytes);

/* Copies the first rows into columns, of which there are at most ROW_LIST_COLUMNS.  Counts those.
 */
extern int row_list_read(const RowList *list, int rows, ColumnValues *columns);

#endif
