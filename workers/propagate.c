/*
 * propagate.c
 *	  A round of incremental messages: from the journal into the tables, and
 *	  from there into the synopses of the statements that read them.
 */
#include "postgres.h"

#include "access/table.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "engine/synopses/advance.h"
#include "storage/fold.h"
#include "storage/replay.h"
#include "workers/pass.h"
#include "workers/worker.h"

typedef struct Round
{
	Pass *pass;
	bool may_drop;
	MemoryContext context; /* of the deltas */
	List *deltas;
	TrackedTable *current; /* the one that an error is about */
	List *skipped;		   /* those that have failed */
} Round;

typedef struct Message
{
	const Round *round;
	TrackedStatement *statement;
} Message;

static bool
may_be_behind(const TrackedTable *table)
{
	const TableVersion *version = table_loaded(table);

	return version != NULL && (!stamp_is_current(&version->stamp) ||
							   pg_atomic_read_u32(&table->entry->ncommitters) > 0);
}

/* Returns false if only a full load will do. */
static bool
fold_table(Round *round, TableVersion *version, uint64 epoch, Snapshot snapshot)
{
	Relation rel;
	bool fits;
	MemoryContext previous;

	if (stamp_missed_writes(version->stamp.entry, snapshot) ||
		(rel = table_open_if_attached(version->stamp.relid)) == NULL)
		return false;
	previous = MemoryContextSwitchTo(round->context);
	if ((fits = relation_layout(rel) == version->stamp.layout))
		round->deltas = lappend(round->deltas, table_fold(version, rel, epoch, snapshot));
	MemoryContextSwitchTo(previous);
	table_close(rel, NoLock);
	return fits;
}

static void
fold_tables(void *arg)
{
	Round *round = arg;
	List *tables = round->pass->tables;
	uint64 *epochs = palloc(sizeof(uint64) * list_length(tables));
	Snapshot snapshot;
	ListCell *cell;

	foreach(cell, tables)
	{
		if (table_loaded(lfirst(cell)) != NULL)
			epochs[foreach_current_index(cell)] =
				stamp_read_epoch(((TrackedTable *) lfirst(cell))->entry);
	}
	PushActiveSnapshot(GetLatestSnapshot());
	snapshot = RegisterSnapshot(GetActiveSnapshot());
	if (!replay_catch_up())
		table_entries_lose(0);
	round->pass->round = segment_next_serial();
	foreach(cell, tables)
	{
		TableVersion *version = table_loaded(lfirst(cell));

		round->current = lfirst(cell);
		if (version == NULL || list_member_ptr(round->skipped, round->current))
			continue;
		if (!stamp_is_behind(&version->stamp, snapshot) ||
			fold_table(round, version, epochs[foreach_current_index(cell)], snapshot))
			version->round = round->pass->round;
		else if (round->may_drop)
			table_drop(round->current);
	}
	round->current = NULL;
	UnregisterSnapshot(snapshot);
	PopActiveSnapshot();
}

void
version_publish(const Pass *pass, StatementEntry *entry, StatementVersion *version)
{
	version->coherent = true;
	for (int i = 0; version->nstamps > 1 && i < version->nstamps; i++)
	{
		const TableStamp *stamp = &version->stamps[i];
		const TableVersion *table = table_loaded(pass_find_table(pass, stamp->relid));

		if (table != NULL && table->stamp.serial == stamp->serial)
			version->coherent &= table->round == pass->round;
		else
			version->coherent &=
				pg_atomic_read_u32(&stamp->entry->ncommitters) == 0 && stamp_is_current(stamp);
	}
	published_set(&entry->version, region_of_root(version));
}

static TableDelta *
delta_after(const Round *round, const TableStamp *stamp)
{
	ListCell *cell;

	foreach(cell, round->deltas)
	{
		if (((TableDelta *) lfirst(cell))->from_serial == stamp->serial)
			return lfirst(cell);
	}
	return NULL;
}

