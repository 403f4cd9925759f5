/*
 * spellings.h
 *	  Keeps what a group shows of its rows true as those rows come and go.
 *
 * Equal keys can be written differently: 1.0 and 1.00, 0 and -0, or 'oslo' and
 * 'OSLO' in a collation that ignores case.  A group shows one spelling, which
 * must be that of a row that it still has.  So the rows that differ from the one
 * shown are counted by spelling, and one of those takes over when no row with
 * the shown spelling is left.  Where all rows agree, nothing is stored.
 */
#ifndef WEIR_SPELLINGS_H
#define WEIR_SPELLINGS_H

#include "flow/stateful.h"

typedef struct Spellings
{
	Store *others; /* with the first columns of the groups' store */
	bool *is_spelled;
	bool *is_kept; /* the spelled columns and the keys; the rest are stored as nulls */

	/* The caller puts a group's present values here before each call. */
	NullableDatum *shown;
} Spellings;

/* For the first "ncolumns" of the store that the operator added last.  NULL if none is needed. */
extern Spellings *spellings_create(const StatefulOp *owner, const Store *groups, int ncolumns);
extern void spellings_show_row(Spellings *spellings, const Store *groups, const Row *row);

/* Takes note of a row that comes to the group, or leaves it */
extern void spellings_count(Spellings *spellings, Vector *const *columns, int row, int sign);

/* For a group that now has so many rows.  Returns true if it has changed "shown". */
extern bool spellings_choose(Spellings *spellings, int64 nrows);

#endif
