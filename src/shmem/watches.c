/*
 * watches.c
 *	  The shared array of subscriptions.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "shmem/segment.h"
#include "shmem/watches.h"

static struct SharedWatches
{
	union
	{
		pg_atomic_uint32 value;
		char line[PG_CACHE_LINE_SIZE]; /* every request reads it */
	} generation;
	Watch watches[MAX_WATCHES];
} * shared;

pg_atomic_uint32 *watch_generation;

static void
begin_watch(Watch *watch, uint64 plan, TimestampTz now)
{
	watch->plan = plan;
	watch->since = watch->until = now;
	pg_atomic_init_u64(&watch->requests, 0);
	for (int i = 0; i < MAX_WATCHED_LINES; i++)
	{
		pg_atomic_init_u64(&watch->lines[i].rows, 0);
		pg_atomic_init_u64(&watch->lines[i].nanoseconds, 0);
		pg_atomic_init_u64(&watch->lines[i].bytes, 0);
	}
}

void
watches_shmem_init(void)
{
	bool is_new;

	shared = segment_allocate("weir watches", sizeof(*shared), &is_new);
	if (shared == NULL)
		return;
	watch_generation = &shared->generation.value;
	if (!is_new)
		return;
	pg_atomic_init_u32(watch_generation, 0);
	for (int i = 0; i < MAX_WATCHES; i++)
		begin_watch(&shared->watches[i], 0, 0);
}

static Watch *
find_open(uint64 plan, TimestampTz now)
{
	for (Watch *watch = shared->watches; watch < shared->watches + MAX_WATCHES; watch++)
	{
		if (watch->plan == plan && watch->until > now)
			return watch;
	}
	return NULL;
}

Watch *
watch_find(uint64 plan)
{
	Watch *watch;

	LWLockAcquire(segment_lock(LOCK_TUNING), LW_SHARED);
	watch = find_open(plan, GetCurrentTimestamp());
	LWLockRelease(segment_lock(LOCK_TUNING));
	return watch;
}

static Watch *
find_room(TimestampTz now)
{
	Watch *oldest = shared->watches;

	for (Watch *watch = shared->watches; watch < shared->watches + MAX_WATCHES; watch++)
	{
		if (watch->until <= now)
			return watch;
		oldest = watch->since < oldest->since ? watch : oldest;
	}
	return oldest;
}

Watch *
watch_subscribe(uint64 plan, TimestampTz until)
{
	TimestampTz now = GetCurrentTimestamp();
	Watch *watch;

	LWLockAcquire(segment_lock(LOCK_TUNING), LW_EXCLUSIVE);
	if ((watch = find_open(plan, now)) == NULL)
	{
		begin_watch(watch = find_room(now), plan, now);
		pg_atomic_fetch_add_u32(watch_generation, 1);
	}
	watch->until = until;
	LWLockRelease(segment_lock(LOCK_TUNING));
	return watch;
}
