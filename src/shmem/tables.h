/*
 * tables.h
 *	  What all processes know of a weir table: who is committing writes to it,
 *	  and the version of it that is in memory.
 *
 * A table's epoch changes whenever a write to it commits.  A transaction turns
 * visible before it can announce that, so it joins the table's committers
 * first, and leaves after changing the epoch.  Hence a snapshot sees no write
 * later than epoch E if, after the snapshot was taken, no committer is
 * finished in it and the epoch is still E.  Readers check that without a lock.
 *
 * A writer that finds no room to enlist, and one that was prepared before the
 * server started, is covered by the unlisted horizon instead: the loader waits
 * for such writers to end.
 *
 * A committer also journals the TIDs that it touched.  If it cannot, it is
 * "lossy", and when it commits the table is "lost": only a full load will do.
 *
 * LOCK_TABLES guards the hash and "status".  Only a database's loader sets
 * "version" and the fields after it.
 */
#ifndef WEIR_TABLES_H
#define WEIR_TABLES_H

#include "access/transam.h"
#include "datatype/timestamp.h"
#include "port/atomics.h"

#include "shmem/arena.h"
#include "shmem/changes.h"
#include "shmem/segment.h"

#define MAX_COMMITTERS 128

typedef struct TableKey
{
	Oid dbid;
	Oid relid;
} TableKey;

typedef struct EpochEnd
{
	uint64 epoch;
	TimestampTz time;
} EpochEnd;

typedef struct TableEntry
{
	TableKey key;
	pg_atomic_uint64 epoch;
	pg_atomic_uint32 ncommitters;
	pg_atomic_uint32 committers[MAX_COMMITTERS]; /* top-level xids, or 0 */

	bool lossy[MAX_COMMITTERS];
	volatile bool lost;
	ChangeList changes;

	/* A hot table has too many commits to follow one by one, so its writers wake no loader. */
	pg_atomic_uint32 commits; /* since "counted_since" */
	TimestampTz counted_since;
	volatile bool hot;

	/* When the last two epochs that the loader stamped ended, for weir.max_staleness */
	slock_t ends_mutex;
	volatile uint64 stamped_epoch;
	EpochEnd ends[2];

	Published version;
	Account *account;
	BuildStatus status;
	uint64 attempted;		/* epoch and layout at the last load that failed */
	TimestampTz not_before; /* holds back reloads while writes keep coming */
	int wasted_loads;		/* in a row, each out of date when it ended */
} TableEntry;

extern void tables_shmem_init(void);

/* For the loader.  Returns NULL if there is no place for it. */
extern TableEntry *table_entry_create(Oid relid, Oid payer);
extern void table_entry_set_status(TableEntry *entry, BuildState state, const char *reason);

/* Why there is no place for another of the payer's tables, or NULL */
extern const char *tables_shortage(Oid payer);

/* Forgets the database's tables, except those in "keep" and those being written */
extern void table_entries_forget(Oid dbid, const List *keep);

/* A copy for the views, with the version pinned by the current memory context */
extern bool table_entry_inspect(Oid relid, BuildStatus *status, const void **version);

/*
 * "tids" is NULL if they are unknown.  Returns NULL if the writer could only be
 * put under the unlisted horizon.
 */
extern TableEntry *table_enlist_committer(Oid relid, FullTransactionId xid, const uint64 *tids,
										  int count);
extern void table_dismiss_committer(TableEntry *entry, TransactionId xid, bool committed);

/*
 * Begins a new epoch.  A standby hears of writes late, and passes a time before which they were not
 * visible.  A time of 0 means now.
 */
extern void table_end_epoch(TableEntry *entry, TimestampTz time);

/* The same for all the database's tables, when what was written is not known */
extern void table_entries_lose(TimestampTz time);

/* When that epoch ended, or 0 if that is not known */
extern TimestampTz table_epoch_end(TableEntry *entry, uint64 epoch);

extern void tables_raise_horizon(FullTransactionId bound);
extern FullTransactionId tables_unlisted_horizon(void);

#endif
