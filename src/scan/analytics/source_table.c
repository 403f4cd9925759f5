/*
 * source_table.c
 *	  A view's blocks, and then its changed rows from the heap.  Without a view,
 *	  all rows come from the heap.  Those make small blocks that are not packed.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "scan/analytics/block_source.h"

#define FETCHED_ROWS BATCH_ROWS

typedef struct FetchedColumn
{
	uint64 nulls[FETCHED_ROWS / 64];
	Datum values[FETCHED_ROWS + PACKED_SLACK / sizeof(Datum)];
} FetchedColumn;

typedef struct TableSource
{
	BlockSource source;
	const TableView *view;
	int natts;
	int64 claims; /* the counter of a scan that is not parallel */
	int64 block;  /* of the view; -1 if the rows were fetched */

	/* Made when the heap is first read */
	TupleTableSlot *slot;
	FetchedColumn **fetched;
	ItemPointerData *tids;
	MemoryContext values;
	ParallelTableScanDesc parallel;
	TableScanDesc scan;
	bool scan_ended;
} TableSource;

static void
start_fetching(TableSource *table)
{
	if (table->slot == NULL)
	{
		table->slot = table_slot_create(table->source.request->rel, NULL);
		table->tids = palloc(sizeof(ItemPointerData) * FETCHED_ROWS);
		table->fetched = palloc0(sizeof(FetchedColumn *) * table->natts);
		table->values = AllocSetContextCreate(CurrentMemoryContext, "weir fetched rows",
											  ALLOCSET_DEFAULT_SIZES);
	}
	MemoryContextReset(table->values);
	table->source.nrows = 0;
	table->block = -1;
	for (int i = 0; i < table->natts; i++)
	{
		if (!table->source.request->wanted[i])
			continue;
		if (table->fetched[i] == NULL)
			table->fetched[i] = palloc0(sizeof(FetchedColumn));
		memset(table->fetched[i]->nulls, 0, sizeof(table->fetched[i]->nulls));
		table->source.columns[i] = (BlockColumn){.packed = (uint8 *) table->fetched[i]->values,
												 .mask = PG_UINT64_MAX,
												 .width = 64,
												 .nulls = table->fetched[i]->nulls};
	}
}

static void
add_fetched_row(TableSource *table)
{
	MemoryContext previous = MemoryContextSwitchTo(table->values);
	int row = table->source.nrows++;

	table->tids[row] = table->slot->tts_tid;
	for (int i = 0; i < table->natts; i++)
	{
		FetchedColumn *column = table->fetched[i];
		int length = TupleDescAttr(table->slot->tts_tupleDescriptor, i)->attlen;
		bool is_null;
		Datum value;

		if (column == NULL)
			continue;
		value = slot_getattr(table->slot, i + 1, &is_null);
		column->nulls[row / 64] |= (uint64) is_null << row % 64;
		if (is_null)
			column->values[row] = 0;
		else if (TupleDescAttr(table->slot->tts_tupleDescriptor, i)->attbyval)
			column->values[row] = (Datum) datum_word(value, length);
		else
			column->values[row] = datumCopy(value, false, length);
	}
	MemoryContextSwitchTo(previous);
}

static void
fetch_changed(TableSource *table, int first)
{
	const SourceRequest *request = table->source.request;
	BlockNumber npages = RelationGetNumberOfBlocks(request->rel);

	start_fetching(table);
	for (int i = first; i < Min(first + FETCHED_ROWS, table->view->nchanged); i++)
	{
		ItemPointerData tid = tid_from_word(table_view_changed(table->view)[i]);

		/* Vacuum may have truncated the page away since the row changed. */
		CHECK_FOR_INTERRUPTS();
		if (ItemPointerGetBlockNumber(&tid) < npages &&
			table_tuple_fetch_row_version(request->rel, &tid, request->snapshot, table->slot))
			add_fetched_row(table);
	}
	ExecClearTuple(table->slot);
}

