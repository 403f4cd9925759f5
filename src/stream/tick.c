/*
 * tick.c
 *	  The steps of a tick, and the watermark's part in it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "compat/assertion.h"
#include "storage/xids.h"
#include "stream/tick.h"
#include "stream/watermark.h"

/* How often the watermark of an idle stream follows the clock, unless its timeout is shorter */
#define IDLE_STEP_US USECS_PER_SEC

/* Asking who holds a lock looks at every backend, so it waits for this many ticks. */
#define TICKS_BEFORE_ASKING 8

void
tick_due_at(Tick *tick, TimestampTz time)
{
	if (tick->memory->due == 0 || time < tick->memory->due)
		tick->memory->due = time;
}

void
tick_delete(Tick *tick, const Record *record, bool keeps_pages)
{
	const Batch *batch = record->data;

	directory_delete(&tick->directory, record);
	tick->memory->dead_records++;
	if (!keeps_pages)
		tick->memory->dead_pages += batch_pages(batch);
	if (record->kind == RECORD_SEGMENT)
	{
		tick->state.bytes -= batch_bytes(batch);
		tick->state.erased -= batch->erased;
	}
}

static void
take_advances(Tick *tick)
{
	DirectoryScan scan;
	Record record;

	directory_scan_begin(&scan, &tick->directory, tick->snapshot, RECORD_ADVANCE,
						 tick->state.inbox_start);
	while (directory_scan_next(&scan, &record))
	{
		tick->state.watermark = Max(tick->state.watermark, *(TimestampTz *) record.data);
		directory_delete(&tick->directory, &record);
		tick->memory->dead_records++;
		tick->arrivals++;
		pfree(record.data);
	}
}

static void
follow_clock_if_idle(Tick *tick)
{
	int64 timeout = tick->options.values[OPTION_IDLE_TIMEOUT];

	if (timeout == OPTION_UNSET)
		return;
	if (tick->state.last_arrival == DT_NOBEGIN)
		tick->state.last_arrival = tick->now;
	if (tick->now < tick->state.last_arrival + timeout)
		tick_due_at(tick, tick->state.last_arrival + timeout);
	else
	{
		watermark_follow(&tick->state, &tick->options, tick->now);
		tick_due_at(tick, tick->now + Min(timeout, IDLE_STEP_US));
	}
}

/* Those that hold the relation in a mode that writes */
static VirtualTransactionId *
writers_of(Relation rel, int *count)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(rel));
	return GetLockConflicts(&tag, ShareLock, count);
}

/* Whoever has taken an arrival number holds both the stream and its directory.  Readers hold one.
 */
static bool
note_writers(Tick *tick)
{
	TickMemory *memory = tick->memory;
	int in_stream;
	int in_directory;
	VirtualTransactionId *of_stream = writers_of(tick->directory.stream, &in_stream);
	VirtualTransactionId *of_directory = writers_of(tick->directory.heap, &in_directory);

	memory->nwriters = 0;
	for (int i = 0; i < in_stream; i++)
	{
		for (int k = 0; k < in_directory; k++)
		{
			if (!VirtualTransactionIdEquals(of_stream[i], of_directory[k]))
				continue;
			if (memory->nwriters == MOST_WRITERS_AWAITED)
				return false;
			memory->writers[memory->nwriters++] = of_stream[i];
		}
	}
	return true;
}

static void
await_writers(Tick *tick)
{
	TickMemory *memory = tick->memory;

	if (memory->ticks_waited < TICKS_BEFORE_ASKING)
	{
		if (++memory->ticks_waited < TICKS_BEFORE_ASKING)
			return;
		if (!note_writers(tick))
		{
			memory->ticks_waited = 0;
			return;
		}
	}
	while (memory->nwriters > 0 && VirtualXactLock(memory->writers[memory->nwriters - 1], false))
		memory->nwriters--;

	/* Only the next tick's snapshot is sure to see what they committed. */
	memory->writers_have_ended = memory->nwriters == 0;
}

/*
 * While an old snapshot keeps deleted records in the index, every scan of the
 * inbox would step over them all.  A writer has its xid and its locks before it
 * takes an arrival number, which tells us where such scans may start.
 */
static void
move_inbox_start(Tick *tick)
{
	TickMemory *memory = tick->memory;

	if (FullTransactionIdIsValid(memory->xid))
	{
		if (!memory->writers_have_ended &&
			FullTransactionIdPrecedes(xid_widen(tick->snapshot->xmin), memory->xid))
		{
			await_writers(tick);
			return;
		}
		tick->state.inbox_start = Max(tick->state.inbox_start, (int64) memory->arrival);
	}
	memory->arrival = arrival_latest();
	memory->xid = ReadNextFullTransactionId();
	memory->ticks_waited = 0;
	memory->writers_have_ended = false;
}

void
stream_tick(Relation rel, const TickMoment *moment, bool is_derived, TickMemory *memory)
{
	Tick tick = {.snapshot = moment->snapshot,
				 .now = GetCurrentTimestamp(),
				 .memory = memory,
				 .moment = moment,
				 .is_derived = is_derived};
	StreamState before;

	directory_open(&tick.directory, rel, RowExclusiveLock);
	tick.options = stream_options(rel);
	before = tick.state = state_read(&tick.directory, tick.snapshot);
	memory->batches = 0;
	memory->due = 0;

	tick_begin_marks(&tick);
	tick_seal(&tick);
	tick_end_marks(&tick, &before);
	take_advances(&tick);
	if (tick.options.values[OPTION_LATENESS] != OPTION_UNSET)
		watermark_follow(&tick.state, &tick.options, tick.state.newest_event);
	follow_clock_if_idle(&tick);
	if (tick.arrivals > 0)
		move_inbox_start(&tick);
	CommandCounterIncrement();
	tick_expire(&tick);
	tick_clear_marks(&tick, &before);

	weir_assert(tick.state.first_offset >= before.first_offset &&
				tick.state.watermark >= before.watermark);
	memory->has_moved =
		tick.state.marks != before.marks || tick.state.watermark != memory->watermark;
	memory->watermark = tick.state.watermark;
	if (memcmp(&before, &tick.state, sizeof(StreamState)) != 0)
		state_write(&tick.directory, &tick.state);
	directory_close(&tick.directory);
}
