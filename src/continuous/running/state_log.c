/*
 * state_log.c
 *	  Writes and replays a continuous query's log.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/columns.h"
#include "continuous/running/outlet.h"
#include "continuous/running/state_log.h"
#include "stream/consumer.h"

#define LEAST_COMPACTED 10000

/*
 * Stores count from 1, and an annex has the negative of its store's number.  An entry for store 0
 * has the watermark as its count.  Its extra is that XOR the horizon, so 0 where they are the same.
 */
#define WATERMARK_STORE 0

enum
{
	LOG_STORE,
	LOG_COUNT,
	LOG_EXTRA,
	LOG_VALUES
};

typedef struct LogPlace
{
	int store;
	int first_column;
	int end_column;
} LogPlace;

typedef struct Appender
{
	Outlet outlet;
	LogPlace place;
} Appender;

List *
state_log_types(const Executable *executable)
{
	List *types = list_make3_oid(INT4OID, INT8OID, INT8OID);
	ListCell *cell;

	flow_check_state_columns(executable->flow);

	/* A domain could refuse the nulls of other stores' entries. */
	foreach(cell, executable->flow->stores)
	{
		const Store *store = lfirst(cell);

		for (int i = 0; !store->is_annex && i < store->ncolumns; i++)
			types = lappend_oid(
				types, getBaseType(program_column(executable->program, store->ids[i])->type));
	}
	return types;
}

int64
flow_stored_rows(const Flow *flow)
{
	int64 rows = 0;
	ListCell *cell;

	foreach(cell, flow->stores)
		rows += ((Store *) lfirst(cell))->nrows;
	foreach(cell, flow->derived)
		rows += ((Store *) lfirst(cell))->nrows;
	return rows;
}

/* Moves from the number and the first column of one store in the log to those of the next */
static void
next_place(LogPlace *place, const Store *store)
{
	if (store->is_annex)
	{
		place->store = -place->store;
		return;
	}
	place->store = abs(place->store) + 1;
	place->first_column = place->end_column;
	place->end_column += store->ncolumns;
}

static void
replay_entry(StateLog *log, const Executable *executable, const TupleTableSlot *entry)
{
	const Flow *flow = executable->flow;
	int number = DatumGetInt32(entry->tts_values[LOG_STORE]);
	LogPlace place = {WATERMARK_STORE, LOG_VALUES, LOG_VALUES};
	Store *store = NULL;

	log->length++;
	for (int i = 0; place.store != number && i < list_length(flow->stores); i++)
		next_place(&place, store = list_nth(flow->stores, i));
	if (place.store != number)
		return;
	if (store == NULL)
	{
		log->has_begun = true;
		log->watermark = DatumGetInt64(entry->tts_values[LOG_COUNT]);
		log->horizon = log->watermark ^ DatumGetInt64(entry->tts_values[LOG_EXTRA]);
		return;
	}
	for (int i = 0; i < store->ncolumns; i++)
		vector_put(store->vectors[i], 0, entry->tts_values[place.first_column + i],
				   entry->tts_isnull[place.first_column + i]);
	if (store_share(store, executable) == executable->share.number)
		store_restore(store, DatumGetInt64(entry->tts_values[LOG_COUNT]),
					  DatumGetInt64(entry->tts_values[LOG_EXTRA]));
}

void
state_log_load(StateLog *log, Executable *executable, Relation rel, const char *consumer)
{
	Flow *flow = executable->flow;
	TupleTableSlot *entry = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);
	Directory directory;
	Snapshot snapshot;
	StreamReader *reader;
	MemoryContext previous;
	int64 position;
	ListCell *cell;

	directory_open(&directory, rel, AccessShareLock);
	snapshot = snapshot_of_now(&directory);
	position = consumer_position(&directory, snapshot, consumer);
	reader = reader_begin(rel, snapshot);
	if (position < reader->state.first_offset || reader->state.erased > 0)
		report_damage(rel, "Rows that hold a continuous query's state were removed from it.");

	*log = (StateLog){.watermark = DT_NOBEGIN, .horizon = DT_NOBEGIN};
	previous = MemoryContextSwitchTo(flow->step_context);
	for (reader_seek(reader, position); reader_next(reader, ForwardScanDirection, entry);
		 context_empty(flow->step_context))
		replay_entry(log, executable, entry);
	MemoryContextSwitchTo(previous);
	reader_end(reader);
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
	ExecDropSingleTupleTableSlot(entry);

	flow->watermark = log->watermark;
	flow->horizon = log->horizon;
	foreach(cell, flow->stores)
		store_finish_step(lfirst(cell), flow->horizon, NULL, NULL);
	flow_derive_stores(flow);
}

