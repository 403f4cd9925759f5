/*
 * numbers.h
 *	  The types whose values are modelled as numbers.
 */
#ifndef WEIR_NUMBERS_H
#define WEIR_NUMBERS_H

#include "fmgr.h"

extern bool type_is_number(Oid type);
extern bool type_is_time(Oid type);

/* NaN for a value that is not finite */
extern double number_of(Datum value, Oid type);

/* The least difference between values like this one, or 0 */
extern double number_unit(Datum value, Oid type);

/* The number is between two that came from that type, and "unit" is from one of them. */
extern Datum number_value(double number, Oid type, double unit);

#endif
