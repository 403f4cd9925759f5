/*
 * eval_decimal.h
 *	  A numeric expression computed as scaled integers, for the batches where all fits.
 *
 * A Decimal stands over an evaluator.  It does that one's sums, differences,
 * products and casts from integers itself, and decodes the results of the rest.
 * When it declines a batch, the caller turns to the evaluator, so what is below
 * may be evaluated twice.
 */
#ifndef WEIR_EVAL_DECIMAL_H
#define WEIR_EVAL_DECIMAL_H

#include "column/decimal.h"
#include "engine/expressions/evaluator.h"

typedef struct Decimal
{
	int scale;	   /* of all the units */
	bool is_mixed; /* some rows are shown with fewer digits than that */
	const bool *nulls;
	int64 units[BATCH_ROWS]; /* of a null row, anything */
	uint8 shown[BATCH_ROWS]; /* only if mixed */
} Decimal;

/* For Decimals that are always given the same rows: a column is then decoded once a batch. */
typedef struct DecodedColumns
{
	List *columns;
	uint64 batch; /* the caller changes it */
} DecodedColumns;

/* "shared" may be NULL. */
extern Decimal *decimal_create(Evaluator *evaluator, DecodedColumns *shared);
extern bool decimal_evaluate(Decimal *decimal, Selection selection);

/* The units at a scale that is no smaller, perhaps in "buffer"; NULL if they do not fit */
extern const int64 *decimal_rescaled(const Decimal *decimal, Selection selection, int scale,
									 int64 *buffer);

static inline int
decimal_shown(const Decimal *decimal, int row)
{
	return decimal->is_mixed ? decimal->shown[row] : decimal->scale;
}

#endif
