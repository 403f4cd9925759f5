/*
 * distinct.c
 *	  DISTINCT for an aggregate whose rows can be retracted.
 *
 * Each group counts its values in a hash table.  A value reaches the aggregate when
 * its first row comes, and is retracted from it when its last row goes.  Such a table
 * is as large as the group, so it is copied only once: into a StateSpace, when the
 * state is first written.  From then on it is changed in place.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"

#include "compat/assertion.h"
#include "engine/aggregates/states.h"

#define PAGE_SLOTS 512
#define MIN_SLOTS 8

/* A value whose rows have all gone keeps its slot, until the table is next made over. */
typedef struct Slot
{
	Datum value;
	int64 rows_and_one; /* 0 in an empty slot */
} Slot;

typedef struct ValueCounts
{
	StateSpace *space; /* NULL while it is in private memory */
	Slot **pages;
	uint64 nslots;
	uint64 nused;
	uint64 nlive;
} ValueCounts;

typedef struct DistinctStates
{
	States base;
	States *inner;
	ValueType saved_type; /* of the inner state */
	KeyCodec codec;
	Size unshared_bytes; /* at least what the private tables would take of a space */
} DistinctStates;

static void *
allocate(DistinctStates *states, const ValueCounts *counts, Size size)
{
	StateSpace *space = counts->space;

	if (space == NULL)
	{
		states->unshared_bytes += MAXALIGN(size);
		return MemoryContextAllocZero(states->base.context, size);
	}
	if ((space->used += size) > space->limit && space->limit > 0)
		report_unpatchable("the saved states have outgrown their space");
	return memset(region_alloc(space->region, size), 0, size);
}

static Datum
keep_value(DistinctStates *states, const ValueCounts *counts, Datum value)
{
	ValueType type = states->codec.columns[0].type;
	Size size;

	if (type.by_value)
		return value;
	if (type.length == -1)
		value = PointerGetDatum(varlena_flat(value));
	size = datumGetSize(value, false, type.length);
	return PointerGetDatum(memcpy(allocate(states, counts, size), DatumGetPointer(value), size));
}

static Slot *
slot_at(const ValueCounts *counts, uint64 index)
{
	index &= counts->nslots - 1;
	return &counts->pages[index / PAGE_SLOTS][index % PAGE_SLOTS];
}

/* The value's slot, or the empty one where it would go */
static Slot *
find_slot(DistinctStates *states, const ValueCounts *counts, Datum value)
{
	KeyColumn *key = &states->codec.columns[0];

	for (uint64 index = hash_word(key_value_word(key, value));; index++)
	{
		Slot *slot = slot_at(counts, index);

		if (slot->rows_and_one == 0 || key_values_equal(key, slot->value, value))
			return slot;
	}
}

/* Leaves only the live values, at most half full, and moves the table to "space". */
static void
make_over(DistinctStates *states, ValueCounts *counts, StateSpace *space)
{
	Slot *live = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(Slot) * counts->nlive);
	uint64 nslots = Max(counts->nslots, MIN_SLOTS);
	bool moves = space != counts->space;
	uint64 nlive = 0;

	for (uint64 i = 0; i < counts->nslots; i++)
	{
		if (slot_at(counts, i)->rows_and_one > 1)
			live[nlive++] = *slot_at(counts, i);
		*slot_at(counts, i) = (Slot){0};
	}
	weir_assert(nlive == counts->nlive);
	counts->space = space;
	if (!moves && nlive > nslots / 2)
		nslots *= 2;
	if (moves || nslots > counts->nslots)
	{
		counts->nslots = nslots;
		counts->pages = allocate(states, counts, sizeof(Slot *) * (nslots / PAGE_SLOTS + 1));
		for (uint64 first = 0; first < nslots; first += PAGE_SLOTS)
			counts->pages[first / PAGE_SLOTS] =
				allocate(states, counts, sizeof(Slot) * Min(nslots, PAGE_SLOTS));
	}
	for (uint64 i = 0; i < nlive; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (moves)
			live[i].value = keep_value(states, counts, live[i].value);
		*find_slot(states, counts, live[i].value) = live[i];
	}
	counts->nused = nlive;
	pfree(live);
}

