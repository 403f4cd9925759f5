/*
 * precompute.c
 *	  Decides what is computed at time 0.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "plan/algebra/estimate.h"
#include "plan/algebra/safety.h"
#include "plan/lowering/choices.h"
#include "plan/lowering/join_order.h"
#include "plan/lowering/precompute.h"

/* How many more rows than its tables have a step at time 0 may give */
#define MAX_GROWTH 2.0

/* And how many times more again when the whole statement is computed there */
#define MAX_CONSTANT_WORK 1000.0

/* What precompute=0 and precompute=2 choose in place of that */
enum
{
	PRECOMPUTE_TABLES,
	PRECOMPUTE_USUAL,
	PRECOMPUTE_MORE
};

#define MORE_GROWTH 32.0

bool precompute_tables_only;
static double max_growth = MAX_GROWTH;

void
precompute_begin(void)
{
	int amount = choose_number(
		RULES_PRECOMPUTE, 0, list_make2_int(PRECOMPUTE_TABLES, PRECOMPUTE_MORE), PRECOMPUTE_USUAL);

	precompute_tables_only = amount == PRECOMPUTE_TABLES;
	max_growth = amount == PRECOMPUTE_MORE ? MORE_GROWTH : MAX_GROWTH;
}

/* Returns the rows of all tables below the node, and sets *largest to its largest step's. */
static double
measure(const Logical *rel, double *largest)
{
	double table_rows = rel->kind == LOGICAL_TABLE ? estimate_rows(rel) : 0;
	ListCell *cell;

	check_stack_depth();
	if (list_length(rel->items) > 1)
		*largest = fmax(*largest, order_join(rel, NULL, true)->peak_rows);
	foreach(cell, logical_children(rel))
		table_rows += measure(lfirst(cell), largest);
	return table_rows;
}

static bool
decide(const Logical *rel)
{
	double largest = 0;
	double table_rows;

	if (!bms_is_empty(logical_free(rel)) || !logical_is_safe_at_time_zero(rel))
		return false;
	table_rows = measure(rel, &largest);

	/* With no parameter, every request would otherwise do the same work. */
	if (statement->nparameters == 0)
		largest = fmax(estimate_rows(rel), largest / MAX_CONSTANT_WORK);
	return table_rows > 0 && largest <= table_rows * max_growth;
}

/* Ordering a join asks this of its items, and this orders joins, so the answer is kept. */
bool
is_precomputable(Logical *rel)
{
	if (precompute_tables_only)
		return rel->kind == LOGICAL_TABLE;
	if (!rel->precomputable_known)
		rel->precomputable = rel->kind == LOGICAL_TABLE || decide(rel);
	rel->precomputable_known = true;
	return rel->precomputable;
}

bool
expr_is_precomputable(const void *expr)
{
	return expr_is_safe_at_time_zero(expr) &&
		   (!precompute_tables_only || expr_subqueries(expr) == NIL);
}
