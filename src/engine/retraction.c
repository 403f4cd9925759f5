/*
 * retraction.c
 *	  Signed rows through an aggregator.  Every function that can retract
 *	  ignores a null input, and has at most one argument.
 */
#include "postgres.h"

#include "engine/accumulator.h"

static bool
is_the_extreme(const Aggregator *aggregator, const Accumulator *state, int row)
{
	return !state->is_null &&
		   compare_images(state->value, vector_value(aggregator->vectors[0], row),
						  aggregator->state_type) == 0;
}

static void
change_extreme(const Aggregator *aggregator, Accumulator *state, Census *census, int row, int sign)
{
	if (is_the_extreme(aggregator, state, row))
		census->witnesses = Max(census->witnesses + sign, 0);
	else if (sign > 0)
	{
		accumulator_advance(aggregator, state, aggregator->transition, row);
		if (is_the_extreme(aggregator, state, row))
			census->witnesses = 1;
	}
}

static void
clear_group(Aggregator *aggregator, Code group)
{
	Accumulator *state = &aggregator->states[group - 1];

	if (!aggregator->state_type.by_value && !state->is_null)
		pfree(DatumGetPointer(state->value));
	accumulator_start(aggregator, state);
	aggregator->censuses[group - 1] = (Census){0};
}

static void
change_group(Aggregator *aggregator, Code group, int row, int sign)
{
	Accumulator *state = &aggregator->states[group - 1];
	Census *census = &aggregator->censuses[group - 1];

	census->inputs += sign;
	if (census->inputs < 0)
		elog(ERROR, "a row to be taken away is not in its aggregate");

	/* An internal state cannot be freed, so it is kept, and empties itself. */
	if (census->inputs == 0 && (aggregator->serialize == NULL || census->lost))
		clear_group(aggregator, group);
	else if (aggregator->method == METHOD_COUNT)
		state->value = Int64GetDatum(census->inputs);
	else if (aggregator->method == METHOD_SUM)
	{
		state->value += (Datum) (sign * (int64) vector_value(aggregator->vectors[0], row));
		state->is_null = false;
	}
	else if (aggregator->retraction == RETRACTION_EXTREME)
		change_extreme(aggregator, state, census, row, sign);
	else if (!census->lost)
	{
		accumulator_advance(aggregator, state,
							sign > 0 ? aggregator->transition : aggregator->inverse, row);
		census->lost = state->is_null;
	}
}

void
aggregator_change(Aggregator *aggregator, const Code *groups, const int8 *signs, int count)
{
	Selection selection = selection_before(aggregator->selected, count);

	for (int k = 0; k < selection.count; k++)
	{
		int row = selection.rows[k];

		CHECK_FOR_INTERRUPTS();
		if (aggregator->nargs == 0 || !vector_is_null(aggregator->vectors[0], row))
			change_group(aggregator, groups ? groups[row] : 1, row, signs ? signs[row] : 1);
	}
}

bool
aggregator_is_exact(const Aggregator *aggregator, Code group)
{
	const Census *census = &aggregator->censuses[group - 1];

	if (aggregator->retraction == RETRACTION_EXTREME)
		return census->inputs == 0 || census->witnesses > 0;
	return !census->lost;
}

static Datum
convert_state(FunctionCallInfo call, Datum value)
{
	call->args[0] = (NullableDatum){value, false};
	return FunctionCallInvoke(call);
}

NullableDatum
aggregator_export(const Aggregator *aggregator, Code group, int64 *inputs)
{
	const Accumulator *state = &aggregator->states[group - 1];
	NullableDatum exported = {state->value, state->is_null};

	*inputs = aggregator->censuses ? aggregator->censuses[group - 1].inputs : 0;
	if (aggregator->serialize != NULL && !exported.isnull)
		exported.value = convert_state(aggregator->serialize, exported.value);
	else if (!exported.isnull && aggregator->final != NULL)
		exported.value = value_retain(exported.value, aggregator->state_type);
	return exported;
}

/* What is deserialised is fit only to be combined: a variance's would not add to its squares. */
static Datum
restore_internal(const Aggregator *aggregator, Datum bytes)
{
	FunctionCallInfo call = aggregator->combine;

	call->args[0] = (NullableDatum){0, true};
	call->args[1] = (NullableDatum){convert_state(aggregator->deserialize, bytes), false};
	return FunctionCallInvoke(call);
}

void
aggregator_import(Aggregator *aggregator, Code group, NullableDatum state, int64 inputs)
{
	MemoryContext previous = MemoryContextSwitchTo(aggregator->context);

	/* A state that is changed in place must have a full header. */
	if (!state.isnull && (aggregator->deserialize != NULL || aggregator->state_type.length == -1))
		state.value = PointerGetDatum(PG_DETOAST_DATUM_COPY(state.value));
	else if (!state.isnull)
		state.value = value_retain(state.value, aggregator->state_type);
	if (aggregator->deserialize != NULL && !state.isnull)
		state.value = restore_internal(aggregator, state.value);
	aggregator->states[group - 1] =
		(Accumulator){state.value, state.isnull, state.isnull && aggregator->initial.is_unset};
	if (aggregator->censuses != NULL)
		aggregator->censuses[group - 1] = (Census){.inputs = inputs};
	MemoryContextSwitchTo(previous);
}

void
aggregator_save(const Aggregator *aggregator, Code group, StringInfo bytes)
{
	const Accumulator *state = &aggregator->states[group - 1];
	NullableDatum saved = {state->value, state->is_null};
	ValueType type = aggregator->state_type;

	if (aggregator->serialize != NULL && !saved.isnull)
	{
		saved.value = convert_state(aggregator->serialize, saved.value);
		type = (ValueType){.length = -1};
	}
	appendBinaryStringInfo(bytes, (const char *) &aggregator->censuses[group - 1], sizeof(Census));
	value_save(bytes, saved, type);
}

void
aggregator_restore(Aggregator *aggregator, Code group, char **cursor)
{
	MemoryContext previous = MemoryContextSwitchTo(aggregator->context);
	NullableDatum saved;

	memcpy(&aggregator->censuses[group - 1], *cursor, sizeof(Census));
	*cursor += sizeof(Census);
	saved = value_restore(cursor);
	if (aggregator->deserialize != NULL && !saved.isnull)
		saved.value = restore_internal(aggregator, saved.value);
	aggregator->states[group - 1] = (Accumulator){saved.value, saved.isnull, saved.isnull};
	MemoryContextSwitchTo(previous);
}
