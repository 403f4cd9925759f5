/*
 * crew.c
 *	  Two message queues for each assistant, in a dynamic segment, since the
 *	  arena may be full.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/shm_mq.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/settings.h"
#include "shmem/crew.h"
#include "shmem/registry.h"

#define REQUEST_QUEUE_BYTES ((Size) 64 * 1024)
#define REPLY_QUEUE_BYTES ((Size) 2 * 1024 * 1024)
#define MAX_HELD_BYTES ((Size) 64 * 1024 * 1024)
#define STARTUP_WAIT_MS 5000
#define EXIT_POLL_MS 2

/* The queues follow.  LOCK_WORKERS guards the counts. */
typedef struct Roster
{
	PGPROC *runner;
	int runner_pid;
	int seats;
	int seated;
} Roster;

typedef struct MessageHeader
{
	int64 kind;
	int64 tag;
} MessageHeader;

typedef struct Member
{
	shm_mq_handle *requests;
	shm_mq_handle *replies;
	const MessageHeader *next; /* received, and not yet taken */
	Size next_size;
} Member;

static struct
{
	MemoryContext context; /* NULL if there is no crew */
	dsm_segment *segment;
	uint64 serial;
	int size;
	int busy; /* members that have yet to end their reply */
	Member *members;
} crew;

/* In an assistant */
static Member seat;
static MemoryContext held_context;
static List *held; /* of StringInfo */
static Size held_limit = MAX_HELD_BYTES;

static Size
seat_offset(int number)
{
	return MAXALIGN(sizeof(Roster)) + number * (REQUEST_QUEUE_BYTES + REPLY_QUEUE_BYTES);
}

static shm_mq *
request_queue(Roster *roster, int number)
{
	return (shm_mq *) ((char *) roster + seat_offset(number));
}

static shm_mq *
reply_queue(Roster *roster, int number)
{
	return (shm_mq *) ((char *) request_queue(roster, number) + REQUEST_QUEUE_BYTES);
}

static Member
attach_queues(dsm_segment *segment, int number)
{
	Roster *roster = dsm_segment_address(segment);

	return (Member){.requests = shm_mq_attach(request_queue(roster, number), segment, NULL),
					.replies = shm_mq_attach(reply_queue(roster, number), segment, NULL)};
}

