/*
 * mode.c
 *	  Chooses how much of a statement is computed at time 0.
 */
#include "postgres.h"

#include "plan/algebra/safety.h"
#include "plan/lowering/mode.h"

/* The values of "precompute" in a plan's name */
enum
{
	PRECOMPUTE_TABLES,
	PRECOMPUTE_USUAL,
	PRECOMPUTE_MORE
};

#define USUAL_GROWTH 2.0
#define MORE_GROWTH 32.0

PlanMode
plan_mode(Choices *choices, bool cautious)
{
	int amount =
		choose_number(choices, RULES_PRECOMPUTE, 0,
					  list_make2_int(PRECOMPUTE_TABLES, PRECOMPUTE_MORE), PRECOMPUTE_USUAL);

	return (PlanMode){.choices = choices,
					  .cautious = cautious,
					  .tables_only = amount == PRECOMPUTE_TABLES,
					  .max_growth = amount == PRECOMPUTE_MORE ? MORE_GROWTH : USUAL_GROWTH};
}

bool
expr_is_precomputable(const PlanMode *mode, const void *expr)
{
	return expr_is_safe_at_time_zero(expr, mode->cautious) &&
		   (!mode->tables_only || expr_subqueries(expr) == NIL);
}
