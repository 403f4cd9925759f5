/*
 * packed.h
 *	  Tests and reads a block's packed fields, many rows at a time.
 *
 * A field is what is stored for a row: its word less the block's minimum.  A
 * mask has a bit for each row of a block, and a test clears the bits of the rows
 * that fail.  Bits past the last row must be clear.  Tests ignore nulls.
 */
#ifndef WEIR_PACKED_H
#define WEIR_PACKED_H

#include "column/block.h"

#define MASK_WORDS (BLOCK_ROWS / 64)
#define ROW_BUFFER (BATCH_ROWS + 8)

/* Passes a field if bit "field + bias" is below "size" and set.  The sum wraps. */
typedef struct FieldSet
{
	const uint32 *bits;
	uint64 bias;
	uint64 size; /* at most PG_INT32_MAX */
} FieldSet;

typedef struct PackedKernels
{
	/* Passes the fields from "low" to "low + span", which fit the width; or else all others */
	void (*test_range)(const BlockColumn *block, int nrows, uint64 low, uint64 span, bool outside,
					   uint64 *mask);
	void (*test_set)(const BlockColumn *block, int nrows, FieldSet set, uint64 *mask);

	/* Consecutive rows, from a multiple of 64.  Codes are the words of a dictionary's column. */
	void (*read_words)(const BlockColumn *block, int first, int count, Datum *words);
	void (*read_codes)(const BlockColumn *block, int first, int count, uint16 *codes);
} PackedKernels;

extern const PackedKernels portable_kernels;

/* packed_avx2.c.  The portable ones, unless this CPU can run better. */
extern const PackedKernels *fastest_kernels(void);

/* Those that weir.enable_simd asks for */
extern const PackedKernels *chosen_kernels(void);

/*
 * Some rows of a block, ascending: those listed in "rows" or, if that is NULL, "count" rows from
 * "first" on.  None is before "first", which is a multiple of 64.
 */
typedef struct BlockRows
{
	int count;
	int first;
	const uint16 *rows;
} BlockRows;

extern void mask_fill(uint64 *mask, int nrows);
extern void mask_remove(uint64 *mask, int nrows, const uint64 *removed);
extern int mask_count(const uint64 *mask, int nrows);

/*
 * Takes up to BATCH_ROWS rows from word *next on, and moves that past them.  It may list them in
 * "buffer", of ROW_BUFFER entries.  "set" is about how many bits the mask has.
 */
extern BlockRows mask_take(const uint64 *mask, int nrows, int set, int *next, uint16 *buffer);

/* Fills the vector's first rows.  With a dictionary, also its codes. */
extern void block_read(const PackedKernels *kernels, const BlockColumn *block, BlockRows rows,
					   Vector *vector);

static inline int
mask_words(int nrows)
{
	return (nrows + 63) / 64;
}

static inline void
mask_clear(uint64 *mask, int row)
{
	mask[row / 64] &= ~(UINT64CONST(1) << row % 64);
}

static inline int
block_row(BlockRows rows, int k)
{
	return rows.rows ? rows.rows[k] : rows.first + k;
}

static inline uint64
block_field(const BlockColumn *block, uint32 row)
{
	uint32 bit = row * block->width;

	return load_word(block->packed + bit / 8) >> bit % 8 & block->mask;
}

/* The tests, for the rows of one word of a mask */
static inline uint64
word_test_range(const BlockColumn *block, int index, uint64 word, uint64 low, uint64 span,
				bool outside)
{
	for (uint64 left = word; left != 0; left &= left - 1)
	{
		int bit = __builtin_ctzll(left);

		word ^= (uint64) ((block_field(block, index * 64 + bit) - low <= span) == outside) << bit;
	}
	return word;
}

static inline uint64
word_test_set(const BlockColumn *block, int index, uint64 word, FieldSet set)
{
	for (uint64 left = word; left != 0; left &= left - 1)
	{
		int bit = __builtin_ctzll(left);
		uint64 member = block_field(block, index * 64 + bit) + set.bias;
		bool inside = member < set.size;

		member = inside ? member : 0;
		word ^= (uint64) (~(set.bits[member / 32] >> member % 32 & inside) & 1) << bit;
	}
	return word;
}

#endif
