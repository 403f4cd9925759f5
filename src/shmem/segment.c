/*
 * segment.c
 *	  Room in shared memory, the locks, and the counter of serials.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "compat/assertion.h"
#include "shmem/segment.h"

static LWLockPadded *locks;
static pg_atomic_uint64 *serial;

void *
segment_allocate(const char *name, Size size, bool *is_new)
{
	bool found = true;
	void *memory = NULL;

	if (process_shmem_requests_in_progress)
		RequestAddinShmemSpace(size);
	else
		memory = ShmemInitStruct(name, size, &found);
	*is_new = !found;
	return memory;
}

void
segment_shmem_init(void)
{
	bool is_new;

	serial = segment_allocate("weir serial", sizeof(*serial), &is_new);
	if (process_shmem_requests_in_progress)
		RequestNamedLWLockTranche("weir", SEGMENT_LOCKS);
	else
		locks = GetNamedLWLockTranche("weir");
	if (is_new)
		pg_atomic_init_u64(serial, 0);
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
