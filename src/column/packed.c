/*
 * packed.c
 *	  Masks, and the portable kernels over packed fields.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "catalog/settings.h"
#include "column/packed.h"

#define BATCH_WORDS (BATCH_ROWS / 64)

/* If more than one row in this many is set, bits are listed by the byte, or all rows unpacked. */
#define MANY_BITS_RATIO 12
#define MANY_ROWS_RATIO 2

static void
test_range(const BlockColumn *block, int nrows, uint64 low, uint64 span, bool outside, uint64 *mask)
{
	const BlockColumn column = *block;

	for (int i = 0; i < mask_words(nrows); i++)
		mask[i] = word_test_range(&column, i, mask[i], low, span, outside);
}

static void
test_set(const BlockColumn *block, int nrows, FieldSet set, uint64 *mask)
{
	const BlockColumn column = *block;

	for (int i = 0; i < mask_words(nrows); i++)
		mask[i] = word_test_set(&column, i, mask[i], set);
}

static void
read_words(const BlockColumn *block, int first, int count, Datum *words)
{
	const BlockColumn column = *block;

	for (int k = 0; k < count; k++)
		words[k] = (uint64) column.min + block_field(&column, first + k);
}

static void
read_codes(const BlockColumn *block, int first, int count, uint16 *codes)
{
	const BlockColumn column = *block;

	for (int k = 0; k < count; k++)
		codes[k] = (uint16) (column.min + block_field(&column, first + k));
}

const PackedKernels portable_kernels = {test_range, test_set, read_words, read_codes};

const PackedKernels *
chosen_kernels(void)
{
	return weir_enable_simd ? fastest_kernels() : &portable_kernels;
}

void
mask_fill(uint64 *mask, int nrows)
{
	memset(mask, 0xFF, sizeof(uint64) * (nrows / 64));
	if (nrows % 64 != 0)
		mask[nrows / 64] = width_mask(nrows % 64);
}

void
mask_remove(uint64 *mask, int nrows, const uint64 *removed)
{
	for (int i = 0; removed != NULL && i < mask_words(nrows); i++)
		mask[i] &= ~removed[i];
}

int
mask_count(const uint64 *mask, int nrows)
{
	return (int) pg_popcount((const char *) mask, (int) sizeof(uint64) * mask_words(nrows));
}

/* The places of a byte's bits, four to a word */
typedef struct ByteBits
{
	uint64 places[2];
	int count;
} ByteBits;

static const ByteBits *
bits_of_bytes(void)
{
	static ByteBits table[256];

	for (int byte = table[255].count == 0 ? 0 : 256; byte < 256; byte++)
	{
		ByteBits *bits = &table[byte];

		for (int left = byte; left != 0; left &= left - 1, bits->count++)
			bits->places[bits->count / 4] |= (uint64) __builtin_ctz(left) << bits->count % 4 * 16;
	}
	return table;
}

/* No branch depends on the bits.  It writes up to 8 entries too many. */
static inline int
list_bits(const ByteBits *table, uint64 word, int first, uint16 *rows)
{
	const uint64 each = UINT64CONST(0x0001000100010001);
	uint64 base = first * each;
	int count = 0;

	for (int i = 0; i < 8; i++, word >>= 8, base += 8 * each)
	{
		const ByteBits *bits = &table[word & 0xFF];
		uint64 places[2] = {bits->places[0] + base, bits->places[1] + base};

		memcpy(rows + count, places, sizeof(places));
		count += bits->count;
	}
	return count;
}

BlockRows
mask_take(const uint64 *mask, int nrows, int set, int *next, uint16 *buffer)
{
	const ByteBits *table = set * MANY_BITS_RATIO > nrows ? bits_of_bytes() : NULL;
	int nwords = mask_words(nrows);
	int first = *next;
	int end = first;
	int count = 0;

	while (end < nwords && end - first < BATCH_WORDS && mask[end] == PG_UINT64_MAX)
		end++;
	if (end - first == BATCH_WORDS)
	{
		*next = end;
		return (BlockRows){BATCH_ROWS, first * 64, NULL};
	}
	for (end = first; end < nwords && count <= BATCH_ROWS - 64; end++)
	{
		if (table != NULL && mask[end] != 0)
			count += list_bits(table, mask[end], end * 64, buffer + count);
		for (uint64 word = table ? 0 : mask[end]; word != 0; word &= word - 1)
			buffer[count++] = (uint16) (end * 64 + __builtin_ctzll(word));
	}
	*next = end;
	return (BlockRows){count, first * 64, buffer};
}

static void
read_nulls(const BlockColumn *block, BlockRows rows, Vector *vector)
{
	bool any_null = false;

	for (int k = 0; block->nulls != NULL && k < rows.count; k++)
		any_null |= vector->null_buffer[k] = block_is_null(block, block_row(rows, k));
	vector->nulls = any_null ? vector->null_buffer : no_nulls;
}

/* How many rows from "first" on cover the listed ones, if it pays to unpack them all; else 0 */
static int
dense_span(BlockRows rows)
{
	int span = rows.rows[rows.count - 1] + 1 - rows.first;

	return span <= rows.count * MANY_ROWS_RATIO ? span : 0;
}

static void
read_listed_codes(const PackedKernels *kernels, const BlockColumn *block, BlockRows rows,
				  uint16 *restrict codes)
{
	const BlockColumn column = *block;
	uint16 all[BATCH_ROWS * MANY_ROWS_RATIO];
	int span = dense_span(rows);

	if (span > 0)
		kernels->read_codes(block, rows.first, span, all);
	for (int k = 0; span > 0 && k < rows.count; k++)
		codes[k] = all[rows.rows[k] - rows.first];
	for (int k = 0; span == 0 && k < rows.count; k++)
		codes[k] = (uint16) (column.min + block_field(&column, rows.rows[k]));
}

static void
read_listed_words(const PackedKernels *kernels, const BlockColumn *block, BlockRows rows,
				  Datum *restrict words)
{
	const BlockColumn column = *block;
	Datum all[BATCH_ROWS * MANY_ROWS_RATIO];
	int span = dense_span(rows);

	if (span > 0)
		kernels->read_words(block, rows.first, span, all);
	for (int k = 0; span > 0 && k < rows.count; k++)
		words[k] = all[rows.rows[k] - rows.first];
	for (int k = 0; span == 0 && k < rows.count; k++)
		words[k] = (uint64) column.min + block_field(&column, rows.rows[k]);
}

void
block_read(const PackedKernels *kernels, const BlockColumn *block, BlockRows rows, Vector *vector)
{
	const Datum *dictionary = block->dictionary;
	Datum *values = vector->values;
	uint16 *codes = vector->codes;

	read_nulls(block, rows, vector);
	if (dictionary == NULL && rows.rows == NULL)
		kernels->read_words(block, rows.first, rows.count, values);
	else if (dictionary == NULL)
		read_listed_words(kernels, block, rows, values);
	else if (rows.rows == NULL)
		kernels->read_codes(block, rows.first, rows.count, codes);
	else
		read_listed_codes(kernels, block, rows, codes);
	for (int k = 0; dictionary != NULL && k < rows.count; k++)
		values[k] = dictionary[codes[k]];
}
