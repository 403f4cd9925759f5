/*
 * table_version.c
 *	  Reads a table's heap into columnar blocks.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "lib/hyperloglog.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat/assertion.h"
#include "compat/compat.h"
#include "storage/lock_waits.h"
#include "storage/table_version.h"

#define SKETCH_BITS 10
#define SKETCH_BYTES 64 /* of a long value's start, enough to count distinct ones */
#define YIELD_CHECK_BYTES (4 * 1024 * 1024)

typedef struct ColumnLoader
{
	ValueType type;
	bool dropped;
	Datum values[BLOCK_ROWS];
	bool nulls[BLOCK_ROWS];
	hyperLogLogState sketch;
	List *blocks; /* of BlockColumn */
} ColumnLoader;

typedef struct TableLoader
{
	Oid relid;
	BuildStatus *status;
	BlockNumber page;
	BlockNumber npages;
	Region *region;
	int ncolumns;
	ColumnLoader *columns;
	int64 nrows;
	int pending_rows;
	Size pending_bytes;
	MemoryContext pending_values;
} TableLoader;

static void
yield_to_waiters(Oid relid)
{
	CHECK_FOR_INTERRUPTS();
	if (relation_is_awaited(relid, AccessExclusiveLock))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("gave way to a command that needs an exclusive lock"));
}

/* If the load runs out of memory before the next call, the estimate is there for the views. */
static void
report_progress(const TableLoader *loader)
{
	double done = (loader->page + 1.0) / Max(loader->npages, loader->page + 1);

	loader->status->progress = done;
	loader->status->bytes_needed =
		(Size) ((double) (region_bytes(loader->region) + loader->pending_bytes) / done);
	yield_to_waiters(loader->relid);
}

static void
sketch_values(ColumnLoader *column, int count)
{
	for (int row = 0; row < count; row++)
	{
		Datum value = column->values[row];
		const char *pointer = DatumGetPointer(value);
		uint64 hash;

		if (column->nulls[row] || (row > 0 && value == column->values[row - 1]))
			continue;
		if (column->type.by_value)
			hash = hash_word(value);
		else
			hash = hash_span(pointer,
							 Min(datumGetSize(value, false, column->type.length), SKETCH_BYTES));
		addHyperLogLog(&column->sketch, (uint32) hash);
	}
}

static void
flush_block(TableLoader *loader)
{
	report_progress(loader);
	for (int i = 0; i < loader->ncolumns; i++)
	{
		ColumnLoader *column = &loader->columns[i];
		BlockColumn *block = palloc(sizeof(BlockColumn));

		if (i > 0)
			sketch_values(column, loader->pending_rows);
		block_encode(block, loader->region, column->type, column->values, column->nulls,
					 loader->pending_rows);
		column->blocks = lappend(column->blocks, block);
	}
	loader->nrows += loader->pending_rows;
	loader->pending_rows = 0;
	loader->pending_bytes = 0;
	MemoryContextReset(loader->pending_values);

	if (loader->nrows > MAX_ROWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a table in memory can have at most %lld rows", (long long) MAX_ROWS),
				errhint("Partition the table."));
}

/* Detoasted values can make one block huge, so this too watches the budget and the lock. */
static Datum
hold_value(TableLoader *loader, Datum value, ValueType type)
{
	MemoryContext previous = MemoryContextSwitchTo(loader->pending_values);
	Size before = loader->pending_bytes;

	value = value_retain(value, type);
	MemoryContextSwitchTo(previous);
	loader->pending_bytes += datumGetSize(value, false, type.length);
	if (loader->pending_bytes / YIELD_CHECK_BYTES != before / YIELD_CHECK_BYTES)
	{
		report_progress(loader);
		if (loader->pending_bytes > arena_bytes)
			arena_report_full();
	}
	return value;
}

static void
add_row(TableLoader *loader, TupleTableSlot *slot)
{
	int row = loader->pending_rows++;

	loader->columns[0].values[row] = tid_to_word(&slot->tts_tid);
	weir_assert(row == 0 || loader->columns[0].values[row - 1] < loader->columns[0].values[row]);
	weir_assert(loader->page <= ItemPointerGetBlockNumber(&slot->tts_tid));
	loader->page = ItemPointerGetBlockNumber(&slot->tts_tid);
	loader->columns[0].nulls[row] = false;
	slot_getallattrs(slot);
	for (int i = 1; i < loader->ncolumns; i++)
	{
		ColumnLoader *column = &loader->columns[i];
		bool is_null = slot->tts_isnull[i - 1] || column->dropped;
		Datum value = is_null ? 0 : slot->tts_values[i - 1];

		if (!is_null && !column->type.by_value)
			value = hold_value(loader, value, column->type);
		column->values[row] = value;
		column->nulls[row] = is_null;
	}
	if (loader->pending_rows == BLOCK_ROWS)
		flush_block(loader);
}

