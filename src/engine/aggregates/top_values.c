/*
 * top_values.c
 *	  The state of min, max and their kin when rows can be retracted.
 *
 * A group keeps its best values, each with a count, and only counts the rest, which
 * are all worse.  When the best value goes, the next takes its place.  The group is
 * inexact only once all that it kept have gone, so the cost of reading its rows
 * again is spread over that many changes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/sortsupport.h"

#include "engine/aggregates/states.h"

/* A saved state has a value for so many rows, within these bounds. */
#define ROWS_FOR_A_VALUE 16
#define MIN_VALUES 4
#define MAX_VALUES 128

typedef struct CountedValue
{
	Datum value;
	int64 count;
} CountedValue;

typedef struct TopValues
{
	CountedValue *values; /* the best is last */
	int nvalues;
	int capacity;
	int64 nworse;
} TopValues;

typedef struct TopStates
{
	States base;
	ValueType type;
	SortSupportData order; /* in which the best is first */
} TopStates;

/* Positive if "a" is better.  Equal values such as 1.0 and 1.00 come and go apart. */
static int
compare_values(TopStates *states, Datum a, Datum b)
{
	int order = ApplySortComparator(b, false, a, false, &states->order);

	return order != 0 ? order : compare_images(a, b, states->type);
}

/* The place of the first value that is no worse than this one */
static int
find_place(TopStates *states, const TopValues *top, Datum value, bool *is_there)
{
	int low = 0;
	int high = top->nvalues;

	/* Most rows are worse than all, or in ordered input better than all, so try the ends first. */
	for (int probes = 0; low < high; probes++)
	{
		int middle = probes == 0 ? low : probes == 1 ? high - 1 : low + (high - low) / 2;
		int order = compare_values(states, value, top->values[middle].value);

		if ((*is_there = order == 0))
			return middle;
		if (order > 0)
			low = middle + 1;
		else
			high = middle;
	}
	*is_there = false;
	return low;
}

static void
remove_values(const TopStates *states, TopValues *top, int first, int count)
{
	for (int i = first; !states->type.by_value && i < first + count; i++)
		pfree(DatumGetPointer(top->values[i].value));
	top->nvalues -= count;
	memmove(&top->values[first], &top->values[first + count],
			sizeof(CountedValue) * (top->nvalues - first));
}

static void
keep_best(const TopStates *states, TopValues *top, int limit)
{
	if (top->nvalues <= limit)
		return;
	for (int i = 0; i < top->nvalues - limit; i++)
		top->nworse += top->values[i].count;
	remove_values(states, top, 0, top->nvalues - limit);
}

static void
insert_value(const TopStates *states, TopValues *top, int place, CountedValue added)
{
	MemoryContext previous = MemoryContextSwitchTo(states->base.context);

	if (top->nvalues == top->capacity)
	{
		top->capacity = Max(2 * top->nvalues, MIN_VALUES);
		top->values = grow_zeroed(states->base.context, top->values, sizeof(CountedValue),
								  top->nvalues, top->capacity);
	}
	memmove(&top->values[place + 1], &top->values[place],
			sizeof(CountedValue) * (top->nvalues++ - place));
	added.value = datumCopy(added.value, states->type.by_value, states->type.length);
	top->values[place] = added;
	MemoryContextSwitchTo(previous);
	if (top->nvalues == 2 * MAX_VALUES)
		keep_best(states, top, MAX_VALUES);
}

static void
change_value(TopStates *states, TopValues *top, Datum value, int sign)
{
	bool is_there;
	int place = find_place(states, top, value, &is_there);

	if (is_there && (top->values[place].count += sign) == 0)
		remove_values(states, top, place, 1);
	else if (!is_there && place == 0 && top->nworse > 0)
		top->nworse += sign;
	else if (!is_there && sign > 0)
		insert_value(states, top, place, (CountedValue){value, 1});
	else if (!is_there)
		report_missing_input();
}

static void
change_rows(States *states, const Vector *input, const Code *groups, Selection rows, int sign)
{
	for (int k = 0; k < rows.count; k++)
	{
		int row = rows.rows[k];

		CHECK_FOR_INTERRUPTS();
		if (!vector_is_null(input, row))
			change_value((TopStates *) states,
						 (TopValues *) states->each + group_index(groups, row),
						 vector_value(input, row), sign);
	}
}

static void
top_add(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	change_rows(states, arguments->vectors[0], groups, rows, 1);
}

static void
top_retract(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	change_rows(states, arguments->vectors[0], groups, rows, -1);
}

static bool
top_is_exact(States *states, uint32 index)
{
	const TopValues *top = (TopValues *) states->each + index;

	return top->nvalues > 0 || top->nworse == 0;
}

static SavedState
top_save(States *base, uint32 index)
{
	const TopStates *states = (TopStates *) base;
	TopValues *top = (TopValues *) base->each + index;
	int64 limit = (top->nworse + top->nvalues) / ROWS_FOR_A_VALUE;
	StringInfoData bytes;
	SavedState saved;

	for (int i = 0; i < top->nvalues; i++)
		limit += top->values[i].count / ROWS_FOR_A_VALUE;
	keep_best(states, top, (int) Max(Min(limit, MAX_VALUES), MIN_VALUES));
	saved_bytes_begin(&bytes);
	for (int i = 0; i < top->nvalues; i++)
		saved_state_write(&bytes, (SavedState){{top->values[i].value, false}, top->values[i].count},
						  states->type);
	saved = saved_bytes_end(&bytes);
	saved.inputs = top->nworse;
	return saved;
}

static void
top_load(States *states, uint32 index, SavedState saved)
{
	TopValues *top = (TopValues *) states->each + index;
	char *bytes = DatumGetPointer(saved.value.value);

	top->nworse = saved.inputs;
	for (char *cursor = VARDATA(bytes); cursor < bytes + VARSIZE(bytes);)
	{
		SavedState each = saved_state_read(&cursor);

		insert_value((TopStates *) states, top, top->nvalues,
					 (CountedValue){each.value.value, each.inputs});
	}
}

static NullableDatum
top_finish(States *states, uint32 index)
{
	const TopValues *top = (TopValues *) states->each + index;

	return (NullableDatum){top->nvalues > 0 ? top->values[top->nvalues - 1].value : 0,
						   top->nvalues == 0};
}

States *
top_value_states(const StateSetup *setup)
{
	static const StateMethods methods = {.size = sizeof(TopValues),
										 .add = top_add,
										 .retract = top_retract,
										 .is_exact = top_is_exact,
										 .save = top_save,
										 .load = top_load,
										 .finish = top_finish};
	TopStates *states = states_make(sizeof(TopStates), &methods, setup);

	states->type = setup->vectors[0]->type;
	states->order.ssup_cxt = CurrentMemoryContext;
	states->order.ssup_collation = setup->call->inputcollid;
	PrepareSortSupportFromOrderingOp(aggregate_sort_operator(setup->call), &states->order);
	return &states->base;
}
