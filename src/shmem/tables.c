/*
 * tables.c
 *	  The shared hash of weir tables.  tables.h has the protocol.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "compat/assertion.h"
#include "shmem/tables.h"

static HTAB *entries;

/* Guarded by LOCK_TABLES */
static struct SharedTables
{
	FullTransactionId horizon; /* no unlisted writer has this xid or a later one */
	Ledger ledger;
} * shared;

void
tables_shmem_init(void)
{
	HASHCTL control = {.keysize = sizeof(TableKey), .entrysize = sizeof(TableEntry)};
	bool is_new;

	shared = segment_allocate("weir horizon", sizeof(*shared), &is_new);
	if (is_new)
		memset(shared, 0, sizeof(*shared));
	if (shared == NULL)
		RequestAddinShmemSpace(hash_estimate_size(weir_max_tables, sizeof(TableEntry)));
	else
		entries = ShmemInitHash("weir tables", weir_max_tables, weir_max_tables, &control,
								HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);
}

static TableEntry *
find_entry(Oid relid)
{
	TableKey key = {MyDatabaseId, relid};

	return hash_search(entries, &key, HASH_FIND, NULL);
}

static TableEntry *
enter_entry(Oid relid)
{
	TableKey key = {MyDatabaseId, relid};
	bool found;
	TableEntry *entry = hash_search(entries, &key, HASH_ENTER_NULL, &found);

	if (entry == NULL || found)
		return entry;
	memset(&entry->epoch, 0, sizeof(TableEntry) - offsetof(TableEntry, epoch));
	pg_atomic_init_u64(&entry->epoch, segment_next_serial());
	pg_atomic_init_u32(&entry->ncommitters, 0);
	pg_atomic_init_u32(&entry->commits, 0);
	for (int i = 0; i < MAX_COMMITTERS; i++)
		pg_atomic_init_u32(&entry->committers[i], InvalidTransactionId);
	SpinLockInit(&entry->ends_mutex);
	published_init(&entry->version);
	return entry;
}

void
table_entry_set_status(TableEntry *entry, BuildState state, const char *reason)
{
	LWLockAcquire(segment_lock(LOCK_TABLES), LW_EXCLUSIVE);
	build_status_set(&entry->status, state, reason);
	LWLockRelease(segment_lock(LOCK_TABLES));
}

void
table_end_epoch(TableEntry *entry, TimestampTz time)
{
	EpochEnd end = {pg_atomic_read_u64(&entry->epoch), 0};

	if (end.epoch == entry->stamped_epoch)
	{
		end.time = time ? time : GetCurrentTimestamp();
		SpinLockAcquire(&entry->ends_mutex);
		if (entry->ends[0].epoch != end.epoch)
		{
			entry->ends[1] = entry->ends[0];
			entry->ends[0] = end;
		}
		SpinLockRelease(&entry->ends_mutex);
	}
	(void) pg_atomic_exchange_u64(&entry->epoch, segment_next_serial());
}

void
table_entries_lose(TimestampTz time)
{
	HASH_SEQ_STATUS scan;
	TableEntry *entry;

	LWLockAcquire(segment_lock(LOCK_TABLES), LW_SHARED);
	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->key.dbid != MyDatabaseId)
			continue;
		entry->lost = true;
		table_end_epoch(entry, time);
	}
	LWLockRelease(segment_lock(LOCK_TABLES));
}

TimestampTz
table_epoch_end(TableEntry *entry, uint64 epoch)
{
	EpochEnd end;

	SpinLockAcquire(&entry->ends_mutex);
	end = entry->ends[entry->ends[0].epoch != epoch];
	SpinLockRelease(&entry->ends_mutex);
	return end.epoch == epoch ? end.time : 0;
}

static void
forget_entry(TableEntry *entry)
{
	/* Synopses may still point here.  No epoch is ever used twice. */
	table_end_epoch(entry, 0);
	published_set(&entry->version, NULL);
	entry->lost = true;
	build_status_set(&entry->status, BUILD_PENDING, NULL);
	account_give_back(&entry->account);
	if (entry->key.dbid != MyDatabaseId || pg_atomic_read_u32(&entry->ncommitters) == 0)
	{
		changes_clear(&entry->changes);
		hash_search(entries, &entry->key, HASH_REMOVE, NULL);
	}
}

TableEntry *
table_entry_create(Oid relid, Oid payer)
{
	TableEntry *entry;

	LWLockAcquire(segment_lock(LOCK_TABLES), LW_EXCLUSIVE);
	if ((entry = enter_entry(relid)) != NULL)
	{
		account_give_back(&entry->account);
		if (!ledger_take(&shared->ledger, payer, weir_max_tables, &entry->account))
		{
			forget_entry(entry);
			entry = NULL;
		}
	}
	LWLockRelease(segment_lock(LOCK_TABLES));
	return entry;
}

