/*
 * sealer.c
 *	  A database's sealer: runs its ticks, and cleans up after them.
 *
 * A tick takes all the streams that are due, under one snapshot and with one
 * transaction id.  A stream that is locked or fails is left out, and its next
 * mark then spans the ticks that it missed.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "capture/change_log.h"
#include "catalog/invalidation.h"
#include "catalog/query.h"
#include "catalog/settings.h"
#include "continuous/moments/chains.h"
#include "shmem/samples.h"
#include "stream/format/sweep.h"
#include "stream/stream_am.h"
#include "stream/tick.h"
#include "tuning/models/observe.h"
#include "workers/worker.h"

/* The least time between passes, for each costs a commit */
#define LAZY_TICK_MS 100
#define BUSY_TICK_MS 20
#define EAGER_TICK_MS 2
#define BUSY_BATCHES 200

/* Ticks come this many times within the least weir.latency. */
#define LATENCY_DIVISOR 4

/* A stream takes four locks until the commit, so any more than these go in a further tick. */
#define MOST_STREAMS_IN_TICK 256

#define OBSERVE_EVERY_MS 250
#define BLOCKED_RETRY_MS 100
#define FAILED_RETRY_MS 5000
#define IDLE_EXIT_MS (60 * 1000)

/* Cleaning up reads the whole directory, so it waits until that is worth it, or all is quiet. */
#define LEAST_DEAD_RECORDS 2000
#define LEAST_DEAD_PAGES 8
#define DEAD_DIVISOR 16
#define FIRST_SWEEP_DELAY_MS 1000
#define LAST_SWEEP_DELAY_MS (60 * 1000)

typedef struct SealedStream
{
	Oid relid;
	TickMemory memory;
	bool blocked;
	bool failed;
	bool is_followed; /* or may be, by a continuous query */
	bool is_compared; /* see CHAIN_COMPARED */
	int64 held_pages; /* dead, but kept for old snapshots by the last sweep */
	int sweep_delay_ms;
	TimestampTz sweep_at; /* 0 if no page is dead */

	/* The oldest transaction that a snapshot needed, at the last sweep of each kind */
	TransactionId pages_horizon;
	TransactionId records_horizon;

	bool is_internal; /* a query's log or rejects, or a change log: nothing is simulated over it */
	bool is_change_log;
	TimestampTz trim_at;	/* 0 unless a query that read that log may have gone */
	bool is_unobserved;		/* since its last tick */
	TimestampTz observe_at; /* at the soonest */
} SealedStream;

/* A stream in a tick */
typedef struct Member
{
	SealedStream *stream;
	bool is_due;	   /* else it is only looked at, to keep up with streams that are */
	Relation rel;	   /* NULL if it is left out */
	TickMemory memory; /* becomes the stream's if the tick commits */
} Member;

typedef struct TickRun
{
	List *members;
	Member *current; /* to blame for an error, or NULL */
} TickRun;

static List *streams; /* of SealedStream, in TopMemoryContext */

