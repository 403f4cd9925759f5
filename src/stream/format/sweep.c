/*
 * sweep.c
 *	  Marks the pages that records name, and frees the others.
 *
 * That one rule covers rollbacks, crashes, merges, expiry and erasure, and is
 * safe to interrupt or repeat.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "catalog/storage.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "storage/freespace.h"
#include "storage/indexfsm.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "storage/xids.h"
#include "stream/format/batch.h"
#include "stream/format/extent.h"
#include "stream/format/state.h"
#include "stream/format/sweep.h"

typedef struct PageMarks
{
	BlockNumber npages;
	uint8 *bits;
	int64 count;
} PageMarks;

static bool
is_marked(const PageMarks *marks, BlockNumber block)
{
	return marks->bits[block / 8] >> block % 8 & 1;
}

static void
mark_runs(PageMarks *marks, const PageRun *runs, int nruns)
{
	for (const PageRun *run = runs; run < runs + nruns; run++)
	{
		for (BlockNumber block = run->first;
			 block < run->first + run->count && block < marks->npages; block++)
		{
			marks->count += !is_marked(marks, block);
			marks->bits[block / 8] |= 1 << block % 8;
		}
	}
}

/* Reads the heap and not the index, lest a damaged index cost the rows too. */
static void
mark_records(PageMarks *marks, const Directory *directory, Snapshot snapshot)
{
	TableScanDesc scan = table_beginscan_strat(directory->heap, snapshot, 0, NULL, true, false);
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Record record;

		CHECK_FOR_INTERRUPTS();
		directory_decode(directory, tuple, &record);
		if (record.kind == RECORD_SEGMENT || record.kind == RECORD_INBOX)
			mark_runs(marks, ((Batch *) record.data)->runs, ((Batch *) record.data)->nruns);
		else if (record.kind == RECORD_EXTENT && record.number != STORES_HEAD_NUMBER)
			mark_runs(marks, extent_tail(record.data), ((Extent *) record.data)->nruns);
		pfree(record.data);
	}
	table_endscan(scan);
}

int64
sweep_pages(Relation rel, bool wait, BufferAccessStrategy strategy)
{
	PageMarks marks = {RelationGetNumberOfBlocks(rel), NULL, 0};
	Directory directory;
	Snapshot now;
	SnapshotData unremovable;
	FullTransactionId horizon;
	int64 current;

	/* No record may move while we look.  New ones are from writers past the horizon. */
	if (!stream_lock(rel, STREAM_LOCK_TICK, 0, ExclusiveLock, wait))
		return -1;
	directory_open(&directory, rel, AccessShareLock);
	now = snapshot_of_now(&directory);
	horizon = xid_widen(now->xmin);
	(void) state_read(&directory, now);
	(void) GetOldestNonRemovableTransactionId(directory.heap);
	InitNonVacuumableSnapshot(unremovable, GlobalVisTestFor(directory.heap));
	marks.bits = palloc0(marks.npages / 8 + 1);
	mark_records(&marks, &directory, now);
	current = marks.count;
	mark_records(&marks, &directory, &unremovable);
	UnregisterSnapshot(now);
	directory_close(&directory);
	stream_unlock(rel, STREAM_LOCK_TICK, ExclusiveLock);

	for (BlockNumber block = 0; block < marks.npages; block++)
	{
		vacuum_pause();
		if (!is_marked(&marks, block) && (wait || GetRecordedFreeSpace(rel, block) == 0))
			(void) page_try_free(rel, block, horizon, strategy);
	}
	IndexFreeSpaceMapVacuum(rel);
	pfree(marks.bits);
	return marks.count - current;
}

static BlockNumber
pages_in_use(Relation rel, BlockNumber at_least, BufferAccessStrategy strategy)
{
	BlockNumber npages = RelationGetNumberOfBlocks(rel);

	while (npages > at_least && page_is_free(rel, npages - 1, strategy))
	{
		CHECK_FOR_INTERRUPTS();
		npages--;
	}
	return npages;
}

void
sweep_shorten_file(Relation rel, BufferAccessStrategy strategy)
{
	BlockNumber npages = RelationGetNumberOfBlocks(rel);
	BlockNumber kept = pages_in_use(rel, 1, strategy);

	/* The lock cancels queries on standbys, so it must be worth it. */
	if (npages - kept <= npages / 16 || !ConditionalLockRelation(rel, AccessExclusiveLock))
		return;
	kept = pages_in_use(rel, kept, strategy);
	if (kept < RelationGetNumberOfBlocks(rel))
		RelationTruncate(rel, kept);
	UnlockRelation(rel, AccessExclusiveLock);
}

void
sweep_directory(Relation rel)
{
	VacuumParams parameters = {.options = VACOPT_VACUUM,
							   .freeze_min_age = -1,
							   .freeze_table_age = -1,
							   .multixact_freeze_min_age = -1,
							   .multixact_freeze_table_age = -1,
							   .log_min_duration = -1,
							   .index_cleanup = VACOPTVALUE_ENABLED,
							   .truncate = VACOPTVALUE_DISABLED,
							   .nworkers = -1};
	Relation heap;

	if (!ConditionalLockRelationOid(rel->rd_rel->reltoastrelid, ShareUpdateExclusiveLock))
		return;
	heap = table_open(rel->rd_rel->reltoastrelid, NoLock);
	table_relation_vacuum(heap, &parameters, NULL);
	table_close(heap, NoLock);
}
