/*
 * budget.h
 *	  Bounds the time and memory that planning one statement may take.
 *
 * The limits on tables, nesting and set operations are each cheap alone, but
 * their costs multiply.  So the walks that every part of the planner relies on
 * count their steps here, which also lets them be interrupted.  Steps are counted
 * and not timed, so that a busy server refuses nothing that an idle one accepts.
 */
#ifndef WEIR_BUDGET_H
#define WEIR_BUDGET_H

#include "plan/algebra/algebra.h"

#define STEPS_BETWEEN_CHECKS 1024

/* For a new "statement", which is planned in the current memory context */
extern void budget_begin(void);
extern void budget_check(void);

static inline void
budget_step(void)
{
	if (unlikely(++statement->steps % STEPS_BETWEEN_CHECKS == 0))
		budget_check();
}

/*
 * A subquery's output is written out at each use, so nested ones can grow exponentially.  Refuses
 * the statement if the expression's nodes, with those counted before, are too many.
 */
extern void count_expansion(const void *expr, int *nodes);

#endif
