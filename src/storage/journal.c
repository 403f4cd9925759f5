/*
 * journal.c
 *	  A transaction's notes, and the callbacks that act on them when it ends.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/origin.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/resowner.h"

#include "catalog/declaration.h"
#include "catalog/settings.h"
#include "compat/assertion.h"
#include "shmem/registry.h"
#include "shmem/statements.h"
#include "shmem/tables.h"
#include "storage/announcements.h"
#include "storage/bypass.h"
#include "storage/journal.h"

#define FIRST_TIDS 14

typedef struct WrittenTable
{
	Oid relid;
	bool logged;			/* SET LOGGED makes a new file, which is loaded afresh */
	SubTransactionId since; /* of the first write that is not rolled back */
	TableEntry *enlisted;	/* set just before commit */
	uint64 *tids;			/* NULL if there are too many, or they are not known */
	int ntids;
	int capacity;
} WrittenTable;

typedef struct ChangedDeclaration
{
	SubTransactionId since;
	char name[NAMEDATALEN];
} ChangedDeclaration;

/* The lists are in TopTransactionContext. */
typedef struct Notes
{
	List *tables;
	WrittenTable *last_table;
	List *declarations;
	List *suspended;
	Oid dropped_database;
	bool ddl;
	bool announcing; /* the pre-commit callback has run */
	TransactionId announced_xid;
} Notes;

const WriteObserver *write_observer;

static Notes notes;
static bool ddl_committed;

/* A standby may have weir preloaded though this server has not. */
static void
announce(WrittenTable *table)
{
	FullTransactionId xid = GetTopFullTransactionId();

	/* A committer enlists while no snapshot can see it, and leaves once all new ones do. */
	weir_assert(MyProc->xid == XidFromFullTransactionId(xid));
	notes.announced_xid = XidFromFullTransactionId(xid);
	if (table->logged)
		announcements_append(&(Announcement){table->relid, xid, table->tids, table->ntids});
	if (weir_preloaded)
		table->enlisted = table_enlist_committer(table->relid, xid, table->tids, table->ntids);
}

static void
end_transaction(XactEvent event)
{
	bool wakes_loader = false;
	ListCell *cell;

	/* A prepared transaction stays a committer until the loader sees it finished. */
	foreach(cell, notes.tables)
	{
		WrittenTable *table = lfirst(cell);

		weir_assert(event != XACT_EVENT_COMMIT ||
					(notes.announcing && !TransactionIdIsValid(MyProc->xid)));
		if (table->enlisted != NULL && event != XACT_EVENT_PREPARE)
			table_dismiss_committer(table->enlisted, notes.announced_xid,
									event == XACT_EVENT_COMMIT);
		wakes_loader |= notes.announcing && (table->enlisted == NULL || !table->enlisted->hot);
	}
	if (event == XACT_EVENT_COMMIT)
	{
		foreach(cell, notes.declarations)
		{
			if (statement_withdraw(((ChangedDeclaration *) lfirst(cell))->name))
				loader_cancel_step();
		}
		if (OidIsValid(notes.dropped_database))
			database_forget(notes.dropped_database);
		ddl_committed = notes.ddl;
	}
	if (wakes_loader && weir_preloaded && !ddl_committed)
		database_request_pass(MyDatabaseId);
	foreach(cell, notes.suspended)
		database_resume(lfirst_oid(cell));
	memset(&notes, 0, sizeof(notes));
}

static void
note_bypassed_tables(void)
{
	ListCell *cell;

	foreach(cell, bypassed_relations("weir"))
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);

		journal_note_untracked_write(rel);
		write_observer->rows_unknown(lfirst_oid(cell));
		relation_close(rel, NoLock);
	}
}

/* Applying either shows as a transaction that has written WAL and has no id. */
bool
applied_prepared_outcome(void)
{
	return replorigin_session_origin != InvalidRepOriginId &&
		   !TransactionIdIsValid(GetTopTransactionIdIfAny()) && XactLastRecEnd != InvalidXLogRecPtr;
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	ListCell *cell;

	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			note_bypassed_tables();
			if (applied_prepared_outcome() && declarations_installed())
				journal_note_ddl();
			notes.announcing = true;
			foreach(cell, notes.tables)
				announce(lfirst(cell));
			break;
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			break;
		default:
			end_transaction(event);
			break;
	}
}

