/*
 * disjunctions.h
 *	  Gets out of an OR what can serve as a join's key, or as a filter before it.
 */
#ifndef WEIR_DISJUNCTIONS_H
#define WEIR_DISJUNCTIONS_H

#include "plan/algebra/algebra.h"

/* Makes each condition that all arms of an OR have a qual by itself */
extern List *factor_disjunctions(List *quals);

/*
 * For each OR that reads these columns and others, what it implies of these alone.  Only the
 * conditions that "may_move" allows are used.
 */
extern List *implied_restrictions(List *quals, const Bitmapset *columns, bool (*may_move)(Expr *));

#endif
