/*
 * store_keys.c
 *	  Finds the rows that a store has for a key.
 */
#include "postgres.h"

#include "flow/store_cache.h"

static void
start_keys(Store *store)
{
	store->capacity = 2;
	store->key_rows_of =
		MemoryContextAllocZero(store->context, sizeof(KeyRows *) * store->capacity);
	if (store->nkeys > 0)
		key_table_init(&store->keys, &store->codec, store->context);
}

static void
enter_codes(Store *store, Vector *const *keys, int count, Code *codes)
{
	Code capacity;

	if (store->key_rows_of == NULL)
		start_keys(store);
	if (store->nkeys == 0)
	{
		for (int row = 0; row < count; row++)
			codes[row] = 1;
		return;
	}
	key_table_insert(&store->keys, &store->codec, keys, count, codes);
	if (store->keys.ncodes < (capacity = store->capacity))
		return;
	store->capacity = Max(capacity * 2, store->keys.ncodes + 1);
	store->key_rows_of = grow_zeroed(store->context, store->key_rows_of, sizeof(KeyRows *),
									 capacity, store->capacity);
}

void
store_enter(Store *store, Vector *const *keys, int count, KeyRows **key_rows_of)
{
	Code codes[BATCH_ROWS];
	uint64 words[BATCH_ROWS];
	bool has_words = false;

	enter_codes(store, keys, count, codes);
	for (int row = 0; row < count; row++)
	{
		KeyRows **known = &store->key_rows_of[codes[row]];

		if (*known == NULL)
		{
			if (!has_words && store->nkeys > 0)
				key_words(&store->codec, keys, count, words);
			has_words = true;
			*known = MemoryContextAlloc(store->context, sizeof(KeyRows));
			**known = (KeyRows){.store = store,
								.hash = store->nkeys > 0 ? hash_word(words[row]) >> 32 : 0,
								.is_open = store->is_complete,
								.is_whole = store->is_complete};
		}
		key_rows_of[row] = *known;
		__builtin_prefetch(key_rows_of[row]);
	}
	if (!store->is_complete)
		store_open_keys(store, key_rows_of, keys, count);
}

KeyRows *
store_enter_like(Store *store, const Store *other, const Row *row)
{
	KeyRows *key_rows;

	for (int k = 0; k < store->nkeys; k++)
		vector_put(store->key_vectors[k], 0, row->values[other->key_columns[k]],
				   row_nulls(other, row)[other->key_columns[k]]);
	store_enter(store, store->key_vectors, 1, &key_rows);
	return key_rows;
}

KeyRows *
store_enter_values(Store *store, const Datum *values)
{
	KeyRows *key_rows;

	for (int k = 0; k < store->nkeys; k++)
		vector_put(store->own_keys[k], 0, values[store->key_columns[k]],
				   format_nulls(&store->format, values)[store->key_columns[k]]);
	store_enter(store, store->own_keys, 1, &key_rows);
	return key_rows;
}

void
store_find(Store *store, Vector *const *keys, int count, KeyRows **key_rows_of)
{
	Code codes[BATCH_ROWS];

	if (store->is_complete && store->nkeys > 0 && store->key_rows_of != NULL)
	{
		key_table_lookup(&store->keys, &store->codec, keys, count, codes);
		for (int row = 0; row < count; row++)
			key_rows_of[row] = store->key_rows_of[codes[row]];
		return;
	}

	/* Entering the keys also remembers those that the disk lacks. */
	store_enter(store, keys, count, key_rows_of);
	for (int k = 0; k < store->nkeys; k++)
	{
		for (int row = 0; vector_has_nulls(keys[k]) && row < count; row++)
			key_rows_of[row] = vector_is_null(keys[k], row) ? NULL : key_rows_of[row];
	}
}
