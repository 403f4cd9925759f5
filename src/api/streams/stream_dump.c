/*
 * stream_dump.c
 *	  Carries offsets, watermarks and positions through pg_dump.
 *
 * The table weir.dumped_position is always empty.  Its filter for pg_dump adds
 * the rows of weir.positions_to_dump(), and its trigger gives restored rows to
 * their streams.  A restored stream numbers its rows from 0, so a consumer's
 * position is dumped as the number of dumped rows that it has read.  Then it
 * does not matter what is restored first.  A position also says what else the
 * dump had, so that a reader can tell whether that has been restored too.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "api/api.h"
#include "api/queries/matviews.h"
#include "api/streams/stream_api.h"
#include "api/view_row.h"
#include "catalog/query.h"
#include "continuous/running/restore.h"
#include "stream/dumped_rows.h"
#include "stream/stream_am.h"
#include "stream/watermark.h"
#include "stream/writer.h"

enum
{
	COLUMN_STREAM,
	COLUMN_CONSUMER, /* null in the stream's own row */
	COLUMN_POSITION, /* there, the offset of its first row */
	COLUMN_WATERMARK,
	COLUMN_NEWEST_EVENT,
	COLUMN_ROWS,	 /* the stream's; or for a query's place in its log, its result table's */
	COLUMN_CHECKSUM, /* not until the extension is updated from 0.1.0 */
	POSITION_COLUMNS
};

/* Erased rows are not dumped. */
static int64
erased_before(StreamReader *reader, int64 offset)
{
	bool *no_columns = palloc0(RelationGetNumberOfAttributes(reader->directory.stream));
	int64 erased = 0;

	reader_seek(reader, reader->state.erased > 0 ? 0 : reader->state.next_offset);
	while (reader->end < offset && reader_next_batch(reader))
	{
		if (reader->end <= offset || reader->open.batch->erased == 0)
		{
			erased += reader->open.batch->erased;
			continue;
		}
		batch_open_columns(&reader->open, no_columns);
		for (int row = 0; row < offset - reader->start; row++)
			erased += batch_row_is_erased(&reader->open, row);
	}
	return erased;
}

static void
add_position(FunctionCallInfo fcinfo, Relation rel, const char *consumer, Position position,
			 const StreamState *state)
{
	int64 rows = state ? state->restored_rows : position.result_rows;
	ViewRow row = {0};

	put_text(&row, qualified_name(RelationGetRelid(rel)));
	put_text(&row, consumer);
	put_count(&row, position.offset);
	put_time(&row, state ? state->watermark : DT_NOBEGIN);
	put_time(&row, state ? state->newest_event : DT_NOBEGIN);
	put(&row, Int64GetDatum(rows), rows != POSITION_UNKNOWN);
	put(&row, Int64GetDatum(position.checksum), position.checksum != POSITION_UNKNOWN);
	add_result_row(fcinfo, row.values, row.nulls);
}

static const ContinuousQuery *
query_of_consumer(Oid stream, const char *consumer)
{
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		if (strcmp(query->options.consumer, consumer) == 0 && query_consumes(query, stream))
			return query;
	}
	return NULL;
}

static bool
may_see_every_row(Oid relid)
{
	bool is_missing = false;

	return pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK &&
		   check_enable_rls(relid, InvalidOid, true) != RLS_ENABLED;
}

static void
dump_consumer(FunctionCallInfo fcinfo, StreamReader *reader, const char *name, int64 checksum)
{
	Relation rel = reader->directory.stream;
	const ContinuousQuery *query = query_of_consumer(RelationGetRelid(rel), name);
	int64 offset = consumer_position(&reader->directory, reader->snapshot, name);
	Position position =
		position_at(offset - reader->state.first_offset - erased_before(reader, offset));

	position.checksum = checksum;

	/* If the query's own restore is incomplete, dumping its position would make it look whole. */
	if (query != NULL && !query->is_restored && restore_check(query) != NULL)
		return;
	if (query != NULL && query->state_log == RelationGetRelid(rel) &&
		!relation_is_stream(query->result) && may_see_every_row(query->result) &&
		(!query_keeps_matview(query) || matview_is_dumped(query)))
		position.result_rows = restore_count_rows(query->result, reader->snapshot);
	add_position(fcinfo, rel, name, position, NULL);
}

/*
 * Erased rows are not dumped, so the first offset is raised by their number.  That keeps the next
 * offset what it was.
 */
static void
dump_positions(FunctionCallInfo fcinfo, StreamReader *reader)
{
	Relation rel = reader->directory.stream;
	StreamState state = watermark_foresee(&reader->directory, reader->snapshot);
	List *consumers = stream_consumers(RelationGetRelid(rel));
	int64 checksum = POSITION_UNKNOWN;
	int64 first = state.base + state.first_offset + erased_before(reader, PG_INT64_MAX);
	ListCell *cell;

	if (!may_see_every_row(RelationGetRelid(rel)))
		state.newest_event = DT_NOBEGIN;
	state.restored_rows = stream_row_count(&state) + reader_count_pending(reader, false);
	add_position(fcinfo, rel, NULL, position_at(first), &state);
	if (consumers != NIL && may_see_every_row(RelationGetRelid(rel)))
		checksum = checksum_before(reader, reader_end_offset(reader));
	foreach(cell, consumers)
		dump_consumer(fcinfo, reader, strVal(lfirst(cell)), checksum);
}

