/*
 * stream_ddl.c
 *	  What streams need done around utility commands.
 *
 * PostgreSQL refuses options that it does not know, so ours are taken out of
 * the command, and set once it has run.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_publication.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "api/queries/matviews.h"
#include "api/queries/query_api.h"
#include "api/streams/stream_api.h"
#include "compat/inplace.h"
#include "shmem/registry.h"
#include "stream/stream_am.h"
#include "stream/truncation.h"
#include "stream/writer.h"

static bool
is_ours(const DefElem *option)
{
	return option->defnamespace != NULL && strcmp(option->defnamespace, "weir") == 0;
}

/* Returns the options that are not ours, in a new list. */
static List *
take_options(const List *options, bool resets, StreamCommand *state)
{
	List *others = NIL;
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst(cell);

		if (!is_ours(option))
			others = lappend(others, option);
		else if (resets)
			state->options = lappend(state->options, makeDefElem(option->defname, NULL, -1));
		else
			state->options = lappend(
				state->options,
				makeDefElem(option->defname,
							(Node *) makeString(option->arg ? defGetString(option) : "true"), -1));
	}
	return others;
}

static void
before_create(const RangeVar *table, List **options, StreamCommand *state)
{
	*options = take_options(*options, false, state);
	state->schema = table->relpersistence == RELPERSISTENCE_TEMP ?
						InvalidOid :
						RangeVarGetCreationNamespace(table);

	/* IF NOT EXISTS leaves a table as it is. */
	if (!OidIsValid(get_relname_relid(table->relname, state->schema)))
		state->table = table;
}

/* A table is made empty, and its query fills it. */
static void
before_create_as(CreateTableAsStmt *command, StreamCommand *state)
{
	ListCell *cell;

	before_create(command->into->rel, &command->into->options, state);
	foreach(cell, state->options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "continuous") != 0)
			continue;
		state->definition = defGetBoolean(lfirst(cell)) ? castNode(Query, command->query) : NULL;
		state->options = foreach_delete_current(state->options, cell);
	}
	if (state->definition == NULL)
		return;
	if (command->objtype == OBJECT_MATVIEW)
	{
		state->definition = copyObject(state->definition);
		state->is_populated = !command->into->skipData;
		matview_before_create(command, state->options);
		return;
	}
	if (state->definition->commandType != CMD_SELECT || command->into->skipData)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot make a continuous query with EXECUTE or WITH NO DATA"),
				errhint("Write the SELECT itself. weir.pause keeps the query from running."));
	state->definition = copyObject(state->definition);
	command->into->skipData = true;
}

static bool
switches_triggers(const AlterTableCmd *change)
{
	return change->subtype == AT_DisableTrigAll || change->subtype == AT_EnableTrigAll;
}

/* Is it one of weir's relations whose trigger takes a dump's rows and stores them elsewhere? */
static bool
takes_restored_rows(Oid relid)
{
	Oid schema = get_rel_namespace(relid);

	return OidIsValid(schema) &&
		   (schema == get_namespace_oid("weir", true) ||
			schema == get_namespace_oid("weir_shards", true)) &&
		   OidIsValid(get_trigger_oid(relid, "restore", true));
}

static void
before_alter(AlterTableStmt *command, StreamCommand *state)
{
	Oid relid = RangeVarGetRelid(command->relation, NoLock, true);
	ListCell *cell;

	state->table = command->relation;
	state->was_stream = relation_is_stream(relid);
	foreach(cell, command->cmds)
	{
		AlterTableCmd *change = lfirst(cell);
		bool sets_options =
			change->subtype == AT_SetRelOptions || change->subtype == AT_ResetRelOptions;

		if (sets_options)
			change->def = (Node *) take_options((List *) change->def,
												change->subtype == AT_ResetRelOptions, state);

		/*
		 * An empty list would take the strongest lock.  And under pg_restore --disable-triggers,
		 * positions and declarations must still be taken in.
		 */
		if ((sets_options && change->def == NULL) ||
			(switches_triggers(change) && takes_restored_rows(relid)))
			command->cmds = foreach_delete_current(command->cmds, cell);
	}
}

static bool
rewrites_whole_database(const VacuumStmt *command)
{
	bool full = false;
	ListCell *cell;

	foreach(cell, command->options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "full") == 0)
			full = defGetBoolean(lfirst(cell));
	}
	return full && command->rels == NIL;
}

/* The tables that VACUUM would process if it were given none, without the streams */
static List *
all_but_streams(void)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	List *tables = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);

		if ((class->relkind == RELKIND_RELATION && !relation_is_stream(class->oid)) ||
			class->relkind == RELKIND_MATVIEW || class->relkind == RELKIND_PARTITIONED_TABLE)
			tables = lappend(tables, makeVacuumRelation(NULL, class->oid, NIL));
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	return tables;
}

