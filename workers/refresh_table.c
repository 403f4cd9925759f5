/*
 * refresh_table.c
 *	  Decides when a table is loaded whole, and loads it.
 */
#include "postgres.h"

#include "access/table.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "storage/attachment.h"
#include "workers/pass.h"
#include "workers/worker.h"

/*
 * After each load that was of no use, the pause before the next doubles, at most this many times.
 */
#define MAX_PAUSE_DOUBLINGS 5

/* Past this rate a version would be out of date before anyone had read it. */
#define HOT_COMMITS_PER_SECOND 2000
#define COUNTING_WINDOW_US 20000
#define HOT_POLL_MS 250

TableVersion *
table_loaded(const TrackedTable *table)
{
	Region *region = table && table->entry ? table->entry->version.region : NULL;

	return region ? region_root(region) : NULL;
}

void
table_drop(const TrackedTable *table)
{
	published_set(&table->entry->version, NULL);
	table_entry_set_status(table->entry, BUILD_PENDING, NULL);
}

Relation
table_open_if_attached(Oid relid)
{
	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("waiting for a lock on the table"));
	return relation_is_attached(relid) ? table_open(relid, NoLock) : NULL;
}

static void
verify_layout(void *arg)
{
	TrackedTable *table = arg;
	Relation rel = table_open_if_attached(table->relid);

	table->layout = rel ? relation_layout(rel) : 0;
	if (rel != NULL)
		table_close(rel, NoLock);
	table->verified = true;
}

/* A table that is not in memory has no use for its journal, and others may need the room. */
static void
settle_writers(void *arg)
{
	const TrackedTable *table = arg;
	int count;

	stamp_settle_committers(table->entry);
	if (table_loaded(table) == NULL)
		(void) stamp_take_changes(table->entry, GetLatestSnapshot(), &count);
}

static void
take_temperature(Pass *pass, TableEntry *entry)
{
	TimestampTz now = GetCurrentTimestamp();
	int64 window = now - entry->counted_since;

	if (window >= COUNTING_WINDOW_US)
	{
		/* The exchange also orders this before our next look at the epoch. */
		entry->hot =
			pg_atomic_read_u32(&entry->commits) * USECS_PER_SEC / window > HOT_COMMITS_PER_SECOND;
		(void) pg_atomic_exchange_u32(&entry->commits, 0);
		entry->counted_since = now;
	}
	if (entry->hot)
		pass->poll_at = TimestampTzPlusMilliseconds(now, HOT_POLL_MS);
}

void
table_survey(Pass *pass, TrackedTable *table)
{
	const TableVersion *version;
	ErrorData *error = NULL;

	if (table->entry == NULL &&
		(table->entry = table_entry_create(table->relid, table->payer)) == NULL)
		return;
	take_temperature(pass, table->entry);
	version = table_loaded(table);
	if (pg_atomic_read_u32(&table->entry->ncommitters) > 0 ||
		(version == NULL && table->entry->changes.npages > 0))
		error = worker_attempt(settle_writers, table);
	if (error == NULL && !table->verified)
		error = worker_attempt(verify_layout, table);
	if (error != NULL && pass_note_error(pass, error) != BUILD_PENDING)
		ReThrowError(error);

	if (version != NULL &&
		(version->folding || (table->verified && version->stamp.layout != table->layout)))
		table_drop(table);
}

static void
load_blocks(void *arg)
{
	const TrackedTable *table = arg;
	Relation rel = table_open_if_attached(table->relid);

	if (rel == NULL)
		return;
	pgstat_report_activity(STATE_RUNNING, psprintf("loading %s", RelationGetRelationName(rel)));
	published_set(&table->entry->version, region_of_root(table_version_load(table->entry, rel)));
	table_close(rel, NoLock);
}

uint64
table_identity(const TrackedTable *table)
{
	return hash_word(pg_atomic_read_u64(&table->entry->epoch)) + table->layout;
}

void
table_load(Pass *pass, TrackedTable *table)
{
	TableEntry *entry = table->entry;
	Oid claimant = arena_charge_to(table->payer);
	TimestampTz start = GetCurrentTimestamp();
	ErrorData *error;
	BuildState state;
	int64 took;

	entry->attempted = table_identity(table);
	entry->status.progress = 0;
	entry->status.bytes_needed = 0;
	table_entry_set_status(entry, BUILD_BUILDING, NULL);
	error = worker_attempt(load_blocks, table);
	state = error				? pass_note_error(pass, error) :
			table_loaded(table) ? BUILD_READY :
								  BUILD_PENDING;
	entry->status.bytes_needed =
		state == BUILD_NO_MEMORY ? at_least_more_than_free(entry->status.bytes_needed) : 0;
	table_entry_set_status(entry, state, error ? error->message : NULL);
	arena_charge_to(claimant);

	took = GetCurrentTimestamp() - start;
	entry->status.build_ms = (double) took / 1000;
	entry->status.builds += state == BUILD_READY;
	entry->wasted_loads = state == BUILD_READY && !entry->lost ? 0 : entry->wasted_loads + 1;
	entry->not_before = start + took +
						(took << (entry->hot ? MAX_PAUSE_DOUBLINGS :
											   Min(entry->wasted_loads, MAX_PAUSE_DOUBLINGS)));
}

void
table_refresh(Pass *pass, TrackedTable *table)
{
	const TableEntry *entry = table->entry;

	/* Blocks of a hot table would be out of date at once, and loading them slows its writers. */
	if (entry == NULL || table_loaded(table) != NULL || (entry->hot && !pass->urgent))
		return;

	/* A write may have shrunk a table that did not fit, or mended one that failed. */
	if (entry->attempted == table_identity(table) &&
		(entry->status.state == BUILD_INVALID || entry->status.bytes_needed > arena_free_bytes()))
		return;
	if (pass_may_start(pass, entry->not_before))
		table_load(pass, table);
}