WEIR_FUNCTION(weir_positions_to_dump);
Datum
weir_positions_to_dump(PG_FUNCTION_ARGS)
{
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, stream_relations())
	{
		Oid relid = lfirst_oid(cell);
		Relation rel = may_read_stream(relid) && !OidIsValid(change_log_table(relid)) ?
						   stream_try_open(relid, AccessShareLock) :
						   NULL;
		StreamReader *reader;

		if (rel == NULL)
			continue;
		reader = reader_begin(rel, snapshot);
		dump_positions(fcinfo, reader);
		reader_end(reader);
		relation_close(rel, AccessShareLock);
	}
	UnregisterSnapshot(snapshot);
	return (Datum) 0;
}

static TimestampTz
later_of(TimestampTz time, Datum restored, bool is_null)
{
	return is_null ? time : Max(time, DatumGetTimestampTz(restored));
}

/*
 * What the stream already has is left alone, as when data is restored into a stream that is in use.
 */
static void
restore_state(const Directory *directory, const Datum *values, const bool *nulls)
{
	Snapshot snapshot;
	StreamState state;

	(void) stream_lock(directory->stream, STREAM_LOCK_TICK, 0, ExclusiveLock, true);
	snapshot = snapshot_of_now(directory);
	state = state_read(directory, snapshot);
	UnregisterSnapshot(snapshot);
	if (state.base == 0)
		state.base = DatumGetInt64(values[COLUMN_POSITION]);
	state.watermark = later_of(state.watermark, values[COLUMN_WATERMARK], nulls[COLUMN_WATERMARK]);
	state.newest_event =
		later_of(state.newest_event, values[COLUMN_NEWEST_EVENT], nulls[COLUMN_NEWEST_EVENT]);
	state.restored_rows = nulls[COLUMN_ROWS] ? 0 : DatumGetInt64(values[COLUMN_ROWS]);
	state_write(directory, &state);
}

static int64
number_or_unknown(const Datum *values, const bool *nulls, int column)
{
	return nulls[column] ? POSITION_UNKNOWN : DatumGetInt64(values[column]);
}

/*
 * The dump's position is ignored for a consumer that has moved, and for a query that has started.
 */
static void
restore_consumer(const Directory *directory, const Datum *values, const bool *nulls)
{
	Oid relid = RelationGetRelid(directory->stream);
	char *name = TextDatumGetCString(values[COLUMN_CONSUMER]);
	const ContinuousQuery *query;
	Snapshot snapshot;

	consumer_lock(directory->stream, name);
	snapshot = snapshot_of_now(directory);
	query = query_of_consumer(relid, name);
	if (query != NULL ? !query->is_restored :
						list_member(stream_consumers(relid), makeString(name)) &&
							consumer_position(directory, snapshot, name) == 0)
		consumer_store(directory, name,
					   (Position){.offset = DatumGetInt64(values[COLUMN_POSITION]),
								  .checksum = number_or_unknown(values, nulls, COLUMN_CHECKSUM),
								  .result_rows = number_or_unknown(values, nulls, COLUMN_ROWS)});
	UnregisterSnapshot(snapshot);
}

static void
restore_position(Oid relid, const Datum *values, const bool *nulls)
{
	Relation rel = open_stream_to_change(relid, AccessShareLock, "restoring a position");
	int64 position = DatumGetInt64(values[COLUMN_POSITION]);
	Directory directory;

	if (position > MAX_RECORD_NUMBER ||
		position < (nulls[COLUMN_CONSUMER] ? 0 : -MAX_RECORD_NUMBER))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errmsg("position out of range"),
				errhint("Only pg_dump should make rows for weir.dumped_position."));
	restore_session_begin();
	directory_open(&directory, rel, RowExclusiveLock);
	if (nulls[COLUMN_CONSUMER])
		restore_state(&directory, values, nulls);
	else
		restore_consumer(&directory, values, nulls);
	directory_close(&directory);
	writer_note_change(relid);
	relation_close(rel, NoLock);
}

/* Such a stream refuses the dump's rows, so the dump's watermark and positions are not its own. */
static bool
is_written_by_running_query(Oid relid)
{
	const ContinuousQuery *query = query_that_writes(relid);

	return query != NULL && query->is_restored;
}

WEIR_FUNCTION(weir_restore_position);
Datum
weir_restore_position(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = require_trigger(fcinfo, TRIGGER_EVENT_BEFORE | TRIGGER_EVENT_ROW);
	Datum values[POSITION_COLUMNS];
	bool nulls[POSITION_COLUMNS] = {[COLUMN_CHECKSUM] = true};
	Oid relid;

	if (RelationGetRelid(trigger->tg_relation) !=
		get_relname_relid("dumped_position", get_namespace_oid("weir", true)))
		refuse_trigger(fcinfo);
	heap_deform_tuple(trigger->tg_trigtuple, RelationGetDescr(trigger->tg_relation), values, nulls);

	/* The trigger comes before the table's constraints, which will report this. */
	if (nulls[COLUMN_STREAM] || nulls[COLUMN_POSITION])
		return PointerGetDatum(trigger->tg_trigtuple);

	/* The stream may have been left out of the dump, or of the restore. */
	relid = RangeVarGetRelid(
		makeRangeVarFromNameList(textToQualifiedNameList(DatumGetTextPP(values[COLUMN_STREAM]))),
		NoLock, true);
	if (relation_is_stream(relid) && !is_written_by_running_query(relid))
		restore_position(relid, values, nulls);
	return PointerGetDatum(NULL);
}
