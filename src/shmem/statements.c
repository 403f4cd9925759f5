/*
 * statements.c
 *	  The shared array of statements, chained by the hash of their patterns.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/value.h"
#include "port/pg_bitutils.h"
#include "storage/shmem.h"
#include "utils/builtins.h"

#include "catalog/settings.h"
#include "shmem/statements.h"

#define END_OF_BUCKET (-1)

static Ledger *ledger;
static StatementEntry *entries;
static int *buckets; /* as many as there are entries */

static void
zero_counters(StatementEntry *entry, void (*set)(volatile pg_atomic_uint64 *, uint64))
{
	set(&entry->hits, 0);
	set(&entry->worker_hits, 0);
	set(&entry->fallbacks, 0);
	set(&entry->timed_ns, 0);
	for (int i = 0; i < FALLBACK_CLASSES; i++)
		set(&entry->fallbacks_by_reason[i], 0);
	for (int i = 0; i < LATENCY_CLASSES; i++)
		set(&entry->timed_hits[i], 0);
}

void
statements_shmem_init(void)
{
	Size size =
		sizeof(Ledger) + mul_size(weir_max_statements, sizeof(StatementEntry) + sizeof(int));
	bool is_new;

	if ((ledger = segment_allocate("weir statements", size, &is_new)) == NULL)
		return;
	entries = (StatementEntry *) (ledger + 1);
	buckets = (int *) (entries + weir_max_statements);
	if (!is_new)
		return;
	memset(ledger, 0, size);
	for (int i = 0; i < weir_max_statements; i++)
	{
		published_init(&entries[i].pattern);
		published_init(&entries[i].version);
		zero_counters(&entries[i], pg_atomic_init_u64);
		pg_atomic_init_u32(&entries[i].last_fallback, 0);
		buckets[i] = END_OF_BUCKET;
	}
}

StatementEntry *
statement_entry(int number)
{
	if (number < 0 || number >= weir_max_statements)
		elog(ERROR, "invalid statement number %d", number);
	return &entries[number];
}

void
statement_count_fallback(StatementEntry *entry, uint32 reason)
{
	if (reason >= FALLBACK_CLASSES)
		elog(ERROR, "invalid fallback reason %u", reason);
	pg_atomic_fetch_add_u64(&entry->fallbacks, 1);
	pg_atomic_fetch_add_u64(&entry->fallbacks_by_reason[reason], 1);
	pg_atomic_write_u32(&entry->last_fallback, reason);
}

void
statement_count_time(StatementEntry *entry, double microseconds)
{
	int bits = microseconds < 1 ? 0 : pg_leftmost_one_pos64((uint64) microseconds) + 1;

	pg_atomic_fetch_add_u64(&entry->timed_hits[Min(bits, LATENCY_CLASSES - 1)], 1);
	pg_atomic_fetch_add_u64(&entry->timed_ns, (int64) (microseconds * 1000));
}

static int *
bucket_of(uint32 shape)
{
	return &buckets[shape % (uint32) weir_max_statements];
}

List *
statements_with_shape(uint32 shape)
{
	List *found = NIL;

	LWLockAcquire(segment_lock(LOCK_STATEMENTS), LW_SHARED);
	for (int i = *bucket_of(shape); i != END_OF_BUCKET; i = entries[i].next_in_bucket)
	{
		StatementRef *ref;

		if (entries[i].shape != shape || entries[i].dbid != MyDatabaseId)
			continue;
		ref = palloc(sizeof(StatementRef));
		*ref = (StatementRef){i, entries[i].serial};
		found = lappend(found, ref);
	}
	LWLockRelease(segment_lock(LOCK_STATEMENTS));
	return found;
}

static StatementEntry *
find_entry(Oid dbid, const char *name)
{
	for (int i = 0; i < weir_max_statements; i++)
	{
		if (entries[i].dbid == dbid && strcmp(NameStr(entries[i].name), name) == 0)
			return &entries[i];
	}
	return NULL;
}

bool
statement_inspect(const char *name, StatementEntry *copy, const void **version)
{
	StatementEntry *entry;

	LWLockAcquire(segment_lock(LOCK_STATEMENTS), LW_SHARED);
	entry = find_entry(MyDatabaseId, name);
	if (entry != NULL)
	{
		*copy = *entry;
		*version = published_pin(&entry->version, CurrentMemoryContext);
	}
	LWLockRelease(segment_lock(LOCK_STATEMENTS));
	return entry != NULL;
}

