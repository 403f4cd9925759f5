/*
 * late_rows.c
 *	  Tells which rows come too late.
 *
 * A guard computes the very value by which a store will settle the row, so the two cannot disagree.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/timestamp.h"

#include "continuous/time/late_rows.h"

LateTest
late_test_begin(const InputPlan *plan, TimestampTz excused)
{
	LateTest test = {plan, excused, NIL, CreateStandaloneExprContext()};
	ListCell *cell;

	foreach(cell, plan->guards)
	{
		Expr *value = ((const Guard *) lfirst(cell))->value;

		test.values =
			lappend(test.values, IsA(value, CaseTestExpr) ? NULL : ExecInitExpr(value, NULL));
	}
	return test;
}

void
late_test_end(LateTest *test)
{
	FreeExprContext(test->context, true);
}

/* A row counts in those of its hopping windows that are open, if it is excused from the others. */
static bool
is_closed(const Guard *guard, Datum value, TimestampTz horizon, TimestampTz excused)
{
	TimestampTz time = clock_time(value, guard->is_range, guard->scale);
	int64 first;
	int64 last;

	if (guard->spec == NULL)
		return time_plus(time, guard->lag) <= horizon;
	if (TIMESTAMP_NOT_FINITE(time))
		return horizon == DT_NOEND;
	windows_holding(guard->spec, time, &first, &last);
	for (int64 window = first; window <= last; window++)
	{
		TimestampTz closes = time_plus(window_end(guard->spec, window), guard->lag);

		if (closes > horizon)
			return false;
		if (guard->hop == NULL || closes > excused)
			return true;
	}
	return first <= last || horizon == DT_NOEND;
}

bool
row_is_late(const LateTest *test, const OpenBatch *open, int row, TimestampTz horizon)
{
	ExprContext *context = test->context;
	MemoryContext previous = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	bool is_late = false;

	for (int i = 0; !is_late && i < list_length(test->values); i++)
	{
		const Guard *guard = list_nth(test->plan->guards, i);
		const BlockColumn *column = &open->columns[guard->column - 1];
		bool is_null = block_is_null(column, row);
		Datum value = is_null ? 0 : block_value(column, row);

		if (is_null || (test->plan->has_event_time && DatumGetTimestampTz(value) >= horizon))
			continue;
		context->caseValue_datum = value;
		context->caseValue_isNull = false;
		if (list_nth(test->values, i) != NULL)
			value = ExecEvalExpr(list_nth(test->values, i), context, &is_null);
		is_late = !is_null && is_closed(guard, value, horizon, test->excused);
	}
	MemoryContextSwitchTo(previous);
	ResetExprContext(context);
	return is_late;
}
