/*
 * stamp.c
 *	  Takes and checks stamps.  stamp.h has the rule.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "column/hash.h"
#include "compat/assertion.h"
#include "compat/compat.h"
#include "storage/journal.h"
#include "storage/replay.h"
#include "storage/stamp.h"
#include "storage/xids.h"

const char *
fallback_reason_text(FallbackReason reason)
{
	switch (reason)
	{
		case FALLBACK_NONE:
			break;
		case FALLBACK_NOT_BUILT:
			return "the statement is not in memory";
		case FALLBACK_OWN_WRITES:
			return "this transaction has written to a table";
		case FALLBACK_TABLE_WRITTEN:
			return "a table was written after it was loaded";
		case FALLBACK_TABLE_ALTERED:
			return "a table was altered after it was loaded";
		case FALLBACK_OLD_SNAPSHOT:
			return "the snapshot is older than the version in memory";
		case FALLBACK_SERIALIZABLE:
			return "the transaction is serializable";
		case FALLBACK_SPECIAL_SNAPSHOT:
			return "the statement runs in a parallel worker or in logical decoding";
		case FALLBACK_NO_ANNOUNCEMENTS:
			return "the standby lacks the sequence weir.announcements";
		case FALLBACK_ARGUMENTS:
			return "the parameters differ where the declaration has one value";
		case FALLBACK_WORK_MEM:
			return "the request needs more working memory than work_mem allows";
		case FALLBACK_PRIVILEGE:
			return "the role may not execute a function";
		case FALLBACK_NOT_LOADED:
			return "the table is not in memory";
		case FALLBACK_DEFINITION_CHANGED:
			return "a type or a function was altered after the statement was built";
	}
	return NULL;
}

/* A snapshot taken in recovery lists top-level xids in subxip, and never leaves one out. */
static const TransactionId *
running_in(Snapshot snapshot, int *count)
{
	*count = snapshot->takenDuringRecovery ? snapshot->subxcnt : (int) snapshot->xcnt;
	return snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
}

/* For a top-level xid that is not our own */
static bool
is_finished_in(TransactionId xid, Snapshot snapshot)
{
	int count;
	const TransactionId *running = running_in(snapshot, &count);

	if (TransactionIdFollowsOrEquals(xid, snapshot->xmax))
		return false;
	for (int i = 0; i < count; i++)
	{
		if (running[i] == xid)
			return false;
	}
	return true;
}

static int
compare_xids(const void *a, const void *b)
{
	return (load_word(a) > load_word(b)) - (load_word(a) < load_word(b));
}

uint64
relation_layout(Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);
	uint64 hash = hash_word((uint64) relation_tablespace(rel) << 32 | relation_file_number(rel));

	hash = hash_word(hash + rel->rd_rel->relam);
	for (int i = 0; i < desc->natts; i++)
	{
		const FormData_pg_attribute *attribute = TupleDescAttr(desc, i);

		hash = hash_word(hash + ((uint64) attribute->atttypid << 32 | attribute->attcollation));
	}
	return hash;
}

void
stamp_settle_committers(TableEntry *entry)
{
	Snapshot snapshot;

	if (pg_atomic_read_u32(&entry->ncommitters) == 0)
		return;
	snapshot = GetLatestSnapshot();
	for (int i = 0; i < MAX_COMMITTERS; i++)
	{
		TransactionId xid = pg_atomic_read_u32(&entry->committers[i]);

		if (TransactionIdIsValid(xid) && is_finished_in(xid, snapshot))
			table_dismiss_committer(entry, xid, TransactionIdDidCommit(xid));
	}
}

static bool
may_have_unlisted_writer(Oid relid)
{
	LOCKTAG tag;
	int writers;

	if (!FullTransactionIdPrecedes(xid_widen(GetLatestSnapshot()->xmin), tables_unlisted_horizon()))
		return false;

	/* A standby does not know the primary's locks. */
	if (RecoveryInProgress())
		return true;
	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	(void) GetLockConflicts(&tag, ShareLock, &writers);
	return writers > 0;
}

/* The epoch comes before the snapshot: a commit that the snapshot misses must change it. */
uint64
stamp_read_epoch(TableEntry *entry)
{
	uint64 epoch = pg_atomic_read_u64(&entry->epoch);

	entry->stamped_epoch = epoch;
	pg_memory_barrier();
	return epoch;
}

void
stamp_renew(TableStamp *stamp, uint64 epoch, Snapshot snapshot, Region *region)
{
	int count;
	const TransactionId *running = running_in(snapshot, &count);

	if (count >= stamp->running_slots)
	{
		stamp->running = region_alloc(region, sizeof(FullTransactionId) * (2 * count + 1));
		stamp->running_slots = 2 * count + 1;
	}
	for (int i = 0; i < count; i++)
		stamp->running[i] = xid_widen(running[i]);
	qsort(stamp->running, count, sizeof(FullTransactionId), compare_xids);
	stamp->nrunning = count;
	stamp->xmax = xid_widen(snapshot->xmax);
	stamp->epoch = epoch;
	stamp->serial = segment_next_serial();
	stamp->taken = GetCurrentStatementStartTimestamp();
	weir_assert(stamp_is_seen_by(stamp, snapshot));
}

static bool
writer_is_finished(FullTransactionId xid, void *context)
{
	Snapshot snapshot = context;

	return FullTransactionIdPrecedes(xid, xid_widen(snapshot->xmin)) ||
		   is_finished_in(XidFromFullTransactionId(xid), snapshot);
}

