/*
 * stream_views.c
 *	  The functions behind weir.streams and weir.consumers, and weir.blocks.
 */
#include "postgres.h"

#include "access/relation.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/streams/glance.h"
#include "api/streams/stream_api.h"
#include "api/view_row.h"
#include "catalog/label.h"
#include "catalog/privileges.h"
#include "catalog/settings.h"
#include "stream/consumer.h"
#include "stream/reader.h"
#include "stream/stream_am.h"
#include "stream/watermark.h"

/* "reader" is NULL if another session has locked the stream. */
typedef void (*StreamVisitor)(FunctionCallInfo fcinfo, Oid relid, StreamReader *reader);

static void
for_each_stream(FunctionCallInfo fcinfo, StreamVisitor visit)
{
	int patience_ms = GLANCE_PATIENCE_MS;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, visible_streams())
	{
		StreamReader *reader = glance_begin(lfirst_oid(cell), &patience_ms);

		if (reader != NULL || relation_is_stream(lfirst_oid(cell)))
			visit(fcinfo, lfirst_oid(cell), reader);
		glance_end(reader);
	}
}

static void
put_interval(ViewRow *row, const char *text)
{
	put(row, text ? option_interval(text) : 0, text != NULL);
}

static char *
event_time_name(Oid relid)
{
	AttrNumber column = 1;
	char *name;

	while ((name = get_attname(relid, column, true)) != NULL && label_get(relid, column) == NULL)
		column++;
	return name;
}

/* From the catalogs alone, which need no lock on the stream */
static void
put_options(ViewRow *row, Oid relid)
{
	StreamLabel label = stream_label_read(relid);

	put_text(row, event_time_name(relid));
	put_interval(row, label.options[OPTION_LATENESS]);
	put_interval(row, label.options[OPTION_IDLE_TIMEOUT]);
	put_interval(row, label.options[OPTION_RETENTION]);
	put(row, Int64GetDatum(stream_option_parse(OPTION_MAX_SIZE, label.options[OPTION_MAX_SIZE])),
		label.options[OPTION_MAX_SIZE] != NULL);
	put_interval(row, label.options[OPTION_MAX_FUTURE] ? label.options[OPTION_MAX_FUTURE] :
														 DEFAULT_MAX_FUTURE);
}

static void
describe_stream(FunctionCallInfo fcinfo, Oid relid, StreamReader *reader)
{
	bool is_known = reader != NULL;
	bool may_read = may_read_rows(relid);
	StreamState state = is_known ?
							watermark_foresee(&reader->directory, reader->snapshot) :
							(StreamState){.watermark = DT_NOBEGIN, .newest_event = DT_NOBEGIN};
	int64 pending = is_known ? reader_count_pending(reader, false) : 0;
	ViewRow row = {0};

	put(&row, ObjectIdGetDatum(relid), true);
	put(&row, Int64GetDatum(stream_row_count(&state) + pending), is_known);
	put(&row, Int64GetDatum(is_known && reader->stores == NULL ? pending : 0), is_known);
	put(&row, Int64GetDatum(state.base + state.first_offset), is_known);
	put(&row, Int64GetDatum(state.base + state.next_offset), is_known);
	put(&row, Int64GetDatum(state.ticks), is_known);
	put_time(&row, state.watermark);
	put_time(&row, may_read ? state.newest_event : DT_NOBEGIN);
	put(&row, Int64GetDatum(state.bytes), is_known);
	put_count(&row, recent_bytes(MyDatabaseId, relid));
	put_options(&row, relid);
	put_text(&row, shown_error(stream_fault(relid), may_read));
	add_result_row(fcinfo, row.values, row.nulls);
}

WEIR_FUNCTION(weir_stream_status);
Datum
weir_stream_status(PG_FUNCTION_ARGS)
{
	require_preload();
	for_each_stream(fcinfo, describe_stream);
	return (Datum) 0;
}

static void
describe_consumers(FunctionCallInfo fcinfo, Oid relid, StreamReader *reader)
{
	List *consumers = stream_label_read(relid).consumers;
	bool is_known = reader != NULL;
	StreamState state = is_known ? reader->state : (StreamState){0};
	int64 end = is_known && consumers ? reader_end_offset(reader) : 0;
	ListCell *cell;

	foreach(cell, consumers)
	{
		const char *name = strVal(lfirst(cell));
		int64 position =
			is_known ? consumer_position(&reader->directory, reader->snapshot, name) : 0;
		ViewRow row = {0};

		put(&row, ObjectIdGetDatum(relid), true);
		put_text(&row, name);
		put(&row, Int64GetDatum(state.base + position), is_known);
		put(&row, Int64GetDatum(end - position), is_known);
		put_text(&row, !is_known ? NULL : position < state.first_offset ? "lost" : "active");
		add_result_row(fcinfo, row.values, row.nulls);
	}
}

WEIR_FUNCTION(weir_consumer_status);
Datum
weir_consumer_status(PG_FUNCTION_ARGS)
{
	for_each_stream(fcinfo, describe_consumers);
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
