/*
 * decimal.h
 *	  Converts between numeric and scaled integers.
 *
 * This reads and writes numeric's stored form, which pg_upgrade keeps the same
 * in every version.
 */
#ifndef WEIR_DECIMAL_H
#define WEIR_DECIMAL_H

#include "lib/stringinfo.h"

#include "column/vector.h"

#define MAX_DECIMAL_SCALE 18

extern const int64 powers_of_ten[MAX_DECIMAL_SCALE + 1];

/*
 * Sets units[i] to values[i] times ten to its own scale, scales[i], for each selected row that is
 * not null; else to zero.  Returns false if a value is not finite or does not fit.
 */
extern bool decimals_from_numerics(const Datum *values, const bool *nulls, Selection selection,
								   int64 *units, uint8 *scales);

/* units / 10^scale, shown with "shown" digits after the point.  Any past those must be zero. */
extern Datum numeric_from_units(int128 units, int scale, int shown);

/*
 * The serialised state of sum and avg, after "count" inputs that add up to "sum".  That for
 * numeric inputs has more fields than that for bigint.
 */
extern Datum numeric_sum_state(int64 count, Datum sum, bool of_numerics);

#endif