/* An idle assistant exits when its queue is detached.  A busy one holds locks, so it is stopped. */
static void
dismiss_assistants(void)
{
	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	for (WorkerSlot *slot = registry->workers; slot < registry->workers + weir_max_workers; slot++)
	{
		if (slot->role != ROLE_ASSISTANT || slot->dbid != MyDatabaseId)
			continue;
		slot->dismissed = true;
		if (crew.busy > 0)
			worker_terminate(slot);
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
}

static void
let_others_hire(void)
{
	DatabaseEntry *database;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if ((database = database_find(MyDatabaseId)) != NULL && database->crew_runner == MyProcPid)
		database->crew_runner = 0;
	LWLockRelease(segment_lock(LOCK_WORKERS));
}

static void
disband(void)
{
	dismiss_assistants();
	let_others_hire();
	if (crew.segment != NULL)
		dsm_detach(crew.segment);
	MemoryContextDelete(crew.context);
	memset(&crew, 0, sizeof(crew));
}

/* Ends our lock group if no other member is left, so that a late assistant cannot join it. */
static bool
dissolve_lock_group(void)
{
	LWLock *lock = LockHashPartitionLockByProc(MyProc);
	bool is_alone;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	is_alone = !dlist_has_next(&MyProc->lockGroupMembers, &MyProc->lockGroupLink);
	if (is_alone)
	{
		dlist_delete(&MyProc->lockGroupLink);
		MyProc->lockGroupLeader = NULL;
	}
	LWLockRelease(lock);
	return is_alone;
}

/*
 * When a lock group's leader and its last member exit at once, ProcKill() can free the leader's
 * PGPROC twice.  So the leader goes last, as in a parallel query.
 */
static void
outlive_assistants(int code, Datum arg)
{
	if (crew.context != NULL)
		disband();
	while (!dissolve_lock_group())
	{
		if (WaitLatch(MyLatch, WL_TIMEOUT | WL_POSTMASTER_DEATH, EXIT_POLL_MS,
					  WAIT_EVENT_BGWORKER_SHUTDOWN) &
			WL_POSTMASTER_DEATH)
			break;
	}
}

/* Does not count the assistants of an earlier crew, which may still be exiting. */
static int
count_assistants(void)
{
	int count = 0;

	for (const WorkerSlot *slot = registry->workers; slot < registry->workers + weir_max_workers;
		 slot++)
		count += slot->role == ROLE_ASSISTANT && slot->dbid == MyDatabaseId && !slot->dismissed;
	return count;
}

/* A database has one crew at a time.  If there are seats, it is ours until disband(). */
static int
reserve_seats(void)
{
	DatabaseEntry *database;
	int seats = 0;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if ((database = database_find(MyDatabaseId)) != NULL && registry->launcher_latch != NULL &&
		(database->crew_runner == 0 || database->crew_runner == MyProcPid) &&
		database->backoffs[ROLE_ASSISTANT].retry_at <= GetCurrentTimestamp())
		seats = Min(weir_max_workers_per_query - 1, workers_count(InvalidOid, ROLE_NONE));
	if (seats > 0)
		database->crew_runner = MyProcPid;
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return seats;
}

static Roster *
make_roster(int seats)
{
	MemoryContext previous;
	Roster *roster;

	crew.context = AllocSetContextCreate(TopMemoryContext, "weir crew", ALLOCSET_DEFAULT_SIZES);
	crew.segment = dsm_create(seat_offset(seats), 0);
	dsm_pin_mapping(crew.segment);
	roster = dsm_segment_address(crew.segment);
	*roster = (Roster){MyProc, MyProcPid, seats, 0};
	previous = MemoryContextSwitchTo(crew.context);
	crew.members = palloc(sizeof(Member) * seats);
	for (int i = 0; i < seats; i++)
	{
		shm_mq_set_sender(shm_mq_create(request_queue(roster, i), REQUEST_QUEUE_BYTES), MyProc);
		shm_mq_set_receiver(shm_mq_create(reply_queue(roster, i), REPLY_QUEUE_BYTES), MyProc);
		crew.members[i] = attach_queues(crew.segment, i);
	}
	MemoryContextSwitchTo(previous);
	return roster;
}

/* Asks the launcher on the first call.  Returns true, and closes the roster, once all have come. */
static bool
call_roll(Roster *roster, bool is_first, bool is_last)
{
	DatabaseEntry *database;
	bool is_complete;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	database = database_find(MyDatabaseId);
	if (database != NULL && is_first)
	{
		database->assistants_wanted = roster->seats;
		database->crew = dsm_segment_handle(crew.segment);
		launcher_wake();
	}
	is_complete = is_last || database == NULL ||
				  (database->assistants_wanted == 0 && roster->seated >= count_assistants());
	if (is_complete)
		crew.size = roster->seats = roster->seated;
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return is_complete;
}

uint64
crew_hire(void)
{
	static bool has_hired = false;
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STARTUP_WAIT_MS);
	Roster *roster;
	int seats;

	if (crew_is_intact(crew.serial))
		return crew.serial;
	if ((seats = reserve_seats()) == 0)
		return 0;
	BecomeLockGroupLeader();
	if (!has_hired)
		before_shmem_exit(outlive_assistants, 0);
	has_hired = true;
	roster = make_roster(seats);
	ConditionVariablePrepareToSleep(&registry->progress);
	for (bool is_first = true; !call_roll(roster, is_first, GetCurrentTimestamp() >= deadline);
		 is_first = false)
		(void) ConditionVariableTimedSleep(&registry->progress, STARTUP_WAIT_MS, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
	if (crew.size == 0)
		disband();
	return crew.serial = crew.size > 0 ? segment_next_serial() : 0;
}

/* Between requests a queue is empty, unless its member has left. */
bool
crew_is_intact(uint64 serial)
{
	bool is_intact = crew.size > 0 && crew.size < weir_max_workers_per_query;
	Size size;
	void *data;

	for (int i = 0; is_intact && i < crew.size; i++)
		is_intact =
			shm_mq_receive(crew.members[i].replies, &size, &data, true) == SHM_MQ_WOULD_BLOCK;
	if (!is_intact && crew.context != NULL)
		disband();
	return is_intact && serial == crew.serial;
}

int
crew_size(void)
{
	return crew.size;
}

/* A member that has left is noticed when its reply is read. */
void
crew_request(const StringInfoData *request, bool has_reply)
{
	crew.busy = crew.size;
	for (int i = 0; i < crew.size; i++)
		(void) shm_mq_send(crew.members[i].requests, request->len, request->data, false, true);
	crew.busy = has_reply ? crew.size : 0;
}

bool
crew_receive(int member, ReplyKind kind, ReplyMessage *message)
{
	Member *from = &crew.members[member];

	if (from->next == NULL && shm_mq_receive(from->replies, &from->next_size, (void **) &from->next,
											 false) != SHM_MQ_SUCCESS)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("an assistant has exited"));
	*message = (ReplyMessage){from->next->tag, (const char *) (from->next + 1),
							  from->next_size - sizeof(MessageHeader)};
	if (from->next->kind == REPLY_FAILED)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("an assistant failed: %s", message->data));
	if (from->next->kind < kind)
		elog(ERROR, "part of an assistant's reply was left unread");
	if (from->next->kind > kind)
		return false;
	from->next = NULL;
	crew.busy -= kind == REPLY_END;
	return true;
}

