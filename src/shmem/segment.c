/*
 * segment.c
 *	  Reserves and lays out weir's shared memory.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "compat/assertion.h"
#include "shmem/arena.h"
#include "shmem/changes.h"
#include "shmem/decisions.h"
#include "shmem/lookups.h"
#include "shmem/queries.h"
#include "shmem/registry.h"
#include "shmem/samples.h"
#include "shmem/segment.h"
#include "shmem/statements.h"
#include "shmem/streams.h"
#include "shmem/tables.h"
#include "shmem/watches.h"

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static LWLockPadded *locks;
static pg_atomic_uint64 *serial;

static void
request_segment(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(arena_shmem_size());
	RequestAddinShmemSpace(changes_shmem_size());
	RequestAddinShmemSpace(tables_shmem_size());
	RequestAddinShmemSpace(statements_shmem_size());
	RequestAddinShmemSpace(streams_shmem_size());
	RequestAddinShmemSpace(queries_shmem_size());
	RequestAddinShmemSpace(lookups_shmem_size());
	RequestAddinShmemSpace(registry_shmem_size());
	RequestAddinShmemSpace(samples_shmem_size());
	RequestAddinShmemSpace(decisions_shmem_size());
	RequestAddinShmemSpace(watches_shmem_size());
	RequestAddinShmemSpace(sizeof(*serial));
	RequestNamedLWLockTranche("weir", SEGMENT_LOCKS);
}

static void
start_segment(void)
{
	bool found;

	if (next_startup_hook)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	locks = GetNamedLWLockTranche("weir");
	serial = ShmemInitStruct("weir serial", sizeof(*serial), &found);
	if (!found)
		pg_atomic_init_u64(serial, 0);
	arena_shmem_init();
	changes_shmem_init();
	tables_shmem_init();
	statements_shmem_init();
	streams_shmem_init();
	queries_shmem_init();
	lookups_shmem_init();
	registry_shmem_init();
	samples_shmem_init();
	decisions_shmem_init();
	watches_shmem_init();
	LWLockRelease(AddinShmemInitLock);
}

void
segment_install_hooks(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_segment;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = start_segment;
}

/* Would it keep to the order of locks, if this process took that one now? */
static bool
may_take(SegmentLock lock)
{
	for (SegmentLock held = 0; held < LOCK_REPLAY; held++)
	{
		if (LWLockHeldByMe(&locks[held].lock))
			return lock == held || lock < Min(held, LOCK_TABLES);
	}
	return true;
}

LWLock *
segment_lock(SegmentLock lock)
{
	weir_assert(may_take(lock));
	return &locks[lock].lock;
}

uint64
segment_next_serial(void)
{
	return pg_atomic_add_fetch_u64(serial, 1);
}

void
build_status_set(BuildStatus *status, BuildState state, const char *reason)
{
	int length = reason ? pg_mbcliplen(reason, (int) strlen(reason), REASON_BYTES - 1) : 0;

	status->state = state;
	if (length > 0)
		memcpy(status->reason, reason, length);
	status->reason[length] = '\0';
}
