/*
 * count.c
 *	  The state of count: one integer.
 */
#include "postgres.h"

#include "engine/aggregates/states.h"

typedef struct CountStates
{
	States base;
	bool has_argument;
} CountStates;

static pg_attribute_always_inline void
count_rows(States *states, const Arguments *arguments, const Code *groups, Selection rows, int sign)
{
	RowIndex present[BATCH_ROWS];
	int64 *counts = states->each;

	if (((CountStates *) states)->has_argument)
		rows = vector_rows_present(arguments->vectors[0], rows, present);
	if (groups == NULL && (counts[0] += (int64) sign * rows.count) < 0)
		report_missing_input();
	for (int k = 0; groups != NULL && k < rows.count; k++)
	{
		if ((counts[groups[rows.rows[k]] - 1] += sign) < 0 && sign < 0)
			report_missing_input();
	}
}

static void
count_add(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	count_rows(states, arguments, groups, rows, 1);
}

static void
count_retract(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	count_rows(states, arguments, groups, rows, -1);
}

static void
count_combine(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	for (int k = 0; k < rows.count; k++)
		((int64 *) states->each)[group_index(groups, rows.rows[k])] +=
			DatumGetInt64(vector_value(arguments->vectors[0], rows.rows[k]));
}

static NullableDatum
count_finish(States *states, uint32 index)
{
	return (NullableDatum){Int64GetDatum(((int64 *) states->each)[index]), false};
}

static SavedState
count_save(States *states, uint32 index)
{
	return (SavedState){count_finish(states, index), ((int64 *) states->each)[index]};
}

static void
count_load(States *states, uint32 index, SavedState saved)
{
	((int64 *) states->each)[index] = DatumGetInt64(saved.value.value);
}

States *
count_states(const StateSetup *setup)
{
	static const StateMethods methods = {.size = sizeof(int64),
										 .add = count_add,
										 .retract = count_retract,
										 .combine = count_combine,
										 .save = count_save,
										 .load = count_load,
										 .finish = count_finish,
										 .export = count_finish};
	CountStates *states = states_make(sizeof(CountStates), &methods, setup);

	states->has_argument = setup->nargs > 0;
	return &states->base;
}