void
crew_abandon_request(void)
{
	if (crew.busy > 0)
		disband();
}

int
crew_join(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	DatabaseEntry *database;
	dsm_handle handle;
	dsm_segment *segment;
	Roster *roster;
	int number = -1;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	handle = (database = database_find(MyDatabaseId)) != NULL ? database->crew : DSM_HANDLE_INVALID;
	LWLockRelease(segment_lock(LOCK_WORKERS));
	if (handle == DSM_HANDLE_INVALID || (segment = dsm_attach(handle)) == NULL)
		return -1;
	dsm_pin_mapping(segment);
	roster = dsm_segment_address(segment);
	if (!BecomeLockGroupMember(roster->runner, roster->runner_pid))
		return -1;

	/* Attach the queues before counting ourselves in, so that the runner notices if we exit. */
	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if (roster->seated < roster->seats && (database = database_find(MyDatabaseId)) != NULL)
	{
		shm_mq_set_receiver(request_queue(roster, roster->seated), MyProc);
		shm_mq_set_sender(reply_queue(roster, roster->seated), MyProc);
		seat = attach_queues(segment, roster->seated);
		number = roster->seated++;
		database->backoffs[ROLE_ASSISTANT].failures = 0;
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	ConditionVariableBroadcast(&registry->progress);
	held_context = AllocSetContextCreate(TopMemoryContext, "weir reply", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(previous);
	return number;
}

const char *
crew_take_request(void)
{
	Size size;
	void *data;
	shm_mq_result result = shm_mq_receive(seat.requests, &size, &data, true);

	if (result == SHM_MQ_DETACHED)
		proc_exit(0);
	return result == SHM_MQ_SUCCESS ? data : NULL;
}

/* Nothing could follow a half-sent message, so only termination may interrupt. */
static void
send_held(void)
{
	ListCell *cell;

	HOLD_CANCEL_INTERRUPTS();
	foreach(cell, held)
	{
		const StringInfoData *message = lfirst(cell);

		if (shm_mq_send(seat.replies, message->len, message->data, false, true) != SHM_MQ_SUCCESS)
			proc_exit(0);
	}
	RESUME_CANCEL_INTERRUPTS();
	held = NIL;
	MemoryContextReset(held_context);
}

void
crew_limit_held(Size bytes)
{
	held_limit = Min(bytes, MAX_HELD_BYTES);
}

void
crew_reply(ReplyKind kind, int64 tag, const void *data, Size size)
{
	MemoryContext previous = MemoryContextSwitchTo(held_context);
	StringInfo message = palloc(sizeof(StringInfoData));

	message->data = palloc(sizeof(MessageHeader) + size);
	message->len = (int) (sizeof(MessageHeader) + size);
	*(MessageHeader *) message->data = (MessageHeader){kind, tag};
	memcpy(message->data + sizeof(MessageHeader), data, size);
	held = lappend(held, message);
	MemoryContextSwitchTo(previous);
	if (kind >= REPLY_END || MemoryContextMemAllocated(held_context, false) > held_limit)
		send_held();
}