static SealedStream *
find_stream(Oid relid)
{
	ListCell *cell;

	foreach(cell, streams)
	{
		if (((SealedStream *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	}
	return NULL;
}

static void
add_stream(Oid relid)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	SealedStream *stream = palloc0(sizeof(SealedStream));

	/* We do not know what an earlier sealer left to do. */
	stream->relid = relid;
	stream->memory.due = 1;
	stream->memory.dead_pages = 1;
	stream->is_internal = stream->is_change_log = OidIsValid(change_log_table(relid));
	stream->trim_at = stream->is_change_log;
	streams = lappend(streams, stream);
	MemoryContextSwitchTo(previous);
}

static void
forget_stream(SealedStream *stream)
{
	stream_set_fault(stream->relid, NULL);
	recent_forget(MyDatabaseId, stream->relid);
	samples_forget(MyDatabaseId, stream->relid);
	streams = list_delete_ptr(streams, stream);
	pfree(stream);
}

/* A change to a stream, or to a query that reads it, may let its rows expire. */
static void
follow_relation(Oid relid, bool *has_dropped)
{
	SealedStream *stream = find_stream(relid);
	const ContinuousQuery *query = query_of_anchor(relid);
	bool is_one = relation_is_stream(relid);
	ListCell *cell;

	if (stream == NULL && is_one)
		add_stream(relid);
	else if (is_one)
	{
		stream->memory.due = 1;
		stream->trim_at = stream->is_change_log;
	}
	else if (stream != NULL)
	{
		forget_stream(stream);
		*has_dropped = true;
	}
	foreach(cell, query ? lappend_oid(list_copy(query->read), query->state_log) : NIL)
	{
		if ((stream = find_stream(lfirst_oid(cell))) != NULL)
			stream->memory.due = 1;
	}
}

/* A dropped query no longer says what it read, but its own streams go with it. */
static void
list_streams(void *arg)
{
	static uint64 listed_generation = 0;
	uint64 generation = relation_generation;
	bool has_dropped = false;
	List *relids;
	ListCell *cell;

	if (generation == listed_generation)
		return;
	if (!relations_changed_since(listed_generation, &relids))
	{
		relids = stream_relations();
		foreach(cell, streams)
			relids = list_append_unique_oid(relids, ((SealedStream *) lfirst(cell))->relid);
	}
	foreach(cell, relids)
		follow_relation(lfirst_oid(cell), &has_dropped);
	foreach(cell, streams)
	{
		SealedStream *stream = lfirst(cell);

		stream->memory.due = has_dropped ? 1 : stream->memory.due;
		stream->trim_at = has_dropped && stream->is_change_log ? 1 : stream->trim_at;
		stream->is_compared = has_chain_role(stream->relid, CHAIN_COMPARED) &&
							  !has_chain_role(stream->relid, CHAIN_DERIVED);
	}
	listed_generation = generation;
}

static void
lock_member(Member *member)
{
	Oid relid = member->stream->relid;
	bool is_locked = ConditionalLockRelationOid(relid, AccessShareLock);

	member->memory = member->stream->memory;
	member->memory.due = member->memory.batches = 0;
	member->memory.has_moved = false;
	member->rel = is_locked ? stream_try_open(relid, NoLock) : NULL;
	if (member->rel != NULL &&
		!(is_locked = stream_lock(member->rel, STREAM_LOCK_TICK, 0, ExclusiveLock, false)))
	{
		relation_close(member->rel, NoLock);
		member->rel = NULL;
	}
	member->stream->blocked = !is_locked && member->is_due;
}

static void
tick_member(Member *member, const TickMoment *moment)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir tick", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	SealedStream *stream = member->stream;

	stream_tick(member->rel, moment, has_chain_role(stream->relid, CHAIN_DERIVED), &member->memory);
	stream->is_followed = continuous_queries() != NIL;
	if (member->is_due || member->memory.has_moved)
		stream->is_unobserved = !stream->is_internal && weir_max_models > 0;
	relation_close(member->rel, NoLock);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
}

/* The locks come first, since erasing or truncating a stream rewrites what a tick reads. */
static void
run_tick(void *arg)
{
	static int64 last_number = LAST_MOMENT;
	TickRun *run = arg;
	TickMoment moment = {.previous = last_number};
	ListCell *cell;

	foreach(cell, run->members)
		lock_member(run->current = lfirst(cell));
	moment.snapshot = RegisterSnapshot(GetLatestSnapshot());
	moment.number = last_number = moment_now();
	foreach(cell, run->members)
	{
		if ((run->current = lfirst(cell))->rel != NULL)
			tick_member(run->current, &moment);
	}
	run->current = NULL;
	UnregisterSnapshot(moment.snapshot);
}

/* While one old snapshot lasts, each sweep would read more and free nothing. */
static bool
horizon_has_moved(Relation rel, TransactionId *last_horizon)
{
	TransactionId before = *last_horizon;

	*last_horizon = GetOldestNonRemovableTransactionId(rel);
	return *last_horizon != before;
}

static void
sweep_if_due(SealedStream *stream, Relation rel)
{
	TimestampTz now = GetCurrentTimestamp();
	TickMemory *memory = &stream->memory;
	int64 held;

	if (stream->sweep_at == 0)
		stream->sweep_delay_ms = FIRST_SWEEP_DELAY_MS;
	else if (now >= stream->sweep_at ||
			 memory->dead_pages >=
				 Max(RelationGetNumberOfBlocks(rel) / DEAD_DIVISOR, LEAST_DEAD_PAGES))
	{
		held = horizon_has_moved(rel, &stream->pages_horizon) ?
				   sweep_pages(rel, false, NULL) :
				   stream->held_pages + memory->dead_pages;
		if (held < 0)
			stream->pages_horizon = InvalidTransactionId;
		else
		{
			stream->held_pages = held;
			memory->dead_pages = 0;
		}
		stream->sweep_delay_ms = Min(stream->sweep_delay_ms * 2, LAST_SWEEP_DELAY_MS);
	}
	else
		return;
	stream->sweep_at = memory->dead_pages + stream->held_pages > 0 ?
						   TimestampTzPlusMilliseconds(now, stream->sweep_delay_ms) :
						   0;
}

static void
clean_up(void *arg)
{
	SealedStream *stream = arg;
	Relation rel = ConditionalLockRelationOid(stream->relid, AccessShareLock) ?
					   stream_try_open(stream->relid, NoLock) :
					   NULL;

	if (rel == NULL)
	{
		stream->sweep_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), FIRST_SWEEP_DELAY_MS);
		return;
	}
	if (stream->memory.dead_pages + stream->held_pages > 0)
		sweep_if_due(stream, rel);
	if (stream->memory.dead_records >=
		LEAST_DEAD_RECORDS + RelationGetNumberOfBlocks(rel) / DEAD_DIVISOR)
	{
		if (horizon_has_moved(rel, &stream->records_horizon))
			sweep_directory(rel);
		stream->memory.dead_records = 0;
	}
	relation_close(rel, NoLock);
}

