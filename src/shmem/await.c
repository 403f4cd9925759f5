/*
 * await.c
 *	  How a backend waits for a worker's pass, and when it gives up.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/privileges.h"
#include "catalog/settings.h"
#include "shmem/registry.h"

/* weir.sync() gives up on a worker that has failed this often in a row. */
#define HOPELESS_FAILURES 5
#define RECHECK_MS 1000

/* As long as PostgreSQL waits for the other processes in a database */
#define VACANCY_MS 5000

/* A backend's wait for a pass */
typedef struct Ticket
{
	WorkerRole role;
	uint64 work;
	uint64 serial;

	/* As last seen */
	bool has_entry;
	bool completed;
	bool blocked;
	Backoff backoff;
} Ticket;

/* Registers the ticket with the worker, and updates it with the worker's progress */
static void
present_ticket(Ticket *ticket)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if (ticket->serial == 0)
		ticket->serial = segment_next_serial();
	database = database_enter(MyDatabaseId);
	if ((ticket->has_entry = database != NULL))
	{
		Duty *duty = database_duty(database, ticket->role);

		if (duty->awaited < ticket->serial)
		{
			duty->awaited = ticket->serial;
			(void) duty_add_work(database, ticket->role, ticket->work);
			worker_wake(MyDatabaseId, ticket->role);
		}
		ticket->completed = duty->completed > ticket->serial;
		ticket->blocked = duty->blocked > ticket->serial;
		ticket->backoff = database->backoffs[ticket->role];
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
}

static bool
is_held_against(const LockInstanceData *held, const LockInstanceData *wanted)
{
	return memcmp(&held->locktag, &wanted->locktag, sizeof(LOCKTAG)) == 0 &&
		   (held->holdMask &
			GetLockTagsMethodTable(&wanted->locktag)->conflictTab[wanted->waitLockMode]);
}

static bool
waits_for(const LockData *all, const LockInstanceData *wanted, int pid)
{
	for (int i = 0; wanted->waitLockMode != NoLock && i < all->nelements; i++)
	{
		if (all->locks[i].pid == pid && is_held_against(&all->locks[i], wanted))
			return true;
	}
	return false;
}

static bool
is_waited_for(const LockData *all, int pid)
{
	for (int i = 0; i < all->nelements; i++)
	{
		if (waits_for(all, &all->locks[i], pid))
			return true;
	}
	return false;
}

/*
 * CREATE INDEX CONCURRENTLY and its kin wait for every older transaction, but with locks too weak
 * to stop the loader, unless another session queues behind them.
 */
static bool
has_waiter(bool count_concurrent_ddl)
{
	LockData *all = GetLockStatusData();
	bool found = false;

	for (int i = 0; !found && i < all->nelements; i++)
	{
		const LockInstanceData *wanted = &all->locks[i];

		found =
			waits_for(all, wanted, MyProcPid) &&
			(count_concurrent_ddl || wanted->locktag.locktag_type != LOCKTAG_VIRTUALTRANSACTION ||
			 is_waited_for(all, wanted->pid));
	}
	pfree(all->locks);
	pfree(all);
	return found;
}

bool
anyone_waits_for_us(void)
{
	return has_waiter(true);
}

/* What blocks the worker may be waiting for us, in a cycle that PostgreSQL cannot see. */
static void
check_for_deadlock(const Ticket *ticket, TimestampTz started)
{
	if (ticket->blocked &&
		TimestampDifferenceExceeds(started, GetCurrentTimestamp(), DeadlockTimeout) &&
		has_waiter(ticket->role != ROLE_LOADER))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot wait for the %s while another session waits for this transaction",
					   role_names[ticket->role]),
				errhint("Commit the transaction, then call weir.sync."));
}

static void
check_pass_can_end(const Ticket *ticket, bool holds_lock)
{
	if (!ticket->has_entry)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("weir is in use in too many databases"),
				errhint("It serves at most %d databases of a server.", MAX_DATABASES));
	if (ticket->backoff.failures >= HOPELESS_FAILURES)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("weir cannot run a %s for this database", role_names[ticket->role]),
				errdetail("The last attempt ended with: %s.",
						  backoff_error(&ticket->backoff, may_read_everything())),
				errhint("Check max_worker_processes and the server log."));

	/* The deadlock detector cannot see this wait. */
	if (ticket->blocked && holds_lock)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot wait for the %s while holding an exclusive lock",
					   role_names[ticket->role]),
				errhint("Commit the transaction, then call weir.sync."));
}

/* Returns false if the deadline has passed. */
static bool
sleep_for_progress(TimestampTz deadline)
{
	long wait_ms = RECHECK_MS;

	if (deadline != 0)
		wait_ms = Min(wait_ms, TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline));
	if (wait_ms > 0)
		(void) ConditionVariableTimedSleep(&registry->progress, wait_ms, PG_WAIT_EXTENSION);
	return wait_ms > 0;
}

void
database_await_pass(WorkerRole role, TimestampTz deadline, bool holds_lock)
{
	Ticket ticket = {.role = role, .work = ALL_WORK};
	TimestampTz started = GetCurrentTimestamp();

	ConditionVariablePrepareToSleep(&registry->progress);
	for (present_ticket(&ticket); !ticket.completed; present_ticket(&ticket))
	{
		check_pass_can_end(&ticket, holds_lock);
		check_for_deadlock(&ticket, started);
		if (!sleep_for_progress(deadline))
			ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
					errmsg("timed out waiting for weir to catch up"),
					errhint("The views weir.tables, weir.statements and weir.streams show what is "
							"pending."));
	}
	ConditionVariableCancelSleep();
}

bool
database_hurry_tick(uint64 streams, TimestampTz deadline)
{
	Ticket ticket = {.role = ROLE_SEALER, .work = streams};

	ConditionVariablePrepareToSleep(&registry->progress);
	do
		present_ticket(&ticket);
	while (ticket.has_entry && !ticket.completed && !ticket.blocked &&
		   ticket.backoff.failures < HOPELESS_FAILURES && sleep_for_progress(deadline));
	ConditionVariableCancelSleep();
	return ticket.blocked && !ticket.completed;
}

void
database_require_worker(WorkerRole role)
{
	Ticket ticket = {.role = role, .has_entry = true};
	const DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	if ((database = database_find(MyDatabaseId)) != NULL)
		ticket.backoff = database->backoffs[role];
	LWLockRelease(segment_lock(LOCK_WORKERS));
	check_pass_can_end(&ticket, false);
}

/* A worker gives up its slot after it has left the database.  One without a pid will not enter. */
static bool
has_running_workers(Oid dbid)
{
	bool found = false;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	for (int i = 0; i < weir_max_workers; i++)
		found |= registry->workers[i].dbid == dbid && registry->workers[i].pid != 0;
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return found;
}

void
database_await_vacancy(Oid dbid)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), VACANCY_MS);
	long left_ms;

	ConditionVariablePrepareToSleep(&registry->progress);
	while (has_running_workers(dbid) &&
		   (left_ms = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline)) > 0)
		(void) ConditionVariableTimedSleep(&registry->progress, left_ms, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
}
