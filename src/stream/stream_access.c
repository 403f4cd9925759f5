/*
 * stream_access.c
 *	  The access method's callbacks for reading, which serve COPY TO, ALTER
 *	  TABLE, ANALYZE and the stock executor.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/tsmapi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/snapmgr.h"

#include "catalog/query.h"
#include "stream/reader.h"
#include "stream/refusals.h"
#include "stream/stream_am.h"

typedef struct StreamScan
{
	TableScanDescData base;
	Snapshot snapshot;
	StreamReader *reader;

	/* For ANALYZE, each page stands for the same number of rows. */
	double rows_per_page;
	int64 sample_end;

	/* For TABLESAMPLE, a block is the rows whose ctids have one block number. */
	int64 nrows;		/* erased ones too */
	BlockNumber block;	/* InvalidBlockNumber before the first */
	int64 erased_start; /* the last run of erased rows that was met */
	int64 erased_end;
} StreamScan;

static const TupleTableSlotOps *
slot_callbacks(Relation rel)
{
	return &TTSOpsVirtual;
}

/* Rows have numbers only under an MVCC snapshot, and a caller without one means the statement's. */
static Snapshot
register_snapshot(Snapshot snapshot)
{
	if (snapshot == NULL || snapshot->snapshot_type != SNAPSHOT_MVCC)
		snapshot = ActiveSnapshotSet() ? GetActiveSnapshot() : GetLatestSnapshot();
	return RegisterSnapshot(snapshot);
}

static TableScanDesc
begin_scan(Relation rel, Snapshot snapshot, int nkeys, struct ScanKeyData *keys,
		   ParallelTableScanDesc parallel, uint32 flags)
{
	StreamScan *scan = palloc0(sizeof(StreamScan));

	if (nkeys > 0)
		elog(ERROR, "a scan of a stream cannot have keys");
	if (!(flags & SO_TYPE_ANALYZE))
		query_check_reader(RelationGetRelid(rel));

	/* A dirty snapshot returns here the transactions to wait for.  A stream has none. */
	if (snapshot != NULL && snapshot->snapshot_type == SNAPSHOT_DIRTY)
		snapshot->xmin = snapshot->xmax = InvalidTransactionId;
	RelationIncrementReferenceCount(rel);
	scan->base = (TableScanDescData){
		.rs_rd = rel, .rs_snapshot = snapshot, .rs_flags = flags, .rs_parallel = parallel};
	scan->snapshot = register_snapshot(snapshot);
	scan->reader = reader_begin(rel, scan->snapshot);
	if (parallel != NULL)
		scan->reader->claims = &((ParallelBlockTableScanDesc) parallel)->phs_nallocated;
	scan->block = InvalidBlockNumber;
	if (flags & (SO_TYPE_SEQSCAN | SO_TYPE_SAMPLESCAN))
		pgstat_count_heap_scan(rel);
	return &scan->base;
}

static void
end_scan(TableScanDesc base)
{
	StreamScan *scan = (StreamScan *) base;

	reader_end(scan->reader);
	UnregisterSnapshot(scan->snapshot);
	if (base->rs_flags & SO_TEMP_SNAPSHOT)
		UnregisterSnapshot(base->rs_snapshot);
	RelationDecrementReferenceCount(base->rs_rd);
	pfree(scan);
}

static void
restart_scan(TableScanDesc base, struct ScanKeyData *keys, bool set_options, bool strategy,
			 bool sync, bool page_mode)
{
	((StreamScan *) base)->block = InvalidBlockNumber;
	reader_seek(((StreamScan *) base)->reader, 0);
}

/*
 * When ALTER TABLE copies the rows out, the relation has its new columns
 * already.  Only the slot still describes the old ones, with their defaults.
 */
static bool
next_row(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
	StreamReader *reader = ((StreamScan *) base)->reader;

	reader->desc = slot->tts_tupleDescriptor;
	if (!reader_next(reader, direction, slot))
		return false;
	reader_set_tid(reader, slot);
	pgstat_count_heap_getnext(base->rs_rd);
	return true;
}

/* When an UPDATE that joins the stream must recheck a row, it fetches the stream's by ctid. */
static bool
fetch_row(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	Snapshot registered = register_snapshot(snapshot);
	StreamReader *reader = reader_begin(rel, registered);
	int64 offset = reader_offset_of(reader, tid);
	bool found;

	reader_seek(reader, offset);
	found = reader_next(reader, ForwardScanDirection, slot) && reader->position == offset;
	if (found)
	{
		ExecMaterializeSlot(slot);
		reader_set_tid(reader, slot);
	}
	else
		ExecClearTuple(slot);
	reader_end(reader);
	UnregisterSnapshot(registered);
	return found;
}

static bool
tid_is_valid(TableScanDesc base, ItemPointer tid)
{
	return ItemPointerIsValid(tid);
}

/* A row has no later versions, so the TID stays as it is. */
static void
get_latest_tid(TableScanDesc base, ItemPointer tid)
{
}