const char *
tables_shortage(Oid payer)
{
	const char *shortage = NULL;

	LWLockAcquire(segment_lock(LOCK_TABLES), LW_SHARED);
	if (hash_get_num_entries(entries) >= weir_max_tables)
		shortage = "weir.max_tables are in use";
	else if (account_allowance(ledger_find(&shared->ledger, payer), weir_max_tables) == 0)
		shortage = "the owner's share of weir.max_tables is in use";
	LWLockRelease(segment_lock(LOCK_TABLES));
	return shortage;
}

void
table_entries_forget(Oid dbid, const List *keep)
{
	HASH_SEQ_STATUS scan;
	TableEntry *entry;

	LWLockAcquire(segment_lock(LOCK_TABLES), LW_EXCLUSIVE);
	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->key.dbid == dbid && !list_member_oid(keep, entry->key.relid))
			forget_entry(entry);
	}
	LWLockRelease(segment_lock(LOCK_TABLES));
}

bool
table_entry_inspect(Oid relid, BuildStatus *status, const void **version)
{
	TableEntry *entry;

	LWLockAcquire(segment_lock(LOCK_TABLES), LW_SHARED);
	entry = find_entry(relid);
	if (entry != NULL)
	{
		*status = entry->status;
		*version = published_pin(&entry->version, CurrentMemoryContext);
	}
	LWLockRelease(segment_lock(LOCK_TABLES));
	return entry != NULL;
}

static bool
try_enlist(TableEntry *entry, FullTransactionId xid, const uint64 *tids, int count)
{
	/* The lock keeps the entry from being removed until it counts us. */
	weir_assert(LWLockHeldByMe(segment_lock(LOCK_TABLES)) && FullTransactionIdIsNormal(xid));
	if (entry == NULL)
		return false;
	pg_atomic_fetch_add_u32(&entry->ncommitters, 1);
	for (int i = 0; i < MAX_COMMITTERS; i++)
	{
		uint32 vacant = InvalidTransactionId;

		if (pg_atomic_compare_exchange_u32(&entry->committers[i], &vacant,
										   XidFromFullTransactionId(xid)))
		{
			pg_atomic_fetch_add_u32(&entry->commits, 1);

			/* A hot table that is lost stays so until its writers ease off, so no TID is of use. */
			entry->lossy[i] = tids == NULL || (entry->hot && entry->lost) ||
							  !changes_add(&entry->changes, xid, tids, count);
			return true;
		}
	}
	pg_atomic_fetch_sub_u32(&entry->ncommitters, 1);
	return false;
}

static void
raise_horizon(FullTransactionId bound)
{
	if (FullTransactionIdPrecedes(shared->horizon, bound))
		shared->horizon = bound;
}

TableEntry *
table_enlist_committer(Oid relid, FullTransactionId xid, const uint64 *tids, int count)
{
	TableEntry *entry;
	bool enlisted;

	LWLockAcquire(segment_lock(LOCK_TABLES), LW_SHARED);
	entry = find_entry(relid);
	enlisted = try_enlist(entry, xid, tids, count);
	LWLockRelease(segment_lock(LOCK_TABLES));
	if (enlisted)
		return entry;

	/* A writer does not know whose quota to charge, so it leaves the last entries to the loader. */
	LWLockAcquire(segment_lock(LOCK_TABLES), LW_EXCLUSIVE);
	entry = hash_get_num_entries(entries) < role_quota(weir_max_tables) ? enter_entry(relid) :
																		  find_entry(relid);
	enlisted = try_enlist(entry, xid, tids, count);
	if (!enlisted)
	{
		FullTransactionIdAdvance(&xid);
		raise_horizon(xid);
		if (entry != NULL)
		{
			entry->lost = true;
			table_end_epoch(entry, 0);
		}
	}
	LWLockRelease(segment_lock(LOCK_TABLES));
	return enlisted ? entry : NULL;
}

/* Both the writer and the loader may call this; the second finds nothing to do. */
void
table_dismiss_committer(TableEntry *entry, TransactionId xid, bool committed)
{
	for (int i = 0; i < MAX_COMMITTERS; i++)
	{
		uint32 expected = xid;

		if (pg_atomic_read_u32(&entry->committers[i]) != xid)
			continue;
		if (committed && entry->lossy[i])
			entry->lost = true;
		if (committed)
			table_end_epoch(entry, 0);
		if (!pg_atomic_compare_exchange_u32(&entry->committers[i], &expected, InvalidTransactionId))
			return;
		weir_assert(pg_atomic_read_u32(&entry->ncommitters) > 0);
		pg_atomic_fetch_sub_u32(&entry->ncommitters, 1);
		return;
	}
}

void
tables_raise_horizon(FullTransactionId bound)
{
	LWLockAcquire(segment_lock(LOCK_TABLES), LW_EXCLUSIVE);
	raise_horizon(bound);
	LWLockRelease(segment_lock(LOCK_TABLES));
}

FullTransactionId
tables_unlisted_horizon(void)
{
	FullTransactionId bound;

	LWLockAcquire(segment_lock(LOCK_TABLES), LW_SHARED);
	bound = shared->horizon;
	LWLockRelease(segment_lock(LOCK_TABLES));
	return bound;
}
