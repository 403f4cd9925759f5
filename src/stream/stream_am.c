/*
 * stream_am.c
 *	  The access method's callbacks for writing and upkeep.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/relation.h"
#include "catalog/pg_am.h"
#include "catalog/toasting.h"
#include "commands/vacuum.h"
#include "optimizer/plancat.h"
#include "utils/timestamp.h"

#include "compat/inplace.h"
#include "storage/bypass.h"
#include "stream/format/sweep.h"
#include "stream/heap_writes.h"
#include "stream/reader.h"
#include "stream/refusals.h"
#include "stream/stream_am.h"
#include "stream/truncation.h"
#include "stream/writer.h"

/* A new stream is not going to stay empty, and its plans may be kept. */
#define LEAST_ESTIMATE 1000

static const TableAmRoutine *heap;
static TableAmRoutine routine;

/* SET ACCESS METHOD gives the new table a TOAST table only if the old one had one. */
static void
ensure_directory(Relation rel)
{
	if (unlikely(!OidIsValid(rel->rd_rel->reltoastrelid)) && OidIsValid(rel->rd_rel->relrewrite))
		NewHeapCreateToastTable(RelationGetRelid(rel), (Datum) 0, AccessExclusiveLock, InvalidOid);
}

static void
insert_row(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
		   struct BulkInsertStateData *bulk)
{
	ensure_directory(rel);
	stream_append(rel, cid, slot);
	slot->tts_tableOid = RelationGetRelid(rel);
}

static void
insert_rows(Relation rel, TupleTableSlot **slots, int nslots, CommandId cid, int options,
			struct BulkInsertStateData *bulk)
{
	for (int i = 0; i < nslots; i++)
		insert_row(rel, slots[i], cid, options, bulk);
}

/* A rewrite is about to give the file to another relation. */
static void
finish_bulk_insert(Relation rel, int options)
{
	ensure_directory(rel);
	writer_flush();
	if (OidIsValid(rel->rd_rel->relrewrite))
		bypass_count_rewrite(rel->rd_rel->relrewrite);
}

static void
insert_speculative(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
				   struct BulkInsertStateData *bulk, uint32 token)
{
	stream_refuse(RelationGetRelationName(rel), REFUSE_INDEX);
}

static void
complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token, bool succeeded)
{
	stream_refuse(RelationGetRelationName(rel), REFUSE_INDEX);
}

static TM_Result
delete_row(Relation rel, ItemPointer tid, CommandId cid, Snapshot snapshot, Snapshot crosscheck,
		   bool wait, TM_FailureData *failure, bool changing_partition)
{
	stream_refuse(RelationGetRelationName(rel), REFUSE_DELETE);
}

static TM_Result
update_row(Relation rel, ItemPointer tid, TupleTableSlot *slot, CommandId cid, Snapshot snapshot,
		   Snapshot crosscheck, bool wait, TM_FailureData *failure, LockTupleMode *lock_mode,
		   TU_UpdateIndexes *update_indexes)
{
	stream_refuse(RelationGetRelationName(rel), REFUSE_UPDATE);
}

static TM_Result
lock_row(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot, CommandId cid,
		 LockTupleMode mode, LockWaitPolicy policy, uint8 flags, TM_FailureData *failure)
{
	stream_refuse(RelationGetRelationName(rel), REFUSE_ROW_LOCK);
}

static void
copy_for_cluster(Relation old, Relation new, Relation index, bool sort, TransactionId oldest,
				 TransactionId *xid_cutoff, MultiXactId *multi_cutoff, double *rows,
				 double *removed, double *recently_dead)
{
	stream_refuse(RelationGetRelationName(old), REFUSE_REWRITE);
}

static double
build_index(Relation rel, Relation index, struct IndexInfo *info, bool allow_sync, bool any_visible,
			bool progress, BlockNumber first, BlockNumber count, IndexBuildCallback callback,
			void *state, TableScanDesc scan)
{
	stream_refuse(RelationGetRelationName(rel), REFUSE_INDEX);
}

static void
validate_index(Relation rel, Relation index, struct IndexInfo *info, Snapshot snapshot,
			   struct ValidateIndexState *state)
{
	stream_refuse(RelationGetRelationName(rel), REFUSE_INDEX);
}

static IndexFetchTableData *
begin_index_fetch(Relation rel)
{
	stream_refuse(RelationGetRelationName(rel), REFUSE_INDEX);
}

static TransactionId
delete_index_tuples(Relation rel, TM_IndexDeleteOp *operation)
{
	stream_refuse(RelationGetRelationName(rel), REFUSE_INDEX);
}

static void
set_new_file(Relation rel, const RelFileLocator *file, char persistence, TransactionId *frozen,
			 MultiXactId *oldest_multi)
{
	if (OidIsValid(rel->rd_rel->reltoastrelid))
	{
		truncation_begin(rel);
		bypass_count_truncation(rel);
	}
	heap->relation_set_new_filelocator(rel, file, persistence, frozen, oldest_multi);
	*frozen = InvalidTransactionId;
	*oldest_multi = InvalidMultiXactId;
}

static void
truncate_in_place(Relation rel)
{
	truncation_begin(rel);
	bypass_count_truncation(rel);
	heap->relation_nontransactional_truncate(rel);
}

