/*
 * saved_states.c
 *	  Finds saved states by key, and deals a message's signed rows out to them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "engine/rows/sorter.h"
#include "engine/synopses/saved_states.h"
#include "engine/driver.h"

#define SPACE_GROWTH 4
#define MIN_SPACE_BYTES ((Size) 4 * 1024 * 1024)

static void
index_saved_part(SavedStates *states, Vector *const *key, SavedPart *saved)
{
	MemoryContext previous = MemoryContextSwitchTo(states->keys.context);
	Code code;

	key_table_insert(&states->keys, states->codec, key, 1, &code);
	states->saved = lappend(states->saved, saved);
	MemoryContextSwitchTo(previous);
}

void
saved_states_init(SavedStates *states, Synopsis *synopsis, Region *region, const KeyCodec *codec,
				  Vector *const *key)
{
	*states = (SavedStates){.synopsis = synopsis, .region = region, .codec = codec};
	key_table_init(&states->keys, codec, CurrentMemoryContext);
	if (synopsis->state_space == NULL)
		synopsis->state_space =
			region_copy(region, &(StateSpace){.region = region}, sizeof(StateSpace));
	for (SavedPart *saved = synopsis->saved_states; saved != NULL; saved = saved->next)
	{
		char *cursor = saved->key;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < codec->ncolumns; i++)
			vector_set_scalar(key[i], value_restore(&cursor).value, false);
		index_saved_part(states, key, saved);
	}
}

/* A region frees nothing, so a rebuild is what collects the garbage. */
void
saved_states_limit_space(SavedStates *states)
{
	StateSpace *space = states->synopsis->state_space;

	space->limit = SPACE_GROWTH * space->used + MIN_SPACE_BYTES;
}

/* A delta query outputs the key, then the aggregate's input. */
static Vector **
change_vectors(const SavedStates *states, const Executable *delta, int *ninputs)
{
	Vector **vectors = palloc(sizeof(Vector *) * (delta->noutputs + 2));

	*ninputs = delta->noutputs - states->codec->ncolumns;
	memcpy(vectors, delta->outputs + states->codec->ncolumns, sizeof(Vector *) * *ninputs);
	vectors[*ninputs] = vector_create_scalar(value_type(INT8OID));
	vectors[*ninputs + 1] = vector_create(value_type(INT8OID));
	return vectors;
}

void
saved_states_begin_changes(SavedStates *states, const Executable *delta)
{
	int ninputs;
	Vector **vectors = change_vectors(states, delta, &ninputs);

	states->changes = palloc(sizeof(RowBuffer));
	rows_init(states->changes, CurrentMemoryContext, vectors, ninputs + 2);
}

void
saved_states_add_changes(SavedStates *states, Executable *delta, int sign)
{
	int ninputs;
	Vector **vectors = change_vectors(states, delta, &ninputs);
	int count;

	vector_set_scalar(vectors[ninputs], Int64GetDatum(sign), false);
	executable_begin(delta, 0);
	while ((count = executable_next(delta)) > 0)
	{
		Code codes[BATCH_ROWS];
		RowIndex rows[BATCH_ROWS];
		int kept = 0;

		key_table_lookup(&states->keys, states->codec, delta->outputs, count, codes);
		for (int row = 0; row < count; row++)
		{
			vectors[ninputs + 1]->values[row] = codes[row];
			rows[kept] = (RowIndex) row;
			kept += codes[row] != NO_CODE;
		}
		rows_append(states->changes, vectors, (Selection){kept, rows});
		executable_check_memory(delta, states->changes->context);
	}
	executable_end(delta);
}

void
saved_states_sort_changes(SavedStates *states)
{
	Sorter by_code = {0};

	sorter_add_key(&by_code, states->changes->ncolumns - 1, InvalidOid, InvalidOid, false);
	states->order = sorter_order(&by_code, states->changes, states->changes->nrows);
}

/* The place in the order of the first change whose code is at least this */
static uint32
first_change(const SavedStates *states, Code code)
{
	const Datum *codes = states->changes->columns[states->changes->ncolumns - 1].values;
	uint32 low = 0;
	uint32 high = states->changes->nrows;

	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;

		if (codes[states->order[middle]] < code)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static SavedPart *
find_saved_part(const SavedStates *states, Vector *const *key, Code *code)
{
	key_table_lookup(&states->keys, states->codec, key, 1, code);
	return *code == NO_CODE ? NULL : list_nth(states->saved, (int) *code - 1);
}

SavedStateRequest
saved_states_request(const SavedStates *states, Vector *const *key, bool after)
{
	Code code;
	const SavedPart *saved = find_saved_part(states, key, &code);
	SavedStateRequest request = {.space = states->synopsis->state_space};
	uint32 first;

	if (saved == NULL || saved->length == 0 || (after && states->changes == NULL))
		return request;
	request.saved = saved;
	if (!after)
		return request;
	first = first_change(states, code);
	request.changes = states->changes;
	request.order = states->order + first;
	request.nchanges = first_change(states, code + 1) - first;
	return request;
}

static SavedPart *
add_saved_part(SavedStates *states, Vector *const *key)
{
	SavedPart *saved = region_alloc(states->region, sizeof(SavedPart));
	StringInfoData bytes;

	initStringInfo(&bytes);
	for (int i = 0; i < states->codec->ncolumns; i++)
		value_save(&bytes, (NullableDatum){vector_value(key[i], 0), false}, key[i]->type);
	*saved = (SavedPart){.next = states->synopsis->saved_states,
						 .key = region_copy(states->region, bytes.data, bytes.len)};
	states->synopsis->saved_states = saved;
	index_saved_part(states, key, saved);
	return saved;
}

void
saved_states_store(SavedStates *states, Vector *const *key, const StringInfoData *state)
{
	Size length = state->len;
	Code code;
	SavedPart *saved = find_saved_part(states, key, &code);

	if (saved == NULL && length == 0)
		return;
	if (saved == NULL)
		saved = add_saved_part(states, key);

	/* A region frees nothing, so leave room to grow. */
	if (length > saved->capacity)
	{
		saved->bytes = region_alloc(states->region, length + length / 2);
		saved->capacity = length + length / 2;
	}
	if (length > 0)
		memcpy(saved->bytes, state->data, length);
	saved->length = length;
}
