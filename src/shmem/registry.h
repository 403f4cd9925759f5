/*
 * registry.h
 *	  The databases that have work for weir, and the workers that do it.
 *
 * Backends ask for things here, and the launcher starts a worker when none is
 * there to hear.  Loaders, sealers and runners work in passes, each of which catches up
 * with all that had been committed when it began.
 *
 * LOCK_WORKERS guards all but the atomics and the rings.
 */
#ifndef WEIR_REGISTRY_H
#define WEIR_REGISTRY_H

#include "datatype/timestamp.h"
#include "storage/condition_variable.h"
#include "storage/dsm_impl.h"

#include "shmem/queries.h"
#include "shmem/ring.h"
#include "shmem/segment.h"

#define MAX_DATABASES 256

typedef enum WorkerRole
{
	ROLE_NONE,
	ROLE_LOADER,
	ROLE_SEALER,
	ROLE_RUNNER,
	ROLE_TUNER,
	ROLE_SERVER,
	ROLE_ASSISTANT,
	ROLE_SIDE_RUNNER, /* was the runner, and keeps one slow query: see workers/runner_claims.c */
	WORKER_ROLES
} WorkerRole;

/* What a runner says of the step that it is in */
#define STEP_IS_SLOW 0x1
#define STEP_HOLDS_UP_QUERIES 0x2

/* Whether a runner does the sealer's work.  What it knows of streams is stale once it stops. */
typedef enum Sealing
{
	SEALING_NOT_YET,
	SEALING_NOW,
	SEALING_NO_MORE
} Sealing;

typedef struct WorkerSlot
{
	WorkerRole role;
	Oid dbid;
	uint64 serial; /* tells this use of the slot from the next */
	int pid;	   /* 0 until the worker has started */
	Latch *latch;
	TimestampTz started;
	bool dismissed; /* asked to exit, so that the slot can serve another */

	/* Of a runner */
	Sealing sealing; /* it stops only during a step */
	pg_atomic_uint32 slowness;
	int nclaims;
	Oid claims[MAX_QUERIES]; /* anchors */

	/* Of a side runner: its own part of the duty */
	pg_atomic_uint64 wanted;
	uint64 completed;

	pg_atomic_uint64 requests;
	pg_atomic_uint64 batches;
	Ring ring;
} WorkerSlot;

/* Delays the next start of a worker that failed, or could not be started */
typedef struct Backoff
{
	int failures; /* in a row */
	TimestampTz retry_at;
	char error[REASON_BYTES];
	bool has_run; /* the error is the worker's own, and not the launcher's failure to start it */
} Backoff;

/* What is asked of a loader, a sealer, a runner or a tuner, and how far it has come */
typedef struct Duty
{
	pg_atomic_uint64
		wanted;		  /* asked for since the last pass began: a mask of streams, or ALL_WORK */
	uint64 awaited;	  /* serial taken by the latest backend to wait */
	uint64 completed; /* serial at the start of the last complete pass */
	uint64 blocked;	  /* likewise, of the last pass held up by a lock */
	TimestampTz due;  /* when the work of a worker that has left must be taken up, or 0 */

	/* With side runners, "completed" is the least of theirs and the main runner's. */
	uint64 main_completed;
	uint64 handed_back; /* serial taken when one last gave up a query */
} Duty;

typedef struct RingFile
{
	Oid dbid;
	Oid relid;
	Oid file_number;
} RingFile;

typedef struct RingPosition
{
	RingFile file;
	uint64 page;
	Size offset;
} RingPosition;

/* How far a standby has read a database's announcements (storage/replay.h); at first all zeros */
typedef struct ReplayProgress
{
	RingPosition position;
	uint64 completions; /* the server's count of ended transactions, just before that reading */
	TimestampTz time;
} ReplayProgress;

/* Beside the bits of stream_mask().  DDL asks only for a look at what it has changed. */
#define CATALOG_WORK (UINT64CONST(1) << 63)
#define ALL_WORK (~CATALOG_WORK)

#define DUTIES (ROLE_SERVER - ROLE_LOADER)

