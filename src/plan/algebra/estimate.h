/*
 * estimate.h
 *	  Row counts, from what was counted when the tables were loaded.
 */
#ifndef WEIR_ESTIMATE_H
#define WEIR_ESTIMATE_H

#include "plan/algebra/algebra.h"

#define RANGE_SELECTIVITY (1.0 / 3)
#define NARROW_SELECTIVITY 0.002 /* two bounds, a prefix or containment */
#define DEFAULT_SELECTIVITY 0.5
#define DEFAULT_LIST_LENGTH 10.0

/* Reads the figures of the statement's tables */
extern void estimate_begin(void);

/* Rows that a node returns for one value of its free columns, and the most that it handles */
extern double estimate_rows(const Logical *rel);
extern double estimate_work(const Logical *rel);

extern double estimate_distinct(Expr *expr, double rows);

/* "varying" are the columns that differ from row to row. */
extern double estimate_selectivity(List *quals, const Bitmapset *varying, double rows);

#endif
