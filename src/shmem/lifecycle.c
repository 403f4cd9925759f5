/*
 * lifecycle.c
 *	  Sets up all of weir's shared memory, and clears it of a dropped database.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"

#include "shmem/arena.h"
#include "shmem/changes.h"
#include "shmem/decisions.h"
#include "shmem/lookups.h"
#include "shmem/queries.h"
#include "shmem/registry.h"
#include "shmem/samples.h"
#include "shmem/segment.h"
#include "shmem/statements.h"
#include "shmem/streams.h"
#include "shmem/tables.h"
#include "shmem/watches.h"

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
init_all(void)
{
	segment_shmem_init();
	arena_shmem_init();
	changes_shmem_init();
	tables_shmem_init();
	statements_shmem_init();
	streams_shmem_init();
	queries_shmem_init();
	lookups_shmem_init();
	registry_shmem_init();
	samples_shmem_init();
	decisions_shmem_init();
	watches_shmem_init();
}

static void
request_segment(void)
{
	if (next_request_hook)
		next_request_hook();
	init_all();
}

static void
start_segment(void)
{
	if (next_startup_hook)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	init_all();
	LWLockRelease(AddinShmemInitLock);
}

void
segment_install_hooks(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_segment;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = start_segment;
}

void
database_forget(Oid dbid)
{
	DatabaseEntry *database;

	statement_entries_forget(dbid, NIL);
	table_entries_forget(dbid, NIL);
	recent_forget(dbid, InvalidOid);
	stream_faults_forget(dbid);
	query_status_forget(dbid, InvalidOid);
	lookups_forget(dbid, InvalidOid, 0);
	samples_forget(dbid, InvalidOid);
	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	database = database_find(dbid);
	if (database != NULL)
		database->dbid = InvalidOid;
	LWLockRelease(segment_lock(LOCK_WORKERS));
}
