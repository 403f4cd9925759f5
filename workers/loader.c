/*
 * loader.c
 *	  A database's loader: runs a pass whenever one is asked for, and exits
 *	  when it has been idle for long or its slot is wanted.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "workers/pass.h"
#include "workers/worker.h"

#define IDLE_EXIT_MS (60 * 1000)

/*
 * After a burst, following writes may take 1/FOLDING_DIVISOR of the loader's time.  Writes that
 * come faster are folded in batches, and readers fall back in between.
 */
#define FOLDING_DIVISOR 16
#define FOLDING_BURST_US 100000
#define MAX_PAUSE_US 250000

/* How often a standby's loader looks for replayed changes, and how soon it returns if dismissed */
#define REPLAY_POLL_MS 100
#define REPLAY_ABSENCE_MS 10000

static TimestampTz paused_until;
static TimestampTz replay_due;

static void
charge_for_folding(int64 microseconds)
{
	TimestampTz now = GetCurrentTimestamp();

	paused_until = Max(paused_until, now - FOLDING_BURST_US) + microseconds * FOLDING_DIVISOR;
	paused_until = Min(paused_until, now + MAX_PAUSE_US);
}

/* When the next pass is due even if no one asks, or 0 */
static TimestampTz
next_due(const Pass *pass)
{
	return earlier_due(earlier_due(pass->retry_at, pass->poll_at), replay_due);
}

/* Returns the pass's serial, or 0 if none is due. */
static uint64
begin_pass(Pass *pass, TimestampTz now)
{
	TimestampTz due = next_due(pass);
	DatabaseEntry *database;
	uint64 serial = 0;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	database = database_find(MyDatabaseId);

	/* While the flag stays set, writers do not spend a system call on waking us. */
	if (database != NULL &&
		(database_duty(database, ROLE_LOADER)->awaited >
			 database_duty(database, ROLE_LOADER)->completed ||
		 now >= paused_until) &&
		(pg_atomic_exchange_u64(&database_duty(database, ROLE_LOADER)->wanted, 0) ||
		 (due != 0 && now >= due)))
	{
		*pass = (Pass){.urgent = database_duty(database, ROLE_LOADER)->awaited >
								 database_duty(database, ROLE_LOADER)->completed};
		serial = segment_next_serial();
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return serial;
}

static void
end_pass(const Pass *pass, uint64 serial)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if ((database = database_find(MyDatabaseId)) != NULL)
	{
		database->backoffs[ROLE_LOADER].failures = 0;
		if (pass->blocked)
			database_duty(database, ROLE_LOADER)->blocked = serial;
		else if (pass->retry_at == 0)
			database_duty(database, ROLE_LOADER)->completed = serial;

		/* Most databases of a server have nothing to do with weir. */
		if (!pass->installed && database_duty(database, ROLE_LOADER)->awaited == 0 &&
			database->suspensions == 0 &&
			!pg_atomic_read_u64(&database_duty(database, ROLE_LOADER)->wanted))
			database->dbid = InvalidOid;
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	ConditionVariableBroadcast(&registry->progress);
}

void
weir_loader_main(Datum arg)
{
	const WorkerSlot *slot = worker_attach(arg);
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "weir pass", ALLOCSET_DEFAULT_SIZES);
	Pass pass = {.installed = true};

	MemoryContextSwitchTo(context);
	for (;;)
	{
		uint64 serial;
		TimestampTz now = GetCurrentTimestamp();
		TimestampTz wake_at;

		ResetLatch(MyLatch);
		if (ConfigReloadPending)
			database_request_pass(MyDatabaseId); /* a limit may have been raised */
		worker_handle_interrupts();
		if ((serial = begin_pass(&pass, now)) != 0)
		{
			pass_run(&pass);
			end_pass(&pass, serial);
			charge_for_folding(pass.folding_us);
			replay_due = pass.in_recovery ? TimestampTzPlusMilliseconds(now, REPLAY_POLL_MS) : 0;
			adviser_run_if_asked();
			MemoryContextReset(context);
			pgstat_report_activity(STATE_IDLE, NULL);
			pgstat_report_stat(false);
		}
		if (!pass.installed || slot->dismissed)
			break;
		if (serial != 0)
			continue;

		wake_at = paused_until > now ? paused_until : next_due(&pass);
		if ((WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					   wake_at ? TimestampDifferenceMilliseconds(now, wake_at) : IDLE_EXIT_MS,
					   PG_WAIT_EXTENSION) &
			 WL_TIMEOUT) &&
			wake_at == 0)
			break;
	}

	/* The launcher looks again once our slot is free. */
	if (earlier_due(pass.retry_at, pass.poll_at) != 0)
		database_request_pass(MyDatabaseId);
	else if (pass.in_recovery && pass.installed)
		duty_report(ROLE_LOADER, 0, 0,
					TimestampTzPlusMilliseconds(GetCurrentTimestamp(), REPLAY_ABSENCE_MS));
	proc_exit(0);
}
