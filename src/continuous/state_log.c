/*
 * state_log.c
 *	  Writes and replays a continuous query's log.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/columns.h"
#include "continuous/state_log.h"
#include "stream/consumer.h"
#include "stream/writer.h"

#define LEAST_COMPACTED 10000

/* Stores count from 1.  An entry for this one has the watermark as its count. */
#define WATERMARK_STORE 0

enum
{
	LOG_STORE,
	LOG_COUNT,
	LOG_EXTRA,
	LOG_VALUES
};

typedef struct Appender
{
	StateLog *log;
	Relation rel;
	TupleTableSlot *slot;
	int store;
	int first_column;
} Appender;

List *
state_log_types(const Executable *executable)
{
	List *types = list_make3_oid(INT4OID, INT8OID, INT8OID);
	ListCell *cell;

	/* A domain could refuse the nulls of other stores' entries. */
	foreach(cell, executable->flow->stores)
	{
		const Store *store = lfirst(cell);

		for (int i = 0; i < store->ncolumns; i++)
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
	return rows;
}

static void
replay_entry(StateLog *log, const Flow *flow, const TupleTableSlot *entry)
{
	int number = DatumGetInt32(entry->tts_values[LOG_STORE]);
	int first = LOG_VALUES;
	Store *store;

	log->length++;
	if (number < 1 || number > list_length(flow->stores))
	{
		log->has_begun = true;
		log->watermark = DatumGetInt64(entry->tts_values[LOG_COUNT]);
		return;
	}
	for (int i = 0; i < number - 1; i++)
		first += ((Store *) list_nth(flow->stores, i))->ncolumns;
	store = list_nth(flow->stores, number - 1);
	for (int i = 0; i < store->ncolumns; i++)
		vector_put(store->vectors[i], 0, entry->tts_values[first + i],
				   entry->tts_isnull[first + i]);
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

	*log = (StateLog){.watermark = DT_NOBEGIN};
	previous = MemoryContextSwitchTo(flow->step_context);
	for (reader_seek(reader, position); reader_next(reader, ForwardScanDirection, entry);
		 context_empty(flow->step_context))
		replay_entry(log, flow, entry);
	MemoryContextSwitchTo(previous);
	reader_end(reader);
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
	ExecDropSingleTupleTableSlot(entry);

	flow->watermark = log->watermark;
	foreach(cell, flow->stores)
		store_finish_step(lfirst(cell), flow->watermark, NULL, NULL);
}

static void
append_entry(Appender *appender, int64 count, int64 extra)
{
	TupleTableSlot *slot = appender->slot;

	slot->tts_values[LOG_STORE] = Int32GetDatum(appender->store);
	slot->tts_values[LOG_COUNT] = Int64GetDatum(count);
	slot->tts_values[LOG_EXTRA] = Int64GetDatum(extra);
	stream_append(appender->rel, GetCurrentCommandId(true), slot);
	appender->log->length++;
}

static void
append_row(const Store *store, const Row *row, void *arg)
{
	Appender *appender = arg;

	memcpy(appender->slot->tts_values + appender->first_column, row->values,
		   sizeof(Datum) * store->ncolumns);
	memcpy(appender->slot->tts_isnull + appender->first_column, row_nulls(store, row),
		   store->ncolumns);
	append_entry(appender, row->count, row->extra);
}

static void
append_stores(StateLog *log, const Flow *flow, Relation rel, bool whole)
{
	Appender appender = {log, rel, MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual),
						 WATERMARK_STORE, LOG_VALUES};
	ListCell *cell;

	ExecStoreAllNullTuple(appender.slot);
	memset(appender.slot->tts_isnull, false, LOG_VALUES);
	if (whole || !log->has_begun || log->watermark != flow->watermark)
		append_entry(&appender, flow->watermark, 0);
	log->has_begun = true;
	log->watermark = flow->watermark;
	foreach(cell, flow->stores)
	{
		Store *store = lfirst(cell);

		appender.store++;
		if (whole)
			store_visit(store, append_row, &appender);
		else
			store_finish_step(store, flow->watermark, append_row, &appender);
		memset(appender.slot->tts_isnull + appender.first_column, true, store->ncolumns);
		appender.first_column += store->ncolumns;
	}
	ExecDropSingleTupleTableSlot(appender.slot);
}

/* No one else writes to the log, so the offsets that its rows will get are known. */
void
state_log_append(StateLog *log, const Flow *flow, Relation rel, const char *consumer)
{
	Directory directory;
	Snapshot snapshot;

	append_stores(log, flow, rel, false);
	if (log->length < 2 * flow_stored_rows(flow) + LEAST_COMPACTED)
		return;
	directory_open(&directory, rel, RowExclusiveLock);
	snapshot = snapshot_of_now(&directory);
	consumer_move(&directory, consumer,
				  consumer_position(&directory, snapshot, consumer) + log->length);
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
	log->length = 0;
	append_stores(log, flow, rel, true);
}

TimestampTz
state_log_watermark(Relation rel)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TupleTableSlot *entry = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);
	StreamReader *reader = reader_begin(rel, snapshot);
	bool is_log = has_column_types(rel, list_make2_oid(INT4OID, INT8OID));
	TimestampTz watermark = DT_NOBEGIN;

	while (is_log && reader_next(reader, ForwardScanDirection, entry))
	{
		if (DatumGetInt32(entry->tts_values[LOG_STORE]) == WATERMARK_STORE)
			watermark = DatumGetInt64(entry->tts_values[LOG_COUNT]);
	}
	reader_end(reader);
	ExecDropSingleTupleTableSlot(entry);
	UnregisterSnapshot(snapshot);
	return watermark;
}
