/*
 * stream_read.c
 *	  weir.read and weir.slice, which return sealed rows in stream order.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/supportnodes.h"
#include "storage/latch.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "api/api.h"
#include "api/streams/stream_api.h"
#include "catalog/settings.h"
#include "scan/read_guard.h"
#include "scan/row_type_lock.h"
#include "shmem/registry.h"
#include "stream/dumped_rows.h"

/* How long a call may wait, beyond what it was asked to, for committed rows to be sealed */
#define SEALING_WAIT_MS 5000
#define RECHECK_MS 500

/* The same if a lock holds up the tick: long enough for VACUUM's, but not for an open transaction's
 */
#define BLOCKED_WAIT_MS 1000
#define BLOCKED_RETRY_MS 5

typedef struct Read
{
	Directory directory;
	const char *consumer;
	int64 max_rows;
	Tuplestorestate *result;
} Read;

static Relation
begin_result(FunctionCallInfo fcinfo, const char *function)
{
	Oid relid = get_typ_typrelid(get_fn_expr_argtype(fcinfo->flinfo, 0));
	Relation rel;

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("the first argument of %s must have a stream's row type", function),
				errhint("Write it like NULL::bid."));
	rel = open_stream_to_read(relid);
	require_plain_rows(rel, function);
	InitMaterializedSRF(fcinfo, 0);
	return rel;
}

/* Adds rows from *offset, up to "end" and at most "max_rows", and moves *offset past them. */
static int64
copy_rows(StreamReader *reader, int64 *offset, int64 end, int64 max_rows, Tuplestorestate *result)
{
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(RelationGetDescr(reader->directory.stream), &TTSOpsVirtual);
	int64 count = 0;

	reader_seek(reader, *offset);
	while (count < max_rows && *offset < end)
	{
		bool found = reader_next(reader, ForwardScanDirection, slot) && reader->position < end;

		*offset = found ? reader->position + 1 : end;
		if (found)
			tuplestore_puttupleslot(result, slot);
		count += found;
	}
	ExecDropSingleTupleTableSlot(slot);
	return count;
}

static void
check_position(const Read *read, StreamReader *reader, const Position *stored)
{
	const StreamState *state = &reader->state;
	const char *stream = RelationGetRelationName(read->directory.stream);
	int64 position = stored->offset;

	if (position < state->first_offset)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("consumer \"%s\" of stream \"%s\" is lost", read->consumer, stream),
				errdetail("Rows before offset " INT64_FORMAT
						  " were removed before it had read them.",
						  state->base + state->first_offset),
				errhint("weir.seek starts it again at the oldest row."));
	if (position > state->next_offset && position > reader_end_offset(reader))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("consumer \"%s\" is past the end of stream \"%s\"", read->consumer, stream),
				errdetail("Its position was restored without the stream's rows."),
				errhint("Finish the restore, or call weir.seek."));
	if (position > 0 && stored->checksum != POSITION_UNKNOWN && !has_dumped_rows(reader, stored))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the position of consumer \"%s\" does not fit stream \"%s\"", read->consumer,
					   stream),
				errdetail("The stream does not begin with the rows that were dumped with it."),
				errhint("Finish the restore, or call weir.seek."));
}

static int64
read_sealed(const Read *read)
{
	Snapshot now = snapshot_of_now(&read->directory);
	Snapshot snapshot =
		RegisterSnapshot(IsolationUsesXactSnapshot() ? GetTransactionSnapshot() : now);
	Position position;
	int64 reached;
	StreamReader *reader;
	int64 count;

	(void) consumer_find(&read->directory, snapshot, read->consumer, &position);
	reached = position.offset;
	if (snapshot != now && reached != consumer_position(&read->directory, now, read->consumer))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"),
				errdetail("Another transaction has moved consumer \"%s\".", read->consumer),
				errhint("The transaction might succeed if retried."));
	reader = reader_begin(read->directory.stream, snapshot);
	check_position(read, reader, &position);
	count = copy_rows(reader, &reached, reader->state.next_offset, read->max_rows, read->result);
	reader_end(reader);
	UnregisterSnapshot(snapshot);
	UnregisterSnapshot(now);
	if (reached != position.offset)
		consumer_move(&read->directory, read->consumer, reached);
	return count;
}

/* The first inbox record with others' rows that this call should return, or 0 */
static int64
first_pending(const Read *read)
{
	Snapshot snapshot = snapshot_of_now(&read->directory);
	StreamState state = state_read(&read->directory, snapshot);
	int64 position = consumer_position(&read->directory, snapshot, read->consumer);
	int64 first = 0;

	if (state.next_offset - position - state.erased < read->max_rows)
	{
		DirectoryScan scan;
		Record record;

		directory_scan_begin(&scan, &read->directory, snapshot, RECORD_INBOX, state.inbox_start);
		while (first == 0 && directory_scan_next(&scan, &record))
			first = record.is_ours ? 0 : record.number;
		directory_scan_end(&scan);
	}
	UnregisterSnapshot(snapshot);
	return first;
}

