/*
 * late_rows.h
 *	  Applies an input's guards to its rows.
 */
#ifndef WEIR_LATE_ROWS_H
#define WEIR_LATE_ROWS_H

#include "continuous/planning/plan.h"

typedef struct LateTest
{
	const InputPlan *plan;
	TimestampTz excused; /* see horizon_excused() */
	List *values; /* an ExprState for each guard, or NULL where it takes the column as it is */
	ExprContext *context;
} LateTest;

extern LateTest late_test_begin(const InputPlan *plan, TimestampTz excused);
extern void late_test_end(LateTest *test);

/* The batch's columns are open. */
extern bool row_is_late(const LateTest *test, const OpenBatch *open, int row, TimestampTz horizon);

#endif
