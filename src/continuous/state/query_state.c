/*
 * query_state.c
 *	  Loads and saves the runs of all of a query's stores.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "catalog/settings.h"
#include "continuous/state/query_state.h"
#include "continuous/state/state_log.h"
#include "shmem/crew.h"
#include "stream/consumer.h"
#include "stream/format/sweep.h"

/* Raise it when anything else changes the order of entries, or their filters. */
#define LAYOUT_VERSION 1

/* How many entries each merge goes through in a step.  It must outrun the steps that write. */
#define MERGED_PER_WRITTEN 4
#define LEAST_MERGED 8192
#define MERGED_WHEN_IDLE 65536

/* Sweeping reads the whole directory, so it waits until that is worth it. */
#define LEAST_DEAD_PAGES 16
#define DEAD_DIVISOR 8

static uint64
mix(uint64 hash, int64 number)
{
	return hash_word(hash + (uint64) number);
}

/* A new release of the C library or of ICU can sort text differently. */
static uint64
mix_collation(uint64 hash, Oid collation)
{
	LOCAL_FCINFO(call, 1);
	Datum version;

	if (!OidIsValid(collation))
		return hash;
	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){ObjectIdGetDatum(collation), false};
	version = pg_collation_actual_version(call);
	if (call->isnull)
		return hash;
	return mix(hash, (int64) hash_span(VARDATA_ANY(DatumGetTextPP(version)),
									   VARSIZE_ANY_EXHDR(DatumGetTextPP(version))));
}

static uint64
mix_store(uint64 hash, const Store *store)
{
	const Sorter *sorter = &store->format.sorter;

	hash = mix(mix(mix(hash, store->runs->log_store), store->ncolumns), store->format.nidentity);
	hash = mix(mix(mix(hash, store->clock), store->lag), store->schedule != NULL);
	for (int k = 0; k < store->nkeys; k++)
	{
		const KeyColumn *column = &store->codec.columns[k];

		hash = mix(mix(hash, store->key_columns[k]), column->kind);
		hash = column->kind == KEY_GENERIC ? mix_collation(hash, column->collation) : hash;
	}
	for (const SortKey *key = sorter->keys; key < sorter->keys + sorter->nkeys; key++)
		hash = mix_collation(mix(mix(mix(hash, key->column), key->support.ssup_reverse),
								 key->support.ssup_nulls_first),
							 key->support.ssup_collation);
	return hash;
}

/* The hash functions are part of it, so they are free to change. */
static uint64
layout_of(const Flow *flow)
{
	static const char sample[] = "longer than a word";
	uint64 hash =
		mix(hash_span(sample, 3), (int64) hash_span(sample, sizeof(sample)) + LAYOUT_VERSION);
	ListCell *cell;

	foreach(cell, flow->space.stores)
		hash = mix_store(hash, lfirst(cell));

	/* What a derived store holds depends on the order of the joins below it. */
	foreach(cell, flow->derived)
	{
		const Store *store = lfirst(cell);

		for (int i = 0; i < store->ncolumns; i++)
			hash = mix(hash, store->ids[i]);
	}
	return hash;
}

static bool
is_assistant(const QueryState *state)
{
	return state->executable->share.number > 0;
}

static List *
all_stores(const QueryState *state)
{
	return state->executable->flow->space.stores;
}

static RunSpace *
run_space(const QueryState *state)
{
	return &state->executable->flow->space.runs;
}

static void
list_runs(QueryState *state, Snapshot snapshot)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir extents", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	const List *records = extents_list(&state->directory, snapshot);
	int next = 0;
	ListCell *cell;

	foreach(cell, all_stores(state))
		runs_load(((Store *) lfirst(cell))->runs, records, &next);
	if (next < list_length(records))
		report_damage(state->directory.stream, "It has rows of a store that its query lacks.");
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
}

static void
open_directory(QueryState *state, LOCKMODE mode)
{
	directory_open(&state->directory, table_open(state->relid, NoLock), mode);
	run_space(state)->directory = &state->directory;
	state->entries = 0;
	flow_limit_memory(state->executable);
}

