/*
 * views.c
 *	  The functions behind weir.tables, weir.statements, weir.workers and
 *	  weir.arena.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "api/api.h"
#include "api/tuning/tuning_api.h"
#include "api/view_row.h"
#include "catalog/declaration.h"
#include "catalog/privileges.h"
#include "catalog/settings.h"
#include "engine/synopses/version.h"
#include "shmem/lookups.h"
#include "shmem/registry.h"
#include "storage/attachment.h"
#include "storage/table_version.h"

static const char *const state_names[] = {[BUILD_PENDING] = "pending",
										  [BUILD_BUILDING] = "building",
										  [BUILD_READY] = "ready",
										  [BUILD_NO_MEMORY] = "no_memory",
										  [BUILD_INVALID] = "invalid"};

static void
put_bytes(ViewRow *row, Size held, const BuildStatus *status)
{
	put_count(row, held);
	put(row, Int64GetDatum((int64) status->bytes_needed),
		status->state == BUILD_NO_MEMORY && status->bytes_needed > 0);
}

static void
begin_view(FunctionCallInfo fcinfo)
{
	require_preload();
	InitMaterializedSRF(fcinfo, 0);
}

static const char *
state_name(BuildState state, bool current)
{
	return state == BUILD_READY && !current ? "stale" : state_names[state];
}

static void
note_shortage(BuildStatus *status, const char *shortage)
{
	build_status_set(status, shortage ? BUILD_NO_MEMORY : BUILD_PENDING, shortage);
}

/* A partition's rows can be counted through any table above it. */
static bool
may_count_rows(Oid relid)
{
	List *tables = get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
	ListCell *cell;

	foreach(cell, lcons_oid(relid, tables))
	{
		if (may_read_rows(lfirst_oid(cell)))
			return true;
	}
	return false;
}

static void
add_table_row(FunctionCallInfo fcinfo, Oid relid)
{
	Oid owner = relation_owner(relid);
	bool may_read = has_privs_of_role(GetUserId(), owner) || may_count_rows(relid);
	const TableVersion *version = NULL;
	BuildStatus status = {0};
	ViewRow row = {0};

	if (!may_read && !may_see_all())
		return;
	if (!table_entry_inspect(relid, &status, (const void **) &version))
		note_shortage(&status, tables_shortage(payer_for(owner)));
	put(&row, ObjectIdGetDatum(relid), true);
	put_text(&row, state_name(status.state, version && stamp_is_current(&version->stamp)));
	put_text(&row, shown_error(status.reason, may_read || status.state != BUILD_INVALID));
	put(&row, Int64GetDatum(version ? version->live_rows : 0), version != NULL);
	put_count(&row, version ? blocks_for(version->rows.nrows) : 0);
	put_bytes(&row, version ? region_bytes(region_of_root(version)) : 0, &status);
	put_count(&row, status.builds);
	put(&row, Float8GetDatum(status.progress), status.state == BUILD_BUILDING);
	add_result_row(fcinfo, row.values, row.nulls);
}

WEIR_FUNCTION(weir_table_status);
Datum
weir_table_status(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	begin_view(fcinfo);
	foreach(cell, attached_relations())
	{
		if (relation_is_loadable(lfirst_oid(cell)))
			add_table_row(fcinfo, lfirst_oid(cell));
	}
	return (Datum) 0;
}

static void
put_fallback_reasons(ViewRow *row, StatementEntry *entry)
{
	StringInfo members = makeStringInfo();

	for (int reason = 0; reason < FALLBACK_CLASSES; reason++)
	{
		uint64 count = pg_atomic_read_u64(&entry->fallbacks_by_reason[reason]);

		if (count == 0)
			continue;
		if (members->len > 0)
			appendStringInfoChar(members, ',');
		escape_json(members, fallback_reason_text(reason));
		appendStringInfo(members, ":" UINT64_FORMAT, count);
	}
	put(row, DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("{%s}", members->data))), true);
}

static void
put_latency(ViewRow *row, StatementEntry *entry)
{
	ArrayBuildState *histogram = initArrayResult(INT8OID, CurrentMemoryContext, false);
	double total_ms = (double) pg_atomic_read_u64(&entry->timed_ns) / 1e6;
	uint64 timed = 0;

	for (int i = 0; i < LATENCY_CLASSES; i++)
	{
		uint64 count = pg_atomic_read_u64(&entry->timed_hits[i]);

		accumArrayResult(histogram, Int64GetDatum((int64) count), false, INT8OID,
						 CurrentMemoryContext);
		timed += count;
	}
	put_count(row, timed);
	put(row, Float8GetDatum(total_ms / (double) Max(timed, 1)), timed > 0);
	put(row, makeArrayResult(histogram, CurrentMemoryContext), true);
}

/* An error can quote the statement, or a row. */
static const char *
statement_reason(const Declaration *declaration, const StatementEntry *entry)
{
	if (entry->status.state != BUILD_INVALID || has_privs_of_role(GetUserId(), declaration->owner))
		return entry->status.reason;
	return may_see_all() ?
			   shown_error(entry->status.reason, may_read_statement(entry, ALL_SOURCES)) :
			   NULL;
}

