/*
 * registry.c
 *	  The backends' side of the worker registry.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "catalog/privileges.h"
#include "catalog/settings.h"
#include "shmem/registry.h"

#define EAGER_MS 1000

#define FIRST_RETRY_MS 100
#define LAST_RETRY_MS 30000

Registry *registry;
const char *const role_names[WORKER_ROLES] = {
	[ROLE_LOADER] = "loader",	  [ROLE_SEALER] = "sealer", [ROLE_RUNNER] = "runner",
	[ROLE_TUNER] = "tuner",		  [ROLE_SERVER] = "server", [ROLE_ASSISTANT] = "assistant",
	[ROLE_SIDE_RUNNER] = "runner"};

void
registry_shmem_init(void)
{
	Size size = offsetof(Registry, workers) + mul_size(weir_max_workers, sizeof(WorkerSlot));
	bool is_new;

	registry = segment_allocate("weir registry", size, &is_new);
	if (!is_new)
		return;
	memset(registry, 0, size);
	ConditionVariableInit(&registry->progress);

	for (int i = 0; i < weir_max_workers; i++)
	{
		pg_atomic_init_u32(&registry->workers[i].slowness, 0);
		pg_atomic_init_u64(&registry->workers[i].wanted, 0);
		pg_atomic_init_u64(&registry->workers[i].requests, 0);
		pg_atomic_init_u64(&registry->workers[i].batches, 0);
		ring_init(&registry->workers[i].ring);
	}
}

DatabaseEntry *
database_find(Oid dbid)
{
	for (int i = 0; i < MAX_DATABASES; i++)
	{
		if (registry->databases[i].dbid == dbid)
			return &registry->databases[i];
	}
	return NULL;
}

DatabaseEntry *
database_enter(Oid dbid)
{
	DatabaseEntry *database = database_find(dbid);

	if (database == NULL && (database = database_find(InvalidOid)) != NULL)
	{
		memset(database, 0, sizeof(DatabaseEntry));
		for (int role = ROLE_LOADER; role < ROLE_SERVER; role++)
			pg_atomic_init_u64(&database_duty(database, role)->wanted,
							   role == ROLE_LOADER ? ALL_WORK : 0);
		database->dbid = dbid;
	}
	return database;
}

int
workers_count(Oid dbid, WorkerRole role)
{
	int count = 0;

	for (int i = 0; i < weir_max_workers; i++)
	{
		const WorkerSlot *worker = &registry->workers[i];

		count += worker->role == role && (worker->dbid == dbid || !OidIsValid(dbid));
	}
	return count;
}

void
backoff_note_failure(DatabaseEntry *database, WorkerRole role, const char *error)
{
	Backoff *backoff = &database->backoffs[role];
	int64 delay_ms = Min(FIRST_RETRY_MS << Min(backoff->failures, 16), LAST_RETRY_MS);

	backoff->failures++;
	backoff->retry_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), delay_ms);
	strlcpy(backoff->error, error, sizeof(backoff->error));
	backoff->has_run = MyProcPid != registry->launcher_pid;
}

const char *
backoff_error(const Backoff *backoff, bool reads_everything)
{
	return shown_error(backoff->error, reads_everything || !backoff->has_run);
}

/* A signal handler calls this without the lock. */
void
launcher_wake(void)
{
	Latch *latch = *(Latch *volatile *) &registry->launcher_latch;

	if (latch != NULL)
		SetLatch(latch);
}

/* A worker clears its pid under the lock, so the pid is still its own. */
void
worker_terminate(WorkerSlot *worker)
{
	worker->dismissed = true;
	if (worker->pid != 0)
		(void) kill(worker->pid, SIGTERM);
}

WorkerSlot *
worker_on_duty(Oid dbid, WorkerRole role)
{
	for (WorkerSlot *slot = registry->workers; slot < registry->workers + weir_max_workers; slot++)
	{
		if (slot->dbid == dbid &&
			(slot->role == role ||
			 (role == ROLE_SEALER && slot->role == ROLE_RUNNER && slot->sealing == SEALING_NOW)))
			return slot;
	}
	return NULL;
}

void
worker_wake(Oid dbid, WorkerRole role)
{
	const WorkerSlot *worker = worker_on_duty(dbid, role);

	if (worker != NULL && worker->latch != NULL)
		SetLatch(worker->latch);
	else
		launcher_wake();
}

bool
duty_add_work(DatabaseEntry *database, WorkerRole role, uint64 work)
{
	for (int i = 0; role == ROLE_RUNNER && i < weir_max_workers; i++)
	{
		WorkerSlot *worker = &registry->workers[i];

		if (worker->role == ROLE_SIDE_RUNNER && worker->dbid == database->dbid &&
			pg_atomic_fetch_or_u64(&worker->wanted, work) == 0)
			SetLatch(worker->latch);
	}
	return pg_atomic_fetch_or_u64(&database_duty(database, role)->wanted, work) == 0;
}

