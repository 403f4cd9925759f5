/*
 * store_load.c
 *	  Brings rows from a store's runs into its cache, and lets them go again.
 *
 * A row that has changed in this round is cached and never inside a gap, so what
 * the runs say of a gap is always current.
 */
#include "postgres.h"

#include "compat/assertion.h"
#include "flow/store_cache.h"

/* A batch can open a key for each of its rows, so few are loaded where memory is short. */
#define MEMORY_PER_OPENING_ROW ((Size) 1024 * 1024)
#define LEAST_OPENING_ROWS 2
#define MOST_OPENING_ROWS 32

/* Whoever moves into a gap is likely to go on, so it gets so many times as many. */
#define GAP_FACTOR 4

/* A key, as one row of vectors or else as a cached row that has it */
typedef struct Key
{
	Vector *const *vectors;
	int row;
	const Row *cached;
} Key;

/* An integer that probes may be of another width. */
static bool
has_key(const Store *store, const Datum *values, const Key *key)
{
	for (int k = 0; k < store->nkeys; k++)
	{
		int i = store->key_columns[k];
		KeyColumn *column = &store->codec.columns[k];
		Datum value =
			key->cached ? key->cached->values[i] : vector_value(key->vectors[k], key->row);
		bool is_null = key->cached ? row_nulls(store, key->cached)[i] :
									 vector_is_null(key->vectors[k], key->row);
		int width = key->cached ? store->format.types[i].length : key->vectors[k]->type.length;

		if (is_null != format_nulls(&store->format, values)[i])
			return false;
		if (!is_null &&
			!(column->kind == KEY_WORD ?
				  datum_word(values[i], store->format.types[i].length) == datum_word(value, width) :
				  key_values_equal(column, values[i], value)))
			return false;
	}
	return true;
}

/* A worker asks only for keys that are its own, but the runs of a store without keys hold all. */
static bool
is_in_share(const Store *store, const Datum *values)
{
	const WorkShare *share = store->space->share;
	uint64 word;

	if (store->nkeys > 0 || store->split.ncolumns == 0 || share->count == 1)
		return true;
	for (int k = 0; k < store->split.ncolumns; k++)
		vector_put(store->split_vectors[k], 0, values[store->split_columns[k]],
				   format_nulls(&store->format, values)[store->split_columns[k]]);
	key_words(&store->split, store->split_vectors, 1, &word);
	return share_of_partition(share, partition_of_word(word)) == share->number;
}

static Row *
add_entry(KeyRows *key_rows, Row *neighbour, Side side, const Entry *entry)
{
	Store *store = key_rows->store;
	Row *row = row_of_values(store, entry->values, store->context);

	row->count = row->before = entry->count;
	row->extra = entry->extra;
	row->is_saved = row->is_scheduled = true;
	store_link(key_rows, neighbour, side, row);
	return row;
}

static int
opening_rows(const Store *store)
{
	return (int) Min(Max(store->space->memory_limit / MEMORY_PER_OPENING_ROW, LEAST_OPENING_ROWS),
					 MOST_OPENING_ROWS);
}

static void
begin_reading(Cursor *cursor, const KeyRows *key_rows, RowTest test, const void *place, Side side)
{
	cursor_find(cursor, key_rows->store->runs, key_rows->hash, test, place, side);
}

/* Moves to the key's next row.  Returns false on reaching "stop", or the last. */
static bool
next_row(Store *store, Cursor *cursor, const Key *key, const Row *stop)
{
	while (cursor_next(cursor))
	{
		int order = stop ? format_compare(&store->format, cursor->entry.values, stop->values) : 0;

		store->entries_read++;
		if (stop != NULL && (cursor->side == AFTER ? order >= 0 : order <= 0))
			return false;
		if (entry_is_live(store->runs, &cursor->entry) &&
			has_key(store, cursor->entry.values, key) && is_in_share(store, cursor->entry.values))
			return true;
	}
	return false;
}

/* Adds up to so many rows after "last", and leaves a gap only if there are more before "stop" */
static bool
load_rows(KeyRows *key_rows, Cursor *cursor, const Key *key, Row *last, Row *stop, int most)
{
	Side side = cursor->side;
	bool has_more;

	while ((has_more = next_row(key_rows->store, cursor, key, stop)) && most-- > 0)
	{
		if (last != NULL)
			last->gap[side] = false;
		last = add_entry(key_rows, last, side, &cursor->entry);
	}
	if (last != NULL)
		last->gap[side] = has_more;
	if (stop != NULL)
		stop->gap[!side] = has_more;
	return has_more;
}

