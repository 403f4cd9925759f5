/*
 * watermark.c
 *	  Derives the newest event and the watermark from a stream's rows.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "stream/event_time.h"
#include "stream/reader.h"
#include "stream/watermark.h"
#include "stream/writer.h"

/* A timestamp without a zone may be in UTC, or on the server's own clock. */
static TimestampTz
present_time(Relation rel, AttrNumber column, TimestampTz now)
{
	struct pg_tm fields;
	fsec_t fraction;
	int offset;

	if (getBaseType(TupleDescAttr(RelationGetDescr(rel), column - 1)->atttypid) == TIMESTAMPOID &&
		timestamp2tm(now, &offset, &fields, &fraction, NULL, log_timezone) == 0 && offset < 0)
		return now - offset * USECS_PER_SEC;
	return now;
}

/* One sender whose clock is fast must not close the windows of all the others. */
static TimestampTz
credible_time(Relation rel, AttrNumber column, TimestampTz time, TimestampTz now)
{
	return time <= now ? time : Min(time, present_time(rel, column, now));
}

void
watermark_note_batch(StreamState *state, const StreamOptions *options, OpenBatch *open,
					 TimestampTz now)
{
	const ColumnHeading *heading =
		options->event_time ? batch_heading(open, options->event_time) : NULL;

	if (heading != NULL && !(heading->flags & COLUMN_ALL_NULL))
		state->newest_event = Max(state->newest_event,
								  credible_time(open->rel, options->event_time, heading->max, now));
}

void
watermark_follow(StreamState *state, const StreamOptions *options, TimestampTz time)
{
	int64 lateness = Max(options->values[OPTION_LATENESS], 0);

	if (time != DT_NOBEGIN && IS_VALID_TIMESTAMP(time - lateness))
		state->watermark = Max(state->watermark, time - lateness);
}

StreamState
watermark_foresee(const Directory *directory, Snapshot snapshot)
{
	StreamOptions options = stream_options(directory->stream);
	StreamReader *reader = reader_begin(directory->stream, snapshot);
	StreamState state = reader->state;
	DirectoryScan scan;
	Record record;

	reader_seek(reader, state.next_offset);
	while (options.event_time != 0 && reader_next_batch(reader))
	{
		MemoryContext previous = MemoryContextSwitchTo(reader->batch_context);

		watermark_note_batch(&state, &options, &reader->open, GetCurrentStatementStartTimestamp());
		MemoryContextSwitchTo(previous);
	}
	reader_end(reader);
	if (options.values[OPTION_LATENESS] != OPTION_UNSET)
		watermark_follow(&state, &options, state.newest_event);

	directory_scan_begin(&scan, directory, snapshot, RECORD_ADVANCE, state.inbox_start);
	while (directory_scan_next(&scan, &record))
		state.watermark = Max(state.watermark, *(TimestampTz *) record.data);
	return state;
}

static TimestampTz
check_rows(Relation rel, Snapshot snapshot, AttrNumber column, int64 max_future)
{
	TimestampTz latest = GetCurrentTimestamp() + max_future;
	TimestampTz newest = DT_NOBEGIN;
	StreamReader *reader = reader_begin(rel, snapshot);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);

	reader->wanted = palloc0(RelationGetNumberOfAttributes(rel));
	reader->wanted[column - 1] = true;
	while (reader_next(reader, ForwardScanDirection, slot))
	{
		Datum value = slot->tts_values[column - 1];
		bool is_null = slot->tts_isnull[column - 1];

		if (is_null || DatumGetTimestampTz(value) > latest ||
			DatumGetTimestampTz(value) == DT_NOBEGIN)
			event_time_validate(rel, column, max_future, value, is_null);
		newest = Max(newest, DatumGetTimestampTz(value));
	}
	ExecDropSingleTupleTableSlot(slot);
	reader_end(reader);
	return credible_time(rel, column, newest, GetCurrentTimestamp());
}

void
watermark_adopt_column(Relation rel, AttrNumber column, int64 max_future)
{
	Form_pg_attribute attribute = column ? TupleDescAttr(RelationGetDescr(rel), column - 1) : NULL;
	Directory directory;
	Snapshot snapshot;
	StreamState state;
	TimestampTz newest;

	if (attribute && getBaseType(attribute->atttypid) != TIMESTAMPTZOID &&
		getBaseType(attribute->atttypid) != TIMESTAMPOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" cannot be the event time", NameStr(attribute->attname)),
				errhint("Choose a column of type timestamptz or timestamp."));

	LockRelation(rel, ShareRowExclusiveLock);
	directory_open(&directory, rel, RowExclusiveLock);
	(void) stream_lock(rel, STREAM_LOCK_TICK, 0, ExclusiveLock, true);
	snapshot = snapshot_of_now(&directory);
	state = state_read(&directory, snapshot);
	newest = column ? check_rows(rel, snapshot, column, max_future) : DT_NOBEGIN;

	/* Under the same column, the newest event may have expired. */
	if (column == stream_options(rel).event_time)
		newest = Max(newest, state.newest_event);
	if (newest != state.newest_event)
	{
		state.newest_event = newest;
		state_write(&directory, &state);
	}
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
}

/* An advance that no tick has taken would undo it, and so would the newest event. */
bool
watermark_rewind(Relation rel, TimestampTz watermark)
{
	int64 lateness = Max(stream_options(rel).values[OPTION_LATENESS], 0);
	Directory directory;
	Snapshot snapshot;
	StreamState state;
	TimestampTz reached;
	DirectoryScan scan;
	Record record;

	directory_open(&directory, rel, RowExclusiveLock);
	(void) stream_lock(rel, STREAM_LOCK_TICK, 0, ExclusiveLock, true);
	CommandCounterIncrement();
	snapshot = snapshot_of_now(&directory);
	state = state_read(&directory, snapshot);
	reached = state.watermark;
	directory_scan_begin(&scan, &directory, snapshot, RECORD_ADVANCE, state.inbox_start);
	while (directory_scan_next(&scan, &record))
	{
		if (*(TimestampTz *) record.data > watermark)
			directory_delete(&directory, &record);
		reached = Max(reached, *(TimestampTz *) record.data);
	}
	if (reached > watermark)
	{
		state.watermark = watermark;
		if (state.newest_event != DT_NOBEGIN && state.newest_event - lateness > watermark)
			state.newest_event = watermark == DT_NOBEGIN ? watermark : watermark + lateness;
		state_write(&directory, &state);
		writer_note_change(RelationGetRelid(rel));
		CommandCounterIncrement();
	}
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
	return reached > watermark;
}