/* Subtransactions are numbered in order, so those from "subxact" on are it or inside it. */
static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
						void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	notes.last_table = NULL;
	while (notes.tables != NIL && ((WrittenTable *) llast(notes.tables))->since >= subxact)
		notes.tables = list_delete_last(notes.tables);
	while (notes.declarations != NIL &&
		   ((ChangedDeclaration *) llast(notes.declarations))->since >= subxact)
		notes.declarations = list_delete_last(notes.declarations);
}

/* The commit callback runs before invalidations are sent: too early to wake the loader for DDL. */
static void
on_resource_release(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *arg)
{
	if (ddl_committed && phase == RESOURCE_RELEASE_AFTER_LOCKS)
	{
		ddl_committed = false;
		database_request_pass(MyDatabaseId);
	}
}

void
journal_init(void)
{
	bypass_init();
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}

static WrittenTable *
find_written(Oid relid)
{
	ListCell *cell;

	foreach(cell, notes.tables)
	{
		if (((WrittenTable *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	}
	return NULL;
}

/* Returns NULL for a table that is never in memory. */
static WrittenTable *
written_table(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	MemoryContext previous;
	WrittenTable *table;

	if (notes.last_table != NULL && notes.last_table->relid == relid)
		return notes.last_table;
	if (RelationUsesLocalBuffers(rel))
		return NULL;
	if ((notes.last_table = find_written(relid)) != NULL)
		return notes.last_table;

	previous = MemoryContextSwitchTo(TopTransactionContext);
	table = palloc(sizeof(WrittenTable));
	*table = (WrittenTable){.relid = relid,
							.logged = RelationIsPermanent(rel),
							.since = GetCurrentSubTransactionId(),
							.tids = palloc(sizeof(uint64) * FIRST_TIDS),
							.capacity = FIRST_TIDS};
	notes.tables = lappend(notes.tables, table);
	MemoryContextSwitchTo(previous);
	return notes.last_table = table;
}

void
journal_note_untracked_write(Relation rel)
{
	WrittenTable *table = written_table(rel);

	if (table == NULL || table->tids == NULL)
		return;
	pfree(table->tids);
	table->tids = NULL;

	/* Another extension's pre-commit callback may write after ours has run. */
	if (notes.announcing && table->enlisted != NULL)
		table_dismiss_committer(table->enlisted, notes.announced_xid, false);
	if (notes.announcing)
		announce(table);
}

void
journal_note_write(Relation rel)
{
	if (written_table(rel) != NULL && notes.announcing)
		journal_note_untracked_write(rel);
}

void
journal_note_tid(Relation rel, const ItemPointerData *tid)
{
	WrittenTable *table = written_table(rel);

	if (table != NULL && table->ntids == MAX_JOURNALED_TIDS)
		journal_note_untracked_write(rel);
	if (table == NULL || table->tids == NULL)
		return;
	if (table->ntids == table->capacity)
	{
		table->tids = repalloc(table->tids, sizeof(uint64) * table->capacity * 2);
		table->capacity *= 2;
	}
	table->tids[table->ntids++] = tid_to_word(tid);
}

bool
journal_has_written(Oid relid)
{
	return find_written(relid) != NULL || relation_may_be_bypassed(relid);
}

bool
journal_own_tids(Oid relid, const uint64 **tids, int *count)
{
	const WrittenTable *table = find_written(relid);

	*tids = table ? table->tids : NULL;
	*count = table ? table->ntids : 0;
	return (table == NULL || table->tids != NULL) && !relation_may_be_bypassed(relid);
}

void
journal_note_ddl(void)
{
	static bool registered = false;

	if (!weir_preloaded)
		return;

	/* The callback runs many times in each transaction, so only sessions with DDL register it. */
	if (!registered)
		RegisterResourceReleaseCallback(on_resource_release, NULL);
	registered = true;
	notes.ddl = true;
}

void
journal_note_declaration(const char *name)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	ChangedDeclaration *changed = palloc(sizeof(ChangedDeclaration));

	changed->since = GetCurrentSubTransactionId();
	strlcpy(changed->name, name, sizeof(changed->name));
	notes.declarations = lappend(notes.declarations, changed);
	MemoryContextSwitchTo(previous);
	journal_note_ddl();
}

void
journal_suspend_database(Oid dbid)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

	notes.suspended = lappend_oid(notes.suspended, dbid);
	if (!database_suspend(dbid))
		notes.suspended = list_delete_last(notes.suspended);
	MemoryContextSwitchTo(previous);
}

void
journal_note_dropped_database(Oid dbid)
{
	notes.dropped_database = dbid;
}