void
state_open(QueryState *state, LOCKMODE mode)
{
	open_directory(state, mode);
	if (relation_file_number(state->directory.heap) != state->file)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("\"%s\" has been rewritten since its query was loaded",
					   RelationGetRelationName(state->directory.stream)));
	if (is_assistant(state) && all_stores(state) != NIL)
	{
		Snapshot snapshot = snapshot_of_now(&state->directory);

		list_runs(state, snapshot);
		UnregisterSnapshot(snapshot);
	}
}

void
state_close(QueryState *state)
{
	ListCell *cell;

	foreach(cell, all_stores(state))
		runs_end_step(((Store *) lfirst(cell))->runs);
	space_end_step(run_space(state));
	run_space(state)->directory = NULL;
	directory_close(&state->directory);
	table_close(state->directory.stream, NoLock);
}

static void
write_head(QueryState *state)
{
	const Flow *flow = state->executable->flow;
	StoresHead head = {state->head.layout, flow->watermark, flow->horizon, state->result_file};
	Record record;

	if (!state->has_begun || memcmp(&head, &state->head, sizeof(head)) != 0)
	{
		CommandCounterIncrement();
		(void) find_to_replace(&state->directory, RECORD_EXTENT, STORES_HEAD_NUMBER, &record);
		record.data = &head;
		record.size = sizeof(head);
		directory_store(&state->directory, &record);
	}
	state->head = head;
	state->has_begun = true;
	state->watermark = flow->watermark;
	state->horizon = flow->horizon;
}

static void
send_extent(const Extent *whole)
{
	crew_reply(REPLY_STATE, 0, whole, extent_head_bytes(whole) + extent_body_bytes(whole));
}

static void
receive_extents(QueryState *state)
{
	ReplyMessage message;

	for (int member = 0; member < state->executable->share.count - 1; member++)
	{
		while (crew_receive(member, REPLY_STATE, &message))
		{
			Extent *whole = (Extent *) unconstify(char *, message.data);

			state->entries += extent_entries(whole);
			runs_receive(((Store *) list_nth(all_stores(state), whole->store))->runs, whole, false);
		}
	}
}

void
state_save(QueryState *state)
{
	TimestampTz horizon = state->executable->flow->horizon;
	ListCell *cell;

	foreach(cell, all_stores(state))
	{
		Store *store = lfirst(cell);

		if (store->original != NULL)
		{
			runs_copy_new(store->runs, store->original->runs);
			store->runs->horizon = horizon;
			state->entries += runs_entries(store->runs, store->runs->first_new);
		}
		else if (!is_assistant(state) || store->split.ncolumns > 0)
			state->entries += store_end_step(store, horizon);
	}
	if (is_assistant(state))
		return;
	receive_extents(state);
	write_head(state);
}

/* Pages that this step leaves dead are freed by a later one, when no snapshot needs them. */
static void
sweep_if_due(QueryState *state)
{
	Relation rel = state->directory.stream;
	RunSpace *space = run_space(state);

	if (space->dead_pages >= LEAST_DEAD_PAGES &&
		space->dead_pages >= RelationGetNumberOfBlocks(rel) / DEAD_DIVISOR &&
		sweep_pages(rel, false, NULL) >= 0)
		space->dead_pages = 0;
}

void
state_merge(QueryState *state, bool is_idle)
{
	ListCell *cell;

	sweep_if_due(state);
	state->is_merging = false;
	foreach(cell, all_stores(state))
	{
		Runs *runs = ((Store *) lfirst(cell))->runs;
		int64 effort = Max(MERGED_PER_WRITTEN * runs_entries(runs, runs->first_new),
						   is_idle ? MERGED_WHEN_IDLE : LEAST_MERGED);

		state->is_merging |= runs_merge(runs, weir_merge_entries > 0 ? weir_merge_entries : effort);
	}
}

static void
delete_extents(QueryState *state, Snapshot snapshot)
{
	ListCell *cell;

	foreach(cell, extents_list(&state->directory, snapshot))
	{
		CHECK_FOR_INTERRUPTS();
		directory_delete(&state->directory, lfirst(cell));
	}
}

