/*
 * tick.c
 *	  The steps of a tick, and the watermark's part in it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat/assertion.h"
#include "storage/xids.h"
#include "stream/tick.h"
#include "stream/watermark.h"

/* How often the watermark of an idle stream follows the clock, unless its timeout is shorter */
#define IDLE_STEP_US USECS_PER_SEC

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

/*
 * While an old snapshot keeps deleted records in the index, every scan of the
 * inbox would step over them all.  A writer has its xid before it takes an
 * arrival number, which tells us where such scans may start.
 */
static void
move_inbox_start(Tick *tick)
{
	TickMemory *memory = tick->memory;

	if (FullTransactionIdIsValid(memory->xid))
	{
		if (FullTransactionIdPrecedes(xid_widen(tick->snapshot->xmin), memory->xid))
			return;
		tick->state.inbox_start = Max(tick->state.inbox_start, (int64) memory->arrival);
	}
	memory->arrival = arrival_latest();
	memory->xid = ReadNextFullTransactionId();
}

bool
stream_tick(Relation rel, TickMemory *memory)
{
	Tick tick = {.memory = memory, .now = GetCurrentTimestamp()};
	StreamState before;

	if (!stream_lock(rel, STREAM_LOCK_TICK, 0, ExclusiveLock, false))
		return false;
	directory_open(&tick.directory, rel, RowExclusiveLock);
	tick.snapshot = snapshot_of_now(&tick.directory);
	tick.options = stream_options(rel);
	before = tick.state = state_read(&tick.directory, tick.snapshot);
	memory->batches = 0;
	memory->due = 0;

	tick_seal(&tick);
	take_advances(&tick);
	if (tick.options.values[OPTION_LATENESS] != OPTION_UNSET)
		watermark_follow(&tick.state, &tick.options, tick.state.newest_event);
	follow_clock_if_idle(&tick);
	if (memory->batches > 0)
		move_inbox_start(&tick);
	CommandCounterIncrement();
	tick_expire(&tick);

	weir_assert(tick.state.first_offset >= before.first_offset &&
				tick.state.watermark >= before.watermark);
	memory->has_moved =
		tick.state.next_offset != before.next_offset || tick.state.watermark != before.watermark;
	if (memcmp(&before, &tick.state, sizeof(StreamState)) != 0)
		state_write(&tick.directory, &tick.state);
	UnregisterSnapshot(tick.snapshot);
	directory_close(&tick.directory);
	return true;
}
