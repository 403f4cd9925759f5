/*
 * statement_planner.h
 *	  The way into the planner of declared statements.
 */
#ifndef WEIR_STATEMENT_PLANNER_H
#define WEIR_STATEMENT_PLANNER_H

#include "plan/lowering/choices.h"
#include "plan/lowering/program.h"
#include "plan/matching/pattern.h"

/* Plans a declared statement, or refuses it.  Leaves "statement" set.  "choices" may be NULL. */
extern Program *plan_statement(const Pattern *pattern, Choices *choices, bool cautiously);

#endif
