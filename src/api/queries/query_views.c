/*
 * query_views.c
 *	  The functions behind weir.queries and weir.rejects.
 */
#include "postgres.h"

#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/streams/glance.h"
#include "api/streams/stream_api.h"
#include "api/view_row.h"
#include "catalog/confine.h"
#include "catalog/privileges.h"
#include "catalog/settings.h"
#include "continuous/running/step.h"
#include "shmem/queries.h"
#include "stream/consumer.h"

/* The longest string that jsonb can hold, allowing for the array in which it wraps a scalar */
#define MAX_JSONB_STRING_BYTES (JENTRY_OFFLENMASK - 16)
#define SHOWN_BYTES (1024 * 1024)

/* A rate older than this is no longer true. */
#define FRESH_RATE_US (3 * USECS_PER_SEC)

static void
put_lag(ViewRow *row, const ContinuousQuery *query, int *patience_ms)
{
	bool is_known = true;
	int64 rows = 0;
	ListCell *cell;

	foreach(cell, query->read)
	{
		StreamReader *reader = glance_begin(lfirst_oid(cell), patience_ms);

		if (reader == NULL)
			is_known = false;
		else
			rows +=
				reader_end_offset(reader) -
				consumer_position(&reader->directory, reader->snapshot, query->options.consumer);
		glance_end(reader);
	}
	put(row, Int64GetDatum(rows), is_known);
}

/* Offsets go on counting whatever has expired, and outlast restarts and restores. */
static void
put_rejected_rows(ViewRow *row, const ContinuousQuery *query, int *patience_ms)
{
	StreamReader *reader = glance_begin(query->rejects, patience_ms);

	put(row, Int64GetDatum(reader ? reader->state.base + reader_end_offset(reader) : 0),
		reader != NULL);
	glance_end(reader);
}

static void
put_disk_bytes(ViewRow *row, const ContinuousQuery *query, int *patience_ms)
{
	StreamReader *reader = glance_begin(query->state_log, patience_ms);
	int64 pages = reader == NULL ? 0 :
								   (int64) RelationGetNumberOfBlocks(reader->directory.stream) +
									   RelationGetNumberOfBlocks(reader->directory.heap);

	put(row, Int64GetDatum(pages * BLCKSZ), reader != NULL);
	glance_end(reader);
}

static void
put_delays(ViewRow *row, const ContinuousQuery *query, int *patience_ms)
{
	double seconds = query_lag_seconds(query, patience_ms);
	Oid awaited = query_waits_for(query, patience_ms);

	put_number(row, seconds, seconds >= 0);
	put(row, ObjectIdGetDatum(awaited), OidIsValid(awaited));
}

/* The runner had the owner's privileges when it met the error. */
static const char *
query_error(const ContinuousQuery *query, const char *message)
{
	if (has_privs_of_role(GetUserId(), query->owner))
		return message;
	if (!may_see_all())
		return NULL;
	return shown_error(message, may_read_with_triggers(query->result) &&
									may_read_sources_of_view(query->definition, ALL_SOURCES));
}

