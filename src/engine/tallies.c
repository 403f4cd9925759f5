/*
 * tallies.c
 *	  Finds saved states by key, and deals a message's signed rows out to them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "engine/sorter.h"
#include "engine/tallies.h"

#define SPACE_GROWTH 4
#define MIN_SPACE_BYTES ((Size) 4 * 1024 * 1024)

static void
index_tally(Tallies *tallies, Vector *const *key, SavedTally *saved)
{
	MemoryContext previous = MemoryContextSwitchTo(tallies->keys.context);
	Code code;

	key_table_insert(&tallies->keys, tallies->codec, key, 1, &code);
	tallies->saved = lappend(tallies->saved, saved);
	MemoryContextSwitchTo(previous);
}

void
tallies_init(Tallies *tallies, Synopsis *synopsis, Region *region, const KeyCodec *codec,
			 Vector *const *key)
{
	*tallies = (Tallies){.synopsis = synopsis, .region = region, .codec = codec};
	key_table_init(&tallies->keys, codec, CurrentMemoryContext);
	if (synopsis->state_space == NULL)
		synopsis->state_space =
			region_copy(region, &(StateSpace){.region = region}, sizeof(StateSpace));
	for (SavedTally *saved = synopsis->tallies; saved != NULL; saved = saved->next)
	{
		char *cursor = saved->key;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < codec->ncolumns; i++)
			vector_set_scalar(key[i], value_restore(&cursor).value, false);
		index_tally(tallies, key, saved);
	}
}

/* A region frees nothing, so a rebuild is what collects the garbage. */
void
tallies_limit_space(Tallies *tallies)
{
	StateSpace *space = tallies->synopsis->state_space;

	space->limit = SPACE_GROWTH * space->used + MIN_SPACE_BYTES;
}

/* A mover outputs the key, then the aggregate's input. */
static Vector **
change_vectors(const Tallies *tallies, const Executable *mover, int *ninputs)
{
	Vector **vectors = palloc(sizeof(Vector *) * (mover->noutputs + 2));

	*ninputs = mover->noutputs - tallies->codec->ncolumns;
	memcpy(vectors, mover->outputs + tallies->codec->ncolumns, sizeof(Vector *) * *ninputs);
	vectors[*ninputs] = vector_create_scalar(value_type(INT8OID));
	vectors[*ninputs + 1] = vector_create(value_type(INT8OID));
	return vectors;
}

void
tallies_begin_changes(Tallies *tallies, const Executable *mover)
{
	int ninputs;
	Vector **vectors = change_vectors(tallies, mover, &ninputs);

	tallies->changes = palloc(sizeof(RowBuffer));
	rows_init(tallies->changes, CurrentMemoryContext, vectors, ninputs + 2);
}

void
tallies_add_changes(Tallies *tallies, Executable *mover, int sign)
{
	int ninputs;
	Vector **vectors = change_vectors(tallies, mover, &ninputs);
	int count;

	vector_set_scalar(vectors[ninputs], Int64GetDatum(sign), false);
	executable_begin(mover, 0);
	while ((count = executable_next(mover)) > 0)
	{
		Code codes[BATCH_ROWS];
		RowIndex rows[BATCH_ROWS];
		int kept = 0;

		key_table_lookup(&tallies->keys, tallies->codec, mover->outputs, count, codes);
		for (int row = 0; row < count; row++)
		{
			vectors[ninputs + 1]->values[row] = codes[row];
			rows[kept] = (RowIndex) row;
			kept += codes[row] != NO_CODE;
		}
		rows_append(tallies->changes, vectors, (Selection){kept, rows});
		executable_check_memory(mover, tallies->changes->context);
	}
	executable_end(mover);
}

void
tallies_sort_changes(Tallies *tallies)
{
	Sorter by_code = {0};

	sorter_add_key(&by_code, tallies->changes->ncolumns - 1, InvalidOid, InvalidOid, false);
	tallies->order = sorter_order(&by_code, tallies->changes, tallies->changes->nrows);
}

/* The place in the order of the first change whose code is at least this */
static uint32
first_change(const Tallies *tallies, Code code)
{
	const Datum *codes = tallies->changes->columns[tallies->changes->ncolumns - 1].values;
	uint32 low = 0;
	uint32 high = tallies->changes->nrows;

	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;

		if (codes[tallies->order[middle]] < code)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static SavedTally *
find_tally(const Tallies *tallies, Vector *const *key, Code *code)
{
	key_table_lookup(&tallies->keys, tallies->codec, key, 1, code);
	return *code == NO_CODE ? NULL : list_nth(tallies->saved, (int) *code - 1);
}

TallyRequest
tallies_request(const Tallies *tallies, Vector *const *key, bool after)
{
	Code code;
	const SavedTally *saved = find_tally(tallies, key, &code);
	TallyRequest request = {.space = tallies->synopsis->state_space};
	uint32 first;

	if (saved == NULL || saved->length == 0 || (after && tallies->changes == NULL))
		return request;
	request.saved = saved;
	if (!after)
		return request;
	first = first_change(tallies, code);
	request.changes = tallies->changes;
	request.order = tallies->order + first;
	request.nchanges = first_change(tallies, code + 1) - first;
	return request;
}

static SavedTally *
add_tally(Tallies *tallies, Vector *const *key)
{
	SavedTally *saved = region_alloc(tallies->region, sizeof(SavedTally));
	StringInfoData bytes;

	initStringInfo(&bytes);
	for (int i = 0; i < tallies->codec->ncolumns; i++)
		value_save(&bytes, (NullableDatum){vector_value(key[i], 0), false}, key[i]->type);
	*saved = (SavedTally){.next = tallies->synopsis->tallies,
						  .key = region_copy(tallies->region, bytes.data, bytes.len)};
	tallies->synopsis->tallies = saved;
	index_tally(tallies, key, saved);
	return saved;
}

void
tallies_store(Tallies *tallies, Vector *const *key, const StringInfoData *state)
{
	Size length = state->len;
	Code code;
	SavedTally *saved = find_tally(tallies, key, &code);

	if (saved == NULL && length == 0)
		return;
	if (saved == NULL)
		saved = add_tally(tallies, key);

	/* A region frees nothing, so leave room to grow. */
	if (length > saved->capacity)
	{
		saved->bytes = region_alloc(tallies->region, length + length / 2);
		saved->capacity = length + length / 2;
	}
	if (length > 0)
		memcpy(saved->bytes, state->data, length);
	saved->length = length;
}
