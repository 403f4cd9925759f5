/*
 * state_log.c
 *	  Replays a log of a continuous query's stored rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/snapmgr.h"

#include "catalog/columns.h"
#include "continuous/state/state_log.h"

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
			types = lappend_oid(types, store->types[i]);
	}
	return types;
}

void
state_log_place_stores(const Flow *flow)
{
	int number = WATERMARK_STORE;
	int column = LOG_VALUES;
	int end = LOG_VALUES;
	ListCell *cell;

	foreach(cell, flow->stores)
	{
		const Store *store = lfirst(cell);

		if (!store->is_annex)
		{
			number++;
			column = end;
			end += store->ncolumns;
		}
		store->runs->log_store = store->is_annex ? -number : number;
		store->runs->log_column = column;
	}
}

static void
replay_row(const Flow *flow, const TupleTableSlot *row)
{
	ListCell *cell;

	foreach(cell, flow->stores)
	{
		Store *store = lfirst(cell);
		int first = store->runs->log_column;

		if (store->runs->log_store != DatumGetInt32(row->tts_values[LOG_STORE]))
			continue;
		for (int i = 0; i < store->ncolumns; i++)
			vector_put(store->vectors[i], 0, row->tts_values[first + i],
					   row->tts_isnull[first + i]);
		store_restore(store, DatumGetInt64(row->tts_values[LOG_COUNT]),
					  DatumGetInt64(row->tts_values[LOG_EXTRA]));
		if (store_is_full(store, 0))
			store_spill(store);
	}
}

/* Returns false if the row is a store's. */
static bool
read_times(const TupleTableSlot *row, TimestampTz *watermark, TimestampTz *horizon)
{
	if (DatumGetInt32(row->tts_values[LOG_STORE]) != WATERMARK_STORE)
		return false;
	*watermark = DatumGetInt64(row->tts_values[LOG_COUNT]);
	*horizon = *watermark ^ DatumGetInt64(row->tts_values[LOG_EXTRA]);
	return true;
}

bool
state_log_replay(Flow *flow, StreamReader *reader, int64 position)
{
	TupleTableSlot *row =
		MakeSingleTupleTableSlot(RelationGetDescr(reader->directory.stream), &TTSOpsVirtual);
	MemoryContext previous = MemoryContextSwitchTo(flow->step_context);
	bool has_begun = false;

	for (reader_seek(reader, position); reader_next(reader, ForwardScanDirection, row);
		 context_empty(flow->step_context))
	{
		if (read_times(row, &flow->watermark, &flow->horizon))
			has_begun = true;
		else
			replay_row(flow, row);
	}
	MemoryContextSwitchTo(previous);
	ExecDropSingleTupleTableSlot(row);
	return has_begun;
}

TimestampTz
state_log_watermark(Relation rel, TimestampTz *horizon)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);
	StreamReader *reader = reader_begin(rel, snapshot);
	bool is_log = has_column_types(rel, list_make3_oid(INT4OID, INT8OID, INT8OID));
	TimestampTz watermark = *horizon = DT_NOBEGIN;

	/* The times are the first of the rows that come from extents. */
	while (is_log && reader->record.kind != RECORD_EXTENT &&
		   reader_next(reader, ForwardScanDirection, row))
		(void) read_times(row, &watermark, horizon);
	reader_end(reader);
	ExecDropSingleTupleTableSlot(row);
	UnregisterSnapshot(snapshot);
	return watermark;
}
