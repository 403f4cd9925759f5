/*
 * totals.h
 *	  For each group, the count and the exact sum of integers or numerics.
 *
 * Inputs name their groups from 1, or with NULL all go to the first.  Results are
 * asked for by index, from 0.  Only decimals may have nulls among the selected rows.
 */
#ifndef WEIR_TOTALS_H
#define WEIR_TOTALS_H

#include "engine/eval_decimal.h"
#include "engine/key_table.h"

typedef struct Totals Totals;

/* All of it lives in "context". */
extern Totals *totals_create(MemoryContext context);
extern void totals_grow(Totals *totals, uint32 ngroups);

extern void totals_add_integers(Totals *totals, const Code *groups, Selection selection,
								const Vector *input);
extern void totals_add_numerics(Totals *totals, const Code *groups, Selection selection,
								const Vector *input);

/* Returns false, adding nothing, if they do not fit at the scale of earlier ones. */
extern bool totals_add_decimals(Totals *totals, const Code *groups, Selection selection,
								const Decimal *input);

extern int64 totals_count(const Totals *totals, uint32 index);

/* The first wraps, as the sum of integers does in PostgreSQL. */
extern int64 totals_integer(const Totals *totals, uint32 index);
extern Datum totals_numeric(const Totals *totals, uint32 index);

static inline uint32
group_index(const Code *groups, int row)
{
	return groups ? groups[row] - 1 : 0;
}

#endif