static void
add_statement_row(FunctionCallInfo fcinfo, const Declaration *declaration)
{
	const StatementVersion *version = NULL;
	StatementEntry entry;
	ViewRow row = {0};
	bool visible = may_see_declaration(declaration->owner);
	bool has_entry = statement_inspect(declaration->name, &entry, (const void **) &version);
	const char *last_fallback;

	/* The entry may still be that of the declaration that this one replaces. */
	if (!has_entry || entry.fingerprint != declaration_fingerprint(declaration))
	{
		memset(&entry, 0, sizeof(entry));
		version = NULL;
	}
	if (!visible && !may_read_statement(&entry, SOURCE_TABLES))
		return;
	if (!has_entry)
		note_shortage(&entry.status, statements_shortage(payer_for(declaration->owner)));
	last_fallback = fallback_reason_text(pg_atomic_read_u32(&entry.last_fallback));

	put_text(&row, declaration->name);
	put(&row, ObjectIdGetDatum(declaration->owner), true);
	put_text(&row, state_name(entry.status.state, version && version_is_current(version)));
	put_text(&row, statement_reason(declaration, &entry));
	put_count(&row, pg_atomic_read_u64(&entry.hits));
	put_count(&row, pg_atomic_read_u64(&entry.worker_hits));
	put_count(&row, pg_atomic_read_u64(&entry.fallbacks));
	put_text(&row, last_fallback);
	put_fallback_reasons(&row, &entry);
	put_latency(&row, &entry);
	put_bytes(&row, version ? version_bytes(version) : 0, &entry.status);
	put_count(&row, entry.status.builds);
	put(&row, Float8GetDatum(entry.status.build_ms), entry.status.builds > 0);
	put(&row, text_array(declaration->type_names), visible);
	put_text(&row, visible ? declaration->sql : NULL);
	add_result_row(fcinfo, row.values, row.nulls);
}

WEIR_FUNCTION(weir_statement_status);
Datum
weir_statement_status(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	begin_view(fcinfo);
	foreach(cell, PG_GETARG_BOOL(0) ? lookups_read() : declarations_read())
		add_statement_row(fcinfo, lfirst(cell));
	return (Datum) 0;
}

static ViewRow *
worker_row(int pid, const char *role, Oid dbid, WorkerSlot *slot, TimestampTz started,
		   const char *error)
{
	ViewRow *row = palloc0(sizeof(ViewRow));

	put(row, Int32GetDatum(pid), pid != 0);
	put_text(row, role);
	put(row, ObjectIdGetDatum(dbid), OidIsValid(dbid));
	put_count(row, slot ? pg_atomic_read_u64(&slot->requests) : 0);
	put_count(row, slot ? pg_atomic_read_u64(&slot->batches) : 0);
	put(row, TimestampTzGetDatum(started), pid != 0);

	/* Another database may have another encoding. */
	put_text(row, error && dbid != MyDatabaseId ? "see the server log" : error);
	return row;
}

/* The workers that run, then a row for each kind that is waiting to be tried again */
static List *
worker_rows(bool reads_everything)
{
	List *rows = NIL;

	if (registry->launcher_pid != 0)
		rows = list_make1(worker_row(registry->launcher_pid, "launcher", InvalidOid, NULL,
									 registry->launcher_started, NULL));
	for (int i = 0; i < weir_max_workers; i++)
	{
		WorkerSlot *slot = &registry->workers[i];

		if (slot->pid != 0)
			rows = lappend(rows, worker_row(slot->pid, role_names[slot->role], slot->dbid, slot,
											slot->started, NULL));
	}
	for (int i = 0; i < MAX_DATABASES; i++)
	{
		const DatabaseEntry *database = &registry->databases[i];

		for (int role = ROLE_LOADER; OidIsValid(database->dbid) && role < WORKER_ROLES; role++)
		{
			if (database->backoffs[role].failures > 0)
				rows = lappend(
					rows, worker_row(0, role_names[role], database->dbid, NULL, 0,
									 backoff_error(&database->backoffs[role], reads_everything)));
		}
	}
	return rows;
}

WEIR_FUNCTION(weir_worker_status);
Datum
weir_worker_status(PG_FUNCTION_ARGS)
{
	bool reads_everything = may_read_everything();
	List *rows;
	ListCell *cell;

	begin_view(fcinfo);
	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	rows = worker_rows(reads_everything);
	LWLockRelease(segment_lock(LOCK_WORKERS));
	foreach(cell, rows)
		add_result_row(fcinfo, ((ViewRow *) lfirst(cell))->values,
					   ((ViewRow *) lfirst(cell))->nulls);
	return (Datum) 0;
}

WEIR_FUNCTION(weir_arena_status);
Datum
weir_arena_status(PG_FUNCTION_ARGS)
{
	ViewRow row = {0};

	begin_view(fcinfo);
	put_count(&row, arena_bytes);
	put_count(&row, arena_used_bytes());
	add_result_row(fcinfo, row.values, row.nulls);
	return (Datum) 0;
}
