/*
 * segment.h
 *	  weir's portion of the main shared memory segment, which has one address in
 *	  every process.
 *
 * A process that holds one of these locks may take only one of the first three,
 * and only one that is listed earlier.  The exception is LOCK_REPLAY, whose
 * holder may take any.
 */
#ifndef WEIR_SEGMENT_H
#define WEIR_SEGMENT_H

#include "storage/lwlock.h"

typedef enum SegmentLock
{
	LOCK_ARENA,
	LOCK_CHANGES,
	LOCK_STREAMS,
	LOCK_TABLES,
	LOCK_STATEMENTS,
	LOCK_WORKERS,
	LOCK_SAMPLES,
	LOCK_TUNING,
	LOCK_REPLAY,
	SEGMENT_LOCKS
} SegmentLock;

/* The longest explanation that a view can show, in bytes */
#define REASON_BYTES 256

/* How far the loader has come with a table or a statement */
typedef enum BuildState
{
	BUILD_PENDING,
	BUILD_BUILDING,
	BUILD_READY,
	BUILD_NO_MEMORY,
	BUILD_INVALID
} BuildState;

typedef struct BuildStatus
{
	BuildState state;
	char reason[REASON_BYTES];
	Size bytes_needed; /* an estimate, when it does not fit */
	double progress;   /* of a load, from 0 to 1 */
	int64 builds;
	double build_ms; /* of the last one */
} BuildStatus;

/*
 * Each *_shmem_init() is called twice.  The first time the server is only adding up sizes, and this
 * returns NULL.  The second time it returns the memory, which the caller initializes if *is_new.
 */
extern void *segment_allocate(const char *name, Size size, bool *is_new);
extern void segment_shmem_init(void);

extern LWLock *segment_lock(SegmentLock lock);

/* Never zero, never the same twice, and increasing */
extern uint64 segment_next_serial(void);

extern void build_status_set(BuildStatus *status, BuildState state, const char *reason);

/* lifecycle.c */
extern void segment_install_hooks(void);

/* For a dropped database.  It neither waits nor fails, so it may be called during commit. */
extern void database_forget(Oid dbid);

#endif