static void
copy_file(Relation rel, const RelFileLocator *file)
{
	writer_flush_whole(rel, "move");
	heap->relation_copy_data(rel, file);
}

/* Is the server so near to wraparound that it warns of it, or refuses to assign more? */
static bool
transaction_ids_are_scarce(void)
{
	bool scarce;

	LWLockAcquire(XidGenLock, LW_SHARED);
	scarce = TransactionIdFollowsOrEquals(XidFromFullTransactionId(TransamVariables->nextXid),
										  TransamVariables->xidWarnLimit);
	LWLockRelease(XidGenLock);
	return scarce;
}

static void
vacuum_stream(Relation rel, struct VacuumParams *parameters, BufferAccessStrategy strategy)
{
	TimestampTz started = GetCurrentTimestamp();
	StreamReader *reader;
	int64 rows;

	/* A stream that was converted without our hook, or by weir 0.1.0, holds back freezing. */
	if (TransactionIdIsValid(rel->rd_rel->relfrozenxid) ||
		MultiXactIdIsValid(rel->rd_rel->relminmxid))
		relation_clear_frozen_xids(RelationGetRelid(rel));

	/* The rest can fail for want of a transaction id, and end the very VACUUM that frees them. */
	if (transaction_ids_are_scarce())
		return;

	(void) sweep_pages(rel, true, strategy);
	if (parameters->truncate == VACOPTVALUE_ENABLED)
		sweep_shorten_file(rel, strategy);

	/* VACUUM's snapshot does not stop pruning, so keep the sealer from replacing records. */
	(void) stream_lock(rel, STREAM_LOCK_TICK, 0, ExclusiveLock, true);
	reader = reader_begin(rel, NULL);
	rows = stream_row_count(&reader->state) + reader_count_pending(reader, false);
	reader_end(reader);
	report_vacuum(rel, RelationGetNumberOfBlocks(rel), rows, started);
}

static bool
needs_directory(Relation rel)
{
	return true;
}

static Oid
directory_method(Relation rel)
{
	return HEAP_TABLE_AM_OID;
}

/* Counting a long inbox would slow planning, so its size is estimated from the file's instead. */
static void
estimate_size(Relation rel, int32 *widths, BlockNumber *pages, double *rows, double *all_visible)
{
	const int most_counted = 64;
	StreamReader *reader;
	int counted = 0;
	int64 bytes;

	reader = reader_begin(rel, NULL);
	*rows = (double) stream_row_count(&reader->state);
	bytes = reader->state.bytes;
	for (reader_seek(reader, reader->state.next_offset);
		 counted < most_counted && reader_next_batch(reader); counted++)
	{
		*rows += reader->open.batch->rows;
		bytes += batch_bytes(reader->open.batch);
	}
	reader_end(reader);

	*pages = bytes / BLCKSZ + 1;
	if (counted == most_counted && RelationGetNumberOfBlocks(rel) > *pages)
	{
		*rows *= (double) RelationGetNumberOfBlocks(rel) / *pages;
		*pages = RelationGetNumberOfBlocks(rel);
	}
	if (rel->rd_rel->reltuples < 0)
		*rows = Max(*rows, LEAST_ESTIMATE);
	*all_visible = 0;
}

const TableAmRoutine *
stream_routine(void)
{
	if (heap != NULL)
		return &routine;

	heap_writes_init();
	truncation_init();
	heap = GetHeapamTableAmRoutine();
	routine = (TableAmRoutine){.type = T_TableAmRoutine,
							   .tuple_insert = insert_row,
							   .multi_insert = insert_rows,
							   .finish_bulk_insert = finish_bulk_insert,
							   .tuple_insert_speculative = insert_speculative,
							   .tuple_complete_speculative = complete_speculative,
							   .tuple_delete = delete_row,
							   .tuple_update = update_row,
							   .tuple_lock = lock_row,
							   .relation_copy_for_cluster = copy_for_cluster,
							   .index_build_range_scan = build_index,
							   .index_validate_scan = validate_index,
							   .index_delete_tuples = delete_index_tuples,

							   /* The other three cannot be reached past the first. */
							   .index_fetch_begin = begin_index_fetch,
							   .index_fetch_reset = heap->index_fetch_reset,
							   .index_fetch_end = heap->index_fetch_end,
							   .index_fetch_tuple = heap->index_fetch_tuple,

							   .relation_set_new_filelocator = set_new_file,
							   .relation_nontransactional_truncate = truncate_in_place,
							   .relation_copy_data = copy_file,
							   .relation_vacuum = vacuum_stream,
							   .relation_size = table_block_relation_size,
							   .relation_needs_toast_table = needs_directory,
							   .relation_toast_am = directory_method,
							   .relation_estimate_size = estimate_size};
	stream_set_scan_callbacks(&routine);
	return &routine;
}

bool
is_stream(Relation rel)
{
	return rel->rd_tableam == &routine;
}

Relation
stream_try_open(Oid relid, LOCKMODE mode)
{
	Relation rel = try_relation_open(relid, mode);

	if (rel == NULL || is_stream(rel))
		return rel;
	relation_close(rel, mode);
	return NULL;
}