static void
note_outcome(SealedStream *stream, ErrorData *error)
{
	TimestampTz now = GetCurrentTimestamp();
	bool failed = error != NULL && !worker_error_passes(error);

	stream->blocked |= error != NULL && !failed;
	if (failed && !stream->failed)
		ereport(
			LOG, errcode(error->sqlerrcode),
			errmsg("weir could not seal the stream with OID %u: %s", stream->relid, error->message),
			error->detail ? errdetail_internal("%s", error->detail) : 0);
	stream_set_fault(stream->relid, failed ? error->message : NULL);
	stream->failed = failed;
	if (failed || stream->blocked)
		stream->memory.due =
			TimestampTzPlusMilliseconds(now, failed ? FAILED_RETRY_MS : BLOCKED_RETRY_MS);
}

/* After an error it tries again without the stream to blame.  A savepoint would cost an id each. */
static void
tick_together(List *members)
{
	TickRun run = {.members = members};
	uint64 moved = 0;
	ErrorData *error = NULL;
	ListCell *cell;

	while (run.members != NIL && (error = worker_attempt(run_tick, &run)) != NULL &&
		   run.current != NULL)
	{
		note_outcome(run.current->stream, error);
		run.members = list_delete_ptr(run.members, run.current);
		run.current = NULL;
	}
	foreach(cell, run.members)
	{
		Member *member = lfirst(cell);
		SealedStream *stream = member->stream;

		if (error == NULL && (member->rel != NULL || member->is_due))
			stream->memory = member->memory;
		note_outcome(stream, error);
		if (error == NULL && stream->is_followed && member->memory.has_moved)
			moved |= stream_mask(stream->relid);
	}
	if (moved != 0)
		database_request(MyDatabaseId, ROLE_RUNNER, moved);
}

