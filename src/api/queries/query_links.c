/*
 * query_links.c
 *	  Ties a continuous query's relations together.
 *
 * pg_dump keeps neither dependencies nor internal triggers, so they are made
 * when the anchor gets its label, whether at creation or in a restore.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_trigger.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/queries/result_guards.h"
#include "catalog/label.h"
#include "shmem/ledger.h"
#include "shmem/queries.h"
#include "storage/journal.h"
#include "stream/consumer.h"
#include "stream/stream_am.h"

/* PostgreSQL appends the OID to the name of an internal trigger. */
#define GUARD_NAME "weir_guard"

/* A query that is computed again keeps some of its relations, and so their links. */
static void
goes_with(Oid class, Oid dependent, Oid relid)
{
	(void) deleteDependencyRecordsForSpecific(class, dependent, DEPENDENCY_AUTO, RelationRelationId,
											  relid);
	recordDependencyOn(&(ObjectAddress){class, dependent, 0},
					   &(ObjectAddress){RelationRelationId, relid, 0}, DEPENDENCY_AUTO);
}

/* The runner fires no statement triggers. */
void
guard_against_writes(Oid relid, Oid anchor)
{
	CreateTrigStmt *trigger = makeNode(CreateTrigStmt);

	trigger->trigname = GUARD_NAME;
	trigger->funcname = list_make2(makeString("weir"), makeString("guard_result"));
	trigger->timing = TRIGGER_TYPE_BEFORE;
	trigger->events =
		TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE | TRIGGER_TYPE_TRUNCATE;
	goes_with(TriggerRelationId,
			  CreateTriggerFiringOn(trigger, NULL, relid, InvalidOid, InvalidOid, InvalidOid,
									InvalidOid, InvalidOid, NULL, true, false, TRIGGER_FIRES_ALWAYS)
				  .objectId,
			  anchor);
	CommandCounterIncrement();
}

/* pg_restore --disable-triggers would otherwise add a dump's rows to those of a running query. */
void
query_keep_guard(Oid relid)
{
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (query_that_writes(relid) == NULL)
		return;
	catalog = table_open(TriggerRelationId, RowExclusiveLock);
	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		HeapTuple copy = heap_copytuple(tuple);
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(copy);

		if (!trigger->tgisinternal || trigger->tgenabled == TRIGGER_FIRES_ALWAYS ||
			strncmp(NameStr(trigger->tgname), GUARD_NAME, strlen(GUARD_NAME)) != 0)
			continue;
		trigger->tgenabled = TRIGGER_FIRES_ALWAYS;
		CatalogTupleUpdate(catalog, &copy->t_self, copy);
		CacheInvalidateRelcacheByRelid(relid);
	}
	systable_endscan(scan);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

static void
require_room_for_query(void)
{
	int own = 0;
	ListCell *cell;

	foreach(cell, continuous_queries())
		own += ((ContinuousQuery *) lfirst(cell))->owner == GetUserId();
	if (list_length(continuous_queries()) >= MAX_QUERIES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a database can have at most %d continuous queries", MAX_QUERIES),
				errhint("Group by more columns, so that one query does the work of several."));
	require_within_quota(own, MAX_QUERIES, "continuous queries");
}

/* Any role can write an anchor by hand, so the relations that it names must be checked. */
static void
check_companions(const ContinuousQuery *query)
{
	ListCell *cell;

	require_owner(query->result);
	require_owner(query->definition);
	foreach(cell, query_own_streams(query))
		require_owner(lfirst_oid(cell));
	query_check_inputs(query);
	foreach(cell, query->read)
	{
		if (OidIsValid(lfirst_oid(cell)))
			consumer_require_unused(lfirst_oid(cell), query->options.consumer);
	}
	require_room_for_query();
	if (get_rel_relkind(query->definition) != RELKIND_VIEW ||
		query_of_result(query->result) != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("invalid anchor for a continuous query"),
				errhint("Make the query with CREATE TABLE ... WITH (weir.continuous) AS."));
}

static void __attribute__((noreturn)) refuse_label(Oid anchor)
{
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot change the weir label of \"%s\" so", get_rel_name(anchor)),
			errhint("DROP TABLE of its result ends a continuous query."));
	pg_unreachable();
}