static void
append_entry(Appender *appender, int64 count, int64 extra)
{
	static const bool nulls[LOG_VALUES] = {0};
	Datum values[LOG_VALUES] = {Int32GetDatum(appender->place.store), Int64GetDatum(count),
								Int64GetDatum(extra)};
	Builder *builder = appender->outlet.builder;

	builder_set(builder, 0, values, nulls, LOG_VALUES);
	builder->rows++;
	if (builder_is_full(builder))
		outlet_flush(&appender->outlet);
}

static void
append_row(const Store *store, const Row *row, void *arg)
{
	Appender *appender = arg;

	builder_set(appender->outlet.builder, appender->place.first_column, row->values,
				row_nulls(store, row), store->ncolumns);
	append_entry(appender, row->count, row->extra);
}

static void
append_stores(Appender *appender, const Flow *flow, bool whole)
{
	ListCell *cell;

	foreach(cell, flow->stores)
	{
		Store *store = lfirst(cell);

		next_place(&appender->place, store);
		if (whole)
			store_visit(store, append_row, appender);
		else
			(store->is_shared ? store_log_step : store_finish_step)(store, flow->horizon,
																	append_row, appender);
	}
	foreach(cell, whole ? NIL : flow->derived)
		store_finish_step(lfirst(cell), flow->horizon, NULL, NULL);
}

void
state_log_append(StateLog *log, const Executable *executable, Relation rel, bool whole)
{
	const Flow *flow = executable->flow;
	Appender appender = {outlet_begin(rel, executable, REPLY_STATE),
						 {WATERMARK_STORE, LOG_VALUES, LOG_VALUES}};

	appender.outlet.copies = log->keeps_blocks && !whole ? &log->blocks : NULL;
	if (log->original != NULL && !whole)
		outlet_repeat(&appender.outlet, log->original->blocks);
	else
	{
		if (executable->share.number == 0 &&
			(whole || !log->has_begun || log->watermark != flow->watermark ||
			 log->horizon != flow->horizon))
			append_entry(&appender, flow->watermark, flow->watermark ^ flow->horizon);
		append_stores(&appender, flow, whole);
	}
	log->has_begun = true;
	log->watermark = flow->watermark;
	log->horizon = flow->horizon;
	log->length += outlet_end(&appender.outlet);
}

/* No one else writes to the log, so the offsets that its rows will get are known. */
bool
state_log_start_over(StateLog *log, Relation rel, const char *consumer, int64 stored_rows)
{
	Directory directory;
	Snapshot snapshot;

	if (log->length < 2 * stored_rows + LEAST_COMPACTED)
		return false;
	directory_open(&directory, rel, RowExclusiveLock);
	snapshot = snapshot_of_now(&directory);
	consumer_move(&directory, consumer,
				  consumer_position(&directory, snapshot, consumer) + log->length);
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
	log->length = 0;
	return true;
}

TimestampTz
state_log_watermark(Relation rel, TimestampTz *horizon)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TupleTableSlot *entry = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);
	StreamReader *reader = reader_begin(rel, snapshot);
	bool is_log = has_column_types(rel, list_make2_oid(INT4OID, INT8OID));
	TimestampTz watermark = *horizon = DT_NOBEGIN;

	while (is_log && reader_next(reader, ForwardScanDirection, entry))
	{
		if (DatumGetInt32(entry->tts_values[LOG_STORE]) != WATERMARK_STORE)
			continue;
		watermark = DatumGetInt64(entry->tts_values[LOG_COUNT]);
		*horizon = watermark ^ DatumGetInt64(entry->tts_values[LOG_EXTRA]);
	}
	reader_end(reader);
	ExecDropSingleTupleTableSlot(entry);
	UnregisterSnapshot(snapshot);
	return watermark;
}