static void
begin_loader(TableLoader *loader, Relation rel, Region *region)
{
	TupleDesc desc = RelationGetDescr(rel);

	*loader = (TableLoader){.relid = RelationGetRelid(rel), .region = region};
	loader->npages = RelationGetNumberOfBlocks(rel);
	loader->ncolumns = desc->natts + 1;
	loader->columns = palloc(sizeof(ColumnLoader) * loader->ncolumns);
	loader->pending_values = GenerationContextCreate(CurrentMemoryContext, "weir pending values",
													 ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < loader->ncolumns; i++)
	{
		ColumnLoader *column = &loader->columns[i];

		column->dropped = i > 0 && TupleDescAttr(desc, i - 1)->attisdropped;
		column->type =
			value_type(i == 0 || column->dropped ? INT8OID : TupleDescAttr(desc, i - 1)->atttypid);
		column->blocks = NIL;
		initHyperLogLog(&column->sketch, SKETCH_BITS);
	}
}

static void
finish_loader(TableLoader *loader, TableVersion *version)
{
	Size directory_bytes;

	if (loader->pending_rows > 0)
		flush_block(loader);
	directory_bytes =
		sizeof(uint64 *) * (blocks_for(loader->nrows) + blocks_for(tail_capacity(loader->nrows)));
	version->removed = memset(region_alloc(loader->region, directory_bytes), 0, directory_bytes);
	version->live_rows = loader->nrows;
	blockset_init(&version->rows, loader->region, loader->nrows, loader->ncolumns);
	version->distinct = region_alloc(loader->region, sizeof(double) * loader->ncolumns);
	for (int i = 0; i < loader->ncolumns; i++)
	{
		StoredColumn *stored = &version->rows.columns[i];
		ListCell *cell;

		column_init(stored, loader->region, loader->columns[i].type, loader->nrows);
		foreach(cell, loader->columns[i].blocks)
		{
			const BlockColumn *block = lfirst(cell);

			stored->blocks[foreach_current_index(cell)] = *block;
			stored->has_nulls |= block->nulls != NULL;
		}
		version->distinct[i] = estimateHyperLogLog(&loader->columns[i].sketch);
	}
}

const TableVersion *
table_version_load(TableEntry *entry, Relation rel)
{
	Region *region = region_create(CurrentMemoryContext, sizeof(TableVersion));
	TableVersion *version = region_root(region);
	Snapshot snapshot = stamp_take(&version->stamp, entry, rel, region);
	TableLoader loader;
	TableScanDesc scan;
	TupleTableSlot *slot;

	if (snapshot == NULL)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("waiting for an older transaction that has written to the table"));

	begin_loader(&loader, rel, region);
	loader.status = &entry->status;
	PushActiveSnapshot(snapshot);
	slot = table_slot_create(rel, NULL);

	/* Without a synchronised start, the rows come in TID order. */
	scan = table_beginscan_strat(rel, snapshot, 0, NULL, true, false);
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
		add_row(&loader, slot);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	PopActiveSnapshot();
	UnregisterSnapshot(snapshot);

	finish_loader(&loader, version);
	table_version_add_fold_point(version, NULL, 0);
	return version;
}

void
table_version_add_fold_point(TableVersion *version, const uint64 *tids, int count)
{
	Region *region = region_of_root(version);
	FoldPoint *point = region_alloc(region, offsetof(FoldPoint, tids) + sizeof(uint64) * count);

	weir_assert(version->latest == NULL || (version->latest->stamp.serial < version->stamp.serial &&
											version->latest->tail_rows <= version->rows.tail_rows));
	point->earlier = version->latest;
	stamp_copy(&point->stamp, &version->stamp, region);
	point->tail_rows = version->rows.tail_rows;
	point->tids_so_far = count + (point->earlier ? point->earlier->tids_so_far : 0);
	point->ntids = count;
	if (count > 0)
		memcpy(point->tids, tids, sizeof(uint64) * count);

	/* Rows that no snapshot saw add TIDs without filling the tail, so this needs its own limit. */
	if (point->tids_so_far > version->rows.nrows + 4 * tail_capacity(version->rows.nrows))
		report_unpatchable("the table's history is full");
	pg_write_barrier();
	version->latest = point;
}

static int
compare_tids(const void *a, const void *b)
{
	return (*(const uint64 *) a > *(const uint64 *) b) -
		   (*(const uint64 *) a < *(const uint64 *) b);
}

int
sort_tids(uint64 *tids, int count)
{
	qsort(tids, count, sizeof(uint64), compare_tids);
	return (int) qunique(tids, count, sizeof(uint64), compare_tids);
}

List *
relation_leaves(Oid relid, bool inherit, bool *unsettled)
{
	List *family = list_make1_oid(relid);
	List *leaves = NIL;

	for (int i = 0; i < list_length(family); i++)
	{
		Oid member = list_nth_oid(family, i);

		if (get_rel_relkind(member) != RELKIND_PARTITIONED_TABLE)
			leaves = lappend_oid(leaves, member);
		if (inherit)
			family = list_concat_unique_oid(
				family,
				find_inheritance_children_extended(member, true, AccessShareLock, unsettled, NULL));
	}
	return leaves;
}
