/*
 * duty.c
 *	  How a sealer or a runner takes its work, and says how far it has come.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "workers/worker.h"

Assignment
duty_take(WorkerRole role)
{
	Assignment taken = {0};
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	if ((database = database_find(MyDatabaseId)) != NULL)
	{
		Duty *duty = database_duty(database, role);

		taken.wanted = pg_atomic_exchange_u64(&duty->wanted, 0);
		taken.is_awaited = duty->awaited > duty->completed;
	}
	taken.serial = segment_next_serial();
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return taken;
}

void
duty_report(WorkerRole role, uint64 completed, uint64 blocked, TimestampTz due)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if ((database = database_find(MyDatabaseId)) != NULL)
	{
		Duty *duty = database_duty(database, role);

		database->backoffs[role].failures = 0;
		duty->completed = Max(duty->completed, completed);
		duty->blocked = Max(duty->blocked, blocked);
		duty->due = due;
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	ConditionVariableBroadcast(&registry->progress);
}

bool
worker_sleep_until(TimestampTz due, long idle_ms)
{
	long wait_ms =
		due ? Min(TimestampDifferenceMilliseconds(GetCurrentTimestamp(), due), idle_ms) : idle_ms;

	return wait_ms == 0 ||
		   !(WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, wait_ms,
					   PG_WAIT_EXTENSION) &
			 WL_TIMEOUT) ||
		   due != 0;
}

void
worker_commit_durably(void)
{
	if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF)
		SetConfigOption("synchronous_commit", "local", PGC_SUSET, PGC_S_OVERRIDE);
}
