/*
 * mode.h
 *	  What the planner of declared statements may do.  Each function whose
 *	  decision depends on that takes the mode as an argument.
 */
#ifndef WEIR_MODE_H
#define WEIR_MODE_H

#include "plan/lowering/choices.h"

typedef struct PlanMode
{
	Choices *choices;  /* NULL where the planner takes its own way, and offers no other */
	bool cautious;	   /* nothing that can fail runs at time 0: see safety.h */
	bool tables_only;  /* a synopsis holds only a bare table's rows, and no subquery's result */
	double max_growth; /* the most rows that a step at time 0 may give, over those of its tables */
} PlanMode;

extern PlanMode plan_mode(Choices *choices, bool cautious);

/* May it be computed at time 0?  For a node, see is_precomputable(). */
extern bool expr_is_precomputable(const PlanMode *mode, const void *expr);

#endif
