/*
 * precompute.h
 *	  Decides what is computed at time 0.
 */
#ifndef WEIR_PRECOMPUTE_H
#define WEIR_PRECOMPUTE_H

#include "plan/algebra/algebra.h"

/* While this is set, nothing but a bare table, with no subquery, rests in a synopsis. */
extern bool precompute_tables_only;

/* Chooses how much is, for the statement just translated */
extern void precompute_begin(void);

/* Can the node be computed at time 0, and without far more rows than its tables have? */
extern bool is_precomputable(Logical *rel);
extern bool expr_is_precomputable(const void *expr);

#endif