PlannedStmt *
stream_before_command(PlannedStmt *planned, StreamCommand *state)
{
	Node *command = planned->utilityStmt;

	writer_flush();
	if (IsA(command, RefreshMatViewStmt))
		query_before_refresh((RefreshMatViewStmt *) command);
	stream_check_command(command);
	if (!IsA(command, CreateStmt) && !IsA(command, CreateTableAsStmt) &&
		!IsA(command, AlterTableStmt) &&
		!(IsA(command, VacuumStmt) && rewrites_whole_database((VacuumStmt *) command) &&
		  stream_relations() != NIL))
		return planned;

	planned = copyObject(planned);
	command = planned->utilityStmt;
	if (IsA(command, CreateStmt))
		before_create(((CreateStmt *) command)->relation, &((CreateStmt *) command)->options,
					  state);
	else if (IsA(command, CreateTableAsStmt))
		before_create_as((CreateTableAsStmt *) command, state);
	else if (IsA(command, AlterTableStmt))
		before_alter((AlterTableStmt *) command, state);
	else
		((VacuumStmt *) command)->rels = all_but_streams();
	return planned;
}

static List *
publications_of(Oid relid)
{
	List *tables =
		lcons_oid(relid, get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL);
	List *publications = GetAllTablesPublications();
	ListCell *cell;

	foreach(cell, tables)
	{
		publications = list_concat(publications, GetRelationPublications(lfirst_oid(cell)));
		publications =
			list_concat(publications, GetSchemaPublications(get_rel_namespace(lfirst_oid(cell))));
	}
	return publications;
}

/* Warns of streams in the publication of that name, or in any if the name is NULL. */
static void
warn_if_published(const List *streams, const char *name)
{
	ListCell *cell;

	foreach(cell, streams)
	{
		List *publications = publications_of(lfirst_oid(cell));

		if (name ? list_member_oid(publications, get_publication_oid(name, true)) :
				   publications != NIL)
			ereport(WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("new rows of stream \"%s\" will not reach subscribers",
						   get_rel_name(lfirst_oid(cell))),
					errhint("Use a standby, or a consumer that passes them on."));
	}
}

static void
set_options(Oid relid, const StreamCommand *state)
{
	List *options = state->options;
	List *fields = NIL;

	if (state->is_populated)
		matview_mark_populated(relid);
	if (state->definition == NULL && options != NIL && get_rel_relkind(relid) == RELKIND_MATVIEW)
	{
		matview_set_options(relid, options);
		return;
	}
	if (state->definition != NULL)
		options = query_take_options(relid, options, &fields);
	else if (options != NIL && query_of_result(relid) != NULL)
		options = query_set_options(relid, options);
	if (options != NIL)
		stream_set_options(relid, options);
	if (state->definition != NULL)
		query_create(relid, state->definition, fields, true);
}

static void
after_table_command(const StreamCommand *state)
{
	Oid relid;

	CommandCounterIncrement();
	relid = OidIsValid(state->schema) ? get_relname_relid(state->table->relname, state->schema) :
										RangeVarGetRelid(state->table, NoLock, true);
	if (!OidIsValid(relid))
		return;
	set_options(relid, state);
	query_follow_owner(relid);
	query_keep_guard(relid);
	if (state->was_stream && !relation_is_stream(relid))
		stream_clear_labels(relid);
	if (!state->was_stream && relation_is_stream(relid))
	{
		/* A rewrite records a horizon for freezing, whatever the access method. */
		relation_clear_frozen_xids(relid);
		writer_note_change(relid);
		warn_if_published(list_make1_oid(relid), NULL);
	}
}

void
stream_after_command(const Node *command, const StreamCommand *state)
{
	if (state->table != NULL)
		after_table_command(state);
	else if (IsA(command, TruncateStmt))
		truncation_finish();
	else if (IsA(command, RefreshMatViewStmt))
		matview_after_refresh((const RefreshMatViewStmt *) command);
	else if (IsA(command, AlterObjectSchemaStmt))
		query_follow_schema((const AlterObjectSchemaStmt *) command);
	else if (IsA(command, CreatePublicationStmt) || IsA(command, AlterPublicationStmt))
	{
		CommandCounterIncrement();
		warn_if_published(stream_relations(),
						  IsA(command, CreatePublicationStmt) ?
							  ((const CreatePublicationStmt *) command)->pubname :
							  ((const AlterPublicationStmt *) command)->pubname);
	}
	else if (IsA(command, TransactionStmt) && stream_relations() != NIL)
		database_request_tick(MyDatabaseId, ALL_WORK);
}
