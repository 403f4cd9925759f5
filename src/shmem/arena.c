/*
 * arena.c
 *	  Chunks, regions and pins.
 *
 * LOCK_ARENA guards the chunk table.  A region grows into the chunks that
 * follow it when they are free, so a lone builder wastes nothing.  Callers
 * keep single allocations small (a block's column, a page of keys), which
 * lets a fragmented arena be used to the end.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "port/pg_bitutils.h"
#include "storage/ipc.h"

#include "catalog/settings.h"
#include "compat/assertion.h"
#include "shmem/arena.h"
#include "shmem/segment.h"

#define CHUNK_BYTES ((Size) 16384)
#define NO_CHUNK (-1)

typedef struct ChunkTable
{
	int64 used;		   /* chunks that belong to regions */
	int64 lowest_free; /* no chunk below it is free */
	Ledger ledger;
} ChunkTable;

struct Region
{
	pg_atomic_uint32 references;
	int32 newest_chunk; /* heads a list through older_chunk[] */
	int64 chunks;
	Account *account; /* NULL if no role is charged for it */
	char *free_start;
	char *free_end;
	Region *base;
	MemoryContext trial; /* during a trial, holds what does not fit */
	Size trial_bytes;
	Size private_limit; /* if not 0, the region is private and all of it is in "trial" */
};

typedef struct Pin
{
	MemoryContextCallback callback;
	dlist_node node;
	Region *region;
} Pin;

/* Readers update the reference count, so the root starts on another cache line. */
#define ROOT_OFFSET CACHELINEALIGN(sizeof(Region))

const char *arena_start;
Size arena_bytes;

static ChunkTable *table;
static uint64 *taken; /* a bit for each chunk */
static int32 *older_chunk;
static int64 nchunks;

static const Size *cached_bytes;
static void (*empty_cache)(void);

static Oid payer = InvalidOid;

static dlist_head pins = DLIST_STATIC_INIT(pins);

static Size
bitmap_bytes(int64 chunks)
{
	return (chunks / 64 + 1) * sizeof(uint64);
}

static Size
chunk_table_bytes(int64 chunks)
{
	return CACHELINEALIGN(sizeof(ChunkTable) + bitmap_bytes(chunks) + chunks * sizeof(int32));
}

void
arena_shmem_init(void)
{
	bool is_new;

	nchunks = (int64) weir_memory_kb * 1024 / (int64) CHUNK_BYTES;
	table =
		segment_allocate("weir arena", chunk_table_bytes(nchunks) + nchunks * CHUNK_BYTES, &is_new);
	if (table == NULL)
		return;
	taken = (uint64 *) (table + 1);
	older_chunk = (int32 *) ((char *) taken + bitmap_bytes(nchunks));
	arena_start = (char *) table + chunk_table_bytes(nchunks);
	arena_bytes = nchunks * CHUNK_BYTES;
	if (is_new)
		memset(table, 0, sizeof(ChunkTable) + bitmap_bytes(nchunks));
}

void
arena_set_cache(const Size *bytes, void (*empty)(void))
{
	cached_bytes = bytes;
	empty_cache = empty;
}

Size
arena_used_bytes(void)
{
	return table->used * CHUNK_BYTES;
}

Oid
arena_charge_to(Oid role)
{
	Oid previous = payer;

	payer = role;
	return previous;
}

Oid
arena_payer(void)
{
	return payer;
}

Size
arena_allowance(void)
{
	int64 chunks;

	if (!OidIsValid(payer))
		return arena_bytes;
	LWLockAcquire(segment_lock(LOCK_ARENA), LW_SHARED);
	chunks = account_allowance(ledger_find(&table->ledger, payer), nchunks);
	LWLockRelease(segment_lock(LOCK_ARENA));
	return chunks * CHUNK_BYTES;
}

Size
arena_free_bytes(void)
{
	Size allowance = arena_allowance();
	Size unused = arena_bytes - arena_used_bytes() + *cached_bytes;

	return Min(unused, allowance);
}

void
arena_report_full(void)
{
	if (arena_allowance() < arena_bytes - arena_used_bytes())
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("the owner's share of weir.memory is full"),
				errhint("Raise weir.max_memory_per_role or weir.memory, or detach tables."));
	ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED), errmsg("weir.memory is full"),
			errhint("Raise weir.memory, or detach tables."));
	pg_unreachable();
}