/* Returns true for a value's first row, or for its last. */
static bool
count_value(DistinctStates *states, ValueCounts *counts, Datum value, int sign)
{
	Slot *slot;

	if (counts->nused >= counts->nslots / 4 * 3)
		make_over(states, counts, counts->space);
	if ((slot = find_slot(states, counts, value))->rows_and_one == 0)
	{
		*slot = (Slot){keep_value(states, counts, value), 1};
		counts->nused++;
	}
	if ((slot->rows_and_one += sign) == 0)
		report_missing_input();
	if (slot->rows_and_one != (sign > 0 ? 2 : 1))
		return false;
	counts->nlive += sign;
	return true;
}

static States *
inner_states(States *base)
{
	States *inner = ((DistinctStates *) base)->inner;

	states_grow(inner, base->capacity);
	return inner;
}

static void
change_rows(States *base, const Arguments *arguments, const Code *groups, Selection rows, int sign)
{
	const Vector *input = arguments->vectors[0];
	States *inner = inner_states(base);
	RowIndex passed[BATCH_ROWS];
	int npassed = 0;

	for (int k = 0; k < rows.count; k++)
	{
		int row = passed[npassed] = rows.rows[k];

		npassed += !vector_is_null(input, row) &&
				   count_value((DistinctStates *) base,
							   (ValueCounts *) base->each + group_index(groups, row),
							   vector_value(input, row), sign);
	}
	if (npassed > 0)
		(sign > 0 ? inner->methods->add : inner->methods->retract)(inner, arguments, groups,
																   (Selection){npassed, passed});
}

static void
distinct_add(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	change_rows(states, arguments, groups, rows, 1);
}

static void
distinct_retract(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	change_rows(states, arguments, groups, rows, -1);
}

static void
distinct_reset(States *base)
{
	((DistinctStates *) base)->unshared_bytes = 0;
	states_reset(((DistinctStates *) base)->inner);
}

static bool
distinct_is_exact(States *base, uint32 index)
{
	States *inner = inner_states(base);

	return inner->methods->is_exact == NULL || inner->methods->is_exact(inner, index);
}

static SavedState
distinct_save(States *base, uint32 index)
{
	DistinctStates *states = (DistinctStates *) base;
	ValueCounts *counts = (ValueCounts *) base->each + index;
	States *inner = inner_states(base);
	StringInfoData bytes;

	/* A state only saves time, so it must not take the room that a build needs. */
	if (states->unshared_bytes > arena_free_bytes() / 2)
	{
		base->space = NULL;
		return (SavedState){.value.isnull = true};
	}
	states->unshared_bytes = 0;
	if (counts->space == NULL)
		make_over(states, counts, base->space);
	saved_bytes_begin(&bytes);
	appendBinaryStringInfo(&bytes, (const char *) counts, sizeof(ValueCounts));
	saved_state_write(&bytes, inner->methods->save(inner, index), states->saved_type);
	return saved_bytes_end(&bytes);
}

static void
distinct_load(States *base, uint32 index, SavedState saved)
{
	States *inner = inner_states(base);
	char *cursor = VARDATA(DatumGetPointer(saved.value.value));

	memcpy((ValueCounts *) base->each + index, cursor, sizeof(ValueCounts));
	cursor += sizeof(ValueCounts);
	inner->methods->load(inner, index, saved_state_read(&cursor));
}

static NullableDatum
distinct_finish(States *base, uint32 index)
{
	States *inner = inner_states(base);

	return inner->methods->finish(inner, index);
}

States *
distinct_states(const StateSetup *setup, States *inner, ValueType saved_type)
{
	static const StateMethods methods = {.size = sizeof(ValueCounts),
										 .reset = distinct_reset,
										 .add = distinct_add,
										 .retract = distinct_retract,
										 .is_exact = distinct_is_exact,
										 .save = distinct_save,
										 .load = distinct_load,
										 .finish = distinct_finish};
	DistinctStates *states = states_make(sizeof(DistinctStates), &methods, setup);

	states->inner = inner;
	states->saved_type = saved_type;
	key_codec_init_for_group(&states->codec,
							 list_make1(linitial_node(TargetEntry, setup->call->args)->expr),
							 setup->call->aggdistinct, false);
	return &states->base;
}
