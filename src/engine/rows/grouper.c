/*
 * grouper.c
 *	  An array of groups in front of a key table.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat/compat.h"
#include "engine/rows/grouper.h"

#define MAX_CELLS (1 << 21)
#define PENDING PG_UINT32_MAX

/*
 * Each row pays for clearing so many cells of the array.  If the rows have not paid for a clearing,
 * the array is not used for a while.
 */
#define CELLS_PER_ROW 32
#define BATCHES_OFF 64

/* A key's digit is its code, or its value less "base".  Null is the last digit. */
typedef struct Digit
{
	uint64 dictionary_serial;
	int64 base;
	uint64 radix; /* 0 until known */
} Digit;

struct Grouper
{
	const KeyCodec *codec;
	Vector **keys;
	Vector **new_keys;
	MemoryContext context;
	KeyTable table;

	Digit *digits;
	Code *cells;
	uint64 capacity;
	uint64 max_cells;
	int64 credit; /* in cells that may be cleared */
	int batches_off;
};

Grouper *
grouper_create(const KeyCodec *codec, Vector **keys, MemoryContext context)
{
	Grouper *grouper = palloc0(sizeof(Grouper));

	grouper->codec = codec;
	grouper->keys = keys;
	grouper->context = context;
	grouper->digits = palloc(sizeof(Digit) * codec->ncolumns);
	grouper->new_keys = palloc(sizeof(Vector *) * codec->ncolumns);
	for (int i = 0; i < codec->ncolumns; i++)
		grouper->new_keys[i] = vector_create(keys[i]->type);
	return grouper;
}

static void
forget_digits(Grouper *grouper)
{
	memset(grouper->digits, 0, sizeof(Digit) * grouper->codec->ncolumns);
}

void
grouper_reset(Grouper *grouper)
{
	key_table_init(&grouper->table, grouper->codec, grouper->context);
	forget_digits(grouper);
	grouper->cells = NULL;
	grouper->capacity = 0;
	grouper->max_cells = Min(MAX_CELLS, get_hash_memory_limit() / 4 / sizeof(Code));
	grouper->credit = (int64) CELLS_PER_ROW * BLOCK_ROWS;
	grouper->batches_off = 0;
}

/* Returns false if a row is outside its digit, or the digit is for another dictionary. */
static bool
append_digit(const Digit *digit, const Vector *key, int count, uint32 *restrict indexes)
{
	uint32 radix = (uint32) digit->radix;
	uint64 base = digit->base;
	bool outside = false;

	if (radix == 0 || digit->dictionary_serial != key->dictionary.serial)
		return false;
	if (vector_has_nulls(key))
	{
		for (int row = 0; row < count; row++)
		{
			uint64 value = key->nulls[row]			? radix - 1 :
						   digit->dictionary_serial ? key->codes[row] :
													  key->values[row] - base;

			outside |= value >= radix - 1 && !key->nulls[row];
			indexes[row] = indexes[row] * radix + (uint32) value;
		}
	}
	else if (digit->dictionary_serial != 0)
	{
		const uint16 *codes = key->codes;

		/* A fixed count lets the compiler vectorise it.  The indexes past the rows go unused. */
		for (int row = 0; row < BATCH_ROWS; row++)
			indexes[row] = indexes[row] * radix + codes[row];
	}
	else
	{
		const Datum *values = key->values;

		for (int row = 0; row < count; row++)
		{
			outside |= values[row] - base >= radix - 1;
			indexes[row] = indexes[row] * radix + (uint32) (values[row] - base);
		}
	}
	return !outside;
}

static bool
find_indexes(const Grouper *grouper, int count, uint32 *indexes)
{
	memset(indexes, 0, sizeof(uint32) * BATCH_ROWS);
	for (int i = 0; i < grouper->codec->ncolumns; i++)
	{
		if (!append_digit(&grouper->digits[i], grouper->keys[i], count, indexes))
			return false;
	}
	return true;
}

