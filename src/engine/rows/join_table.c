/*
 * join_table.c
 *	  Builds and probes concise hash tables.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "column/bitmap.h"
#include "engine/rows/join_table.h"

#define HASHED_SLOTS_PER_ROW 8
#define DENSE_SLOTS_PER_ROW 64
#define ALWAYS_DENSE_SLOTS (1 << 20)

/* Inline, since the processor's own instruction cannot be assumed */
static inline uint32
count_bits(uint32 word)
{
	word -= word >> 1 & 0x55555555;
	word = (word & 0x33333333) + (word >> 2 & 0x33333333);
	return ((word + (word >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24;
}

static inline uint32
bucket_of(const JoinTable *table, uint64 slot)
{
	return table->ranks[slot / 32] + count_bits(table->bits[slot / 32] & ((1U << slot % 32) - 1));
}

static uint32 *
allocate_zeros(uint64 count)
{
	return palloc_extended(sizeof(uint32) * count, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

static void
choose_slots(JoinTable *table, const Datum *keys, uint32 nrows)
{
	uint64 dense_slots = Max((uint64) nrows * DENSE_SLOTS_PER_ROW, ALWAYS_DENSE_SLOTS);
	int64 min = nrows > 0 ? PG_INT64_MAX : 0;
	int64 max = nrows > 0 ? PG_INT64_MIN : 0;

	for (uint32 row = 0; row < nrows; row++)
	{
		min = Min(min, (int64) keys[row]);
		max = Max(max, (int64) keys[row]);
	}
	*table = (JoinTable){.min = min, .max = max, .nslots = (uint64) max - (uint64) min + 1};
	table->is_dense = table->nslots - 1 < Min(dense_slots, PG_INT32_MAX);
	if (table->is_dense)
		return;
	table->nslots = pg_nextpower2_64((uint64) nrows * HASHED_SLOTS_PER_ROW);
	table->shift = 64 - pg_leftmost_one_pos64(table->nslots);
}

/* Returns true if the slots ascend, none repeated. */
static bool
mark_slots(JoinTable *table, const Datum *keys, uint32 nrows)
{
	uint64 nwords = table->nslots / 32 + 1;
	uint64 next = 0;
	bool ascending = true;

	table->bits = allocate_zeros(nwords);
	table->ranks = allocate_zeros(nwords);
	for (uint32 row = 0; row < nrows; row++)
	{
		uint64 slot = join_table_slot(table, keys[row]);

		CHECK_FOR_INTERRUPTS();
		table->bits[slot / 32] |= 1U << slot % 32;
		ascending &= slot >= next;
		next = slot + 1;
	}
	for (uint64 i = 0; i < nwords; i++)
	{
		table->ranks[i] = table->nbuckets;
		table->nbuckets += count_bits(table->bits[i]);
	}
	return ascending;
}

/* Leaves in starts[n + 1] where bucket n starts, to be moved to its end as it is filled. */
static void
size_buckets(JoinTable *table, const Datum *keys, uint32 nrows)
{
	table->starts = allocate_zeros((uint64) table->nbuckets + 2);
	for (uint32 row = 0; row < nrows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		table->starts[bucket_of(table, join_table_slot(table, keys[row])) + 2]++;
	}
	for (uint32 bucket = 0; bucket < table->nbuckets; bucket++)
		table->starts[bucket + 2] += table->starts[bucket + 1];
}

uint32 *
join_table_build(JoinTable *table, const Datum *keys, uint32 nrows)
{
	uint32 *order;

	choose_slots(table, keys, nrows);
	if (mark_slots(table, keys, nrows))
		return NULL;
	if (table->nbuckets < nrows)
		size_buckets(table, keys, nrows);
	order = allocate_zeros(nrows);
	for (uint32 row = 0; row < nrows; row++)
	{
		uint32 bucket = bucket_of(table, join_table_slot(table, keys[row]));

		CHECK_FOR_INTERRUPTS();
		order[table->starts ? table->starts[bucket + 1]++ : bucket] = row;
	}
	return order;
}

int
join_table_probe(const JoinTable *shared, const uint64 *keys, Selection selection, RowIndex *rows,
				 uint32 *buckets)
{
	const JoinTable table = *shared;
	bool is_full = table.is_dense && table.nbuckets == table.nslots;
	int count = 0;

	/* A dense table with every slot taken is usual when a foreign key joins an unfiltered table. */
	for (; is_full && selection_is_whole(selection) && count < selection.count; count++)
	{
		if (unlikely(keys[count] - table.min >= table.nslots))
			break;
		buckets[count] = (uint32) (keys[count] - table.min);
	}
	memcpy(rows, every_row, sizeof(RowIndex) * count);

	for (int k = count; k < selection.count; k++)
	{
		RowIndex row = selection.rows[k];
		uint64 slot = join_table_slot(&table, keys[row]);
		bool inside = slot < table.nslots;

		slot = inside ? slot : 0;
		rows[count] = row;
		buckets[count] = is_full ? (uint32) slot : bucket_of(&table, slot);
		count += inside & (is_full || bitmap_holds(table.bits, slot));
	}
	return count;
}
