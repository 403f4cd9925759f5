/*
 * access_method.c
 *	  The "weir" table access method.
 *
 * Heap's callbacks do all the storing, so a table moves between the two
 * methods by a catalog update, and stays readable without shared memory.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_am.h"
#include "storage/bufmgr.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "compat/compat.h"
#include "storage/access_method.h"
#include "storage/bypass.h"
#include "storage/journal.h"

/* A table that is showing heap's routine while one of its indexes is built */
typedef struct Disguise
{
	Relation rel;
	CommandId command;
	struct Disguise *outer;
} Disguise;

static const TableAmRoutine *heap;
static TableAmRoutine routine;
static Disguise *disguises;

static void
weir_tuple_insert(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
				  struct BulkInsertStateData *bulk)
{
	journal_note_write(rel);
	heap->tuple_insert(rel, slot, cid, options, bulk);
	bypass_count_rows(rel, 1);
	journal_note_tid(rel, &slot->tts_tid);
	write_observer->rows_inserted(rel, &slot, 1);
}

static void
weir_tuple_insert_speculative(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
							  struct BulkInsertStateData *bulk, uint32 token)
{
	journal_note_write(rel);
	heap->tuple_insert_speculative(rel, slot, cid, options, bulk, token);
	bypass_count_rows(rel, 1);
	journal_note_tid(rel, &slot->tts_tid);
}

/* Heap counts the loser of a race as a row deleted. */
static void
weir_tuple_complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token, bool succeeded)
{
	heap->tuple_complete_speculative(rel, slot, token, succeeded);
	if (succeeded)
		write_observer->rows_inserted(rel, &slot, 1);
	else
		bypass_count_rows(rel, 1);
}

static void
weir_multi_insert(Relation rel, TupleTableSlot **slots, int nslots, CommandId cid, int options,
				  struct BulkInsertStateData *bulk)
{
	journal_note_write(rel);
	heap->multi_insert(rel, slots, nslots, cid, options, bulk);
	bypass_count_rows(rel, nslots);
	for (int i = 0; i < nslots; i++)
		journal_note_tid(rel, &slots[i]->tts_tid);
	write_observer->rows_inserted(rel, slots, nslots);
}

static TM_Result
weir_tuple_delete(Relation rel, ItemPointer tid, CommandId cid, Snapshot snapshot,
				  Snapshot crosscheck, bool wait, TM_FailureData *failure, bool changing_partition)
{
	TM_Result result;

	journal_note_write(rel);
	journal_note_tid(rel, tid);
	result =
		heap->tuple_delete(rel, tid, cid, snapshot, crosscheck, wait, failure, changing_partition);
	if (result == TM_Ok)
	{
		bypass_count_rows(rel, 1);
		write_observer->row_replaced(rel, tid, NULL);
	}
	return result;
}

static TM_Result
weir_tuple_update(Relation rel, ItemPointer tid, TupleTableSlot *slot, CommandId cid,
				  Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure,
				  LockTupleMode *lock_mode, TU_UpdateIndexes *update_indexes)
{
	ItemPointerData old = *tid; /* "tid" may point into the slot */
	TM_Result result;

	journal_note_write(rel);
	journal_note_tid(rel, tid);
	result = heap->tuple_update(rel, tid, slot, cid, snapshot, crosscheck, wait, failure, lock_mode,
								update_indexes);
	if (result == TM_Ok)
	{
		bypass_count_rows(rel, 1);
		journal_note_tid(rel, &slot->tts_tid);
		write_observer->row_replaced(rel, &old, slot);
	}
	return result;
}

/* This also makes the first file of a new table, which no query can be following yet. */
static void
weir_set_new_file(Relation rel, const RelFileLocator *file, char persistence, TransactionId *frozen,
				  MultiXactId *oldest_multi)
{
	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(RelationGetRelid(rel))) &&
		RelationGetNumberOfBlocks(rel) > 0)
		write_observer->rows_unknown(RelationGetRelid(rel));
	heap->relation_set_new_filelocator(rel, file, persistence, frozen, oldest_multi);
}

static void
weir_truncate_in_place(Relation rel)
{
	if (RelationGetNumberOfBlocks(rel) > 0)
		write_observer->rows_unknown(RelationGetRelid(rel));
	heap->relation_nontransactional_truncate(rel);
}