typedef struct DatabaseEntry
{
	Oid dbid; /* InvalidOid when unused */
	Duty duties[DUTIES];
	int64 least_latency;	 /* of its continuous queries, in microseconds, or 0 */
	TimestampTz eager_until; /* a consumer waits for rows, so ticks should not */
	bool advice_wanted;		 /* of the loader, for weir.auto_accelerate */
	bool servers_wanted;
	int assistants_wanted;
	int crew_runner; /* the pid of the one runner that may have assistants, or 0 */
	dsm_handle crew; /* where they find it */
	int suspensions; /* transactions that need the database to themselves */
	Backoff backoffs[WORKER_ROLES];
	ReplayProgress replay;
} DatabaseEntry;

typedef struct Registry
{
	int launcher_pid;
	Latch *launcher_latch;
	TimestampTz launcher_started;
	TimestampTz queued_at;		/* when a database last had to wait for its turn */
	bool was_standby;			/* set before any loader starts, and read without the lock */
	ConditionVariable progress; /* a pass ended, or a worker came or went */
	DatabaseEntry databases[MAX_DATABASES];
	WorkerSlot workers[FLEXIBLE_ARRAY_MEMBER]; /* weir.max_workers of them */
} Registry;

extern Registry *registry;
extern const char *const role_names[WORKER_ROLES];

extern void registry_shmem_init(void);

/* These need LOCK_WORKERS.  database_enter() needs it exclusively, and may return NULL. */
extern DatabaseEntry *database_find(Oid dbid);
extern DatabaseEntry *database_enter(Oid dbid);
extern int workers_count(Oid dbid, WorkerRole role);
extern WorkerSlot *worker_on_duty(Oid dbid, WorkerRole role); /* or NULL */
extern void backoff_note_failure(DatabaseEntry *database, WorkerRole role, const char *error);

/* A worker acts for all roles, so its error can quote any row of the database. */
extern const char *backoff_error(const Backoff *backoff, bool reads_everything);
extern void launcher_wake(void);
extern void worker_wake(Oid dbid, WorkerRole role);

/* Asks for the work, and wakes any side runners.  Returns false if other work was waiting. */
extern bool duty_add_work(DatabaseEntry *database, WorkerRole role, uint64 work);
extern void worker_terminate(WorkerSlot *worker);

/* None of these waits or fails, so they may be called during commit. */
extern void database_request(Oid dbid, WorkerRole role, uint64 work);
extern void database_request_pass(Oid dbid);
extern void database_request_tick(Oid dbid, uint64 streams);
extern void database_resume(Oid dbid);
extern void loader_cancel_step(void);

/* The first returns false if this database has no entry. */
extern bool database_get_replay(ReplayProgress *progress);
extern void database_set_replay(const ReplayProgress *progress);

/* Stops the database's workers, and keeps them away until database_resume() */
extern bool database_suspend(Oid dbid);

/* Asks for serving workers.  Returns false if none can be expected soon. */
extern bool database_request_servers(void);
extern bool database_awaits_servers(void);

/* Has the sealer tick without delay for a while, because a consumer is waiting */
extern void database_expect_rows(void);
extern void database_set_latency(int64 least_latency);

/* await.c */

/*
 * Waits for a pass of the worker that begins after the call.  A deadline of 0 is
 * none.  "holds_lock" says that a blocked pass may be waiting for the caller.
 */
extern void database_await_pass(WorkerRole role, TimestampTz deadline, bool holds_lock);

/*
 * Waits for a tick of those streams, but gives up without an error at the deadline or if the sealer
 * is held up.  Returns true if a lock held it up.
 */
extern bool database_hurry_tick(uint64 streams, TimestampTz deadline);

/* Gives the workers of a suspended database a few seconds to exit. */
extern void database_await_vacancy(Oid dbid);

/* Does another session wait for a lock that this one holds?  This reads the whole lock table. */
extern bool anyone_waits_for_us(void);

/* Raises an error if the worker keeps failing, or cannot be started */
extern void database_require_worker(WorkerRole role);

static inline bool
role_has_duty(WorkerRole role)
{
	return role < ROLE_SERVER;
}

static inline Duty *
database_duty(DatabaseEntry *database, WorkerRole role)
{
	return &database->duties[role - ROLE_LOADER];
}

static inline bool
duty_is_awaited(const Duty *duty)
{
	return duty->awaited > duty->completed;
}

static inline uint64
stream_mask(Oid relid)
{
	return UINT64CONST(1) << relid % 61;
}

#endif
