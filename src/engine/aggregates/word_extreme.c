/*
 * word_extreme.c
 *	  The state of min or max, for types that sort as integers do.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "engine/aggregates/states.h"

typedef struct Extreme
{
	int64 value;
	bool has_value;
} Extreme;

typedef struct ExtremeStates
{
	States base;
	bool is_min;
} ExtremeStates;

static void
extreme_add(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	const Vector *input = arguments->vectors[0];
	bool is_min = ((ExtremeStates *) states)->is_min;
	Extreme *each = states->each;

	for (int k = 0; k < rows.count; k++)
	{
		int row = rows.rows[k];
		Extreme *extreme = &each[group_index(groups, row)];
		int64 value = (int64) vector_value(input, row);

		if (!vector_is_null(input, row) &&
			(!extreme->has_value || (value < extreme->value) == is_min))
			*extreme = (Extreme){value, true};
	}
}

static NullableDatum
extreme_finish(States *states, uint32 index)
{
	const Extreme *extreme = (Extreme *) states->each + index;

	return (NullableDatum){(Datum) extreme->value, !extreme->has_value};
}

static SavedState
extreme_save(States *states, uint32 index)
{
	return (SavedState){.value = extreme_finish(states, index)};
}

static void
extreme_load(States *states, uint32 index, SavedState saved)
{
	((Extreme *) states->each)[index] = (Extreme){(int64) saved.value.value, !saved.value.isnull};
}

States *
word_extreme_states(const StateSetup *setup)
{
	static const StateMethods methods = {.size = sizeof(Extreme),
										 .add = extreme_add,
										 .save = extreme_save,
										 .load = extreme_load,
										 .finish = extreme_finish};
	ExtremeStates *states = states_make(sizeof(ExtremeStates), &methods, setup);

	states->is_min = strcmp(get_func_name(setup->call->aggfnoid), "min") == 0;
	return &states->base;
}
