/*
 * joins.h
 *	  What the files that plan joins and subqueries share.
 */
#ifndef WEIR_JOINS_H
#define WEIR_JOINS_H

#include "continuous/planning/stage.h"

/* plan_join.c.  The item's source reads no column of the stage. */
extern void stage_join_item(Stage *stage, const JoinItem *item, const Bitmapset *needed);

/* plan_symmetric_join.c.  Like plan_symmetric_join(), with the item's type, quals and mark. */
extern void join_stages(Stage *left, Stage *right, const JoinItem *item, const Bitmapset *needed);

/*
 * plan_dependent_join.c.  Joins any item.  Its rows matter only for those of the stage that pass
 * "reached_if", so it must raise no error for the others.
 */
extern void stage_attach(Stage *stage, const JoinItem *item, List *reached_if,
						 const Bitmapset *needed);

/* Could the node raise an error on rows, or for outer values, that the SELECT does not give it? */
extern bool may_fail_unasked(const Logical *rel, bool is_conditional);

#endif