void
state_discard(QueryState *state)
{
	Snapshot snapshot;
	Record head;

	CommandCounterIncrement();
	delete_extents(state, snapshot = snapshot_of_now(&state->directory));
	UnregisterSnapshot(snapshot);
	if (find_to_replace(&state->directory, RECORD_EXTENT, STORES_HEAD_NUMBER, &head))
		directory_delete(&state->directory, &head);
	CommandCounterIncrement();
}

/* Moving the position past the log lets its rows expire.  Nobody else writes to the stream. */
static void
rebuild_from_log(QueryState *state, Snapshot snapshot, const char *consumer, bool has_runs)
{
	Flow *flow = state->executable->flow;
	StreamReader *reader = reader_begin(state->directory.stream, snapshot);
	int64 position = consumer_position(&state->directory, snapshot, consumer);
	int64 end = reader_end_offset(reader);
	bool has_begun;
	ListCell *cell;

	if (position < reader->state.first_offset || reader->state.erased > 0)
		report_damage(state->directory.stream,
					  "Rows that hold a continuous query's state were removed from it.");
	if (position < end && is_assistant(state))
		elog(ERROR, "the state of a continuous query is not ready to be shared");
	has_begun = position < end && state_log_replay(flow, reader, position);
	reader_end(reader);
	if (!has_begun)
		return;
	if (has_runs)
		delete_extents(state, snapshot);
	else
		consumer_move(&state->directory, consumer, end);
	foreach(cell, flow->stores)
		(void) store_end_step(lfirst(cell), flow->horizon);
	flow_derive_stores(flow);
	foreach(cell, all_stores(state))
		(void) store_end_step(lfirst(cell), flow->horizon);
	write_head(state);
	CommandCounterIncrement();
	state->rebuilt_in = GetTopTransactionId();
}

static void
take_up_runs(QueryState *state, Snapshot snapshot, const StoresHead *head)
{
	Flow *flow = state->executable->flow;
	ListCell *cell;

	state->head = *head;
	state->has_begun = true;
	state->result_file = head->result_file;
	flow->watermark = state->watermark = head->watermark;
	flow->horizon = state->horizon = head->horizon;
	list_runs(state, snapshot);
	foreach(cell, all_stores(state))
	{
		Store *store = lfirst(cell);

		store->runs->horizon = head->horizon;
		state->is_merging |= store->runs->outputs != NIL;
	}
}

void
state_load(QueryState *state, Executable *executable, Relation rel, const char *consumer)
{
	RunSpace *space = &executable->flow->space.runs;
	Snapshot snapshot;
	Record record;
	bool has_runs;
	ListCell *cell;

	state_log_place_stores(executable->flow);
	*state = (QueryState){.watermark = DT_NOBEGIN,
						  .horizon = DT_NOBEGIN,
						  .executable = executable,
						  .relid = RelationGetRelid(rel),
						  .head.layout = layout_of(executable->flow)};
	open_directory(state, is_assistant(state) ? AccessShareLock : RowExclusiveLock);
	state->file = relation_file_number(state->directory.heap);
	snapshot = snapshot_of_now(&state->directory);
	space->send = is_assistant(state) ? send_extent : NULL;
	space->last_number = directory_last_number(&state->directory, RECORD_EXTENT);
	has_runs =
		directory_find(&state->directory, snapshot, RECORD_EXTENT, STORES_HEAD_NUMBER, &record);
	if (has_runs && ((StoresHead *) record.data)->layout == state->head.layout)
		take_up_runs(state, snapshot, record.data);
	else
		rebuild_from_log(state, snapshot, consumer, has_runs);
	UnregisterSnapshot(snapshot);

	/* We do not know what an earlier runner left to sweep. */
	space->dead_pages = RelationGetNumberOfBlocks(rel);
	foreach(cell, all_stores(state))
	{
		space->dead_pages -= runs_pages(((Store *) lfirst(cell))->runs);
		store_forget(lfirst(cell));
	}
	state_close(state);
}
