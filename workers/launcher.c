/*
 * launcher.c
 *	  Starts workers for the databases that ask for them, within
 *	  weir.max_workers, and takes slots back from those that idle.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/settings.h"
#include "engine/dispatch.h"
#include "shmem/tables.h"
#include "workers/worker.h"

#define RESTART_SECONDS 1
#define RETRY_POLL_MS 100

/* Slow queries leave these to a loader, a sealer and a runner, though one may always go aside. */
#define SLOTS_KEPT_FROM_SIDE_RUNNERS 3

/* One for each slot, so that we notice a worker that never started */
static BackgroundWorkerHandle **handles;

/* Databases that may have weir tables, and that no loader has seen since we started */
static List *unvisited;

/* Set while the databases must be listed: after our start, and after a promotion. */
static bool must_visit = true;

/* Something is put off, so sleep only briefly. */
static bool postponed;

void
launcher_register(void)
{
	BackgroundWorker worker;

	worker_describe(&worker, "launcher");
	worker.bgw_restart_time = RESTART_SECONDS;
	RegisterBackgroundWorker(&worker);
}

static void
list_databases(void *arg)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	HeapTuple tuple;

	MemoryContextSwitchTo(TopMemoryContext);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		if (((Form_pg_database) GETSTRUCT(tuple))->datallowconn)
			unvisited = lappend_oid(unvisited, ((Form_pg_database) GETSTRUCT(tuple))->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static void
visit_all_databases(void)
{
	ErrorData *error = worker_attempt(list_databases, NULL);

	if (error != NULL && !worker_error_passes(error))
		ReThrowError(error);
	must_visit = error != NULL;
}

/* A process without a database cannot use the catalog's indexes. */
static void
forget_if_dropped(void *arg)
{
	Oid dbid = *(Oid *) arg;
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	HeapTuple tuple;
	bool exists = false;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		exists |= database->oid == dbid && database->datconnlimit != DATCONNLIMIT_INVALID_DB;
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	if (!exists)
		database_forget(dbid);
}

/* From here to launch_workers(), LOCK_WORKERS is held. */

static void
free_unstarted(int number, const char *why)
{
	WorkerSlot *slot = &registry->workers[number];
	DatabaseEntry *database = database_find(slot->dbid);

	if (database != NULL && why != NULL)
		backoff_note_failure(database, slot->role, why);
	slot->role = ROLE_NONE;
}

static void
reap_workers(void)
{
	for (int i = 0; i < weir_max_workers; i++)
	{
		const WorkerSlot *slot = &registry->workers[i];
		pid_t pid;

		if (slot->role == ROLE_NONE || slot->pid != 0)
			continue;
		if (handles[i] == NULL)
			free_unstarted(i, NULL); /* an earlier launcher's */
		else if (GetBackgroundWorkerPid(handles[i], &pid) == BGWH_STOPPED)
			free_unstarted(i, "the worker process could not start");
	}
}

/* Asks a worker to exit once it is idle, leaving each database at least "keep" of the role. */
static bool
dismiss_one(WorkerRole role, Oid spared, int keep)
{
	for (int i = 0; i < weir_max_workers; i++)
	{
		WorkerSlot *slot = &registry->workers[i];

		if (slot->role != role || slot->dbid == spared || slot->latch == NULL ||
			workers_count(slot->dbid, role) <= keep)
			continue;
		slot->dismissed = true;
		SetLatch(slot->latch);
		return true;
	}
	return false;
}

static bool
start_worker(DatabaseEntry *database, WorkerRole role)
{
	BackgroundWorker worker;
	WorkerSlot *slot;
	int number = 0;

	while (number < weir_max_workers && registry->workers[number].role != ROLE_NONE)
		number++;
	if (number == weir_max_workers)
		return false;
	slot = &registry->workers[number];
	slot->role = role;
	slot->dbid = database->dbid;
	slot->serial = segment_next_serial();
	slot->dismissed = false;
	slot->sealing = SEALING_NOT_YET;
	slot->nclaims = 0;
	pg_atomic_write_u32(&slot->slowness, 0);
	pg_atomic_write_u64(&slot->requests, 0);
	pg_atomic_write_u64(&slot->batches, 0);

	worker_describe(&worker, role_names[role]);
	worker.bgw_main_arg = Int32GetDatum(number);
	worker.bgw_notify_pid = MyProcPid;
	memcpy(worker.bgw_extra, &slot->serial, sizeof(slot->serial));
	if (handles[number] != NULL)
		pfree(handles[number]);
	handles[number] = NULL;
	if (RegisterDynamicBackgroundWorker(&worker, &handles[number]))
		return true;

	/* Another worker will make room when it is done, so waiting for it is no failure. */
	if (role_has_duty(role) &&
		workers_count(InvalidOid, ROLE_NONE) + workers_count(InvalidOid, ROLE_SERVER) <
			weir_max_workers - 1)
		free_unstarted(number, NULL);
	else
		free_unstarted(number, "max_worker_processes leaves no room for another worker");
	return false;
}

/* When slots are short, a database with continuous queries gets one worker for both duties. */
static bool
start_for_duty(DatabaseEntry *database, WorkerRole role, TimestampTz now)
{
	if (role == ROLE_SEALER && shortage_is_on(now))
	{
		if (database->least_latency != 0 && database->backoffs[ROLE_RUNNER].failures == 0 &&
			worker_on_duty(database->dbid, ROLE_RUNNER) == NULL)
			(void) start_worker(database, ROLE_RUNNER);
		if (shortage_lend_runner(database->dbid))
			return true;
	}
	return start_worker(database, role);
}

/* Returns true if it provided one. */
static bool
provide_for_duty(DatabaseEntry *database, WorkerRole role, TimestampTz now)
{
	Duty *duty = database_duty(database, role);
	const Backoff *backoff = &database->backoffs[role];

	if (worker_on_duty(database->dbid, role) != NULL ||
		(role != ROLE_LOADER && RecoveryInProgress()))
		return false;
	if (duty->due != 0 && now >= duty->due)
	{
		pg_atomic_write_u64(&duty->wanted, ALL_WORK);
		duty->due = 0;
	}
	postponed |= duty->due != 0;
	if (pg_atomic_read_u64(&duty->wanted) == 0)
		return false;
	if (now >= backoff->retry_at && start_for_duty(database, role, now))
		return true;

	/* A tuner displaces only a server, which backends can do without.  Else it tries later. */
	if (role == ROLE_TUNER && !dismiss_one(ROLE_SERVER, InvalidOid, 0))
	{
		pg_atomic_write_u64(&duty->wanted, 0);
		if (weir_tuning_interval_ms > 0)
			duty->due = TimestampTzPlusMilliseconds(now, weir_tuning_interval_ms);
		postponed |= duty->due != 0;
		return false;
	}
	postponed = true;
	if (role != ROLE_TUNER && (now >= backoff->retry_at || backoff->failures > 0) &&
		!dismiss_one(ROLE_TUNER, InvalidOid, 0) && !dismiss_one(ROLE_LOADER, InvalidOid, 0) &&
		!dismiss_one(ROLE_SERVER, InvalidOid, 0) && !dismiss_one(ROLE_ASSISTANT, InvalidOid, 0))
		shortage_displace(now, duty_is_awaited(duty));
	return false;
}

/* Backends run fused meanwhile and ask again, so a request that cannot be met is dropped. */
static void
provide_servers(DatabaseEntry *database, TimestampTz now)
{
	if (!database->servers_wanted)
		return;
	while (now >= database->backoffs[ROLE_SERVER].retry_at &&
		   workers_count(database->dbid, ROLE_SERVER) < servers_per_database())
	{
		int have = workers_count(database->dbid, ROLE_SERVER);

		if (workers_count(InvalidOid, ROLE_SERVER) < weir_max_workers - 1 &&
			start_worker(database, ROLE_SERVER))
			continue;
		if (now >= database->backoffs[ROLE_SERVER].retry_at &&
			dismiss_one(ROLE_SERVER, database->dbid, have + 1))
		{
			postponed = true;
			return;
		}
		if (have == 0)
			(void) (dismiss_one(ROLE_LOADER, InvalidOid, 0) ||
					dismiss_one(ROLE_ASSISTANT, InvalidOid, 0));
		break;
	}
	database->servers_wanted = false;
}

/* A runner can do without them, so they get only the slots that are free. */
static void
provide_assistants(DatabaseEntry *database)
{
	while (database->assistants_wanted > 0 && start_worker(database, ROLE_ASSISTANT))
		database->assistants_wanted--;
	database->assistants_wanted = 0;
}

/* Starts a new runner for the queries that a slow step holds up, if a slot is free. */
static void
relieve(WorkerSlot *slot, TimestampTz now)
{
	DatabaseEntry *database = database_find(slot->dbid);

	if (database == NULL || database->suspensions > 0)
		return;
	shortage_recall_slow_runner(slot, database);
	if (!(pg_atomic_read_u32(&slot->slowness) & STEP_HOLDS_UP_QUERIES) ||
		slot->sealing == SEALING_NOW || !weir_enable_side_runners)
		return;
	postponed = true;
	if (workers_count(InvalidOid, ROLE_SIDE_RUNNER) >=
			Max(weir_max_workers - SLOTS_KEPT_FROM_SIDE_RUNNERS, 1) ||
		now < database->backoffs[ROLE_RUNNER].retry_at || !start_worker(database, ROLE_RUNNER))
		return;
	slot->role = ROLE_SIDE_RUNNER;
	slot->completed = 0;
	(void) duty_add_work(database, ROLE_RUNNER, ALL_WORK);
}

/*
 * For the duties that a session waits for, or for the others.  Returns a database whose worker has
 * failed, in case it was dropped.
 */
static Oid
provide_for_duties(TimestampTz now, bool awaited)
{
	/* Duties take turns at being first, so that none starves when slots are few. */
	static int next_turns[2];
	int first_turn = next_turns[awaited];
	Oid suspect = InvalidOid;

	for (int turn = first_turn; turn < first_turn + DUTIES * MAX_DATABASES; turn++)
	{
		DatabaseEntry *database = &registry->databases[turn / DUTIES % MAX_DATABASES];
		WorkerRole role = ROLE_LOADER + turn % DUTIES;

		if (!OidIsValid(database->dbid) || database->suspensions > 0)
			continue;
		if (database->backoffs[role].failures > 0 && now >= database->backoffs[role].retry_at)
			suspect = database->dbid;
		if ((!awaited || duty_is_awaited(database_duty(database, role))) &&
			provide_for_duty(database, role, now))
			next_turns[awaited] = (turn + 1) % (DUTIES * MAX_DATABASES);
	}
	return suspect;
}

/* Returns what provide_for_duties() does. */
static Oid
launch_workers(void)
{
	TimestampTz now = GetCurrentTimestamp();
	Oid suspect;

	reap_workers();
	if (unvisited != NIL && workers_count(InvalidOid, ROLE_NONE) > 0 &&
		database_enter(llast_oid(unvisited)) != NULL)
	{
		unvisited = list_delete_last(unvisited);
		SetLatch(MyLatch);
	}
	(void) provide_for_duties(now, true);
	suspect = provide_for_duties(now, false);
	for (int i = 0; i < weir_max_workers; i++)
	{
		if (registry->workers[i].role == ROLE_RUNNER)
			relieve(&registry->workers[i], now);
	}
	for (int i = 0; i < MAX_DATABASES; i++)
	{
		if (!OidIsValid(registry->databases[i].dbid) || registry->databases[i].suspensions > 0)
			continue;
		provide_servers(&registry->databases[i], now);
		provide_assistants(&registry->databases[i]);
	}
	if (unvisited != NIL && workers_count(InvalidOid, ROLE_NONE) == 0 &&
		!dismiss_one(ROLE_LOADER, InvalidOid, 0) && !dismiss_one(ROLE_ASSISTANT, InvalidOid, 0))
		shortage_displace(now, true);
	return suspect;
}

static void
sign_out(int code, Datum arg)
{
	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	registry->launcher_pid = 0;
	registry->launcher_latch = NULL;
	LWLockRelease(segment_lock(LOCK_WORKERS));
}

static void
sign_in(void)
{
	on_shmem_exit(sign_out, (Datum) 0);
	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	registry->launcher_pid = MyProcPid;
	registry->launcher_latch = MyLatch;
	registry->launcher_started = GetCurrentTimestamp();
	LWLockRelease(segment_lock(LOCK_WORKERS));
}

void
weir_launcher_main(Datum arg)
{
	ErrorData *error;
	bool in_recovery;

	/* pg_upgrade must have the databases to itself. */
	if (IsBinaryUpgrade)
		proc_exit(0);
	worker_handle_signals();
	worker_connect(InvalidOid);
	MemoryContextSwitchTo(TopMemoryContext);
	handles = palloc0(sizeof(BackgroundWorkerHandle *) * weir_max_workers);

	/* On a primary, this covers the transactions that were prepared before the server started. */
	if ((in_recovery = RecoveryInProgress()))
		registry->was_standby = true;
	else
		tables_raise_horizon(ReadNextFullTransactionId());
	sign_in();

	for (;;)
	{
		long advice_ms;
		Oid suspect;

		ResetLatch(MyLatch);
		worker_handle_interrupts();
		if (in_recovery && !RecoveryInProgress())
		{
			in_recovery = false;
			must_visit = true;
		}
		if (must_visit)
			visit_all_databases();
		postponed = in_recovery || must_visit;
		advice_ms = adviser_schedule();
		LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
		suspect = launch_workers();
		LWLockRelease(segment_lock(LOCK_WORKERS));
		ConditionVariableBroadcast(&registry->progress);
		if (OidIsValid(suspect) && (error = worker_attempt(forget_if_dropped, &suspect)) != NULL)
			ReThrowError(error);
		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH |
							 (postponed || advice_ms >= 0 ? WL_TIMEOUT : 0),
						 postponed ? RETRY_POLL_MS : advice_ms, PG_WAIT_EXTENSION);
	}
}
