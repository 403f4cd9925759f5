/*
 * ddl.c
 *	  What weir does around utility commands.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/syscache.h"

#include "api/api.h"
#include "api/extension_schema.h"
#include "api/queries/matviews.h"
#include "api/queries/query_api.h"
#include "api/statements/declaration_api.h"
#include "api/streams/stream_api.h"
#include "compat/compat.h"
#include "copy/copy.h"
#include "shmem/registry.h"
#include "storage/journal.h"
#include "stream/writer.h"

static ProcessUtility_hook_type next_process_utility;

static const char *
template_of(const CreatedbStmt *command)
{
	ListCell *cell;

	foreach(cell, command->options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "template") == 0 &&
			lfirst_node(DefElem, cell)->arg)
			return defGetString(lfirst(cell));
	}
	return "template1";
}

static bool
sets_tablespace(const AlterDatabaseStmt *command)
{
	ListCell *cell;

	foreach(cell, command->options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "tablespace") == 0)
			return true;
	}
	return false;
}

/* The name of a database in which the command allows no other process, or NULL */
static const char *
database_to_vacate(const Node *command)
{
	if (IsA(command, DropdbStmt))
		return ((const DropdbStmt *) command)->dbname;
	if (IsA(command, CreatedbStmt))
		return template_of((const CreatedbStmt *) command);
	if (IsA(command, RenameStmt) && ((const RenameStmt *) command)->renameType == OBJECT_DATABASE)
		return ((const RenameStmt *) command)->subname;
	if (IsA(command, AlterDatabaseStmt) && sets_tablespace((const AlterDatabaseStmt *) command))
		return ((const AlterDatabaseStmt *) command)->dbname;
	return NULL;
}

static bool
may_create_databases(void)
{
	HeapTuple role = SearchSysCache1(AUTHOID, ObjectIdGetDatum(GetUserId()));
	bool may = HeapTupleIsValid(role) && ((Form_pg_authid) GETSTRUCT(role))->rolcreatedb;

	if (HeapTupleIsValid(role))
		ReleaseSysCache(role);
	return may;
}

/* Only a role whose command could succeed may send the workers away. */
static Oid
vacate_database(const Node *command)
{
	const char *name = database_to_vacate(command);
	Oid dbid = name ? get_database_oid(name, true) : InvalidOid;
	HeapTuple tuple =
		OidIsValid(dbid) ? SearchSysCache1(DATABASEOID, ObjectIdGetDatum(dbid)) : NULL;
	bool is_template;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	is_template = ((Form_pg_database) GETSTRUCT(tuple))->datistemplate;
	ReleaseSysCache(tuple);
	if (object_ownercheck(DatabaseRelationId, dbid, GetUserId()) ||
		(is_template && IsA(command, CreatedbStmt) && may_create_databases()))
	{
		journal_suspend_database(dbid);

		/* FORCE fails on any process that the caller may not signal, even one that is exiting. */
		if (IsA(command, DropdbStmt))
			database_await_vacancy(dbid);
	}
	return dbid;
}

static bool
may_change_tables(Node *command)
{
	if (IsA(command, TransactionStmt))
		return ((TransactionStmt *) command)->kind == TRANS_STMT_COMMIT_PREPARED ||
			   ((TransactionStmt *) command)->kind == TRANS_STMT_ROLLBACK_PREPARED;
	if (IsA(command, ExecuteStmt) || IsA(command, ExplainStmt) || IsA(command, PrepareStmt))
		return false;
	return IsA(command, TruncateStmt) || IsA(command, VacuumStmt) ||
		   GetCommandLogLevel(command) == LOGSTMT_DDL;
}

/* The library finds its tables and functions by the schema's name. */
static void
refuse_renaming_schema(const Node *command)
{
	const RenameStmt *rename = (const RenameStmt *) command;

	if (IsA(command, RenameStmt) && rename->renameType == OBJECT_SCHEMA &&
		strcmp(rename->subname, "weir") == 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot rename the schema of extension \"weir\""),
				errhint("Drop the extension to free the name."));
}

static void
weir_process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
					 ProcessUtilityContext context, ParamListInfo parameters,
					 QueryEnvironment *environment, DestReceiver *destination,
					 QueryCompletion *completion)
{
	Node *command = planned->utilityStmt;
	bool changes_tables = may_change_tables(command) && IsTransactionState();
	bool was_installed = changes_tables && declarations_installed();
	Oid vacated = changes_tables ? vacate_database(command) : InvalidOid;
	Oid renamed = was_installed ? succession_before(command) : InvalidOid;
	QueryGuard *guard =
		was_installed && context != PROCESS_UTILITY_SUBCOMMAND ? query_guard_begin(command) : NULL;
	List *droppable = was_installed ? queries_before_drop(command) : NIL;
	StreamCommand stream_command = {0};

	if (was_installed && IsA(command, RefreshMatViewStmt) &&
		matview_before_refresh((RefreshMatViewStmt *) command, context == PROCESS_UTILITY_TOPLEVEL))
		return;
	if (was_installed)
	{
		refuse_renaming_schema(command);
		keep_tables_if_dropping(command);
		partitions_before_command(command);
		tables_before_command(command);
		planned = stream_before_command(planned, &stream_command);
	}
	else if (IsA(command, TransactionStmt) &&
			 ((TransactionStmt *) command)->kind == TRANS_STMT_SAVEPOINT)
		writer_flush();

	planned = changes_tables ? extension_schema_before(planned) : planned;
	if (copy_into_stream(planned, text, next_process_utility != NULL, environment, completion))
		return;
	(next_process_utility ? next_process_utility : standard_ProcessUtility)(
		planned, text, read_only_tree, context, parameters, environment, destination, completion);

	/* This waits until the command has run, because some commands commit along the way. */
	if (!changes_tables)
		return;
	if (was_installed)
	{
		queries_after_drop(command, droppable);
		declarations_follow_roles(command);
		extension_schema_after(command);
		succession_after(command, renamed);
		stream_after_command(command, &stream_command);
		tables_after_command(command);
		query_guard_end(guard);
		partitions_after_command(command);
	}

	/* pg_upgrade makes the logs before the table by which we know that weir is installed. */
	if (IsBinaryUpgrade && IsA(command, CreateStmt))
		tables_mend_upgraded_log((CreateStmt *) command);
	if (was_installed || declarations_installed())
		journal_note_ddl();
	if (IsA(command, DropdbStmt) && OidIsValid(vacated))
		journal_note_dropped_database(vacated);

	/* A copy may have weir tables.  Lifting the suspension sends a loader to look. */
	if (IsA(command, CreatedbStmt))
	{
		CommandCounterIncrement();
		journal_suspend_database(get_database_oid(((CreatedbStmt *) command)->dbname, false));
	}
}

void
ddl_install_hook(void)
{
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = weir_process_utility;
}