static char *
chunk_address(int64 chunk)
{
	return unconstify(char *, arena_start) + chunk * CHUNK_BYTES;
}

static int64
chunks_for(Size size)
{
	return (int64) ((size + CHUNK_BYTES - 1) / CHUNK_BYTES);
}

static bool
is_taken(int64 chunk)
{
	return taken[chunk / 64] >> chunk % 64 & 1;
}

static int64
count_free(int64 first, int64 wanted)
{
	int64 end = first;

	while (end < nchunks && end - first < wanted && !is_taken(end))
		end++;
	return end - first;
}

static int64
find_free_run(int64 wanted)
{
	int64 first = table->lowest_free;
	bool passed_free = false;

	while (first < nchunks)
	{
		int64 found;

		if (taken[first / 64] == PG_UINT64_MAX)
		{
			first = (first / 64 + 1) * 64;
			continue;
		}
		found = count_free(first, wanted);
		if (!passed_free)
			table->lowest_free = first;
		if (found == wanted)
			return first;
		passed_free |= found > 0;
		first += found + 1;
	}
	return NO_CHUNK;
}

static void
take_run(Region *region, int64 first, int64 count)
{
	for (int64 chunk = first; chunk < first + count; chunk++)
	{
		weir_assert(chunk < nchunks && chunk >= table->lowest_free && !is_taken(chunk));
		taken[chunk / 64] |= UINT64CONST(1) << (chunk % 64);
		older_chunk[chunk] = region->newest_chunk;
		region->newest_chunk = (int32) chunk;
	}
	table->used += count;
	region->chunks += count;
	account_charge(region->account, count);
	region->free_end = chunk_address(first + count);
}

static bool
grow_region(Region *region, Size size)
{
	int64 first = region->newest_chunk + 1;
	int64 count = chunks_for(size - (region->free_end - region->free_start));

	LWLockAcquire(segment_lock(LOCK_ARENA), LW_EXCLUSIVE);
	if (region->chunks == 0)
		region->account = ledger_open(&table->ledger, payer);
	if (chunks_for(size) > account_allowance(region->account, nchunks))
		first = NO_CHUNK;
	else if (region->chunks == 0 || count_free(first, count) < count)
	{
		count = chunks_for(size);
		first = find_free_run(count);
		if (first != NO_CHUNK)
			region->free_start = chunk_address(first);
	}
	if (first != NO_CHUNK)
		take_run(region, first, count);
	LWLockRelease(segment_lock(LOCK_ARENA));
	return first != NO_CHUNK;
}

static bool
reclaim_room(void)
{
	if (*cached_bytes == 0)
		return false;
	empty_cache();
	return true;
}

void *
region_alloc(Region *region, Size size)
{
	char *start;

	size = MAXALIGN(size);
	if (region->private_limit > 0 ||
		(size > (Size) (region->free_end - region->free_start) && !grow_region(region, size) &&
		 !(reclaim_room() && grow_region(region, size))))
	{
		if (region->trial == NULL ||
			(region->private_limit > 0 && region->trial_bytes + size > region->private_limit))
			arena_report_full();
		region->trial_bytes += size;
		return MemoryContextAllocHuge(region->trial, size);
	}
	start = region->free_start;
	region->free_start += size;
	weir_assert(region->free_start <= region->free_end);
	return start;
}

void *
region_copy(Region *region, const void *source, Size size)
{
	return memcpy(region_alloc(region, size), source, size);
}

char *
region_strdup(Region *region, const char *string)
{
	return region_copy(region, string, strlen(string) + 1);
}

void *
region_root(Region *region)
{
	return (char *) region + ROOT_OFFSET;
}

Region *
region_of_root(const void *root)
{
	weir_assert(arena_contains(root) &&
				((const char *) root - arena_start) % CHUNK_BYTES == ROOT_OFFSET);
	return (Region *) ((const char *) root - ROOT_OFFSET);
}

Size
region_bytes(const Region *region)
{
	return region->chunks * CHUNK_BYTES;
}

void
region_begin_trial(Region *region)
{
	region->trial = CurrentMemoryContext;
}

Size
region_end_trial(Region *region)
{
	region->trial = NULL;
	return region->trial_bytes > 0 ? region_bytes(region) + region->trial_bytes : 0;
}

void
region_depend_on(Region *region, Region *base)
{
	weir_assert(region->base == NULL);
	region_retain(base);
	region->base = base;
}