void
query_link(Oid anchor, const char *label)
{
	const ContinuousQuery *linked = query_of_anchor(anchor);
	ContinuousQuery query;
	ListCell *cell;

	if (label == NULL || !query_read_anchor(anchor, &query))
		refuse_label(anchor);
	query.options = query_options_parse(label_parse(label));
	if (linked != NULL && strcmp(linked->options.consumer, query.options.consumer) != 0)
		refuse_label(anchor);
	CacheInvalidateRelcacheByRelid(anchor);
	journal_note_ddl();
	if (linked != NULL)
		return;
	check_companions(&query);

	/* See query_drop.c. */
	if (!query_keeps_matview(&query))
		goes_with(RelationRelationId, query.definition, query.result);
	goes_with(RelationRelationId, anchor, query.result);
	goes_with(RelationRelationId, anchor, query.definition);
	if (!query_keeps_matview(&query))
		guard_against_writes(query.result, anchor);
	foreach(cell, query_own_streams(&query))
	{
		goes_with(RelationRelationId, lfirst_oid(cell), query.definition);
		if (lfirst_oid(cell) != query.rejects)
			guard_against_writes(lfirst_oid(cell), anchor);
	}

	/* The commands above have used up the first invalidation, and the label is yet to be stored. */
	CacheInvalidateRelcacheByRelid(anchor);
}

WEIR_FUNCTION(weir_guard_result);
Datum
weir_guard_result(PG_FUNCTION_ARGS)
{
	result_check_write(require_trigger(fcinfo, TRIGGER_EVENT_BEFORE)->tg_relation);
	return PointerGetDatum(NULL);
}

void
query_follow_owner(Oid result)
{
	const ContinuousQuery *query = query_of_result(result);
	Relation rel;
	Oid owner;
	ListCell *cell;

	if (query == NULL)
		return;
	rel = table_open(result, NoLock);
	owner = rel->rd_rel->relowner;
	table_close(rel, NoLock);
	if (owner == query->owner)
		return;
	foreach(cell,
			list_concat(list_make2_oid(query->anchor, query->definition), query_own_streams(query)))
		ATExecChangeOwner(lfirst_oid(cell), owner, false, AccessExclusiveLock);
	CommandCounterIncrement();
	if (query->options.serializes_states && !superuser_arg(owner))
		queries_recompute(list_make1(query_change(query, "the owner")));
}

/* Otherwise dropping the old schema would end the query, and a dump of the new one would lack it.
 */
void
query_follow_schema(const AlterObjectSchemaStmt *command)
{
	Oid schema = command->relation ? get_namespace_oid(command->newschema, true) : InvalidOid;
	const ContinuousQuery *query;
	ListCell *cell;

	if (!OidIsValid(schema))
		return;
	CommandCounterIncrement();
	query = query_of_result(get_relname_relid(command->relation->relname, schema));

	/* With IF EXISTS, the command may have moved nothing. */
	if (query == NULL || !object_ownercheck(RelationRelationId, query->result, GetUserId()))
		return;
	foreach(cell,
			list_concat(list_make2_oid(query->anchor, query->definition), query_own_streams(query)))
	{
		Relation rel = table_open(lfirst_oid(cell), AccessExclusiveLock);

		if (RelationGetNamespace(rel) != schema)
			AlterTableNamespaceInternal(rel, RelationGetNamespace(rel), schema,
										new_object_addresses());
		table_close(rel, NoLock);
	}
	CommandCounterIncrement();
}

void
query_forget_position(const ContinuousQuery *query, Oid stream)
{
	Relation rel = ConditionalLockRelationOid(stream, AccessShareLock) ?
					   stream_try_open(stream, NoLock) :
					   NULL;
	Directory directory;

	if (rel == NULL)
		return;
	directory_open(&directory, rel, RowExclusiveLock);
	consumer_forget(&directory, query->options.consumer);
	directory_close(&directory);
	table_close(rel, NoLock);
}

/* The anchor is about to be dropped.  Its runner is kept out by the lock on it. */
void
query_forget_positions(Oid anchor)
{
	const ContinuousQuery *query = query_of_anchor(anchor);
	ListCell *cell;

	foreach(cell, query ? list_difference_oid(query->read, query_own_streams(query)) : NIL)
		query_forget_position(query, lfirst_oid(cell));
}