static bool
fetch_from_heap(TableSource *table)
{
	const SourceRequest *request = table->source.request;

	start_fetching(table);
	if (table->scan == NULL)
		table->scan = table->parallel ? table_beginscan_parallel(request->rel, table->parallel) :
										table_beginscan(request->rel, request->snapshot, 0, NULL);
	while (table->source.nrows < FETCHED_ROWS && !table->scan_ended)
	{
		table->scan_ended = !table_scan_getnextslot(table->scan, ForwardScanDirection, table->slot);
		if (!table->scan_ended)
			add_fetched_row(table);
	}
	return table->source.nrows > 0;
}

static bool
claim_block(TableSource *table)
{
	pg_atomic_uint64 *shared = table->source.request->claims;
	const TableView *view = table->view;
	int64 claim = shared ? (int64) pg_atomic_fetch_add_u64(shared, 1) : table->claims++;
	int64 first_changed = (claim - view->nblocks) * FETCHED_ROWS;

	if (first_changed >= view->nchanged)
		return false;
	if (first_changed >= 0)
	{
		fetch_changed(table, (int) first_changed);
		return true;
	}
	table->block = claim;
	table->source.nrows = table_view_block_rows(view, claim);
	for (int i = 0; i < table->natts; i++)
	{
		if (table->source.request->wanted[i])
			table->source.columns[i] = view->version->rows.columns[i + 1].blocks[claim];
	}
	return true;
}

static bool
table_next(BlockSource *self, ScanDirection direction)
{
	TableSource *table = (TableSource *) self;

	do
	{
		CHECK_FOR_INTERRUPTS();
		if (!(table->view ? claim_block(table) : fetch_from_heap(table)))
			return false;
	} while (!self->request->admit(self, self->request->arg));

	if (table->block < 0)
		mask_fill(self->mask, self->nrows);
	else
		table_view_mask(table->view, table->block, self->mask);
	return true;
}

static void
table_rewind(BlockSource *self)
{
	TableSource *table = (TableSource *) self;

	table->claims = 0;
	table->scan_ended = false;
	if (table->scan != NULL)
		table_rescan(table->scan, NULL);
}

static void
table_end(BlockSource *self)
{
	TableSource *table = (TableSource *) self;

	if (table->slot != NULL)
		ExecDropSingleTupleTableSlot(table->slot);
	if (table->scan != NULL)
		table_endscan(table->scan);
}

/* Only loaded blocks have bounds. */
static bool
table_heading(BlockSource *self, AttrNumber column, ColumnHeading *heading)
{
	const TableSource *table = (TableSource *) self;
	const BlockColumn *block = &self->columns[column - 1];

	if (table->block < 0 || table->block >= blocks_for(table->view->version->rows.nrows))
		return false;
	*heading = (ColumnHeading){.min = block->min,
							   .max = block->max,
							   .entries = block->dictionary ? block->max + 1 : 0,
							   .flags = block->nulls ? COLUMN_HAS_NULLS : 0};
	if (block->dictionary != NULL && table->view->version->rows.columns[column].type.by_value)
		heading_bound_by_dictionary(heading, block->dictionary);
	return true;
}

static ItemPointerData
table_tid(BlockSource *self, int row)
{
	const TableSource *table = (TableSource *) self;

	if (table->block < 0)
		return table->tids[row];
	return tid_from_word(
		block_word(&table->view->version->rows.columns[0].blocks[table->block], row));
}

static int64
table_size(BlockSource *self)
{
	const TableView *view = ((TableSource *) self)->view;

	if (view == NULL)
		return (int64) Max(self->request->rel->rd_rel->reltuples, 0);
	return view->version->rows.nrows + view->tail_rows + view->nchanged;
}

BlockSource *
table_source_open(const SourceRequest *request, const TableView *view,
				  ParallelTableScanDesc parallel)
{
	TableSource *table = palloc0(sizeof(TableSource));

	table->natts = RelationGetNumberOfAttributes(request->rel);
	table->view = view;
	table->parallel = parallel;
	table->source = (BlockSource){.next = table_next,
								  .rewind = table_rewind,
								  .end = table_end,
								  .heading = table_heading,
								  .tid = table_tid,
								  .size = table_size,
								  .request = request,
								  .columns = palloc(sizeof(BlockColumn) * table->natts)};
	return &table->source;
}
