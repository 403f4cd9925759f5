/*
 * stamp.h
 *	  The snapshot rule: which readers may use rows that were loaded earlier.
 *
 * Rows loaded under snapshot B serve a reader with snapshot R when
 *	1. the reader has not written to the table;
 *	2. R sees every transaction that B saw;
 *	3. R sees no later writer of the table (shmem/tables.h); and
 *	4. the table's file and descriptor are those that were loaded, since
 *	   TRUNCATE, rewrites and ADD COLUMN call no row callback.
 * Each table is judged alone.  If all pass, each equals its state under R, and
 * so they agree with each other.
 */
#ifndef WEIR_STAMP_H
#define WEIR_STAMP_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "shmem/tables.h"

typedef enum FallbackReason
{
	FALLBACK_NONE,
	FALLBACK_NOT_BUILT,
	FALLBACK_OWN_WRITES,
	FALLBACK_TABLE_WRITTEN,
	FALLBACK_TABLE_ALTERED,
	FALLBACK_OLD_SNAPSHOT,
	FALLBACK_SERIALIZABLE,
	FALLBACK_SPECIAL_SNAPSHOT,
	FALLBACK_NO_ANNOUNCEMENTS,
	FALLBACK_ARGUMENTS,
	FALLBACK_WORK_MEM,
	FALLBACK_PRIVILEGE,
	FALLBACK_NOT_LOADED,
	FALLBACK_DEFINITION_CHANGED
} FallbackReason;

typedef struct TableStamp
{
	uint64 serial; /* new at each load and fold */
	Oid relid;
	TableEntry *entry;
	uint64 epoch;
	uint64 layout; /* hash of the file's identity and the descriptor */

	/* Snapshot B */
	FullTransactionId xmax;
	int nrunning;
	int running_slots;
	FullTransactionId *running; /* ascending */
	TimestampTz taken;
} TableStamp;

extern const char *fallback_reason_text(FallbackReason reason);

/*
 * Stamps the table and returns snapshot B, registered.  Returns NULL while an
 * unlisted writer may be at work.
 */
extern Snapshot stamp_take(TableStamp *stamp, TableEntry *entry, Relation rel, Region *region);
extern void stamp_copy(TableStamp *target, const TableStamp *source, Region *region);

/* For a fold: read the epoch, take a snapshot, catch up with replay, and renew the stamp. */
extern uint64 stamp_read_epoch(TableEntry *entry);
extern bool stamp_missed_writes(TableEntry *entry, Snapshot snapshot);
extern uint64 *stamp_peek_changes(TableEntry *entry, Snapshot snapshot, int *count);
extern uint64 *stamp_take_changes(TableEntry *entry, Snapshot snapshot, int *count);
extern void stamp_renew(TableStamp *stamp, uint64 epoch, Snapshot snapshot, Region *region);

/* Can any rows in memory serve such a snapshot, in this transaction?  Ask before rule 3. */
extern FallbackReason snapshot_refusal(Snapshot snapshot);

/* Rule 2 */
extern bool stamp_is_seen_by(const TableStamp *stamp, Snapshot snapshot);

/* Rule 3 */
extern bool stamp_is_behind(const TableStamp *stamp, Snapshot snapshot);

/* When a write made the stamp out of date, or an earlier time; 0 if it is current */
extern TimestampTz stamp_stale_since(const TableStamp *stamp);

/* Dismisses the committers that have finished, as prepared ones cannot do for themselves */
extern void stamp_settle_committers(TableEntry *entry);

/* Has no write committed since? */
extern bool stamp_is_current(const TableStamp *stamp);

extern uint64 relation_layout(Relation rel);

/* Rules 1 to 3.  If several fail, a reason that weir.max_staleness cannot waive is preferred. */
extern FallbackReason stamps_check_snapshot(const TableStamp *stamps, int count, Snapshot snapshot);

/* Rule 4.  The caller has locked the table. */
extern bool stamp_fits_relation(const TableStamp *stamp);

#endif