static Oid
weir_relation_toast_am(Relation rel)
{
	return HEAP_TABLE_AM_OID;
}

/* Rebuilding a relcache entry, as a concurrent GRANT makes us do, restores rd_tableam. */
static void
renew_disguises(Datum arg, Oid relid)
{
	for (Disguise *disguise = disguises; disguise != NULL; disguise = disguise->outer)
		disguise->rel->rd_tableam = heap;
}

/* Heap's index scans refuse a relation with any routine but their own. */
static void
begin_disguise(Disguise *disguise, Relation rel)
{
	*disguise = (Disguise){rel, GetCurrentCommandId(false), disguises};
	disguises = disguise;
	rel->rd_tableam = heap;
}

static void
end_disguise(Disguise *disguise)
{
	disguises = disguise->outer;
	disguise->rel->rd_tableam = &routine;
	renew_disguises((Datum) 0, InvalidOid);
}

/* An index expression that ran commands might have written to the disguised table. */
static void
note_hidden_writes(const Disguise *disguise)
{
	if (GetCurrentCommandId(false) == disguise->command)
		return;
	journal_note_untracked_write(disguise->rel);
	write_observer->rows_unknown(RelationGetRelid(disguise->rel));
}

static double
weir_index_build_range_scan(Relation rel, Relation index, struct IndexInfo *info, bool allow_sync,
							bool any_visible, bool progress, BlockNumber first, BlockNumber count,
							IndexBuildCallback callback, void *state, TableScanDesc scan)
{
	Disguise disguise;
	volatile double rows = 0;

	begin_disguise(&disguise, rel);
	PG_TRY();
	{
		rows = heap->index_build_range_scan(rel, index, info, allow_sync, any_visible, progress,
											first, count, callback, state, scan);
	}
	PG_FINALLY();
	{
		end_disguise(&disguise);
	}
	PG_END_TRY();
	note_hidden_writes(&disguise);
	return rows;
}

static void
weir_index_validate_scan(Relation rel, Relation index, struct IndexInfo *info, Snapshot snapshot,
						 struct ValidateIndexState *state)
{
	Disguise disguise;

	begin_disguise(&disguise, rel);
	PG_TRY();
	{
		heap->index_validate_scan(rel, index, info, snapshot, state);
	}
	PG_FINALLY();
	{
		end_disguise(&disguise);
	}
	PG_END_TRY();
	note_hidden_writes(&disguise);
}

const TableAmRoutine *
access_method_routine(void)
{
	if (heap != NULL)
		return &routine;

	CacheRegisterRelcacheCallback(renew_disguises, (Datum) 0);
	heap = GetHeapamTableAmRoutine();
	routine = *heap;
	routine.tuple_insert = weir_tuple_insert;
	routine.tuple_insert_speculative = weir_tuple_insert_speculative;
	routine.tuple_complete_speculative = weir_tuple_complete_speculative;
	routine.multi_insert = weir_multi_insert;
	routine.tuple_delete = weir_tuple_delete;
	routine.tuple_update = weir_tuple_update;
	routine.relation_set_new_filelocator = weir_set_new_file;
	routine.relation_nontransactional_truncate = weir_truncate_in_place;
	routine.relation_toast_am = weir_relation_toast_am;
	routine.index_build_range_scan = weir_index_build_range_scan;
	routine.index_validate_scan = weir_index_validate_scan;
	return &routine;
}

void
relation_set_access_method(Relation rel, Oid method)
{
	Oid relid = RelationGetRelid(rel);
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	ObjectAddress table = {RelationRelationId, relid, 0};
	ObjectAddress referenced = {AccessMethodRelationId, method, 0};

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	((Form_pg_class) GETSTRUCT(tuple))->relam = method;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);

	deleteDependencyRecordsForClass(RelationRelationId, relid, AccessMethodRelationId,
									DEPENDENCY_NORMAL);
	if (OidIsValid(method))
		recordDependencyOn(&table, &referenced, DEPENDENCY_NORMAL);
	InvokeObjectPostAlterHook(RelationRelationId, relid, 0);

	/* Writes go unnoted while the table is heap, so no version may outlive the change. */
	journal_note_untracked_write(rel);
	CommandCounterIncrement();
}