static Member *
make_member(SealedStream *stream, bool due)
{
	Member *member = palloc0(sizeof(Member));

	member->stream = stream;
	member->is_due = due;
	return member;
}

/*
 * Streams that queries compare come first and all together, if any of them is due.  Otherwise long
 * transactions on two of them could give marks whose spans overlap without end.  A stream that has
 * failed is tried by itself.
 */
static void
tick_streams(uint64 wanted, TimestampTz now)
{
	bool compares = false;
	List *compared = NIL;
	List *others = NIL;
	List *failed = NIL;
	List *members;
	ListCell *cell;

	foreach(cell, streams)
	{
		SealedStream *stream = lfirst(cell);
		bool due = (wanted & stream_mask(stream->relid)) || stream->blocked ||
				   is_due(stream->memory.due, now);

		stream->memory.batches = 0;
		if (stream->is_compared && !stream->failed)
		{
			compared = lappend(compared, make_member(stream, due));
			compares |= due;
		}
		else if (due && stream->failed)
			failed = lappend(failed, make_member(stream, true));
		else if (due)
			others = lappend(others, make_member(stream, true));
	}
	members = compares ? compared : NIL;
	foreach(cell, others)
	{
		if (list_length(members) >= MOST_STREAMS_IN_TICK)
		{
			tick_together(members);
			members = NIL;
		}
		members = lappend(members, lfirst(cell));
	}
	tick_together(members);
	foreach(cell, failed)
		tick_together(list_make1(lfirst(cell)));
}

/* Returns false if a lock held up any stream. */
static bool
run_ticks(uint64 wanted, TimestampTz now, bool *is_busy)
{
	ErrorData *error = worker_attempt(list_streams, NULL);
	bool complete = true;
	ListCell *cell;

	if (error != NULL && !worker_error_passes(error))
		ReThrowError(error);
	if (error != NULL)
	{
		database_request_tick(MyDatabaseId, ALL_WORK);
		return false;
	}
	tick_streams(wanted, now);
	*is_busy = false;
	foreach(cell, streams)
	{
		const SealedStream *stream = lfirst(cell);

		complete &= !stream->blocked;
		*is_busy |= stream->memory.batches >= BUSY_BATCHES;
	}
	return complete;
}

static void
observe(void *arg)
{
	SealedStream *stream = arg;
	bool is_read = false;
	Relation rel;
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		stream->is_internal |= query->state_log == stream->relid || query->rejects == stream->relid;
		is_read |= list_member_oid(query->read, stream->relid);
	}
	if (stream->is_internal || !ConditionalLockRelationOid(stream->relid, AccessShareLock) ||
		(rel = stream_try_open(stream->relid, NoLock)) == NULL)
		return;
	stream_observe(rel, is_read);
	relation_close(rel, NoLock);
}

/* Brings streams' samples up to date.  After an error, a sample stays as it was. */
static void
run_observations(TimestampTz now, bool is_awaited)
{
	ListCell *cell;

	foreach(cell, streams)
	{
		SealedStream *stream = lfirst(cell);

		if (!stream->is_unobserved || (now < stream->observe_at && !is_awaited))
			continue;
		stream->is_unobserved = false;
		stream->observe_at = TimestampTzPlusMilliseconds(now, OBSERVE_EVERY_MS);
		(void) worker_attempt(observe, stream);
	}
}

static void
run_clean_ups(TimestampTz now)
{
	ListCell *cell;

	foreach(cell, streams)
	{
		SealedStream *stream = lfirst(cell);
		const TickMemory *memory = &stream->memory;

		if ((memory->dead_pages > 0 && stream->sweep_at == 0) || is_due(stream->sweep_at, now) ||
			memory->dead_pages >= LEAST_DEAD_PAGES || memory->dead_records >= LEAST_DEAD_RECORDS)
		{
			if (worker_attempt(clean_up, stream) != NULL)
			{
				stream->memory.dead_pages = stream->memory.dead_records = 0;
				stream->held_pages = 1;
				stream->pages_horizon = InvalidTransactionId;
				stream->sweep_at = TimestampTzPlusMilliseconds(now, FAILED_RETRY_MS);
			}
		}
	}
}

