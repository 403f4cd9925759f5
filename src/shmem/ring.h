/*
 * ring.h
 *	  A serving worker's parameter stream: a ring of tasks, each of which
 *	  carries parameters in and rows out.
 *
 *	  FREE -> CLAIMED -> QUEUED -> RUNNING -> DONE or FAILED -> FREE
 *									  \-> ABANDONED -> FREE
 *
 * The backend claims, queues and frees.  If it leaves while the task runs, it
 * abandons the task and the worker frees it.  A task holds its own reference
 * to the version that it reads, so neither side depends on the other's life.
 */
#ifndef WEIR_RING_H
#define WEIR_RING_H

#include "port/atomics.h"
#include "storage/latch.h"

#include "shmem/arena.h"

#define RING_TASKS 32
#define TASK_INLINE_BYTES 16384

typedef enum TaskState
{
	TASK_FREE,
	TASK_CLAIMED,
	TASK_QUEUED,
	TASK_RUNNING,
	TASK_DONE,
	TASK_FAILED,
	TASK_ABANDONED
} TaskState;

typedef struct Task
{
	pg_atomic_uint32 state;
	Oid dbid;
	Oid payer; /* the caller's, for "overflow" */
	int share; /* the worker runs the partitions p with p % nshares == share */
	int nshares;
	Latch *owner;
	Region *version;
	Region *overflow; /* holds the message when it is too long for "inline_bytes" */
	Size length;
	char inline_bytes[TASK_INLINE_BYTES];
} Task;

typedef struct Ring
{
	pg_atomic_uint32 queued; /* a bit for each task that the worker has not seen */
	pg_atomic_uint32 busy;	 /* tasks that are not free */
	pg_atomic_uint32 dbid;	 /* whom the worker serves; InvalidOid when closed */
	Latch *worker;
	Task tasks[RING_TASKS];
} Ring;

extern void ring_init(Ring *ring);

/* Either side.  Writing fails if the arena has no room for a long message. */
extern bool task_write(Task *task, const char *message, Size length);
extern const char *task_message(const Task *task);

/* The backend */
extern Task *ring_claim(Ring *ring, Region *version, Oid payer);
extern void ring_submit(Ring *ring, Task *task);
extern void ring_leave(Ring *ring, Task *task);

/* The worker */
extern void ring_open(Ring *ring);
extern void ring_close(Ring *ring);
extern uint32 ring_take_batch(Ring *ring);
extern bool task_begin(Task *task);
extern void task_end(Ring *ring, Task *task, bool succeeded);

#endif