void
region_retain(Region *region)
{
	weir_assert(arena_contains(region) && pg_atomic_read_u32(&region->references) > 0);
	pg_atomic_fetch_add_u32(&region->references, 1);
}

void
region_release(Region *region)
{
	Region *base = region->base;

	weir_assert(arena_contains(region) && pg_atomic_read_u32(&region->references) > 0);
	if (pg_atomic_sub_fetch_u32(&region->references, 1) > 0)
		return;

	LWLockAcquire(segment_lock(LOCK_ARENA), LW_EXCLUSIVE);
	weir_assert(table->used >= region->chunks);
	table->used -= region->chunks;
	account_charge(region->account, -region->chunks);
	for (int64 chunk = region->newest_chunk; chunk != NO_CHUNK; chunk = older_chunk[chunk])
	{
		weir_assert(is_taken(chunk));
		taken[chunk / 64] &= ~(UINT64CONST(1) << (chunk % 64));
		table->lowest_free = Min(table->lowest_free, chunk);
	}
	LWLockRelease(segment_lock(LOCK_ARENA));
	if (base != NULL)
		region_release(base);
}

static void
drop_pin(void *arg)
{
	Pin *pin = arg;
	Region *region = pin->region;

	if (region == NULL)
		return;
	pin->region = NULL;
	dlist_delete(&pin->node);
	region_release(region);
}

static void
drop_all_pins(int code, Datum arg)
{
	while (!dlist_is_empty(&pins))
		drop_pin(dlist_head_element(Pin, node, &pins));
}

/* Does all that can fail before a reference is taken. */
static Pin *
prepare_pin(MemoryContext holder)
{
	static bool exit_hook_installed = false;
	Pin *pin = MemoryContextAlloc(holder, sizeof(Pin));

	if (!exit_hook_installed)
	{
		on_shmem_exit(drop_all_pins, (Datum) 0);
		exit_hook_installed = true;
	}
	pin->region = NULL;
	pin->callback.func = drop_pin;
	pin->callback.arg = pin;
	MemoryContextRegisterResetCallback(holder, &pin->callback);
	return pin;
}

static void
own_reference(Pin *pin, Region *region)
{
	pin->region = region;
	dlist_push_head(&pins, &pin->node);
}

Region *
region_try_create(Size root_size)
{
	Region header = {.newest_chunk = NO_CHUNK};
	Region *region;

	if (!grow_region(&header, MAXALIGN(ROOT_OFFSET + root_size)))
		return NULL;
	region = region_alloc(&header, ROOT_OFFSET + root_size);
	*region = header;
	pg_atomic_init_u32(&region->references, 1);
	memset(region_root(region), 0, root_size);
	return region;
}

Region *
region_create(MemoryContext holder, Size root_size)
{
	Pin *pin = prepare_pin(holder);
	Region *region = region_try_create(root_size);

	if (region == NULL && reclaim_room())
		region = region_try_create(root_size);
	if (region == NULL)
		arena_report_full();
	own_reference(pin, region);
	return region;
}

Region *
region_create_private(MemoryContext holder, Size limit)
{
	Region *region = MemoryContextAllocZero(holder, sizeof(Region));

	region->trial = holder;
	region->private_limit = limit;
	return region;
}

Region *
region_create_like(const Region *other, MemoryContext holder)
{
	return other->private_limit > 0 ? region_create_private(holder, other->private_limit) :
									  region_create(holder, 0);
}

void
published_init(Published *slot)
{
	SpinLockInit(&slot->mutex);
	slot->region = NULL;
}

void
published_set(Published *slot, Region *region)
{
	Region *previous;

	/* What overflowed in a trial is in private memory, where no other process can follow. */
	weir_assert(region == NULL || region->trial_bytes == 0);
	if (region != NULL)
		region_retain(region);
	SpinLockAcquire(&slot->mutex);
	previous = slot->region;
	slot->region = region;
	SpinLockRelease(&slot->mutex);
	if (previous != NULL)
		region_release(previous);
}

const void *
published_pin(Published *slot, MemoryContext holder)
{
	Pin *pin = prepare_pin(holder);
	Region *region;

	SpinLockAcquire(&slot->mutex);
	region = slot->region;
	if (region != NULL)
		region_retain(region);
	SpinLockRelease(&slot->mutex);
	if (region == NULL)
		return NULL;
	own_reference(pin, region);
	return region_root(region);
}
