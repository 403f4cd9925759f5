/*
 * retention.c
 *	  Expires a stream's oldest segments.
 *
 * Expiry by age waits for the slowest consumer.  Expiry by size does not, and a
 * consumer whose position it passes is lost.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "catalog/query.h"
#include "stream/consumer.h"
#include "stream/tick.h"

#define RECHECK_US USECS_PER_SEC

typedef enum Fate
{
	FATE_KEPT,
	FATE_OLD,
	FATE_TOO_MUCH
} Fate;

static Fate
fate_of(Tick *tick, const Batch *batch)
{
	int64 retention = tick->options.values[OPTION_RETENTION];
	int64 max_size = tick->options.values[OPTION_MAX_SIZE];

	if (max_size != OPTION_UNSET && tick->state.bytes > max_size)
		return FATE_TOO_MUCH;
	if (retention == OPTION_UNSET)
		return FATE_KEPT;
	if (batch->last_sealed + retention <= tick->now)
		return FATE_OLD;
	tick_due_at(tick, batch->last_sealed + retention);
	return FATE_KEPT;
}

/* A restored query may need any row until it has started, to check the restore or start afresh. */
static bool
is_needed_by_restore(Oid relid)
{
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		if (!query->is_restored && query_consumes(query, relid))
			return true;
	}
	return false;
}

/* The oldest offset that must stay whatever its age, or -1 if nothing may expire just now */
static int64
oldest_needed(Tick *tick)
{
	int64 oldest = PG_INT64_MAX;
	Snapshot snapshot;
	ListCell *cell;

	if (!stream_lock(tick->directory.stream, STREAM_LOCK_RETENTION, 0, ExclusiveLock, false))
		return -1;
	if (is_needed_by_restore(RelationGetRelid(tick->directory.stream)))
		return tick->state.first_offset;
	snapshot = snapshot_of_now(&tick->directory);
	foreach(cell, stream_consumers(RelationGetRelid(tick->directory.stream)))
	{
		int64 position = consumer_position(&tick->directory, snapshot, strVal(lfirst(cell)));

		if (position >= stream_first_kept(&tick->state))
			oldest = Min(oldest, position);
	}
	UnregisterSnapshot(snapshot);
	return oldest;
}

/* Of the segments that TRUNCATE has kept for queries, which the state's sums leave out */
static void
expire_truncated(Tick *tick, bool waits_for_queries)
{
	StreamState *state = &tick->state;
	Snapshot snapshot = snapshot_of_now(&tick->directory);
	int64 end = state->first_offset;
	DirectoryScan scan;
	Record record;

	if (waits_for_queries)
	{
		int64 needed = slowest_query(&tick->directory, snapshot, state).offset;

		end = Min(end, needed);
	}
	directory_scan_begin(&scan, &tick->directory, snapshot, RECORD_SEGMENT,
						 stream_first_kept(state));
	while (directory_scan_next(&scan, &record) && record.number < end)
	{
		directory_delete(&tick->directory, &record);
		tick->memory->dead_records++;
		tick->memory->dead_pages += batch_pages(record.data);
		state->truncated_rows = state->first_offset - (record.number + 1);
		pfree(record.data);
	}
	directory_scan_end(&scan);
	UnregisterSnapshot(snapshot);
	if (state->truncated_rows > 0)
		tick_due_at(tick, tick->now + RECHECK_US);
}

/* A segment only grows, so the oldest is not before where it was.  Its dead parts are. */
static bool
next_segment(Tick *tick, DirectoryScan *scan, Record *record)
{
	if (!directory_scan_next(scan, record))
		return false;
	tick->memory->oldest_offset = tick->state.first_offset;
	tick->memory->oldest_segment = record->number;
	return true;
}

void
tick_expire(Tick *tick)
{
	const TickMemory *memory = tick->memory;
	StreamState *state = &tick->state;
	int64 first = state->first_offset;
	int64 needed = 0;
	Snapshot snapshot;
	DirectoryScan scan;
	Record record;
	Fate fate;

	if (state->truncated_rows > 0)
		expire_truncated(tick, true);
	if (tick->options.values[OPTION_RETENTION] == OPTION_UNSET &&
		tick->options.values[OPTION_MAX_SIZE] == OPTION_UNSET)
		return;
	snapshot = snapshot_of_now(&tick->directory);
	directory_scan_begin(&scan, &tick->directory, snapshot, RECORD_SEGMENT,
						 memory->oldest_offset == first ? Max(memory->oldest_segment, first) :
														  first);
	while (next_segment(tick, &scan, &record) && (fate = fate_of(tick, record.data)) != FATE_KEPT)
	{
		if (state->first_offset == first || needed < stream_first_kept(state))
			needed = oldest_needed(tick);
		if (needed < 0 || (fate == FATE_OLD && needed <= record.number))
		{
			/* A consumer asks for a tick when it moves. */
			if (needed < 0)
				tick_due_at(tick, tick->now + RECHECK_US);
			break;
		}
		if (state->truncated_rows > 0)
			expire_truncated(tick, false);
		tick_delete(tick, &record, false);
		state->first_offset = record.number + 1;
		state->open_offset = Max(state->open_offset, state->first_offset);
		pfree(record.data);
	}
	directory_scan_end(&scan);
	UnregisterSnapshot(snapshot);
}
