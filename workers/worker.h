/*
 * worker.h
 *	  What the launcher and its workers share.
 */
#ifndef WEIR_WORKER_H
#define WEIR_WORKER_H

#include "postmaster/bgworker.h"

#include "shmem/registry.h"
#include "workers/turns.h"

extern void launcher_register(void);

extern PGDLLEXPORT void weir_launcher_main(Datum arg);
extern PGDLLEXPORT void weir_loader_main(Datum arg);
extern PGDLLEXPORT void weir_sealer_main(Datum arg);
extern PGDLLEXPORT void weir_runner_main(Datum arg);
extern PGDLLEXPORT void weir_tuner_main(Datum arg);
extern PGDLLEXPORT void weir_server_main(Datum arg);
extern PGDLLEXPORT void weir_assistant_main(Datum arg);

/* Fills in what the postmaster needs to start one of the above */
extern void worker_describe(BackgroundWorker *worker, const char *role);
extern void worker_handle_signals(void);
extern void worker_handle_interrupts(void);

/* Connects as a superuser, to no database if that is InvalidOid, whatever the defaults say */
extern void worker_connect(Oid dbid);

/* Takes the slot that the launcher reserved, and connects to its database */
extern WorkerSlot *worker_attach(Datum arg);
extern WorkerSlot *my_slot;

/*
 * Runs the step in a transaction with a snapshot, in a memory context that ends with it.
 * Returns NULL, or the error that it raised.
 */
extern ErrorData *worker_attempt(void (*step)(void *arg), void *arg);

/* Was the step only held up or cancelled, so that it may succeed if tried again soon? */
extern bool worker_error_passes(const ErrorData *error);

/* Within a step: lets its locks go */
extern void worker_restart_transaction(void);

/* adviser.c.  For the launcher, which is told how long it may sleep (or -1); for a loader. */
extern long adviser_schedule(void);
extern void adviser_run_if_asked(void);

/* shortage.c, for the launcher.  Have sealers and runners been short of slots of late? */
extern bool shortage_is_on(TimestampTz now);

/* Asks a sealer or a runner to leave, unless it is too soon for that and no session waits */
extern void shortage_displace(TimestampTz now, bool is_awaited);

/* Has the database's runner do the sealer's work.  Returns false if there is none that can. */
extern bool shortage_lend_runner(Oid dbid);

/* Takes that work away from a runner that is in a slow step */
extern void shortage_recall_slow_runner(WorkerSlot *slot, DatabaseEntry *database);

/* In a runner that does the ticks too, before a pass: waits a little if others queue for a turn */
extern void shortage_rest(void);

/* sealer.c.  Returns when to call it again: now if it ran a pass, and 0 if none is called for. */
extern TimestampTz sealer_pass_if_due(void);

/* duty.c */
typedef struct Assignment
{
	uint64 serial;
	uint64 wanted;
	bool is_awaited;
} Assignment;

extern Assignment duty_take(WorkerRole role);

/* "completed" and "blocked" are serial numbers of passes, or 0. */
extern void duty_report(WorkerRole role, uint64 completed, uint64 blocked, TimestampTz due);

/* In a side runner that has given up claims.  LOCK_WORKERS is held exclusively. */
extern void duty_hand_back(void);

/* Returns false if nothing was due, and nothing happened for "idle_ms" */
extern bool worker_sleep_until(TimestampTz due, long idle_ms);

/* No one may see an offset or a result that a crash could take back. */
extern void worker_commit_durably(void);

/* 0 stands for never. */
static inline TimestampTz
earlier_due(TimestampTz a, TimestampTz b)
{
	return a == 0 || b == 0 ? Max(a, b) : Min(a, b);
}

static inline bool
is_due(TimestampTz due, TimestampTz now)
{
	return due != 0 && now >= due;
}

#endif
