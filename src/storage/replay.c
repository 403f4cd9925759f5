/*
 * replay.c
 *	  Takes announcements from the ring to the tables' shared state.
 *
 * LOCK_REPLAY lets one process at a time do it.  An error leaves the position
 * where it was, and to enlist a writer twice does no harm.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "catalog/declaration.h"
#include "catalog/invalidation.h"
#include "shmem/tables.h"
#include "storage/announcements.h"
#include "storage/replay.h"
#include "storage/xids.h"

/* In place of a count of completions, once recovery has ended and all is read */
#define PROMOTED PG_UINT64_MAX

/* Replay would have to go round the ring this often while we read it once. */
#define MAX_REWINDS 8

typedef struct Reading
{
	TimestampTz since; /* when the ring was last read; all that is new committed later */
	bool only_running;
	bool found;
} Reading;

/*
 * PostgreSQL counts a transaction's end while it makes it visible, so that it
 * can reuse snapshots.  All that a snapshot sees is in a later reading.
 */
static uint64
count_completions(void)
{
	if (!RecoveryInProgress())
		return PROMOTED;
	return *(volatile uint64 *) &TransamVariables->xactCompletionCount;
}

static void
dismiss_finished(TableEntry *entry)
{
	for (int i = 0; i < MAX_COMMITTERS && pg_atomic_read_u32(&entry->ncommitters) > 0; i++)
	{
		TransactionId xid = pg_atomic_read_u32(&entry->committers[i]);

		if (TransactionIdIsValid(xid) && !xid_is_running(xid_widen(xid)))
			table_dismiss_committer(entry, xid, true);
	}
}

static void
enlist(const Announcement *announcement, void *context)
{
	Reading *reading = context;
	TableEntry *entry;

	if (reading->only_running && !xid_is_running(announcement->xid))
		return;
	entry = table_enlist_committer(announcement->relid, announcement->xid, announcement->tids,
								   announcement->count);
	if (entry != NULL)
	{
		table_end_epoch(entry, reading->since);
		dismiss_finished(entry);
	}
	reading->found |= entry == NULL || !entry->hot;
}

/*
 * For when the ring no longer has our position.  Finished writers are skipped, so every table must
 * be loaded again.  The tables are marked last, so that those loads see the skipped writers.
 */
static void
start_afresh(Relation ring, RingPosition *position, Reading *reading)
{
	int rewinds = 0;

	reading->only_running = true;
	do
	{
		if (++rewinds > MAX_REWINDS)
		{
			tables_raise_horizon(ReadNextFullTransactionId());
			break;
		}
		tables_raise_horizon(announcements_rewind(ring, position));
	} while (!announcements_read(ring, position, enlist, reading));
	table_entries_lose(reading->since);
	reading->found = true;
}

static bool
read_ring(uint64 completions, bool always)
{
	Relation ring = announcements_open();
	TimestampTz now = GetCurrentTimestamp();
	Reading reading = {0};
	ReplayProgress progress;
	bool has_entry;

	LWLockAcquire(segment_lock(LOCK_REPLAY), LW_EXCLUSIVE);
	if (ring == NULL)
	{
		/* If it comes back, what was written meanwhile is not in it. */
		database_set_replay(&(ReplayProgress){0});
		LWLockRelease(segment_lock(LOCK_REPLAY));
		return false;
	}
	has_entry = database_get_replay(&progress);
	if (has_entry && progress.completions != PROMOTED &&
		(always || progress.completions < completions))
	{
		reading.since = progress.time;
		if (!announcements_read(ring, &progress.position, enlist, &reading))
			start_afresh(ring, &progress.position, &reading);
		progress.completions = Max(progress.completions, completions);
		progress.time = now;
		database_set_replay(&progress);
	}
	LWLockRelease(segment_lock(LOCK_REPLAY));
	relation_close(ring, AccessShareLock);
	if (reading.found)
		database_request_pass(MyDatabaseId);
	return has_entry;
}

bool
replay_catch_up(void)
{
	static uint64 caught_up = 0;
	ReplayProgress progress = {0};
	uint64 completions;

	if (!registry->was_standby || (completions = count_completions()) == caught_up)
		return true;

	/* Blocks can outlast their database's entry.  This makes a new one, which has read nothing. */
	if (!database_get_replay(&progress))
		database_request_pass(MyDatabaseId);
	if (progress.completions < completions && !read_ring(completions, false))
		return false;
	caught_up = completions;
	return true;
}

void
replay_poll(void)
{
	if (RecoveryInProgress())
		(void) read_ring(count_completions(), true);
	else
		(void) replay_catch_up();
}

void
replay_summon_loader(void)
{
	static uint64 generation = 0;

	if (generation == catalog_generation)
		return;
	generation = catalog_generation;
	if (declarations_installed())
		database_request_pass(MyDatabaseId);
}
