/*
 * states.c
 *	  What all kinds of aggregate state have in common: their array, and saved forms.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "engine/aggregates/states.h"

void *
states_make(Size size, const StateMethods *methods, const StateSetup *setup)
{
	States *states = palloc0(size);

	states->methods = methods;
	states->context = setup->context;
	return states;
}

void
states_reset(States *states)
{
	states->capacity = 0;
	if (states->methods->reset != NULL)
		states->methods->reset(states);
}

void
states_grow(States *states, uint32 ngroups)
{
	uint32 old = states->capacity;

	if (ngroups <= old)
		return;
	states->capacity = Max(ngroups, 2 * old);
	states->each =
		grow_zeroed(states->context, states->each, states->methods->size, old, states->capacity);
}

void
saved_state_write(StringInfo bytes, SavedState saved, ValueType type)
{
	appendBinaryStringInfo(bytes, (const char *) &saved.inputs, sizeof(saved.inputs));
	value_save(bytes, saved.value, type);
}

SavedState
saved_state_read(char **cursor)
{
	SavedState saved;

	memcpy(&saved.inputs, *cursor, sizeof(saved.inputs));
	*cursor += sizeof(saved.inputs);
	saved.value = value_restore(cursor);
	return saved;
}

void
saved_bytes_begin(StringInfo bytes)
{
	initStringInfo(bytes);
	bytes->len = VARHDRSZ;
}

SavedState
saved_bytes_end(StringInfo bytes)
{
	SET_VARSIZE(bytes->data, bytes->len);
	return (SavedState){.value = {PointerGetDatum(bytes->data), false}};
}

const void *
saved_array(SavedState saved, int count)
{
	ArrayType *array = saved.value.isnull ? NULL : DatumGetArrayTypeP(saved.value.value);

	if (array == NULL || ARR_NDIM(array) != 1 || ARR_DIMS(array)[0] != count ||
		array_contains_nulls(array))
		report_damaged_state();
	return ARR_DATA_PTR(array);
}

void
report_damaged_state(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("an aggregate's saved state is invalid"),
			errhint("Start the continuous query afresh with weir.replace."));
	pg_unreachable();
}

void
report_missing_input(void)
{
	elog(ERROR, "a row to be taken away is not in its aggregate");
	pg_unreachable();
}
