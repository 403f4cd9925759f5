/*
 * join_sides.h
 *	  A join of two stages, while it is being planned.
 */
#ifndef WEIR_JOIN_SIDES_H
#define WEIR_JOIN_SIDES_H

#include "continuous/planning/stage.h"

typedef struct JoinSides
{
	Stage *sides[2];
	Bitmapset *columns[2];
	SymmetricJoinPlan plan;
	bool is_dependent; /* the right side reads the left one's rows */
	Expr *ordered_by[2];
	List *clocks[2];		/* that hold of each side's columns in the output */
	List *time_bounds;		/* of its condition */
	const Clock *key_clock; /* the first of the right side's key columns that is a clock, or NULL */
} JoinSides;

/* plan_symmetric_join.c.  The side that an expression reads alone, or -1 */
extern int side_of(Bitmapset *const *columns, const Expr *expr);

/* If the qual says that a left row's partners are earlier, lets the row go once none can come */
extern void bound_left_by(JoinSides *joining, Expr *qual);

/* plan_fetch.c.  For a join that has its keys. */
extern void plan_fetch(JoinSides *joining);

/* plan_semi_join.c.  For a join that has its keys.  Returns false if it changed nothing. */
extern bool reduce_semi_join(JoinSides *joining);

#endif
