/*
 * stream_views.c
 *	  The functions behind weir.streams and weir.consumers, and weir.blocks.
 *	  A role sees the streams that it may read, or all with pg_read_all_stats.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/stream_api.h"
#include "api/view_row.h"
#include "catalog/settings.h"
#include "stream/consumer.h"
#include "stream/event_time.h"
#include "stream/reader.h"
#include "stream/stream_am.h"

void
for_each_stream(FunctionCallInfo fcinfo, bool with_stats_role, StreamVisitor visit)
{
	bool sees_all = with_stats_role && has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, stream_relations())
	{
		Oid relid = lfirst_oid(cell);
		Relation rel =
			sees_all || may_read_stream(relid) ? stream_try_open(relid, AccessShareLock) : NULL;
		StreamReader *reader;

		if (rel == NULL)
			continue;
		reader = reader_begin(rel, snapshot);
		visit(fcinfo, reader);
		reader_end(reader);
		relation_close(rel, AccessShareLock);
	}
	UnregisterSnapshot(snapshot);
}

static void
put_interval(ViewRow *row, const char *text)
{
	put(row,
		text ? DirectFunctionCall3(interval_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
								   Int32GetDatum(-1)) :
			   0,
		text != NULL);
}

static void
put_options(ViewRow *row, Relation rel)
{
	StreamOptions options = stream_options(rel);
	StreamLabel label = stream_label_read(RelationGetRelid(rel));

	put_text(row, options.event_time ?
					  get_attname(RelationGetRelid(rel), options.event_time, true) :
					  NULL);
	put_interval(row, label.options[OPTION_LATENESS]);
	put_interval(row, label.options[OPTION_IDLE_TIMEOUT]);
	put_interval(row, label.options[OPTION_RETENTION]);
	put(row, Int64GetDatum(options.values[OPTION_MAX_SIZE]),
		label.options[OPTION_MAX_SIZE] != NULL);
	put_interval(row, label.options[OPTION_MAX_FUTURE] ? label.options[OPTION_MAX_FUTURE] :
														 DEFAULT_MAX_FUTURE);
}

static void
describe_stream(FunctionCallInfo fcinfo, StreamReader *reader)
{
	Relation rel = reader->directory.stream;
	StreamState state = watermark_foresee(&reader->directory, reader->snapshot);
	int64 pending = reader_count_pending(reader, false);
	ViewRow row = {0};

	put(&row, ObjectIdGetDatum(RelationGetRelid(rel)), true);
	put_count(&row, state_rows(&state) + pending);
	put_count(&row, pending);
	put_count(&row, state.base + state.first_offset);
	put_count(&row, state.base + state.next_offset);
	put_count(&row, state.ticks);
	put_time(&row, state.watermark);
	put_time(&row, state.newest_event);
	put_count(&row, state.bytes);
	put_count(&row, recent_bytes(MyDatabaseId, RelationGetRelid(rel)));
	put_options(&row, rel);
	put_text(&row, stream_fault(RelationGetRelid(rel)));
	add_result_row(fcinfo, row.values, row.nulls);
}

WEIR_FUNCTION(weir_stream_status);
Datum
weir_stream_status(PG_FUNCTION_ARGS)
{
	require_preload();
	for_each_stream(fcinfo, true, describe_stream);
	return (Datum) 0;
}

static void
describe_consumers(FunctionCallInfo fcinfo, StreamReader *reader)
{
	Oid relid = RelationGetRelid(reader->directory.stream);
	List *consumers = stream_label_read(relid).consumers;
	int64 end = reader->state.next_offset + (consumers ? reader_count_pending(reader, true) : 0);
	ListCell *cell;

	foreach(cell, consumers)
	{
		int64 position =
			consumer_position(&reader->directory, reader->snapshot, strVal(lfirst(cell)));
		ViewRow row = {0};

		put(&row, ObjectIdGetDatum(relid), true);
		put_text(&row, strVal(lfirst(cell)));
		put_count(&row, reader->state.base + position);
		put_count(&row, end - position);
		put_text(&row, position < reader->state.first_offset ? "lost" : "active");
		add_result_row(fcinfo, row.values, row.nulls);
	}
}

WEIR_FUNCTION(weir_consumer_status);
Datum
weir_consumer_status(PG_FUNCTION_ARGS)
{
	for_each_stream(fcinfo, true, describe_consumers);
	return (Datum) 0;
}

WEIR_FUNCTION(weir_blocks);
Datum
weir_blocks(PG_FUNCTION_ARGS)
{
	Relation rel = open_stream_to_read(PG_GETARG_OID(0));
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	StreamReader *reader = reader_begin(rel, snapshot);

	InitMaterializedSRF(fcinfo, 0);
	while (reader_next_batch(reader))
	{
		bool is_sealed = reader->record.kind == RECORD_SEGMENT;
		ViewRow row = {0};

		put(&row, Int64GetDatum(reader->state.base + reader->start), is_sealed);
		put_count(&row, reader->end - reader->start);
		put_count(&row, reader->open.batch->erased);
		put_count(&row, reader->open.batch->image_bytes);
		put_count(&row, batch_pages(reader->open.batch));
		put(&row, BoolGetDatum(is_sealed), true);
		add_result_row(fcinfo, row.values, row.nulls);
	}
	reader_end(reader);
	UnregisterSnapshot(snapshot);
	relation_close(rel, NoLock);
	return (Datum) 0;
}
