/*
 * worker.c
 *	  A worker's start and end, and its way of surviving errors.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/confine.h"
#include "workers/worker.h"

/*
 * A worker must not take on what the server's, a database's or a role's defaults meant for
 * sessions.  Limits on resources, and what says how a value is read or written, still apply.
 */
static const char *const fixed_settings[][2] = {{"default_transaction_isolation", "read committed"},
												{"default_transaction_read_only", "off"},
												{"default_transaction_deferrable", "off"},
												{"session_replication_role", "origin"},
												{"search_path", "pg_catalog"},
												{"row_security", "on"},
												{"restrict_nonsystem_relation_kind", ""},
												{"exit_on_error", "off"},
												{"jit", "off"},
												{"weir.placement", "fused"},
												{"weir.require", "off"},
												{"weir.max_staleness", "0"},
												{"statement_timeout", "0"},
												{"transaction_timeout", "0"}};

WorkerSlot *my_slot;

static emit_log_hook_type next_emit_log;
static BuildStatus last_error;

void
worker_describe(BackgroundWorker *worker, const char *role)
{
	memset(worker, 0, sizeof(BackgroundWorker));
	worker->bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	worker->bgw_start_time = BgWorkerStart_ConsistentState;
	worker->bgw_restart_time = BGW_NEVER_RESTART;
	strlcpy(worker->bgw_library_name, "weir", sizeof(worker->bgw_library_name));
	snprintf(worker->bgw_function_name, BGW_MAXLEN, "weir_%s_main", role);
	snprintf(worker->bgw_name, BGW_MAXLEN, "weir %s", role);
	snprintf(worker->bgw_type, BGW_MAXLEN, "weir %s", role);
}

void
worker_handle_signals(void)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);

	/* There is no statement to cancel, but lock_timeout arrives this way. */
	pqsignal(SIGINT, StatementCancelHandler);
	BackgroundWorkerUnblockSignals();
}

void
worker_handle_interrupts(void)
{
	/* A cancel that finds a worker idle has nothing to act on. */
	QueryCancelPending = false;
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

/* Being told to stop is no failure. */
static void
remember_error(ErrorData *error)
{
	if (error->elevel >= ERROR && error->sqlerrcode != ERRCODE_ADMIN_SHUTDOWN)
		build_status_set(&last_error, BUILD_INVALID, error->message);
	if (next_emit_log)
		next_emit_log(error);
}

static void
leave_slot(int code, Datum arg)
{
	WorkerSlot *slot = (WorkerSlot *) DatumGetPointer(arg);
	DatabaseEntry *database;

	ring_close(&slot->ring);
	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	database = database_find(slot->dbid);
	if (database != NULL && code != 0)
	{
		if (role_has_duty(slot->role))
			pg_atomic_write_u64(&database_duty(database, slot->role)->wanted, ALL_WORK);
		if (slot->sealing == SEALING_NOW)
			(void) duty_add_work(database, ROLE_SEALER, ALL_WORK);
		if (last_error.state == BUILD_INVALID && !slot->dismissed)
			backoff_note_failure(database,
								 slot->role == ROLE_SIDE_RUNNER ? ROLE_RUNNER : slot->role,
								 last_error.reason);
	}
	if (slot->role == ROLE_SIDE_RUNNER)
		duty_hand_back();
	slot->role = ROLE_NONE;
	slot->pid = 0;
	slot->latch = NULL;
	launcher_wake();
	LWLockRelease(segment_lock(LOCK_WORKERS));
	ConditionVariableBroadcast(&registry->progress);
}

/* Not every version has every setting. */
static void
fix_setting(const char *name, const char *value)
{
	if (GetConfigOption(name, true, false) != NULL)
		SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

void
worker_connect(Oid dbid)
{
	/* First, since connecting runs a transaction, which a timeout could end. */
	for (size_t i = 0; i < lengthof(fixed_settings); i++)
		fix_setting(fixed_settings[i][0], fixed_settings[i][1]);
	BackgroundWorkerInitializeConnectionByOid(dbid, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);

	/* A database's owner can make any role of its own the default. */
	SetSessionAuthorization(BOOTSTRAP_SUPERUSERID, true);
	fix_setting("role", "none");

	/* Types' send functions convert text to it, and aggregates' states are saved with those. */
	fix_setting("client_encoding", GetDatabaseEncodingName());
}

WorkerSlot *
worker_attach(Datum arg)
{
	WorkerSlot *slot = &registry->workers[DatumGetInt32(arg)];
	uint64 serial;
	bool ours;

	next_emit_log = emit_log_hook;
	emit_log_hook = remember_error;
	memcpy(&serial, MyBgworkerEntry->bgw_extra, sizeof(serial));

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	ours = slot->role != ROLE_NONE && slot->serial == serial;
	if (ours)
	{
		my_slot = slot;
		on_shmem_exit(leave_slot, PointerGetDatum(slot));
		slot->pid = MyProcPid;
		slot->latch = MyLatch;
		slot->started = GetCurrentTimestamp();
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	if (!ours || slot->dismissed)
		proc_exit(0);

	worker_handle_signals();
	worker_connect(slot->dbid);
	fix_setting("lock_timeout", "10ms");
	return slot;
}

static void
begin_transaction(void)
{
	MemoryContext context = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(context);
}

static void
end_transaction(void)
{
	MemoryContext context = CurrentMemoryContext;
	Oid temporary_schema;
	Oid toast_schema;

	GetTempNamespaceState(&temporary_schema, &toast_schema);
	if (OidIsValid(temporary_schema))
		refuse_temporary_objects();
	SetUserIdAndSecContext(GetOuterUserId(), 0);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}

void
worker_restart_transaction(void)
{
	end_transaction();
	begin_transaction();
}

ErrorData *
worker_attempt(void (*step)(void *arg), void *arg)
{
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext inner = AllocSetContextCreate(outer, "weir step", ALLOCSET_DEFAULT_SIZES);
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		MemoryContextSwitchTo(inner);
		begin_transaction();
		step(arg);
		turn_stop(NULL);
		end_transaction();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(outer);
		error = CopyErrorData();
		FlushErrorState();
		turn_stop(error);
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(inner);

	/* A user's function may have taken a session's advisory lock, which no one could let go. */
	LockReleaseSession(USER_LOCKMETHOD);
	return error;
}

bool
worker_error_passes(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
		   error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
		   error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED ||
		   (error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE && registry->was_standby);
}
