/*
 * dispatch.c
 *	  The backend's side of worker placement.
 */
#include "postgres.h"

#include <sched.h>
#include <unistd.h>

#include "access/xact.h"
#include "miscadmin.h"

#include "storage/ipc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/settings.h"
#include "engine/dispatch.h"
#include "engine/placement.h"
#include "shmem/registry.h"

#define MAX_SHARES 64
#define STARTUP_WAIT_MS 5000
#define STARTUP_POLL_MS 10
#define REQUEST_AGAIN_MS 1000

/* A request that others keep from its worker for so long is run by the backend. */
#define QUEUE_WAIT_MS 100
#define PATIENT_QUEUE_WAIT_MS 5000

typedef struct Shares
{
	int count;
	Ring *rings[MAX_SHARES];
	Task *tasks[MAX_SHARES];
} Shares;

/* One slot is always left for a loader. */
int
servers_per_database(void)
{
	static long processors = 0;

	if (processors == 0)
		processors = Max(sysconf(_SC_NPROCESSORS_ONLN), 2);
	return (int) Min(weir_max_workers - 1, processors);
}

static int
find_rings(Ring **rings)
{
	int count = 0;

	for (int i = 0; i < weir_max_workers; i++)
	{
		if (pg_atomic_read_u32(&registry->workers[i].ring.dbid) == MyDatabaseId)
			rings[count++] = &registry->workers[i].ring;
	}
	return count;
}

static int
await_rings(Ring **rings, bool patient)
{
	static TimestampTz last_request = 0;
	int count = find_rings(rings);
	TimestampTz now = GetCurrentStatementStartTimestamp();

	if (count >= servers_per_database() ||
		(!(patient && count == 0) &&
		 !TimestampDifferenceExceeds(last_request, now, REQUEST_AGAIN_MS)))
		return count;
	last_request = now;
	if (!database_request_servers() || !patient)
		return count;

	for (int waited = 0; waited < STARTUP_WAIT_MS && database_awaits_servers();
		 waited += STARTUP_POLL_MS)
		(void) ConditionVariableTimedSleep(&registry->progress, STARTUP_POLL_MS, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
	return find_rings(rings);
}

/* The first among equals, which is the likeliest to be awake */
static Ring *
least_busy(Ring **rings, int count)
{
	Ring *best = rings[0];

	for (int i = 1; i < count; i++)
	{
		if (pg_atomic_read_u32(&rings[i]->busy) < pg_atomic_read_u32(&best->busy))
			best = rings[i];
	}
	return best;
}

bool
spin_until(bool (*ready)(void *context), void *context)
{
	instr_time start;

	INSTR_TIME_SET_CURRENT(start);
	do
	{
		if (ready(context))
			return true;

		/* The process that we wait for may need this very processor. */
		(void) sched_yield();
	} while (microseconds_since(start) < SPIN_MICROSECONDS);
	return false;
}

static bool
all_ended(void *context)
{
	const Shares *shares = context;

	for (int i = 0; i < shares->count; i++)
	{
		uint32 state = pg_atomic_read_u32(&shares->tasks[i]->state);

		if (state != TASK_DONE && state != TASK_FAILED)
			return false;
	}
	return true;
}

static bool
all_begun(const Shares *shares)
{
	for (int i = 0; i < shares->count; i++)
	{
		if (pg_atomic_read_u32(&shares->tasks[i]->state) == TASK_QUEUED)
			return false;
	}
	return true;
}

static void
leave_tasks(int code, Datum arg)
{
	Shares *shares = (Shares *) DatumGetPointer(arg);

	while (shares->count > 0)
	{
		shares->count--;
		ring_leave(shares->rings[shares->count], shares->tasks[shares->count]);
	}
}

static bool
submit_tasks(Shares *shares, int nshares, Region *version, const StringInfoData *request)
{
	Oid payer = payer_for(GetUserId());

	while (shares->count < nshares)
	{
		Task *task = ring_claim(shares->rings[shares->count], version, payer);

		if (task == NULL)
			return false;
		task->share = shares->count;
		task->nshares = nshares;
		shares->tasks[shares->count++] = task;
		if (!task_write(task, request->data, request->len))
			return false;
	}
	for (int i = 0; i < nshares; i++)
		ring_submit(shares->rings[i], shares->tasks[i]);
	return true;
}

static bool
collect_replies(Shares *shares, bool patient, StringInfo reply)
{
	/* With several shares the workers need the processors more than we do. */
	if (shares->count == 1)
		(void) spin_until(all_ended, shares);
	while (!all_ended(shares))
	{
		int events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							   patient ? PATIENT_QUEUE_WAIT_MS : QUEUE_WAIT_MS, PG_WAIT_EXTENSION);

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if ((events & WL_TIMEOUT) && !all_begun(shares))
			return false;
	}

	pg_read_barrier();
	for (int i = 0; i < shares->count; i++)
	{
		Task *task = shares->tasks[i];

		if (pg_atomic_read_u32(&task->state) != TASK_DONE)
			return false;
		appendBinaryStringInfoNT(reply, task_message(task), (int) task->length);
	}
	return true;
}

bool
dispatch_request(Region *version, const StringInfoData *request, bool split, bool patient,
				 StringInfo reply)
{
	/* Not on the stack, where an error's longjmp could leave it stale; dispatch never nests. */
	static Shares shares;
	int nshares = await_rings(shares.rings, patient);
	volatile bool served = false;

	if (nshares == 0)
		return false;
	if (!split)
		shares.rings[0] = least_busy(shares.rings, nshares);

	PG_ENSURE_ERROR_CLEANUP(leave_tasks, PointerGetDatum(&shares));
	{
		served = submit_tasks(&shares, split ? nshares : 1, version, request) &&
				 collect_replies(&shares, patient, reply);
	}
	PG_END_ENSURE_ERROR_CLEANUP(leave_tasks, PointerGetDatum(&shares));
	leave_tasks(0, PointerGetDatum(&shares));
	return served;
}
