/*
 * tail.c
 *	  Appends single rows to a set of blocks.
 *
 * The tail's blocks are 64 bits wide with a frame of 0, so they are read like
 * any others.  A row, once written, never changes, and readers learn of its
 * position only afterwards; so they need no lock.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "column/block.h"

void
report_unpatchable(const char *why)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg_internal("%s", why));
}

static void
start_block(BlockColumn *block, Region *region)
{
	Size null_bytes = BLOCK_ROWS / BITS_PER_BYTE;

	*block =
		(BlockColumn){.packed = region_alloc(region, sizeof(Datum) * BLOCK_ROWS + PACKED_SLACK),
					  .mask = PG_UINT64_MAX,
					  .width = 64,
					  .nulls = memset(region_alloc(region, null_bytes), 0, null_bytes),
					  .max = PG_INT64_MAX};
}

Datum
value_store(Datum value, ValueType type, Region *region)
{
	if (type.by_value)
		return (Datum) datum_word(value, type.length);
	if (type.length == -1)
		value = PointerGetDatum(varlena_flat(value));
	return PointerGetDatum(
		region_copy(region, DatumGetPointer(value), datumGetSize(value, false, type.length)));
}

void
blockset_check_room(const BlockSet *set, int64 rows)
{
	if (set->tail_rows + rows > tail_capacity(set->nrows))
		report_unpatchable("the overlay is full");
}

uint32
blockset_append(BlockSet *set, Region *region, const NullableDatum *row)
{
	int64 position = blockset_tail_start(set) + set->tail_rows;

	blockset_check_room(set, 1);
	for (int i = 0; i < set->ncolumns; i++)
	{
		StoredColumn *column = &set->columns[i];
		BlockColumn *block = &column->blocks[position >> BLOCK_SHIFT];
		int offset = (int) (position & BLOCK_MASK);

		if (offset == 0)
			start_block(block, region);
		((Datum *) block->packed)[offset] = row[i].isnull ? 0 : row[i].value;
		if (!row[i].isnull)
			continue;
		unconstify(uint64 *, block->nulls)[offset / 64] |= UINT64CONST(1) << offset % 64;
		column->has_nulls = true;
	}
	set->tail_rows++;
	return (uint32) position;
}