static Advance
gather_advance(const Round *round, const StatementVersion *version)
{
	Advance advance = {0};

	for (int i = 0; i < version->nstamps; i++)
	{
		const TableStamp *stamp = &version->stamps[i];
		TableDelta *delta = delta_after(round, stamp);
		TableVersion *table = table_loaded(pass_find_table(round->pass, stamp->relid));

		if (delta != NULL)
			advance.deltas = lappend(advance.deltas, delta);
		if (table != NULL && !table->folding && (delta || table->stamp.serial == stamp->serial))
			advance.tables = lappend(advance.tables, table);
	}
	if (list_length(advance.tables) < version->nstamps)
		advance.tables = NIL;
	return advance;
}

static void
advance_statement(void *arg)
{
	const Message *message = arg;
	StatementEntry *entry = message->statement->entry;
	StatementVersion *version =
		unconstify(void *, published_pin(&entry->version, CurrentMemoryContext));
	Advance advance;

	if (version == NULL)
		return;
	advance = gather_advance(message->round, version);
	statement_begin_work(message->statement);
	if (advance.deltas == NIL || (version = version_advance(version, &advance)) == NULL)
		return;
	ereport(DEBUG1, errmsg_internal("weir read %lld rows to keep statement \"%s\" current",
									(long long) advance.rows_read, NameStr(entry->name)));
	version_publish(message->round->pass, entry, version);
}

static bool
is_reached(const TrackedStatement *tracked, const List *deltas)
{
	ListCell *cell;

	foreach(cell, deltas)
	{
		if (list_member_oid(tracked->leaves, ((TableDelta *) lfirst(cell))->version->stamp.relid))
			return true;
	}
	return false;
}

/* A statement that cannot follow is left behind its tables, and so gets rebuilt. */
static void
advance_statements(const Round *round)
{
	ListCell *cell;

	foreach(cell, round->pass->statements)
	{
		Message message = {round, lfirst(cell)};
		ErrorData *error;

		if (!message.statement->binds || message.statement->outdated ||
			!is_reached(message.statement, round->deltas) ||
			!pass_has_turn(round->pass, message.statement->payer))
			continue;
		error = worker_attempt(advance_statement, &message);
		if (error != NULL)
			ereport(error->sqlerrcode == ERRCODE_INTERNAL_ERROR ? WARNING : DEBUG1,
					errmsg("weir will rebuild statement \"%s\": %s",
						   message.statement->declaration->name, error->message));
	}
}

/* A table whose fold fails, as when its overlay is full, is merged by loading it again. */
static bool
run_round(Round *round)
{
	ErrorData *error;

	round->deltas = NIL;
	error = worker_attempt(fold_tables, round);
	advance_statements(round);
	if (error == NULL)
		return true;
	if (round->current != NULL && table_loaded(round->current) &&
		table_loaded(round->current)->folding)
		table_drop(round->current);
	else if (pass_note_error(round->pass, error) != BUILD_PENDING)
		ReThrowError(error);
	round->skipped = lappend(round->skipped, round->current);
	return round->current == NULL;
}

/* Saves when the version went out of date, because the stamps soon forget that. */
static void
note_staleness(const TrackedStatement *tracked, MemoryContext holder)
{
	StatementVersion *version =
		tracked->entry ? unconstify(void *, published_pin(&tracked->entry->version, holder)) : NULL;

	if (version != NULL)
		version->stale_since = version_stale_since(version);
}

void
pass_propagate(Pass *pass, bool may_drop)
{
	Round round = {.pass = pass, .may_drop = may_drop};
	TimestampTz start = GetCurrentTimestamp();
	bool needed = false;
	ListCell *cell;

	foreach(cell, pass->tables)
		needed |= may_be_behind(lfirst(cell));
	if (!needed)
	{
		/* With no writer in sight, any snapshot taken now would equal them all. */
		pass->round = segment_next_serial();
		foreach(cell, pass->tables)
		{
			if (table_loaded(lfirst(cell)) != NULL)
				table_loaded(lfirst(cell))->round = pass->round;
		}
		return;
	}

	round.context =
		AllocSetContextCreate(CurrentMemoryContext, "weir round", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, pass->statements)
		note_staleness(lfirst(cell), round.context);
	while (!run_round(&round))
		continue;
	MemoryContextDelete(round.context);
	pass->folding_us += GetCurrentTimestamp() - start;
}
