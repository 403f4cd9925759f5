/*
 * removals.h
 *	  Rows to be taken out of a run.  They are found by their bytes: of equal
 *	  rows it does not matter which goes, so a synopsis needs no row identity.
 */
#ifndef WEIR_REMOVALS_H
#define WEIR_REMOVALS_H

#include "engine/rows/rows.h"

typedef struct Removal
{
	uint32 hash;
	uint32 row;
	bool done;
} Removal;

typedef struct Removals
{
	const RowBuffer *rows;
	int ncolumns;			  /* that are compared, */
	const Bitmapset *ignored; /* but for these */
	Removal *each;
	uint32 count;
	uint32 left;
} Removals;

extern void removals_init(Removals *removals, const RowBuffer *rows, int ncolumns,
						  const Bitmapset *ignored, const uint32 *listed, uint32 count);

extern bool rows_are_identical(const RowBuffer *a, uint32 a_row, const RowBuffer *b, uint32 b_row,
							   int ncolumns, const Bitmapset *ignored);

/* Uses up one removal that equals the row, if there is one */
extern bool removals_take(Removals *removals, const RowBuffer *rows, uint32 row);

#endif
