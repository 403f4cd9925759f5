/*
 * current_time.h
 *	  Keeps a result equal to its SELECT while now() and watermarks move.
 *
 * A comparison of a row's time with a moving bound becomes a temporal filter, which
 * costs only the rows that the bound crosses.  Any other moving value becomes a column
 * of a singleton that is joined to the stage, so all the stage's rows are taken back
 * and given again whenever the value changes.  It is the largest part of the expression
 * that reads no row: date_trunc('month', now()) changes once a month.
 *
 * All of these take expressions that are in the stage's terms.
 */
#ifndef WEIR_CURRENT_TIME_H
#define WEIR_CURRENT_TIME_H

#include "continuous/planning/stage.h"

/*
 * Returns the expression with columns for its moving parts.  Under weir.processing_time they
 * stay as they are if no row's value is ever computed a second time.
 */
extern void *stage_follow_time(Stage *stage, void *expr, bool is_computed_once,
							   const Bitmapset *needed);

/* Applies a condition that reads the clock or a watermark. */
extern void stage_filter_by_time(Stage *stage, Expr *qual, const Bitmapset *needed);

/* For a join's conditions, which may read either side */
extern List *join_follow_time(Stage *left, Stage *right, List *quals, const Bitmapset *needed);

/* Makes parameters of the moving values in a subquery, and adds those to its arguments. */
extern Query *subquery_follow_time(Query *subquery, List **arguments, bool is_computed_once);

/* Has the keys of a grouping, as "written", stand for the values that it was "given". */
extern void stage_substitute_moving_keys(Stage *stage, List *written, List *given,
										 const Bitmapset *needed);

#endif
