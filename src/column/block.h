/*
 * block.h
 *	  Compressed columnar blocks, which hold tables and synopses alike.
 *
 * Every column of a block is a bit-packed array of differences from the
 * block's minimum, 0 to 64 bits each.  What is packed is the value itself, or
 * the address of a by-reference value, or an index into a dictionary of
 * either.  One frame covers the block, so that any row is one load away.
 *
 * A row's position is its number in the set: every block but the last is full.
 * Rows added later go to the tail, an overlay that starts at the next block.
 */
#ifndef WEIR_BLOCK_H
#define WEIR_BLOCK_H

#include "column/hash.h"
#include "column/vector.h"
#include "shmem/arena.h"

#define BLOCK_SHIFT 13
#define BLOCK_ROWS (1 << BLOCK_SHIFT)
#define BLOCK_MASK (BLOCK_ROWS - 1)

#define PACKED_SLACK 40

/* Positions are 32 bits wide in synopses. */
#define MAX_ROWS ((int64) PG_INT32_MAX - BLOCK_ROWS)

typedef struct BlockColumn
{
	const uint8 *packed; /* may be read PACKED_SLACK bytes past its end */
	int64 min;
	uint64 mask; /* of "width" bits */
	int width;
	const uint64 *nulls; /* a bit for each row, or NULL if none is null */
	const Datum *dictionary;
	int64 max; /* with min, bounds a by-value column without a dictionary */
} BlockColumn;

typedef struct StoredColumn
{
	BlockColumn *blocks;
	ValueType type;
	bool has_nulls;
} StoredColumn;

typedef struct BlockSet
{
	int64 nrows; /* before the tail */
	int64 tail_rows;
	int ncolumns;
	StoredColumn *columns;
} BlockSet;

/* Copies at most BLOCK_ROWS values into the region.  May overwrite "values". */
extern void block_encode(BlockColumn *block, Region *region, ValueType type, Datum *values,
						 const bool *nulls, int count);

/*
 * The same into private memory: nulls, by-reference values, dictionary and packed words, end to
 * end.  Returns their size, which is within the bound for values that take "value_bytes" in all.
 */
extern Size block_encode_flat(BlockColumn *block, char *target, ValueType type, Datum *values,
							  const bool *nulls, int count);
extern Size block_flat_bound(Size value_bytes, int count);

/* Lays out a set of known size, whose blocks the caller then encodes with column_store() */
extern void blockset_init(BlockSet *set, Region *region, int64 nrows, int ncolumns);
extern void column_init(StoredColumn *column, Region *region, ValueType type, int64 nrows);
extern void column_store(StoredColumn *column, Region *region, int64 first, Datum *values,
						 const bool *nulls, int count);

/* tail.c.  Returns the row's position.  Its values must be from value_store(), or in the set. */
extern uint32 blockset_append(BlockSet *set, Region *region, const NullableDatum *row);
extern Datum value_store(Datum value, ValueType type, Region *region);
extern void blockset_check_room(const BlockSet *set, int64 rows);

/* Only the loader meets this error, and answers it by building afresh. */
extern void report_unpatchable(const char *why);

/* Reads the selected rows' positions.  A null position reads as null. */
extern void column_read(const StoredColumn *column, const Vector *positions, Selection selection,
						Vector *result);

static inline Size
packed_bytes(int count, int width)
{
	return ((Size) count * width + 63) / 64 * sizeof(uint64);
}

static inline uint64
width_mask(int width)
{
	return width == 64 ? PG_UINT64_MAX : (UINT64CONST(1) << width) - 1;
}

static inline int64
blocks_for(int64 nrows)
{
	return (nrows + BLOCK_MASK) >> BLOCK_SHIFT;
}

/* Proportional to the set, so that the cost per row of merging a full tail does not grow with it */
static inline int64
tail_capacity(int64 nrows)
{
	return Max(blocks_for(nrows) / 8, 4) * BLOCK_ROWS;
}

static inline int64
blockset_tail_start(const BlockSet *set)
{
	return blocks_for(set->nrows) * BLOCK_ROWS;
}

static inline const BlockColumn *
column_block(const StoredColumn *column, uint64 position)
{
	return &column->blocks[position >> BLOCK_SHIFT];
}

static inline const uint8 *
block_address(const BlockColumn *block, uint64 position)
{
	return block->packed + (position & BLOCK_MASK) * block->width / 8;
}

/* The packed integer of a row; for a column without dictionary or nulls, its value */
static inline int64
block_word(const BlockColumn *block, uint64 position)
{
	uint64 bit = (position & BLOCK_MASK) * block->width;

	return (int64) ((uint64) block->min +
					(load_word(block->packed + bit / 8) >> bit % 8 & block->mask));
}

static inline int64
column_word(const StoredColumn *column, uint64 position)
{
	return block_word(column_block(column, position), position);
}

static inline bool
block_is_null(const BlockColumn *block, uint64 position)
{
	return block->nulls != NULL &&
		   (block->nulls[(position & BLOCK_MASK) / 64] >> position % 64 & 1);
}

static inline bool
column_is_null(const StoredColumn *column, uint64 position)
{
	return block_is_null(column_block(column, position), position);
}

/* Meaningless, but harmless, for a null */
static inline Datum
block_value(const BlockColumn *block, uint64 position)
{
	int64 word = block_word(block, position);

	return block->dictionary ? block->dictionary[word] : (Datum) word;
}

static inline Datum
column_value(const StoredColumn *column, uint64 position)
{
	return block_value(column_block(column, position), position);
}

#endif