static void
remove_pattern(StatementEntry *entry)
{
	if (entry->serial != 0)
	{
		int *link = bucket_of(entry->shape);

		while (&entries[*link] != entry)
			link = &entries[*link].next_in_bucket;
		*link = entry->next_in_bucket;
	}
	entry->serial = 0;
	entry->attempted_inputs = 0;
	entry->not_before = 0;
	entry->behind_since = 0;
	entry->build_bytes = 0;
	entry->next_sample = 0;
	published_set(&entry->pattern, NULL);
	published_set(&entry->version, NULL);
	build_status_set(&entry->status, BUILD_PENDING, NULL);
	memset(entry->times, 0, sizeof(entry->times));
}

static void
reset_entry(StatementEntry *entry)
{
	remove_pattern(entry);
	memset(&entry->status, 0, sizeof(entry->status));
	entry->overrun_ms = 0;
	entry->heat = 0;
	entry->heat_requests = 0;
	zero_counters(entry, pg_atomic_write_u64);
	pg_atomic_write_u32(&entry->last_fallback, 0);
}

bool
statement_withdraw(const char *name)
{
	StatementEntry *entry;
	bool building;

	LWLockAcquire(segment_lock(LOCK_STATEMENTS), LW_EXCLUSIVE);
	entry = find_entry(MyDatabaseId, name);
	building = entry != NULL && entry->status.state == BUILD_BUILDING;
	if (entry != NULL)
		reset_entry(entry);
	LWLockRelease(segment_lock(LOCK_STATEMENTS));
	return building;
}

static void
free_entry(StatementEntry *entry)
{
	reset_entry(entry);
	account_give_back(&entry->account);
	entry->dbid = InvalidOid;
	namestrcpy(&entry->name, "");
}

StatementEntry *
statement_entry_create(const char *name, uint64 fingerprint, Oid payer)
{
	StatementEntry *entry;

	LWLockAcquire(segment_lock(LOCK_STATEMENTS), LW_EXCLUSIVE);
	entry = find_entry(MyDatabaseId, name);
	if (entry == NULL)
		entry = find_entry(InvalidOid, "");
	if (entry != NULL)
		account_give_back(&entry->account);
	if (entry != NULL && !ledger_take(ledger, payer, weir_max_statements, &entry->account))
	{
		free_entry(entry);
		entry = NULL;
	}
	if (entry != NULL && (entry->dbid != MyDatabaseId || entry->fingerprint != fingerprint))
	{
		reset_entry(entry);
		entry->dbid = MyDatabaseId;
		entry->fingerprint = fingerprint;
		namestrcpy(&entry->name, name);
	}
	LWLockRelease(segment_lock(LOCK_STATEMENTS));
	return entry;
}

const char *
statements_shortage(Oid payer)
{
	const char *shortage = NULL;

	LWLockAcquire(segment_lock(LOCK_STATEMENTS), LW_SHARED);
	if (find_entry(InvalidOid, "") == NULL)
		shortage = "weir.max_statements are in use";
	else if (account_allowance(ledger_find(ledger, payer), weir_max_statements) == 0)
		shortage = "the owner's share of weir.max_statements is in use";
	LWLockRelease(segment_lock(LOCK_STATEMENTS));
	return shortage;
}

void
statement_set_pattern(StatementEntry *entry, Region *pattern, uint32 shape)
{
	LWLockAcquire(segment_lock(LOCK_STATEMENTS), LW_EXCLUSIVE);
	remove_pattern(entry);
	if (pattern != NULL)
	{
		PublishedPattern *root = region_root(pattern);

		entry->serial = root->serial = segment_next_serial();
		entry->shape = shape;
		entry->next_in_bucket = *bucket_of(shape);
		*bucket_of(shape) = (int) (entry - entries);
		published_set(&entry->pattern, pattern);
	}
	LWLockRelease(segment_lock(LOCK_STATEMENTS));
}

void
statement_set_status(StatementEntry *entry, BuildState state, const char *reason)
{
	LWLockAcquire(segment_lock(LOCK_STATEMENTS), LW_EXCLUSIVE);
	build_status_set(&entry->status, state, reason);
	LWLockRelease(segment_lock(LOCK_STATEMENTS));
}

static bool
is_named_in(const StatementEntry *entry, const List *names)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(strVal(lfirst(cell)), NameStr(entry->name)) == 0)
			return true;
	}
	return false;
}

void
statement_entries_forget(Oid dbid, const List *keep)
{
	LWLockAcquire(segment_lock(LOCK_STATEMENTS), LW_EXCLUSIVE);
	for (int i = 0; i < weir_max_statements; i++)
	{
		if (entries[i].dbid == dbid && !is_named_in(&entries[i], keep))
			free_entry(&entries[i]);
	}
	LWLockRelease(segment_lock(LOCK_STATEMENTS));
}