static void
describe_query(FunctionCallInfo fcinfo, const ContinuousQuery *query, int *patience_ms)
{
	QueryStatus status = query_status_get(query->anchor);
	bool has_failed = query_has_failed(query, &status);
	Interval *latency = palloc0(sizeof(Interval));
	ViewRow row = {0};

	latency->time = query->options.latency;
	put(&row, ObjectIdGetDatum(query->result), true);
	put(&row, ObjectIdGetDatum(query->owner), true);
	put_text(&row, !query->is_restored					  ? "restoring" :
				   query->options.is_paused || has_failed ? "paused" :
															"running");
	put_lag(&row, query, patience_ms);
	put_time(&row, status.watermark);
	put_count(&row, status.rows_in);
	put_count(&row, status.rows_out);
	put(&row,
		Float8GetDatum(
			status.last_step > GetCurrentTimestamp() - FRESH_RATE_US ? status.rows_per_second : 0),
		true);
	put_count(&row, status.state_rows);
	put_count(&row, status.memory_bytes);
	put(&row, Int32GetDatum(status.workers), true);
	put(&row, IntervalPGetDatum(latency), true);
	put_text(&row, query->options.emits_final ? "final" : "changes");
	put_text(&row, query->options.updates_late ? "update" : "skip");
	put_text(&row, query->options.skips_errors ? "skip" : "stop");
	put(&row, ObjectIdGetDatum(query->definition), true);
	if (!query->is_restored)
		put_text(&row, has_privs_of_role(GetUserId(), query->owner) || may_see_all() ?
						   query_restore_status(query) :
						   NULL);
	else
		put_text(&row, has_failed ? query_error(query, status.failure.reason) : NULL);
	put_rejected_rows(&row, query, patience_ms);
	put_delays(&row, query, patience_ms);
	put_disk_bytes(&row, query, patience_ms);
	put_text(&row, query->options.follows_tables ? "update" : "ignore");
	add_result_row(fcinfo, row.values, row.nulls);
}

WEIR_FUNCTION(weir_query_status);
Datum
weir_query_status(PG_FUNCTION_ARGS)
{
	int patience_ms = GLANCE_PATIENCE_MS;
	ListCell *cell;

	require_preload();
	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		if (may_see_declaration(query->owner) || may_read_stream(query->result))
			describe_query(fcinfo, query, &patience_ms);
	}
	return (Datum) 0;
}

static void
parse_json(void *arg)
{
	Datum *value = arg;

	*value = DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(*value)));
}

/*
 * A row may have been rejected for the very json that jsonb refuses.  It is shown as a string, and
 * only its start is if it is too long for that.
 */
static Datum
rejected_row(Datum json)
{
	JsonbValue string = {.type = jbvString};
	const text *whole = DatumGetTextPP(json);
	int length = (int) VARSIZE_ANY_EXHDR(whole);

	if (length <= MAX_JSONB_STRING_BYTES && attempt_and_undo(parse_json, &json) == NULL)
		return json;
	string.val.string.val = VARDATA_ANY(whole);
	string.val.string.len = length <= MAX_JSONB_STRING_BYTES ?
								length :
								pg_mbcliplen(VARDATA_ANY(whole), length, SHOWN_BYTES);
	return JsonbPGetDatum(JsonbValueToJsonb(&string));
}

static void
add_rejects(FunctionCallInfo fcinfo, const ContinuousQuery *query, StreamReader *reader)
{
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(RelationGetDescr(reader->directory.stream), &TTSOpsVirtual);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir reject", ALLOCSET_DEFAULT_SIZES);

	while (reader_next(reader, ForwardScanDirection, slot))
	{
		MemoryContext previous = MemoryContextSwitchTo(context);
		ViewRow row = {0};

		put(&row, ObjectIdGetDatum(query->result), true);
		for (int i = 0; i < REJECT_COLUMNS; i++)
			put(&row,
				i == REJECT_ROW && !slot->tts_isnull[i] ? rejected_row(slot->tts_values[i]) :
														  slot->tts_values[i],
				!slot->tts_isnull[i]);
		add_result_row(fcinfo, row.values, row.nulls);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
	ExecDropSingleTupleTableSlot(slot);
}

/* Rejects are rows of the inputs, so reading the result is not enough to see them. */
WEIR_FUNCTION(weir_rejected_rows);
Datum
weir_rejected_rows(PG_FUNCTION_ARGS)
{
	int patience_ms = GLANCE_PATIENCE_MS;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);
		Oid rejects = query->rejects;
		StreamReader *reader = may_see_values(rejects) ? glance_begin(rejects, &patience_ms) : NULL;

		if (reader != NULL && has_column_types(reader->directory.stream, reject_column_types()))
			add_rejects(fcinfo, query, reader);
		glance_end(reader);
	}
	return (Datum) 0;
}
