/*
 * streams.c
 *	  The shared state of streams.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"

#include "compat/assertion.h"
#include "shmem/arena.h"
#include "shmem/segment.h"
#include "shmem/streams.h"

#define RECENT_BLOCKS 512
#define ARENA_FRACTION 8
#define MAX_FAULTS 64

typedef struct RecentBlock
{
	Oid dbid;
	Oid relid;
	BatchId id;
	Published copy;
} RecentBlock;

typedef struct StreamFault
{
	Oid dbid; /* InvalidOid when unused */
	Oid relid;
	BuildStatus status;
} StreamFault;

typedef struct SharedStreams
{
	pg_atomic_uint64 arrival;
	Size recent_bytes;

	/* The copies are a ring, with gaps where some were forgotten. */
	uint64 oldest;
	uint64 next;
	RecentBlock recent[RECENT_BLOCKS];

	StreamFault faults[MAX_FAULTS];
} SharedStreams;

static SharedStreams *shared;

static void
forget_all_copies(void)
{
	recent_forget(InvalidOid, InvalidOid);
}

void
streams_shmem_init(void)
{
	bool is_new;

	shared = segment_allocate("weir streams", sizeof(SharedStreams), &is_new);
	if (shared == NULL)
		return;
	arena_set_cache(&shared->recent_bytes, forget_all_copies);
	if (!is_new)
		return;
	memset(shared, 0, sizeof(SharedStreams));
	pg_atomic_init_u64(&shared->arrival, 0);
	for (int i = 0; i < RECENT_BLOCKS; i++)
		published_init(&shared->recent[i].copy);
}

uint64
arrival_next(void)
{
	return pg_atomic_add_fetch_u64(&shared->arrival, 1);
}

uint64
arrival_latest(void)
{
	return pg_atomic_fetch_add_u64(&shared->arrival, 0);
}

void
arrival_raise(uint64 at_least)
{
	uint64 latest = arrival_latest();

	while (latest < at_least &&
		   !pg_atomic_compare_exchange_u64(&shared->arrival, &latest, at_least))
		;
}

static void
drop_copy(RecentBlock *block)
{
	if (block->copy.region == NULL)
		return;
	weir_assert(shared->recent_bytes >= region_bytes(block->copy.region));
	shared->recent_bytes -= region_bytes(block->copy.region);
	published_set(&block->copy, NULL);
}

static void
make_room_for(Size size)
{
	while (shared->oldest < shared->next &&
		   (shared->next - shared->oldest == RECENT_BLOCKS ||
			shared->recent_bytes + size > arena_bytes / ARENA_FRACTION))
		drop_copy(&shared->recent[shared->oldest++ % RECENT_BLOCKS]);
}

void
recent_remember(Oid relid, BatchId id, const void *image, Size size)
{
	Region *region;
	RecentBlock *block;

	if (size > arena_bytes / ARENA_FRACTION / 2 || (region = region_try_create(size)) == NULL)
		return;
	memcpy(region_root(region), image, size);

	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_EXCLUSIVE);
	make_room_for(region_bytes(region));
	block = &shared->recent[shared->next++ % RECENT_BLOCKS];
	weir_assert(block->copy.region == NULL);
	block->dbid = MyDatabaseId;
	block->relid = relid;
	block->id = id;
	published_set(&block->copy, region);
	shared->recent_bytes += region_bytes(region);
	region_release(region);
	LWLockRelease(segment_lock(LOCK_STREAMS));
}

const void *
recent_pin(BatchId id, MemoryContext holder)
{
	const void *image = NULL;

	if (shared == NULL)
		return NULL;
	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_SHARED);
	for (uint64 i = shared->next; i > shared->oldest && image == NULL; i--)
	{
		RecentBlock *block = &shared->recent[(i - 1) % RECENT_BLOCKS];

		if (batch_id_equals(block->id, id))
			image = published_pin(&block->copy, holder);
	}
	LWLockRelease(segment_lock(LOCK_STREAMS));
	return image;
}

static bool
is_copy_of(const RecentBlock *block, Oid dbid, Oid relid)
{
	return block->copy.region != NULL && (block->dbid == dbid || !OidIsValid(dbid)) &&
		   (block->relid == relid || !OidIsValid(relid));
}

void
recent_forget(Oid dbid, Oid relid)
{
	if (shared == NULL)
		return;
	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_EXCLUSIVE);
	for (int i = 0; i < RECENT_BLOCKS; i++)
	{
		if (is_copy_of(&shared->recent[i], dbid, relid))
			drop_copy(&shared->recent[i]);
	}
	LWLockRelease(segment_lock(LOCK_STREAMS));
}

Size
recent_bytes(Oid dbid, Oid relid)
{
	Size bytes = 0;

	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_SHARED);
	for (int i = 0; i < RECENT_BLOCKS; i++)
	{
		if (is_copy_of(&shared->recent[i], dbid, relid))
			bytes += region_bytes(shared->recent[i].copy.region);
	}
	LWLockRelease(segment_lock(LOCK_STREAMS));
	return bytes;
}

static StreamFault *
find_fault(Oid dbid, Oid relid)
{
	for (int i = 0; i < MAX_FAULTS; i++)
	{
		if (shared->faults[i].dbid == dbid && shared->faults[i].relid == relid)
			return &shared->faults[i];
	}
	return NULL;
}

/* Past MAX_FAULTS, only the server log has them. */
void
stream_set_fault(Oid relid, const char *message)
{
	StreamFault *fault;

	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_EXCLUSIVE);
	if ((fault = find_fault(MyDatabaseId, relid)) != NULL)
		fault->dbid = fault->relid = InvalidOid;
	if (message != NULL && (fault = find_fault(InvalidOid, InvalidOid)) != NULL)
	{
		fault->dbid = MyDatabaseId;
		fault->relid = relid;
		build_status_set(&fault->status, BUILD_INVALID, message);
	}
	LWLockRelease(segment_lock(LOCK_STREAMS));
}

char *
stream_fault(Oid relid)
{
	const StreamFault *fault;
	char *message;

	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_SHARED);
	fault = find_fault(MyDatabaseId, relid);
	message = fault ? pstrdup(fault->status.reason) : NULL;
	LWLockRelease(segment_lock(LOCK_STREAMS));
	return message;
}

void
stream_faults_forget(Oid dbid)
{
	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_EXCLUSIVE);
	for (int i = 0; i < MAX_FAULTS; i++)
	{
		if (shared->faults[i].dbid == dbid)
			shared->faults[i].dbid = shared->faults[i].relid = InvalidOid;
	}
	LWLockRelease(segment_lock(LOCK_STREAMS));
}