/* Wakes the worker only if no work was wanted before, which saves most commits a system call. */
static bool
request_work(Oid dbid, WorkerRole role, uint64 work, LWLockMode mode)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), mode);
	database = mode == LW_SHARED ? database_find(dbid) : database_enter(dbid);
	if (database != NULL && (duty_add_work(database, role, work) || mode == LW_EXCLUSIVE))
		worker_wake(dbid, role);
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return database != NULL;
}

/*
 * A busy database's commits nearly always find their work wanted already, and then write to nothing
 * shared.  The worker has yet to take that request, so it will see what we did before the barrier.
 */
static bool
is_requested(Oid dbid, WorkerRole role, uint64 work)
{
	DatabaseEntry *database;
	uint64 wanted;

	pg_memory_barrier();
	if ((database = database_find(dbid)) == NULL)
		return false;
	pg_read_barrier();
	wanted = pg_atomic_read_u64(&database_duty(database, role)->wanted);
	pg_read_barrier();
	return (wanted & work) == work && database->dbid == dbid;
}

void
database_request(Oid dbid, WorkerRole role, uint64 work)
{
	if (!request_work(dbid, role, work, LW_SHARED))
		(void) request_work(dbid, role, work, LW_EXCLUSIVE);
}

void
database_request_pass(Oid dbid)
{
	database_request(dbid, ROLE_LOADER, ALL_WORK);
}

void
database_request_tick(Oid dbid, uint64 streams)
{
	if (!is_requested(dbid, ROLE_SEALER, streams))
		database_request(dbid, ROLE_SEALER, streams);
}

/* The loader tries the step again later, if there is still a reason to. */
void
loader_cancel_step(void)
{
	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	for (int i = 0; i < weir_max_workers; i++)
	{
		const WorkerSlot *worker = &registry->workers[i];

		if (worker->role == ROLE_LOADER && worker->dbid == MyDatabaseId && worker->pid != 0)
			(void) kill(worker->pid, SIGINT);
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
}

bool
database_request_servers(void)
{
	DatabaseEntry *database;
	bool expected = false;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	database = database_enter(MyDatabaseId);
	if (database != NULL && weir_max_workers > 1)
	{
		expected = database->suspensions == 0 && registry->launcher_latch != NULL;
		if (!database->servers_wanted)
			launcher_wake();
		database->servers_wanted = true;
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return expected;
}

/* Is the request still with the launcher, or a worker that it started not yet ready? */
bool
database_awaits_servers(void)
{
	const DatabaseEntry *database;
	bool awaits;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	database = database_find(MyDatabaseId);
	awaits = database != NULL && database->servers_wanted;
	for (int i = 0; i < weir_max_workers; i++)
	{
		WorkerSlot *worker = &registry->workers[i];

		awaits |= worker->role == ROLE_SERVER && worker->dbid == MyDatabaseId &&
				  pg_atomic_read_u32(&worker->ring.dbid) != MyDatabaseId;
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return awaits;
}

bool
database_get_replay(ReplayProgress *progress)
{
	const DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	if ((database = database_find(MyDatabaseId)) != NULL)
		*progress = database->replay;
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return database != NULL;
}

void
database_set_replay(const ReplayProgress *progress)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if ((database = database_find(MyDatabaseId)) != NULL)
		database->replay = *progress;
	LWLockRelease(segment_lock(LOCK_WORKERS));
}

bool
database_suspend(Oid dbid)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	database = database_enter(dbid);
	if (database != NULL)
		database->suspensions++;
	for (int i = 0; i < weir_max_workers; i++)
	{
		if (registry->workers[i].role != ROLE_NONE && registry->workers[i].dbid == dbid)
			worker_terminate(&registry->workers[i]);
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return database != NULL;
}

void
database_resume(Oid dbid)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	database = database_find(dbid);
	if (database != NULL && database->suspensions > 0)
		database->suspensions--;
	launcher_wake();
	LWLockRelease(segment_lock(LOCK_WORKERS));
}

void
database_expect_rows(void)
{
	TimestampTz now = GetCurrentTimestamp();
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if ((database = database_find(MyDatabaseId)) != NULL)
	{
		if (database->eager_until < now &&
			pg_atomic_read_u64(&database_duty(database, ROLE_SEALER)->wanted) != 0)
			worker_wake(MyDatabaseId, ROLE_SEALER);
		database->eager_until = TimestampTzPlusMilliseconds(now, EAGER_MS);
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
}

void
database_set_latency(int64 least_latency)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if ((database = database_find(MyDatabaseId)) != NULL)
		database->least_latency = least_latency;
	LWLockRelease(segment_lock(LOCK_WORKERS));
}
