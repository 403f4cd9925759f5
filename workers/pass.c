/*
 * pass.c
 *	  Keeps the loader's lists of tables and declarations, and goes over them.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/invalidation.h"
#include "catalog/query.h"
#include "shmem/lookups.h"
#include "storage/attachment.h"
#include "storage/replay.h"
#include "stream/stream_am.h"
#include "workers/pass.h"
#include "workers/worker.h"

#define RETRY_MS 100

/* The attached tables and the declarations, as of the last change to the catalogs */
typedef struct Tracked
{
	MemoryContext context;
	uint64 catalog_generation;
	uint64 lookups_generation;
	bool in_recovery;
	bool installed;
	List *tables;
	List *statements;
} Tracked;

static Tracked tracked;

static void
postpone(Pass *pass, TimestampTz until)
{
	if (pass->retry_at == 0 || until < pass->retry_at)
		pass->retry_at = until;
}

bool
pass_may_start(Pass *pass, TimestampTz not_before)
{
	if (pass->urgent || GetCurrentTimestamp() >= not_before)
		return true;
	postpone(pass, not_before);
	return false;
}

bool
pass_has_turn(Pass *pass, Oid payer)
{
	if (!turn_is_over(payer))
		return true;
	postpone(pass, GetCurrentTimestamp());
	return false;
}

BuildState
pass_note_error(Pass *pass, const ErrorData *error)
{
	if (error->sqlerrcode == ERRCODE_CONFIGURATION_LIMIT_EXCEEDED)
		return BUILD_NO_MEMORY;
	if (!worker_error_passes(error))
		return BUILD_INVALID;
	pass->blocked = true;
	postpone(pass, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RETRY_MS));
	return BUILD_PENDING;
}

static int
compare_with_table(const void *relid, const void *cell)
{
	Oid other = ((const TrackedTable *) lfirst((const ListCell *) cell))->relid;

	return (*(const Oid *) relid > other) - (*(const Oid *) relid < other);
}

TrackedTable *
pass_find_table(const Pass *pass, Oid relid)
{
	const ListCell *found = pass->tables == NIL ?
								NULL :
								bsearch(&relid, pass->tables->elements, list_length(pass->tables),
										sizeof(ListCell), compare_with_table);

	return found ? lfirst(found) : NULL;
}

static void
track_tables(void)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, attached_relations())
	{
		TrackedTable *table;

		if (!relation_is_loadable(lfirst_oid(cell)))
			continue;
		table = palloc0(sizeof(TrackedTable));
		table->relid = lfirst_oid(cell);
		table->payer = payer_for(relation_owner(table->relid));
		tracked.tables = lappend(tracked.tables, table);
		relids = lappend_oid(relids, table->relid);
	}
	table_entries_forget(MyDatabaseId, relids);
}

static void
track_statements(void)
{
	List *declarations = tracked.installed ? list_concat(declarations_read(), lookups_read()) : NIL;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, declarations)
	{
		TrackedStatement *added = palloc0(sizeof(TrackedStatement));

		added->declaration = lfirst(cell);
		added->payer = payer_for(added->declaration->owner);
		tracked.statements = lappend(tracked.statements, added);
		names = lappend(names, makeString(added->declaration->name));
	}
	statement_entries_forget(MyDatabaseId, names);
}

/* A runner must still be woken when its last query has been dropped, so that it can exit. */
static bool
runner_is_there(void)
{
	int count;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	count =
		workers_count(MyDatabaseId, ROLE_RUNNER) + workers_count(MyDatabaseId, ROLE_SIDE_RUNNER);
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return count > 0;
}

static void
read_catalogs(bool in_recovery)
{
	uint64 generation = catalog_generation;
	uint64 lookups = lookups_generation();

	if (tracked.catalog_generation == generation && tracked.lookups_generation == lookups &&
		tracked.in_recovery == in_recovery)
		return;
	if (tracked.context == NULL)
		tracked.context =
			AllocSetContextCreate(TopMemoryContext, "weir catalog", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(tracked.context);
	MemoryContextSwitchTo(tracked.context);
	tracked = (Tracked){.context = tracked.context, .installed = declarations_installed()};
	track_tables();
	track_statements();
	tracked.catalog_generation = generation;
	tracked.lookups_generation = lookups;
	tracked.in_recovery = in_recovery;
	if (in_recovery)
		return;

	/* This is how sealers and runners come after a restart, a promotion or a change of options. */
	if (continuous_queries() != NIL || stream_relations() != NIL)
		database_request_tick(MyDatabaseId, CATALOG_WORK);
	if (continuous_queries() != NIL || runner_is_there())
		database_request(MyDatabaseId, ROLE_RUNNER, CATALOG_WORK);
}

static void
take_stock(void *arg)
{
	Pass *pass = arg;

	pass->in_recovery = RecoveryInProgress();
	replay_poll();
	read_catalogs(pass->in_recovery);
}

static void
as_payer(Pass *pass, TrackedStatement *statement, void (*work)(Pass *, TrackedStatement *))
{
	arena_charge_to(statement->payer);
	work(pass, statement);
	arena_charge_to(InvalidOid);
}

void
pass_run(Pass *pass)
{
	ErrorData *error = worker_attempt(take_stock, pass);
	ListCell *cell;

	pass->installed = error != NULL || tracked.installed;
	if (error != NULL && pass_note_error(pass, error) != BUILD_PENDING)
		ReThrowError(error);
	if (error != NULL)
		return;

	turns_begin_pass();
	pass->tables = tracked.tables;
	pass->statements = tracked.statements;
	foreach(cell, tracked.tables)
		table_survey(pass, lfirst(cell));
	foreach(cell, tracked.statements)
		as_payer(pass, lfirst(cell), statement_bind);
	pass_propagate(pass, true);

	/* The tables that statements need have first call on the memory. */
	foreach(cell, tracked.statements)
		as_payer(pass, lfirst(cell), statement_refresh);
	foreach(cell, tracked.tables)
	{
		arena_charge_to(((TrackedTable *) lfirst(cell))->payer);
		table_refresh(pass, lfirst(cell));
	}
	arena_charge_to(InvalidOid);
}