/* Returns false if no tick was needed. */
static bool
await_tick(const Read *read, TimestampTz deadline)
{
	Relation rel = read->directory.stream;
	TimestampTz started = GetCurrentTimestamp();
	int64 first = first_pending(read);

	deadline = Max(deadline, TimestampTzPlusMilliseconds(started, SEALING_WAIT_MS));

	/* The sealer yields to DDL that waits for us, so trying again would only delay both. */
	while (first != 0 && database_hurry_tick(stream_mask(RelationGetRelid(rel)), deadline) &&
		   !stream_ticks_locked() &&
		   !TimestampDifferenceExceeds(started, GetCurrentTimestamp(), BLOCKED_WAIT_MS) &&
		   first_pending(read) == first && !anyone_waits_for_us())
	{
		(void) WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, BLOCKED_RETRY_MS,
						 PG_WAIT_EXTENSION);
		CHECK_FOR_INTERRUPTS();
	}
	return first != 0;
}

/* A consumer must not take a stream that cannot be sealed for an idle one. */
static void
require_sealing(Relation rel)
{
	char *fault = stream_fault(RelationGetRelid(rel));

	if (fault != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("new rows of stream \"%s\" could not be sealed", RelationGetRelationName(rel)),
			errdetail("The last attempt ended with: %s.", fault),
			errhint("The server log has more. SELECT can still read them."));
	database_require_worker(ROLE_SEALER);
}

static void
read_or_wait(const Read *read, TimestampTz deadline)
{
	MemoryContext attempt =
		AllocSetContextCreate(CurrentMemoryContext, "weir read", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(attempt);
	bool has_pending = await_tick(read, deadline);
	long wait_ms;

	ConditionVariablePrepareToSleep(&registry->progress);
	while (read_sealed(read) == 0 && read->max_rows > 0)
	{
		if (has_pending)
			require_sealing(read->directory.stream);
		if ((wait_ms = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline)) <= 0)
			break;
		database_expect_rows();
		(void) ConditionVariableTimedSleep(&registry->progress, Min(wait_ms, RECHECK_MS),
										   PG_WAIT_EXTENSION);
		MemoryContextReset(attempt);
	}
	ConditionVariableCancelSleep();
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(attempt);
}

WEIR_FUNCTION(weir_read);
Datum
weir_read(PG_FUNCTION_ARGS)
{
	int64 wait = PG_ARGISNULL(3) ? 0 : interval_microseconds(PG_GETARG_DATUM(3));
	TimestampTz deadline = GetCurrentTimestamp() + wait;
	Read read = {.max_rows = PG_ARGISNULL(2) ? PG_INT64_MAX : PG_GETARG_INT64(2)};
	Relation rel;

	require_preload();
	PreventCommandIfReadOnly("weir.read()");
	PreventCommandIfParallelMode("weir.read()");
	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the consumer cannot be null"),
				errhint("weir.slice reads by offset, without a consumer."));
	if (read.max_rows < 0 || wait < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_rows and wait cannot be negative"),
				errhint("Leave them out to take all the rows that are there now."));
	rel = begin_result(fcinfo, "weir.read");
	read.consumer = text_to_cstring(PG_GETARG_TEXT_PP(1));
	read.result = ((ReturnSetInfo *) fcinfo->resultinfo)->setResult;
	read_guard_watch(fcinfo->flinfo->fn_oid);

	consumer_lock(rel, read.consumer);
	require_consumer(rel, read.consumer);
	directory_open(&read.directory, rel, RowExclusiveLock);

	/* A transaction that keeps one snapshot would see nothing new after a wait. */
	if (IsolationUsesXactSnapshot())
		(void) read_sealed(&read);
	else
		read_or_wait(&read, deadline);
	directory_close(&read.directory);
	relation_close(rel, NoLock);
	return (Datum) 0;
}

/* The planner asks for an estimate of every call, which is when to look at the query around it. */
WEIR_FUNCTION(weir_read_support);
Datum
weir_read_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestRows))
	{
		read_guard_check_plan(((SupportRequestRows *) request)->root);
		read_guard_watch(((SupportRequestRows *) request)->funcid);
		row_type_lock((SupportRequestRows *) request);
	}
	PG_RETURN_POINTER(NULL);
}

WEIR_FUNCTION(weir_slice_support);
Datum
weir_slice_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestRows))
		row_type_lock((SupportRequestRows *) request);
	PG_RETURN_POINTER(NULL);
}

WEIR_FUNCTION(weir_slice);
Datum
weir_slice(PG_FUNCTION_ARGS)
{
	Relation rel = begin_result(fcinfo, "weir.slice");
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	StreamReader *reader = reader_begin(rel, snapshot);
	int64 base = reader->state.base;
	int64 first = base + reader->state.first_offset;
	int64 from = PG_ARGISNULL(1) ? first : PG_GETARG_INT64(1);
	int64 to =
		Min(base + reader->state.next_offset, PG_ARGISNULL(2) ? PG_INT64_MAX : PG_GETARG_INT64(2));

	if (from < first)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("stream \"%s\" no longer has offset " INT64_FORMAT,
					   RelationGetRelationName(rel), from),
				errhint("Its oldest row has offset " INT64_FORMAT ".", first));
	if (from < to)
	{
		from -= base;
		(void) copy_rows(reader, &from, to - base, PG_INT64_MAX,
						 ((ReturnSetInfo *) fcinfo->resultinfo)->setResult);
	}
	reader_end(reader);
	UnregisterSnapshot(snapshot);
	relation_close(rel, NoLock);
	return (Datum) 0;
}