static bool
row_satisfies_snapshot(Relation rel, TupleTableSlot *slot, Snapshot snapshot)
{
	stream_refuse(RelationGetRelationName(rel), REFUSE_FOREIGN_KEY);
}

static bool
analyze_next_block(TableScanDesc base, SAMPLED_BLOCK_PARAMETERS)
{
	StreamScan *scan = (StreamScan *) base;
	StreamReader *reader = scan->reader;
	BlockNumber block = SAMPLED_BLOCK;
	int64 first;

	/* pg_stats would show a query's rows to roles that query_check_reader() refuses. */
	if (block == InvalidBlockNumber || query_of_companion(RelationGetRelid(base->rs_rd)) != NULL ||
		OidIsValid(change_log_table(RelationGetRelid(base->rs_rd))))
		return false;
	if (scan->rows_per_page == 0)
	{
		int64 rows = reader_end_offset(reader) - reader->state.first_offset;

		/* The half keeps rounding from losing the last row. */
		scan->rows_per_page = ((double) rows + 0.5) / RelationGetNumberOfBlocks(base->rs_rd);
		reader_seek(reader, 0);
	}
	first = reader->state.first_offset + (int64) (scan->rows_per_page * block);
	scan->sample_end = reader->state.first_offset + (int64) (scan->rows_per_page * (block + 1));
	reader->position = first - 1;
	return true;
}

static bool
analyze_next_row(TableScanDesc base, TransactionId oldest, double *live, double *dead,
				 TupleTableSlot *slot)
{
	StreamScan *scan = (StreamScan *) base;

	if (!reader_next(scan->reader, ForwardScanDirection, slot) ||
		scan->reader->position >= scan->sample_end)
	{
		ExecClearTuple(slot);
		return false;
	}
	reader_set_tid(scan->reader, slot);
	*live += 1;
	return true;
}

static bool
sample_next_block(TableScanDesc base, struct SampleScanState *state)
{
	StreamScan *scan = (StreamScan *) base;
	BlockNumber nblocks;

	if (scan->block == InvalidBlockNumber)
	{
		scan->nrows = reader_end_offset(scan->reader) - scan->reader->state.first_offset;
		reader_seek(scan->reader, 0);
	}
	nblocks = (BlockNumber) ((scan->nrows + ROWS_PER_TID_BLOCK - 1) / ROWS_PER_TID_BLOCK);
	if (nblocks == 0)
		return false;
	if (state->tsmroutine->NextSampleBlock != NULL)
		scan->block = state->tsmroutine->NextSampleBlock(state, nblocks);
	else
		scan->block = scan->block == InvalidBlockNumber ? 0 : scan->block + 1;
	return scan->block < nblocks;
}

/* Returns false if the row is erased. */
static bool
read_sampled_row(StreamScan *scan, int64 offset, TupleTableSlot *slot)
{
	StreamReader *reader = scan->reader;

	if (offset >= scan->erased_start && offset < scan->erased_end)
		return false;
	reader->position = offset - 1;
	if (reader_next(reader, ForwardScanDirection, slot) && reader->position == offset)
		return true;
	scan->erased_start = offset;
	scan->erased_end = reader->position;
	return false;
}

static bool
sample_next_row(TableScanDesc base, struct SampleScanState *state, TupleTableSlot *slot)
{
	StreamScan *scan = (StreamScan *) base;
	int64 before = (int64) scan->block * ROWS_PER_TID_BLOCK;
	OffsetNumber last = (OffsetNumber) Min(scan->nrows - before, ROWS_PER_TID_BLOCK);
	OffsetNumber row;

	CHECK_FOR_INTERRUPTS();
	while ((row = state->tsmroutine->NextSampleTuple(state, scan->block, last)) !=
		   InvalidOffsetNumber)
	{
		if (read_sampled_row(scan, scan->reader->state.first_offset + before + row - 1, slot))
		{
			reader_set_tid(scan->reader, slot);
			pgstat_count_heap_getnext(base->rs_rd);
			return true;
		}
	}
	ExecClearTuple(slot);
	return false;
}

void
stream_set_scan_callbacks(TableAmRoutine *routine)
{
	routine->slot_callbacks = slot_callbacks;
	routine->scan_begin = begin_scan;
	routine->scan_end = end_scan;
	routine->scan_rescan = restart_scan;
	routine->scan_getnextslot = next_row;
	routine->parallelscan_estimate = table_block_parallelscan_estimate;
	routine->parallelscan_initialize = table_block_parallelscan_initialize;
	routine->parallelscan_reinitialize = table_block_parallelscan_reinitialize;
	routine->tuple_fetch_row_version = fetch_row;
	routine->tuple_tid_valid = tid_is_valid;
	routine->tuple_get_latest_tid = get_latest_tid;
	routine->tuple_satisfies_snapshot = row_satisfies_snapshot;
	routine->scan_analyze_next_block = analyze_next_block;
	routine->scan_analyze_next_tuple = analyze_next_row;
	routine->scan_sample_next_block = sample_next_block;
	routine->scan_sample_next_tuple = sample_next_row;
}