/* Covers this batch's values and those before, with a margin on each side. */
static void
widen_digit(Digit *digit, const Vector *key, int count)
{
	bool was_range = digit->radix != 0 && digit->dictionary_serial == 0;
	int128 low = was_range ? digit->base : PG_INT64_MAX;
	int128 high = was_range ? low + (int128) digit->radix - 2 : PG_INT64_MIN;
	int128 margin;

	for (int row = 0; row < count; row++)
	{
		if (key->nulls[row])
			continue;
		low = Min(low, (int64) key->values[row]);
		high = Max(high, (int64) key->values[row]);
	}
	if (low > high)
		low = high = 0;
	if (was_range && high - low + 2 == (int128) digit->radix)
		return;
	margin = (high - low) / 8;
	low = Max(low - margin, PG_INT64_MIN);
	*digit = (Digit){0, (int64) low, (uint64) Min(high + margin - low + 2, MAX_CELLS + 1)};
}

/* Returns the size of the array for this batch's keys, or 0 if there can be none. */
static uint64
choose_digits(Grouper *grouper, int count)
{
	uint64 ncells = 1;

	for (int i = 0; i < grouper->codec->ncolumns; i++)
	{
		const Vector *key = grouper->keys[i];

		if (key->dictionary.serial != 0)
			grouper->digits[i] = (Digit){key->dictionary.serial, 0, key->dictionary.count + 1};
		else if (key->type.by_value)
			widen_digit(&grouper->digits[i], key, count);
		else
			return 0;
		if ((ncells *= grouper->digits[i].radix) > grouper->max_cells)
			return 0;
	}
	return ncells;
}

static bool
lay_out_cells(Grouper *grouper, int count)
{
	uint64 ncells = choose_digits(grouper, count);

	if (ncells == 0 || (int64) ncells > grouper->credit)
	{
		forget_digits(grouper);
		grouper->batches_off = BATCHES_OFF;
		return false;
	}
	grouper->credit -= (int64) ncells;
	if (ncells > grouper->capacity)
	{
		if (grouper->cells != NULL)
			pfree(grouper->cells);
		grouper->cells = MemoryContextAlloc(grouper->context, sizeof(Code) * ncells);
		grouper->capacity = ncells;
	}
	memset(grouper->cells, 0, sizeof(Code) * ncells);
	return true;
}

static void
fill_cells(Grouper *grouper, const uint32 *indexes, int count)
{
	RowIndex rows[BATCH_ROWS];
	Code codes[BATCH_ROWS];
	int missing = 0;

	for (int row = 0; row < count; row++)
	{
		if (grouper->cells[indexes[row]] != NO_CODE)
			continue;
		grouper->cells[indexes[row]] = PENDING;
		rows[missing++] = (RowIndex) row;
	}
	for (int i = 0; i < grouper->codec->ncolumns; i++)
		vector_gather(grouper->new_keys[i], grouper->keys[i], rows, missing);
	key_table_insert(&grouper->table, grouper->codec, grouper->new_keys, missing, codes);
	for (int k = 0; k < missing; k++)
		grouper->cells[indexes[rows[k]]] = codes[k];
}

static bool
read_cells(const Code *cells, const uint32 *indexes, int count, Code *groups)
{
	bool complete = true;

	for (int row = 0; row < count; row++)
		complete &= (groups[row] = cells[indexes[row]]) != NO_CODE;
	return complete;
}

Code
grouper_assign(Grouper *grouper, int count, Code *groups)
{
	uint32 indexes[BATCH_ROWS];

	grouper->credit += (int64) CELLS_PER_ROW * count;
	grouper->batches_off -= grouper->batches_off > 0;
	if (grouper->batches_off > 0 ||
		!(find_indexes(grouper, count, indexes) ||
		  (lay_out_cells(grouper, count) && find_indexes(grouper, count, indexes))))
		key_table_insert(&grouper->table, grouper->codec, grouper->keys, count, groups);
	else if (!read_cells(grouper->cells, indexes, count, groups))
	{
		fill_cells(grouper, indexes, count);
		(void) read_cells(grouper->cells, indexes, count, groups);
	}
	return grouper->table.ncodes;
}