static void
trim(void *arg)
{
	change_log_trim(((SealedStream *) arg)->relid);
}

/* Writers wait behind a request for the log's lock, so one that fails is not repeated at once. */
static void
run_trims(TimestampTz now)
{
	ListCell *cell;

	foreach(cell, streams)
	{
		SealedStream *stream = lfirst(cell);

		if (is_due(stream->trim_at, now))
			stream->trim_at = worker_attempt(trim, stream) != NULL ?
								  TimestampTzPlusMilliseconds(now, FAILED_RETRY_MS) :
								  0;
	}
}

/* When time alone calls for a pass, or 0 */
static TimestampTz
next_due(void)
{
	TimestampTz due = 0;
	ListCell *cell;

	foreach(cell, streams)
	{
		const SealedStream *stream = lfirst(cell);

		due = earlier_due(due, earlier_due(stream->memory.due, stream->sweep_at));
		due = earlier_due(due, stream->trim_at);
		due = earlier_due(due, stream->is_unobserved ? stream->observe_at : 0);
	}
	return due;
}

/* When the next pass may begin, or 0 if nothing calls for one.  LOCK_WORKERS is held. */
static TimestampTz
next_start(DatabaseEntry *database, TimestampTz last_start, bool is_busy, TimestampTz now)
{
	Duty *duty = database_duty(database, ROLE_SEALER);
	bool is_wanted = pg_atomic_read_u64(&duty->wanted) != 0;
	int interval_ms = now < database->eager_until ? EAGER_TICK_MS :
					  is_busy					  ? BUSY_TICK_MS :
													LAZY_TICK_MS;
	int64 for_queries_ms =
		database->least_latency ?
			Max(database->least_latency / LATENCY_DIVISOR / 1000, EAGER_TICK_MS) :
			interval_ms;
	TimestampTz allowed = TimestampTzPlusMilliseconds(last_start, Min(interval_ms, for_queries_ms));
	TimestampTz due = next_due();

	if (is_wanted && duty->awaited > Max(duty->completed, duty->blocked))
		return now;
	return is_wanted ? allowed : due != 0 ? Max(due, allowed) : 0;
}

TimestampTz
sealer_pass_if_due(void)
{
	static TimestampTz last_start = 0;
	static bool is_busy = false;
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz start = 0;
	DatabaseEntry *database;
	Assignment pass;
	bool complete;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	if ((database = database_find(MyDatabaseId)) != NULL)
		start = next_start(database, last_start, is_busy, now);
	LWLockRelease(segment_lock(LOCK_WORKERS));
	if (!is_due(start, now))
		return start;

	last_start = now;
	pass = duty_take(ROLE_SEALER);
	complete = run_ticks(pass.wanted, now, &is_busy);
	run_trims(now);
	run_observations(now, pass.is_awaited && (pass.wanted & ALL_WORK) == ALL_WORK);
	duty_report(ROLE_SEALER, complete ? pass.serial : 0, complete ? 0 : pass.serial, next_due());
	run_clean_ups(now);
	pgstat_report_stat(false);
	return now;
}

void
weir_sealer_main(Datum arg)
{
	const WorkerSlot *slot = worker_attach(arg);
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "weir pass", ALLOCSET_DEFAULT_SIZES);

	worker_commit_durably();

	MemoryContextSwitchTo(context);
	for (;;)
	{
		TimestampTz wake_at;

		ResetLatch(MyLatch);
		worker_handle_interrupts();
		wake_at = sealer_pass_if_due();
		MemoryContextReset(context);
		if (slot->dismissed || !worker_sleep_until(wake_at, IDLE_EXIT_MS))
			break;
	}
	proc_exit(0);
}
