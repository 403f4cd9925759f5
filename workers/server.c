/*
 * server.c
 *	  A serving worker: takes what has queued on its ring as one batch, and
 *	  runs each request over its share of the partitions.  It reads no user's
 *	  table and locks none: the backend has checked the version.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "catalog/confine.h"
#include "engine/dispatch.h"
#include "engine/rows/message.h"
#include "engine/synopses/version.h"
#include "engine/driver.h"
#include "workers/worker.h"

#define IDLE_EXIT_MS (10 * 60 * 1000)

/* A transaction sees no invalidation, so a busy worker starts a new one now and then. */
#define BATCHES_PER_TRANSACTION 1000

typedef struct Server
{
	WorkerSlot *slot;
	uint32 batch;  /* a bit for each task still to run */
	Task *current; /* the one that an error would fail */
} Server;

/* Feeds the executable this worker's rows, and sets *first to the number of the first. */
static Executable *
read_request(const Task *task, int *first)
{
	const StatementVersion *version = region_root(task->version);
	const char *cursor = memcpy(palloc(task->length), task_message(task), task->length);
	int merge_id = (int) message_get_word(&cursor);
	List *columns = NIL;
	Executable *executable;
	NullableDatum *batch;
	int nrows;
	int end;

	for (int64 count = message_get_word(&cursor); count > 0; count--)
		columns = lappend_int(columns, (int) message_get_word(&cursor));
	restrict_to_role(version->build->owner);
	executable = version_acquire_share(version, merge_id, columns);
	nrows = (int) message_get_word(&cursor);
	executable->share.number = nrows == 1 ? task->share : 0;
	executable->share.count = nrows == 1 ? task->nshares : 1;
	*first = nrows == 1 ? 0 : nrows * task->share / task->nshares;
	end = nrows == 1 ? 1 : nrows * (task->share + 1) / task->nshares;

	batch = palloc(sizeof(NullableDatum) * executable->nfed * end);
	for (int row = 0; row < end; row++)
	{
		(void) message_get_rows(&cursor, executable->fed, executable->nfed);
		for (int i = 0; i < executable->nfed; i++)
			batch[row * executable->nfed + i] = (NullableDatum){
				vector_value(executable->fed[i], 0), vector_is_null(executable->fed[i], 0)};
	}
	executable_feed(executable, batch, end);
	return executable;
}

static void
add_section(StringInfo reply, Executable *executable, int row)
{
	int start;
	int count;

	message_put_word(reply, row);
	message_put_word(reply, 0);
	start = reply->len;
	executable_begin(executable, row);
	while (reply->len <= MAX_REPLY_BYTES && (count = executable_next(executable)) > 0)
		message_put_rows(reply, executable->outputs, executable->noutputs, count);
	executable_end(executable);
	((int64 *) (reply->data + start))[-1] = reply->len - start;
}

static bool
run_task(Task *task)
{
	int first;
	Executable *executable = read_request(task, &first);
	StringInfoData reply;

	executable->share.task_state = &task->state;
	executable->may_give_up = true;
	initStringInfo(&reply);
	for (int row = first; row < executable->batch_rows && reply.len <= MAX_REPLY_BYTES; row++)
		add_section(&reply, executable, row);
	version_release(executable);
	return reply.len <= MAX_REPLY_BYTES && task_write(task, reply.data, reply.len);
}

static void
run_batch(Server *server)
{
	while (server->batch != 0)
	{
		Task *task = &server->slot->ring.tasks[pg_rightmost_one_pos32(server->batch)];
		bool served;

		server->batch &= server->batch - 1;
		if (!task_begin(task))
			continue;
		server->current = task;
		turn_start(task->payer, NULL, NULL);
		served = task->dbid == MyDatabaseId && run_task(task);
		if (served)
			pg_atomic_fetch_add_u64(&server->slot->requests, 1);
		turn_stop(NULL);
		server->current = NULL;
		task_end(&server->slot->ring, task, served);
		MemoryContextReset(CurrentMemoryContext);
	}
}

static bool
take_batch(void *arg)
{
	Server *server = arg;

	if (server->batch == 0 && (server->batch = ring_take_batch(&server->slot->ring)) != 0)
		pg_atomic_fetch_add_u64(&server->slot->batches, 1);
	return server->batch != 0;
}

static void
serve_while_busy(void *arg)
{
	Server *server = arg;

	for (int i = 0;
		 i < BATCHES_PER_TRANSACTION && !server->slot->dismissed && spin_until(take_batch, server);
		 i++)
		run_batch(server);
}

static void
note_started(void)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if ((database = database_find(MyDatabaseId)) != NULL)
		database->backoffs[ROLE_SERVER].failures = 0;
	LWLockRelease(segment_lock(LOCK_WORKERS));
	ConditionVariableBroadcast(&registry->progress);
}

void
weir_server_main(Datum arg)
{
	Server server = {.slot = worker_attach(arg)};
	MemoryContext errors =
		AllocSetContextCreate(TopMemoryContext, "weir server", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(errors);
	ring_open(&server.slot->ring);
	note_started();
	while (!server.slot->dismissed)
	{
		ResetLatch(MyLatch);
		worker_handle_interrupts();
		if (take_batch(&server))
		{
			/* The backend will meet the same error when it runs the plan itself. */
			if (worker_attempt(serve_while_busy, &server) != NULL && server.current != NULL)
				task_end(&server.slot->ring, server.current, false);
			server.current = NULL;
			MemoryContextReset(errors);
		}
		else if (server.slot->dismissed ||
				 WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, IDLE_EXIT_MS,
						   PG_WAIT_EXTENSION) &
					 WL_TIMEOUT)
			break;
	}
	proc_exit(0);
}
