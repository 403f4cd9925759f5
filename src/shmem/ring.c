/*
 * ring.c
 *	  Hands tasks between backends and a worker.  ring.h has the protocol.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat/assertion.h"
#include "shmem/ring.h"

void
ring_init(Ring *ring)
{
	pg_atomic_init_u32(&ring->queued, 0);
	pg_atomic_init_u32(&ring->busy, 0);
	pg_atomic_init_u32(&ring->dbid, InvalidOid);
	for (int i = 0; i < RING_TASKS; i++)
		pg_atomic_init_u32(&ring->tasks[i].state, TASK_FREE);
}

static bool
change_state(Task *task, TaskState from, TaskState to)
{
	uint32 expected = from;

	return pg_atomic_compare_exchange_u32(&task->state, &expected, to);
}

static bool
has_state(Task *task, TaskState state)
{
	return pg_atomic_read_u32(&task->state) == state;
}

/* The backend may abandon a running task at any time, but nothing moves it on from there. */
static bool
belongs_to_worker(Task *task)
{
	return has_state(task, TASK_RUNNING) || has_state(task, TASK_ABANDONED);
}

static void
drop_overflow(Task *task)
{
	if (task->overflow != NULL)
		region_release(task->overflow);
	task->overflow = NULL;
}

static void
free_task(Ring *ring, Task *task)
{
	weir_assert(!has_state(task, TASK_FREE) && !has_state(task, TASK_QUEUED) &&
				!has_state(task, TASK_RUNNING));
	weir_assert(pg_atomic_read_u32(&ring->busy) > 0);
	drop_overflow(task);
	region_release(task->version);
	pg_atomic_fetch_sub_u32(&ring->busy, 1);
	pg_atomic_write_u32(&task->state, TASK_FREE);
}

const char *
task_message(const Task *task)
{
	return task->overflow ? region_root(task->overflow) : task->inline_bytes;
}

bool
task_write(Task *task, const char *message, Size length)
{
	weir_assert(has_state(task, TASK_CLAIMED) || belongs_to_worker(task));
	drop_overflow(task);
	if (length > TASK_INLINE_BYTES)
	{
		Oid previous = arena_charge_to(task->payer);

		task->overflow = region_try_create(length);
		arena_charge_to(previous);
		if (task->overflow == NULL)
			return false;
	}
	memcpy(unconstify(char *, task_message(task)), message, length);
	task->length = length;
	return true;
}

Task *
ring_claim(Ring *ring, Region *version, Oid payer)
{
	for (int i = 0; i < RING_TASKS; i++)
	{
		Task *task = &ring->tasks[i];

		if (!has_state(task, TASK_FREE) || !change_state(task, TASK_FREE, TASK_CLAIMED))
			continue;
		weir_assert(task->overflow == NULL);
		pg_atomic_fetch_add_u32(&ring->busy, 1);
		region_retain(version);
		task->version = version;
		task->dbid = MyDatabaseId;
		task->payer = payer;
		task->owner = MyLatch;
		return task;
	}
	return NULL;
}

void
ring_submit(Ring *ring, Task *task)
{
	weir_assert(task->owner == MyLatch && has_state(task, TASK_CLAIMED));
	(void) change_state(task, TASK_CLAIMED, TASK_QUEUED);
	pg_atomic_fetch_or_u32(&ring->queued, 1U << (task - ring->tasks));

	/* A worker that closed the ring before this point may have missed the task. */
	if (pg_atomic_read_u32(&ring->dbid) == MyDatabaseId)
		SetLatch(ring->worker);
	else
		(void) change_state(task, TASK_QUEUED, TASK_FAILED);
}

void
ring_leave(Ring *ring, Task *task)
{
	weir_assert(task->owner == MyLatch);
	if (change_state(task, TASK_QUEUED, TASK_CLAIMED) ||
		!change_state(task, TASK_RUNNING, TASK_ABANDONED))
		free_task(ring, task);
}

void
ring_open(Ring *ring)
{
	ring->worker = MyLatch;
	(void) pg_atomic_exchange_u32(&ring->dbid, MyDatabaseId);
}

void
ring_close(Ring *ring)
{
	(void) pg_atomic_exchange_u32(&ring->dbid, InvalidOid);
	for (int i = 0; i < RING_TASKS; i++)
	{
		Task *task = &ring->tasks[i];

		(void) change_state(task, TASK_QUEUED, TASK_RUNNING);
		if (belongs_to_worker(task))
			task_end(ring, task, false);
	}
}

uint32
ring_take_batch(Ring *ring)
{
	return pg_atomic_read_u32(&ring->queued) ? pg_atomic_exchange_u32(&ring->queued, 0) : 0;
}

bool
task_begin(Task *task)
{
	return change_state(task, TASK_QUEUED, TASK_RUNNING);
}

void
task_end(Ring *ring, Task *task, bool succeeded)
{
	Latch *owner = task->owner;

	weir_assert(belongs_to_worker(task));
	if (change_state(task, TASK_RUNNING, succeeded ? TASK_DONE : TASK_FAILED))
		SetLatch(owner);
	else
		free_task(ring, task);
}