/* The newest run that knows of the key has its row, or says that it has gone. */
static void
load_sole_row(KeyRows *key_rows, const Key *key)
{
	Runs *runs = key_rows->store->runs;
	bool is_known = false;
	Cursor cursor;

	for (int end = list_length(runs->runs);
		 !is_known && cursor_find_newest(&cursor, runs, &end, key_rows->hash);)
	{
		while (key_rows->root == NULL && cursor_next(&cursor))
		{
			if (!has_key(key_rows->store, cursor.entry.values, key))
				continue;
			is_known = true;
			if (entry_is_live(runs, &cursor.entry))
				(void) add_entry(key_rows, NULL, AFTER, &cursor.entry);
		}
	}
}

static void
load_first_rows(KeyRows *key_rows, const Key *key)
{
	Cursor cursor;

	begin_reading(&cursor, key_rows, NULL, NULL, AFTER);
	key_rows->is_whole =
		!load_rows(key_rows, &cursor, key, NULL, NULL, opening_rows(key_rows->store));
}

void
store_open_keys(Store *store, KeyRows *const *key_rows_of, Vector *const *keys, int count)
{
	RowIndex rows[BATCH_ROWS];
	uint32 hashes[BATCH_ROWS];
	bool may_have[BATCH_ROWS];
	int nclosed = 0;

	for (int row = 0; row < count; row++)
	{
		KeyRows *key_rows = key_rows_of[row];

		if (key_rows->is_open)
			continue;
		weir_assert(key_rows->root == NULL);
		key_rows->is_open = key_rows->is_whole = true;
		rows[nclosed] = (RowIndex) row;
		hashes[nclosed++] = key_rows->hash;
	}
	if (nclosed == 0)
		return;
	store->keys_opened += nclosed;
	runs_screen(store->runs, hashes, nclosed, may_have);
	for (int i = 0; i < nclosed; i++)
	{
		if (may_have[i])
			(store->one_per_key ? load_sole_row : load_first_rows)(key_rows_of[rows[i]],
																   &(Key){keys, rows[i], NULL});
	}
}

void
store_load_gap(KeyRows *key_rows, Row *from, Side side)
{
	Store *store = key_rows->store;
	Row *stop = (Row *) (from ? tree_step(&from->node, side) : tree_end(key_rows->root, !side));
	RowPlace place = {&store->format, from ? from->values : NULL};
	RowTest test = side == BEFORE ? (from ? row_precedes : row_is_not_after) :
									(from ? row_is_not_after : NULL);
	Cursor cursor;

	begin_reading(&cursor, key_rows, test, &place, side);
	(void) load_rows(key_rows, &cursor, &(Key){.cached = (Row *) key_rows->root}, from, stop,
					 GAP_FACTOR * opening_rows(store));
}

void
store_load_around(Row *const *ends, RowTest test, const void *place)
{
	const Row *cached = ends[BEFORE] ? ends[BEFORE] : ends[AFTER];
	KeyRows *key_rows = cached->key_rows;
	Row *next = ends[AFTER];
	Cursor cursor;

	/* Find the first row past the place, and then load backwards from that one. */
	begin_reading(&cursor, key_rows, test, place, AFTER);
	if (next_row(key_rows->store, &cursor, &(Key){.cached = cached}, ends[AFTER]))
	{
		next = add_entry(key_rows, ends[BEFORE], AFTER, &cursor.entry);
		next->gap[BEFORE] = true;
		(void) load_rows(key_rows, &cursor, &(Key){.cached = cached}, next, ends[AFTER],
						 opening_rows(key_rows->store));
	}
	begin_reading(&cursor, key_rows, test, place, BEFORE);
	(void) load_rows(key_rows, &cursor, &(Key){.cached = cached}, next, ends[BEFORE],
					 opening_rows(key_rows->store));
}

void
store_evict(Row *first, const Row *end)
{
	Store *store = first->key_rows->store;

	if (first == end || !store_is_full(store, 0))
		return;
	for (Row *row = first, *next; row != end && row != NULL; row = next)
	{
		/* The last cached row stays, since a gap is found by way of its neighbours. */
		next = (Row *) tree_step(&row->node, AFTER);
		if (row->is_changed || row->is_pinned || next == NULL)
			continue;
		store_unlink(store, row, true);
		store->is_complete = false;
		pfree(row);
	}
}
