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

#include "catalog/settings.h"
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

		taken.wanted = pg_atomic_exchange_u64(
			my_slot->role == ROLE_SIDE_RUNNER ? &my_slot->wanted : &duty->wanted, 0);
		taken.is_awaited = duty_is_awaited(duty);
	}
	taken.serial = segment_next_serial();
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return taken;
}

/* The main runner's passes cover a query that was handed back only if they began after that. */
static uint64
completed_by_all(const Duty *duty, WorkerRole role)
{
	uint64 completed = duty->main_completed > duty->handed_back ? duty->main_completed : 0;

	for (int i = 0; role == ROLE_RUNNER && i < weir_max_workers; i++)
	{
		const WorkerSlot *slot = &registry->workers[i];

		if (slot->role == ROLE_SIDE_RUNNER && slot->dbid == MyDatabaseId)
			completed = Min(completed, slot->completed);
	}
	return completed;
}

void
duty_report(WorkerRole role, uint64 completed, uint64 blocked, TimestampTz due)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if ((database = database_find(MyDatabaseId)) != NULL)
	{
		Duty *duty = database_duty(database, role);

		if (my_slot->role == ROLE_SIDE_RUNNER)
			my_slot->completed = Max(my_slot->completed, completed);
		else
		{
			database->backoffs[role].failures = 0;
			duty->main_completed = Max(duty->main_completed, completed);
			duty->due = due;
		}
		duty->completed = Max(duty->completed, completed_by_all(duty, role));
		duty->blocked = Max(duty->blocked, blocked);
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	ConditionVariableBroadcast(&registry->progress);
}

void
duty_hand_back(void)
{
	DatabaseEntry *database = database_find(my_slot->dbid);

	if (database == NULL)
		return;
	database_duty(database, ROLE_RUNNER)->handed_back = segment_next_serial();
	(void) duty_add_work(database, ROLE_RUNNER, CATALOG_WORK);
	worker_wake(my_slot->dbid, ROLE_RUNNER);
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
