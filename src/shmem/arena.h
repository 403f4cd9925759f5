/*
 * arena.h
 *	  The weir.memory budget, handed out in uniform chunks to regions.
 *
 * A region is filled by one process, only grows once others can reach it,
 * and is freed whole when its last reference goes.  A reference is either
 * shared (a Published slot, a task, another region) or a pin, which belongs to
 * a memory context and so goes with it on any error or exit.
 */
#ifndef WEIR_ARENA_H
#define WEIR_ARENA_H

#include "storage/spin.h"

#include "shmem/ledger.h"

typedef struct Region Region;

/* The place where readers find the current version of something */
typedef struct Published
{
	slock_t mutex;
	Region *region;
} Published;

extern const char *arena_start;
extern Size arena_bytes;

extern void arena_shmem_init(void);
extern Size arena_used_bytes(void);

/* Registers a cache, which has *bytes of the arena and is emptied when anything else needs room */
extern void arena_set_cache(const Size *bytes, void (*empty)(void));

/*
 * Regions that this process creates from now on count against the role's quota for as long as they
 * last.  Returns the previous payer.
 */
extern Oid arena_charge_to(Oid role);
extern Oid arena_payer(void);

/* What is left of the payer's quota */
extern Size arena_allowance(void);

/* The free bytes within that quota.  The cache counts as free, since it can be emptied. */
extern Size arena_free_bytes(void);

/* Raises ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, as the allocators below do */
extern void arena_report_full(void) __attribute__((noreturn));

/* A new region, pinned by "holder", that begins with a zeroed root of the given size */
extern Region *region_create(MemoryContext holder, Size root_size);

/* The same with one shared reference instead, or NULL if there is no room */
extern Region *region_try_create(Size root_size);

/* A region in this process's own memory, freed with "holder".  It is full at "limit" bytes. */
extern Region *region_create_private(MemoryContext holder, Size limit);

/* A new region, which is private if the other is and pinned by "holder" if not */
extern Region *region_create_like(const Region *other, MemoryContext holder);

extern void *region_root(Region *region);
extern Region *region_of_root(const void *root);
extern void *region_alloc(Region *region, Size size);
extern void *region_copy(Region *region, const void *source, Size size);
extern char *region_strdup(Region *region, const char *string);
extern Size region_bytes(const Region *region);

/* Keeps "base" for as long as the region itself */
extern void region_depend_on(Region *region, Region *base);

/*
 * A trial measures a region that may not fit: allocations that fail go to private memory instead.
 * region_end_trial() returns 0 if none failed.  Otherwise it returns the size that the region would
 * have needed, and the caller must drop the region.
 */
extern void region_begin_trial(Region *region);
extern Size region_end_trial(Region *region);

extern void region_retain(Region *region);
extern void region_release(Region *region);

extern void published_init(Published *slot);
extern void published_set(Published *slot, Region *region);

/* Returns the root of the slot's region, pinned by "holder", or NULL */
extern const void *published_pin(Published *slot, MemoryContext holder);

/* A value in the arena outlives every batch, and has one address in all processes. */
static inline bool
arena_contains(const void *pointer)
{
	return (uintptr_t) pointer - (uintptr_t) arena_start < arena_bytes;
}

#endif