uint64 *
stamp_peek_changes(TableEntry *entry, Snapshot snapshot, int *count)
{
	return changes_peek(&entry->changes, writer_is_finished, snapshot, count);
}

uint64 *
stamp_take_changes(TableEntry *entry, Snapshot snapshot, int *count)
{
	return changes_take(&entry->changes, writer_is_finished, snapshot, count);
}

/* Is one of the table's committers, or one of its lossy ones, finished in the snapshot? */
static bool
sees_committer(TableEntry *entry, Snapshot snapshot, bool only_lossy)
{
	for (int i = 0; i < MAX_COMMITTERS && pg_atomic_read_u32(&entry->ncommitters) > 0; i++)
	{
		TransactionId xid = pg_atomic_read_u32(&entry->committers[i]);

		if (TransactionIdIsValid(xid) && (!only_lossy || entry->lossy[i]) &&
			is_finished_in(xid, snapshot))
			return true;
	}

	/* A committer that left during the loop had already changed the epoch and "lost". */
	pg_read_barrier();
	return false;
}

bool
stamp_missed_writes(TableEntry *entry, Snapshot snapshot)
{
	return sees_committer(entry, snapshot, true) || entry->lost;
}

Snapshot
stamp_take(TableStamp *stamp, TableEntry *entry, Relation rel, Region *region)
{
	Snapshot snapshot;
	uint64 epoch;
	int count;

	weir_assert(CheckRelationLockedByMe(rel, AccessShareLock, true));
	if (!replay_catch_up())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s", fallback_reason_text(FALLBACK_NO_ANNOUNCEMENTS)));
	entry->lost = false;
	pg_memory_barrier();
	epoch = stamp_read_epoch(entry);
	if (may_have_unlisted_writer(RelationGetRelid(rel)))
		return NULL;
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	pfree(stamp_take_changes(entry, snapshot, &count));

	stamp->relid = RelationGetRelid(rel);
	stamp->entry = entry;
	stamp->layout = relation_layout(rel);
	stamp->running_slots = 0;
	stamp_renew(stamp, epoch, snapshot, region);
	return snapshot;
}

TimestampTz
stamp_stale_since(const TableStamp *stamp)
{
	if (stamp_is_current(stamp))
		return 0;
	return Max(table_epoch_end(stamp->entry, stamp->epoch), stamp->taken);
}

void
stamp_copy(TableStamp *target, const TableStamp *source, Region *region)
{
	*target = *source;
	target->running =
		region_copy(region, source->running, sizeof(FullTransactionId) * source->nrunning);
}

bool
stamp_is_current(const TableStamp *stamp)
{
	return pg_atomic_read_u64(&stamp->entry->epoch) == stamp->epoch;
}

static bool
was_running(const TableStamp *stamp, FullTransactionId xid)
{
	return bsearch(&xid, stamp->running, stamp->nrunning, sizeof(xid), compare_xids) != NULL;
}

bool
stamp_is_seen_by(const TableStamp *stamp, Snapshot snapshot)
{
	int count;
	const TransactionId *running = running_in(snapshot, &count);

	weir_assert(snapshot->snapshot_type == SNAPSHOT_MVCC);
	if (FullTransactionIdPrecedes(xid_widen(snapshot->xmax), stamp->xmax))
		return false;
	for (int i = 0; i < count; i++)
	{
		FullTransactionId xid = xid_widen(running[i]);

		if (FullTransactionIdPrecedes(xid, stamp->xmax) && !was_running(stamp, xid))
			return false;
	}
	return true;
}

/*
 * The epoch must be read after the committers.  Reading it first as well keeps the readers of a
 * stale table off the committers' cache lines, which writers need.
 */
bool
stamp_is_behind(const TableStamp *stamp, Snapshot snapshot)
{
	return !stamp_is_current(stamp) || sees_committer(stamp->entry, snapshot, false) ||
		   !stamp_is_current(stamp);
}

FallbackReason
snapshot_refusal(Snapshot snapshot)
{
	if (IsolationIsSerializable())
		return FALLBACK_SERIALIZABLE;
	if (snapshot == NULL || snapshot->snapshot_type != SNAPSHOT_MVCC || HistoricSnapshotActive())
		return FALLBACK_SPECIAL_SNAPSHOT;
	return replay_catch_up() ? FALLBACK_NONE : FALLBACK_NO_ANNOUNCEMENTS;
}

FallbackReason
stamps_check_snapshot(const TableStamp *stamps, int count, Snapshot snapshot)
{
	FallbackReason refusal = snapshot_refusal(snapshot);

	if (refusal != FALLBACK_NONE)
		return refusal;

	/* A parallel worker does not know what its leader has written. */
	if (IsParallelWorker())
		return FALLBACK_SPECIAL_SNAPSHOT;

	for (int i = 0; i < count; i++)
	{
		if (journal_has_written(stamps[i].relid))
			return FALLBACK_OWN_WRITES;
		if (!stamp_is_seen_by(&stamps[i], snapshot))
			refusal = FALLBACK_OLD_SNAPSHOT;
		else if (refusal == FALLBACK_NONE && stamp_is_behind(&stamps[i], snapshot))
			refusal = FALLBACK_TABLE_WRITTEN;
	}
	return refusal;
}

bool
stamp_fits_relation(const TableStamp *stamp)
{
	Relation rel = RelationIdGetRelation(stamp->relid);
	bool fits;

	if (rel == NULL)
		return false;
	weir_assert(CheckRelationLockedByMe(rel, AccessShareLock, true));
	fits = relation_layout(rel) == stamp->layout;
	RelationClose(rel);
	return fits;
}
