/*
 * fold.c
 *	  Folds journaled TIDs into a table's version.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "compat/assertion.h"
#include "storage/fold.h"

#define NO_POSITION PG_UINT32_MAX
#define FIRST_INDEX_SLOTS 1024

static const StoredColumn *
tid_column(const TableVersion *version)
{
	return &version->rows.columns[0];
}

/* Where the index has the tail's latest row with this TID, or would put it */
static uint32 *
index_slot(const TableVersion *version, uint64 tid)
{
	for (uint64 i = hash_word(tid);; i++)
	{
		uint32 *slot = &version->tail_index[i % version->tail_index_slots];

		if (*slot == NO_POSITION || column_value(tid_column(version), *slot) == tid)
			return slot;
	}
}

static void
index_last_row(TableVersion *version)
{
	int64 first = blockset_tail_start(&version->rows);
	int64 end = first + version->rows.tail_rows;

	if (version->rows.tail_rows > version->tail_index_slots / 2)
	{
		Size bytes;

		version->tail_index_slots = Max(version->tail_index_slots * 2, FIRST_INDEX_SLOTS);
		bytes = sizeof(uint32) * version->tail_index_slots;
		version->tail_index = memset(region_alloc(region_of_root(version), bytes), 0xFF, bytes);
	}
	else
		first = end - 1;
	for (int64 position = first; position < end; position++)
	{
		CHECK_FOR_INTERRUPTS();
		*index_slot(version, column_value(tid_column(version), position)) = (uint32) position;
	}
}

/* The loaded rows are in TID order.  A TID in the tail is newer than any there. */
static uint32
find_row(const TableVersion *version, uint64 tid)
{
	uint32 position = version->tail_index ? *index_slot(version, tid) : NO_POSITION;
	uint32 low = 0;
	uint32 high = (uint32) version->rows.nrows;

	while (position == NO_POSITION && low < high)
	{
		uint32 middle = low + (high - low) / 2;
		uint64 found = column_value(tid_column(version), middle);

		if (found == tid)
			position = middle;
		else if (found < tid)
			low = middle + 1;
		else
			high = middle;
	}
	return position == NO_POSITION || table_row_is_removed(version, position) ? NO_POSITION :
																				position;
}

static void
remove_row(TableVersion *version, uint32 position)
{
	uint64 **bitmap = &version->removed[position >> BLOCK_SHIFT];
	Size bytes = BLOCK_ROWS / BITS_PER_BYTE;

	if (*bitmap == NULL)
	{
		uint64 *cleared = memset(region_alloc(region_of_root(version), bytes), 0, bytes);

		pg_write_barrier();
		*bitmap = cleared;
	}
	(*bitmap)[(position & BLOCK_MASK) / 64] |= UINT64CONST(1) << position % 64;
	version->live_rows--;
	weir_assert(version->live_rows >= 0);
}

static uint32
add_row(TableVersion *version, uint64 tid, TupleTableSlot *slot, NullableDatum *row)
{
	Region *region = region_of_root(version);
	uint32 position;

	slot_getallattrs(slot);
	row[0] = (NullableDatum){tid, false};
	for (int i = 1; i < version->rows.ncolumns; i++)
	{
		row[i].isnull = slot->tts_isnull[i - 1] ||
						TupleDescAttr(slot->tts_tupleDescriptor, i - 1)->attisdropped;
		if (!row[i].isnull)
			row[i].value =
				value_store(slot->tts_values[i - 1], version->rows.columns[i].type, region);
	}
	position = blockset_append(&version->rows, region, row);
	index_last_row(version);
	weir_assert(find_row(version, tid) == position);
	version->live_rows++;
	return position;
}

static void
fold_tids(TableDelta *delta, TableVersion *version, Relation rel, Snapshot snapshot,
		  const uint64 *tids, int count)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(rel);
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	NullableDatum *row = palloc(sizeof(NullableDatum) * version->rows.ncolumns);

	for (int i = 0; i < count; i++)
	{
		uint32 position = find_row(version, tids[i]);
		ItemPointerData tid = tid_from_word(tids[i]);

		CHECK_FOR_INTERRUPTS();
		if (position != NO_POSITION)
		{
			remove_row(version, position);
			delta->removed[delta->nremoved++] = position;
		}

		/* Vacuum may have cut the page off since. */
		if (ItemPointerGetBlockNumber(&tid) < nblocks &&
			table_tuple_fetch_row_version(rel, &tid, snapshot, slot))
			delta->added[delta->nadded++] = add_row(version, tids[i], slot, row);
	}
	ExecDropSingleTupleTableSlot(slot);
}

TableDelta *
table_fold(TableVersion *version, Relation rel, uint64 epoch, Snapshot snapshot)
{
	TableDelta *delta = palloc0(sizeof(TableDelta));
	uint64 *tids;
	int journaled;
	int count;

	weir_assert(!version->folding && stamp_is_seen_by(&version->stamp, snapshot));
	version->folding = true;
	tids = stamp_peek_changes(version->stamp.entry, snapshot, &journaled);
	count = sort_tids(tids, journaled);

	delta->version = version;
	delta->from_serial = version->stamp.serial;
	delta->removed = palloc(sizeof(uint32) * count);
	delta->added = palloc(sizeof(uint32) * count);
	fold_tids(delta, version, rel, snapshot, tids, count);
	stamp_renew(&version->stamp, epoch, snapshot, region_of_root(version));

	/* A scan must find each TID in the journal or in a fold point, so publish before removing. */
	if (count > 0)
		table_version_add_fold_point(version, tids, count);
	pfree(stamp_take_changes(version->stamp.entry, snapshot, &count));

	/* No TID leaves the journal unfolded.  Only a standby can hear of a writer a second time. */
	weir_assert(count <= journaled || snapshot->takenDuringRecovery);
	version->folding = false;
	return delta;
}
