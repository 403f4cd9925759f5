/*
 * advice_workload.c
 *	  Reads pg_stat_statements, through its view and with the caller's privileges.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "tuning/advice/advice_steps.h"

/* The view hides the query_id and the text of other roles' entries, but not their times. */
#define WORKLOAD_QUERY                                                                             \
	"SELECT userid, queryid, query, "                                                              \
	"  coalesce((SELECT substr(setting, length('search_path=') + 1) "                              \
	"              FROM pg_db_role_setting, unnest(setconfig) setting "                            \
	"             WHERE setrole IN (userid, 0) AND setdatabase IN (dbid, 0) "                      \
	"               AND starts_with(setting, 'search_path=') "                                     \
	"             ORDER BY setrole DESC, setdatabase DESC LIMIT 1), '\"$user\", public'), "        \
	"  calls, ms, all_ms, "                                                                        \
	"  (SELECT date_part('epoch', clock_timestamp() - stats_reset) "                               \
	"     FROM %s.pg_stat_statements_info) "                                                       \
	"FROM (SELECT *, total_plan_time + total_exec_time AS ms, "                                    \
	"        sum((total_plan_time + total_exec_time) * toplevel::int) OVER () AS all_ms "          \
	"        FROM %s.pg_stat_statements WHERE dbid = %u::oid) entry "                              \
	"WHERE queryid IS NOT NULL AND query IS NOT NULL AND calls > 0 "                               \
	"ORDER BY ms DESC, queryid LIMIT %d"

typedef struct Reading
{
	char *sql;
	Workload workload;
} Reading;

static bool
library_is_loaded(void)
{
	const char *setting = "pg_stat_statements.track";

	return GetConfigOption(setting, true, false) != NULL &&
		   !(GetConfigOptionFlags(setting, false) & GUC_CUSTOM_PLACEHOLDER);
}

/* InvalidOid if the extension has not been created */
static Oid
extension_schema(void)
{
	Oid extension = get_extension_oid("pg_stat_statements", true);
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	HeapTuple tuple = get_catalog_object_by_oid(catalog, Anum_pg_extension_oid, extension);

	table_close(catalog, AccessShareLock);
	return tuple ? ((Form_pg_extension) GETSTRUCT(tuple))->extnamespace : InvalidOid;
}

/* This view came with version 1.9, as did the column "toplevel". */
static bool
extension_is_current(Oid schema)
{
	return OidIsValid(get_relname_relid("pg_stat_statements_info", schema));
}

bool
workload_is_recorded(void)
{
	return library_is_loaded() && extension_is_current(extension_schema());
}

static Datum
column_of(uint64 row, int column)
{
	bool is_null;
	Datum value = SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column, &is_null);

	if (is_null)
		elog(ERROR, "unexpected null in column %d from pg_stat_statements", column);
	return value;
}

static void
read_entries(void *arg)
{
	Reading *reading = arg;
	MemoryContext context = CurrentMemoryContext;

	set_locally("search_path", "pg_catalog, pg_temp");
	set_locally("pg_stat_statements.track", "none");
	set_locally("jit", "off");
	SPI_connect();
	if (SPI_execute(reading->sql, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not read pg_stat_statements");
	MemoryContextSwitchTo(context);
	for (uint64 row = 0; row < SPI_processed; row++)
	{
		WorkloadEntry *entry = palloc(sizeof(WorkloadEntry));

		entry->role = DatumGetObjectId(column_of(row, 1));
		entry->query_id = (uint64) DatumGetInt64(column_of(row, 2));
		entry->text = TextDatumGetCString(column_of(row, 3));
		entry->search_path = TextDatumGetCString(column_of(row, 4));
		entry->calls = DatumGetInt64(column_of(row, 5));
		entry->total_ms = DatumGetFloat8(column_of(row, 6));
		reading->workload.entries = lappend(reading->workload.entries, entry);
		reading->workload.total_ms = DatumGetFloat8(column_of(row, 7));
		reading->workload.seconds = DatumGetFloat8(column_of(row, 8));
	}
	SPI_finish();
}

static void
report_unrecorded(const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("weir.advise needs pg_stat_statements"), errhint("%s", hint));
}

Workload
workload_read(int max_entries)
{
	Oid schema = extension_schema();
	Reading reading = {0};
	const char *name;
	ErrorData *error;

	if (!library_is_loaded())
		report_unrecorded("Add \"pg_stat_statements\" to shared_preload_libraries after \"weir\", "
						  "restart the server, and run CREATE EXTENSION pg_stat_statements.");
	if (!OidIsValid(schema))
		report_unrecorded("Run CREATE EXTENSION pg_stat_statements in this database.");
	if (!extension_is_current(schema))
		report_unrecorded("Run ALTER EXTENSION pg_stat_statements UPDATE.");

	name = quote_identifier(get_namespace_name(schema));
	reading.sql = psprintf(WORKLOAD_QUERY, name, name, MyDatabaseId, max_entries);
	if ((error = attempt_and_undo(read_entries, &reading)) != NULL)
		ReThrowError(error);
	return reading.workload;
}
