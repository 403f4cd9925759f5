/*
 * plan_singleton.c
 *	  Plans the one row that constants, functions and the current time start from.
 */
#include "postgres.h"

#include "continuous/planning/stage.h"

Stage *
plan_singleton(List *columns, List *values)
{
	Stage *stage = palloc0(sizeof(Stage));
	SingletonPlan *singleton = stage_add(
		stage, sizeof(SingletonPlan),
		values ? "Current Time: each change computes the rows joined to it again" : "One Row",
		PHYSICAL_SINGLETON);
	ListCell *cell;

	singleton->flow.physical.columns = columns;
	singleton->values = values;
	singleton->follows_clock = reads_clock(values, false);
	foreach(cell, columns)
		stage->defined = bms_add_member(stage->defined, lfirst_int(cell));
	stage->only_adds = values == NIL;
	stage->is_consolidated = true;
	return stage;
}

static bool
looks_up_tables(const Logical *rel)
{
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == LOGICAL_GENERATOR)
		return reads_relation(((RangeTblEntry *) rel->detail)->subquery);
	foreach(cell, logical_children(rel))
	{
		if (!reads_stream(lfirst(cell)) && looks_up_tables(lfirst(cell)))
			return true;
	}
	return false;
}

/* A table that is only looked up would be read once, and its rows never again. */
Stage *
plan_first_row(const Logical *join)
{
	if (looks_up_tables(join))
		refuse_with_hint(
			"rows that come from a table that it does not follow, as on the kept side of an outer join or in a branch of a UNION",
			"Leave weir.on_table_change at 'update', or put the stream on the kept side.");
	return plan_singleton(NIL, NIL);
}
