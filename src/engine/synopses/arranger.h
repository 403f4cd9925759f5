/*
 * arranger.h
 *	  Puts the rows of one run in their order, and computes its running columns.
 *
 * A running column only guides a search, whose qual is checked again.  It must
 * cover each row's own value and never shrink along the run, but it may be too
 * wide.  So a row that goes leaves it alone.
 */
#ifndef WEIR_ARRANGER_H
#define WEIR_ARRANGER_H

#include "engine/rows/sorter.h"
#include "plan/lowering/program.h"

/* A run up to this long is copied when it changes, which keeps it quick to read. */
#define MAX_COPIED_ROWS 256

typedef struct Arranger
{
	Sorter sorter;

	/* Longer runs are spliced.  Their ties are broken, so that a search finds any one row. */
	bool splices;
	Sorter long_sorter;

	Bitmapset *running_columns;
	List *running; /* of RunningColumn */
} Arranger;

extern void arranger_init(Arranger *arranger, const SynopsisPlan *plan);

/* "order" lists the run's rows. */
extern void arranger_sort(const Arranger *arranger, const RowBuffer *rows, uint32 *order,
						  uint32 count);
extern void arranger_accumulate(const Arranger *arranger, const RowBuffer *rows,
								const uint32 *order, uint32 count);

/* Would the row's running columns stay as they are, with "added" before it, or after it? */
extern bool arranger_covers(const Arranger *arranger, const RowBuffer *rows, uint32 row,
							uint32 added, bool added_before);

#endif
