/*
 * store_keys.c
 *	  Finds the rows that a store has for a key.
 */
#include "postgres.h"

#include "compat/assertion.h"
#include "flow/store.h"

/*
 * Keys cannot be deleted from a key table, so it is made again when most of its keys have no rows.
 */
#define LEAST_VACANT_KEYS 4096

void
store_start_keys(Store *store)
{
	store->capacity = 2;
	store->key_rows_of =
		MemoryContextAllocZero(store->context, sizeof(KeyRows *) * store->capacity);
	if (store->nkeys > 0)
		key_table_init(&store->keys, &store->codec,
					   AllocSetContextCreate(store->context, "weir keys", ALLOCSET_DEFAULT_SIZES));
}

static void
enter_codes(Store *store, Vector *const *keys, int count, Code *codes)
{
	Code capacity = store->capacity;

	if (store->nkeys == 0)
	{
		for (int row = 0; row < count; row++)
			codes[row] = 1;
		return;
	}
	key_table_insert(&store->keys, &store->codec, keys, count, codes);
	if (store->keys.ncodes < capacity)
		return;
	store->capacity = Max(capacity * 2, store->keys.ncodes + 1);
	store->key_rows_of = grow_zeroed(store->context, store->key_rows_of, sizeof(KeyRows *),
									 capacity, store->capacity);
}

void
store_enter(Store *store, Vector *const *keys, int count, KeyRows **key_rows_of)
{
	Code codes[BATCH_ROWS];

	enter_codes(store, keys, count, codes);
	for (int row = 0; row < count; row++)
	{
		if (store->key_rows_of[codes[row]] == NULL)
			store->key_rows_of[codes[row]] =
				MemoryContextAllocZero(store->context, sizeof(KeyRows));
		key_rows_of[row] = store->key_rows_of[codes[row]];
		__builtin_prefetch(key_rows_of[row]);
	}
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

void
store_find(const Store *store, Vector *const *keys, int count, KeyRows **key_rows_of)
{
	Code codes[BATCH_ROWS];

	if (store->nkeys > 0)
		key_table_lookup(&store->keys, &store->codec, keys, count, codes);
	for (int row = 0; row < count; row++)
		key_rows_of[row] = store->key_rows_of[store->nkeys > 0 ? codes[row] : 1];
}

static void
load_keys(Store *store, KeyRows *const *key_rows_of, int count)
{
	for (int k = 0; k < store->nkeys; k++)
	{
		Vector *vector = store->key_vectors[k];

		for (int i = 0; i < count; i++)
		{
			const Row *row = (const Row *) key_rows_of[i]->root;

			vector->values[i] = row->values[store->key_columns[k]];
			vector->null_buffer[i] = row_nulls(store, row)[store->key_columns[k]];
		}
		vector->nulls = vector->null_buffer;
	}
}

void
store_forget_vacant_keys(Store *store)
{
	KeyRows **old = store->key_rows_of;
	MemoryContext old_keys = store->keys.context;
	Code ncodes = store->keys.ncodes;
	Code kept = 0;

	if (ncodes <= 2 * store->occupied + LEAST_VACANT_KEYS)
		return;
	for (Code code = 1; code <= ncodes; code++)
	{
		if (old[code]->root != NULL)
			old[kept++] = old[code];
		else
			pfree(old[code]);
	}
	weir_assert(kept == store->occupied);
	MemoryContextDelete(old_keys);
	store_start_keys(store);
	for (Code first = 0; first < kept; first += BATCH_ROWS)
	{
		int count = (int) Min(kept - first, BATCH_ROWS);
		Code codes[BATCH_ROWS];

		CHECK_FOR_INTERRUPTS();
		load_keys(store, old + first, count);
		enter_codes(store, store->key_vectors, count, codes);
		for (int i = 0; i < count; i++)
			store->key_rows_of[codes[i]] = old[first + i];
	}
	pfree(old);
	weir_assert(store->keys.ncodes == kept);
}

int
store_share(const Store *store, const Executable *executable)
{
	uint64 word;

	if (executable->share.count == 1 || store->split.ncolumns == 0)
		return 0;
	key_words(&store->split, store->split_vectors, 1, &word);
	return share_of_partition(&executable->share, partition_of_word(word));
}
