/*
 * query_tables.c
 *	  Has continuous queries follow tables: makes their change logs, and keeps the tables' families
 *	  fit for that through DDL.  capture/change_log.h has the contract.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "capture/capture.h"
#include "capture/change_log.h"
#include "capture/family.h"
#include "catalog/confine.h"
#include "catalog/label.h"
#include "catalog/settings.h"
#include "continuous/planning/definition.h"
#include "storage/attachment.h"
#include "stream/consumer.h"
#include "stream/partitions.h"
#include "stream/stream_am.h"

#define LOG_BOUNDS "WITH (weir.retention = '1 s', weir.max_size = '256 MB')"

static void
attach_family(Oid table, const List *members)
{
	ListCell *cell;

	foreach(cell, members)
		family_check_member(table, lfirst_oid(cell));
	foreach(cell, members)
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE &&
			!relation_is_attached(lfirst_oid(cell)))
			attach_with_notice(list_make1_oid(lfirst_oid(cell)));
	}
}

/*
 * A request for a lock holds up all that come after it.  So we first wait, without one, for the
 * transactions that are in the way now, of which some may be long.
 */
static void
await_holders(const List *members)
{
	ListCell *cell;

	foreach(cell, members)
	{
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, lfirst_oid(cell));
		WaitForLockers(tag,
					   relation_is_attached(lfirst_oid(cell)) ? ShareRowExclusiveLock :
																AccessExclusiveLock,
					   false);
	}
}

/* No writer that knows nothing of the log, or of its new columns, may still be running. */
static void
lock_out_writers(Oid table)
{
	require_owner(table);
	await_holders(family_members(table, NULL));
	LockRelationOid(table, ShareRowExclusiveLock);
	(void) find_all_inheritors(table, ShareRowExclusiveLock, NULL);
	attach_family(table, family_members(table, NULL));
}

/* The attributes for which the log, which may be InvalidOid, has no column */
static Bitmapset *
missing_columns(Oid log, Oid table, const Bitmapset *attributes)
{
	Relation rel = stream_try_open(log, NoLock);
	Bitmapset *missing = NULL;

	for (int attribute = -1; (attribute = bms_next_member(attributes, attribute)) >= 0;)
	{
		if (rel == NULL || change_log_column(rel, table, (AttrNumber) attribute) == 0)
			missing = bms_add_member(missing, attribute);
	}
	if (rel != NULL)
		relation_close(rel, NoLock);
	return missing;
}

/* Keeps the sealer from trimming it.  Returns InvalidOid if there is none. */
static Oid
lock_log(Oid table)
{
	Oid locked = InvalidOid;
	Oid log;

	while (OidIsValid(log = change_log_of(table)) && log != locked)
		LockRelationOid(locked = log, RowExclusiveLock);
	return log;
}

/*
 * Default privileges, or a grant on the whole schema, must not reach a log.  Besides, pg_dump would
 * have the grant restored where the log is missing.
 */
static void
revoke_grants(Oid log)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(log));
	bool is_null = true;
	Datum grants = tuple ? SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &is_null) : 0;
	const Acl *acl = is_null ? NULL : DatumGetAclP(grants);

	for (int i = 0; acl != NULL && i < ACL_NUM(acl); i++)
	{
		Oid role = ACL_DAT(acl)[i].ai_grantee;

		if (role != BOOTSTRAP_SUPERUSERID)
			run_command(psprintf("REVOKE ALL ON %s FROM %s CASCADE", qualified_name(log),
								 role == ACL_ID_PUBLIC ?
									 "PUBLIC" :
									 quote_identifier(GetUserNameFromId(role, false))));
	}
}

static void
revoke_from_logs(void)
{
	ListCell *cell;

	CommandCounterIncrement();
	foreach(cell, superuser() ? stream_relations() : NIL)
	{
		if (OidIsValid(change_log_table(lfirst_oid(cell))))
			revoke_grants(lfirst_oid(cell));
	}
}

static Oid
make_log(Oid table)
{
	Oid log;

	run_command(psprintf("CREATE TABLE weir.%s (kind integer) USING " STREAM_METHOD " " LOG_BOUNDS,
						 change_log_name(table)));
	log = change_log_of(table);
	recordDependencyOn(&(ObjectAddress){RelationRelationId, log, 0},
					   &(ObjectAddress){ExtensionRelationId, get_extension_oid("weir", false), 0},
					   DEPENDENCY_EXTENSION);
	revoke_grants(log);
	guard_against_writes(log, log);
	return log;
}

/* A column that no query reads any longer may have been left with the attribute's old type. */
static void
add_column(Oid log, Oid table, AttrNumber attribute)
{
	const char *name = change_column_name(attribute);

	if (get_attnum(log, name) != InvalidAttrNumber)
		run_command(psprintf("ALTER TABLE %s DROP %s", qualified_name(log), name));
	if (change_log_reuse_column(log, attribute, getBaseType(get_atttype(table, attribute))))
		return;
	run_command(
		psprintf("ALTER TABLE %s ADD %s %s", qualified_name(log), name,
				 format_type_extended(getBaseType(get_atttype(table, attribute)), -1,
									  FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY)));
	(void) deleteDependencyRecordsForClass(RelationRelationId, log, TypeRelationId,
										   DEPENDENCY_NORMAL);
	CommandCounterIncrement();
}

Oid
table_follow(Oid table, const Bitmapset *attributes)
{
	Oid log = lock_log(table);
	Bitmapset *missing;
	Caller caller;

	attributes = bms_union(attributes, change_log_policy_attributes(table));
	if (!OidIsValid(log) || !bms_is_empty(missing_columns(log, table, attributes)))
	{
		/* Whoever has the table may be waiting to widen the log. */
		if (OidIsValid(log))
			UnlockRelationOid(log, RowExclusiveLock);
		lock_out_writers(table);
		caller = act_as_owner(BOOTSTRAP_SUPERUSERID, "pg_catalog");
		if (!OidIsValid(log = lock_log(table)))
			log = make_log(table);
		missing = missing_columns(log, table, attributes);
		for (int attribute = -1; (attribute = bms_next_member(missing, attribute)) >= 0;)
			add_column(log, table, (AttrNumber) attribute);
		return_to_caller(caller);
	}
	change_log_append(log, CHANGE_NONE);
	return log;
}

List *
query_logged_columns(const Executable *executable, int ninputs)
{
	List *numbers = NIL;

	for (int input = 0; input < ninputs; input++)
	{
		const Bitmapset *attributes = executable->flow->attributes[input];

		for (int attribute = -1; (attribute = bms_next_member(attributes, attribute)) >= 0;)
			numbers = lappend(lappend(numbers, number_text(input)), number_text(attribute));
	}
	return numbers;
}

/* A dump keeps neither the logs nor the numbers of the attributes. */
void
query_follow_tables_again(const ContinuousQuery *query)
{
	const Executable *executable;
	Caller caller;
	ListCell *cell;

	if (query->tables == NIL)
		return;
	caller = act_as_query_owner(query);
	executable = query_executable(query_plan_as_owner(query), 0, 1);
	query_check_inputs(query);
	return_to_caller(caller);
	foreach(cell, query->inputs)
	{
		if (list_member_oid(query->tables, lfirst_oid(cell)))
			(void) query_place(
				table_follow(lfirst_oid(cell),
							 executable->flow->attributes[foreach_current_index(cell)]),
				query->options.consumer);
	}
	label_set(query->anchor, 0,
			  label_format(fields_with(
				  query_fields(query), "columns",
				  (Node *) query_logged_columns(executable, list_length(query->inputs)))));
	CacheInvalidateRelcacheByRelid(query->anchor);
	CommandCounterIncrement();
}

/* A query that follows the table or one above it, or NULL.  It drops the logs that have none. */
static const ContinuousQuery *
any_follower(Oid member, Oid *table)
{
	const ContinuousQuery *query = NULL;
	ListCell *cell;

	foreach(cell, family_logs(member))
	{
		if (change_log_reader(lfirst_oid(cell)) == NULL)
			change_log_trim(lfirst_oid(cell));
		if (query == NULL && (query = change_log_reader(lfirst_oid(cell))) != NULL)
			*table = change_log_table(lfirst_oid(cell));
	}
	return query;
}

/* Without the preloaded library nothing runs, and weir.resume will make the logs again. */
void
table_check_detach(Oid relid)
{
	const ContinuousQuery *query;
	Oid table;
	ListCell *cell;

	foreach(cell, weir_preloaded ? NIL : family_logs(relid))
		change_log_drop(lfirst_oid(cell));
	if ((query = any_follower(relid, &table)) != NULL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot detach \"%s\" from weir, because continuous query \"%s\" follows it",
					   get_rel_name(relid), get_rel_name(query->result)),
				errhint("Drop the query first."));
}

static bool
may_have_rows(Oid relid)
{
	Relation rel = RelationIdGetRelation(relid);
	bool has_rows = rel == NULL || rel->rd_rel->relhassubclass ||
					(RELKIND_HAS_STORAGE(rel->rd_rel->relkind) && !RelationUsesLocalBuffers(rel) &&
					 RelationGetNumberOfBlocks(rel) > 0);

	if (rel != NULL)
		RelationClose(rel);
	return has_rows;
}

void
tables_note_access(ObjectAccessType access, Oid class, Oid object, int column, const void *arg)
{
	if (access == OAT_POST_ALTER && class == InheritsRelationId)
	{
		Oid parent = ((const ObjectAccessPostAlter *) arg)->auxiliary_id;

		if (family_logs(parent) != NIL && may_have_rows(object))
			capture_reset(parent);
	}
	else if (access == OAT_DROP && class == RelationRelationId && column == 0 &&
			 relation_is_attached(object) && may_have_rows(object))
		capture_reset(object);
}

static Oid
relation_named(const RangeVar *name)
{
	return RangeVarGetRelid(name, NoLock, true);
}

/* Between its two transactions, the partition's rows would be in the result and not in the SELECT.
 */
void
tables_before_command(const Node *command)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) command;
	const ContinuousQuery *query;
	Oid table;
	ListCell *cell;

	foreach(cell, IsA(command, AlterTableStmt) ? alter->cmds : NIL)
	{
		const AlterTableCmd *change = lfirst(cell);

		if (change->subtype == AT_DetachPartition && ((PartitionCmd *) change->def)->concurrent &&
			(query = any_follower(relation_named(alter->relation), &table)) != NULL)
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg(
					"cannot detach \"%s\" concurrently, because continuous query \"%s\" reads it",
					((PartitionCmd *) change->def)->name->relname, get_rel_name(query->result)),
				errhint("Leave out CONCURRENTLY."));
	}
}

/* A table whose first partition is a stream becomes a stream, which query_partitions.c sees to. */
static void
keep_family_followed(Oid relid)
{
	Oid table;

	if (OidIsValid(relid) && get_rel_persistence(relid) != RELPERSISTENCE_TEMP &&
		any_follower(relid, &table) != NULL && !relation_is_partitioned_stream(table))
		attach_family(table, family_members(relid, NULL));
}

static void
reset_family(Oid relid)
{
	ListCell *cell;

	foreach(cell, family_members(relid, NULL))
		capture_reset(lfirst_oid(cell));
}

static void
log_policy_columns(Oid table)
{
	CommandCounterIncrement();
	if (OidIsValid(change_log_of(table)))
		(void) table_follow(table, NULL);
}

static void
after_alteration(const AlterTableStmt *alter)
{
	Oid relid = relation_named(alter->relation);
	ListCell *cell;

	foreach(cell, OidIsValid(relid) ? alter->cmds : NIL)
	{
		const AlterTableCmd *change = lfirst(cell);

		if (change->subtype == AT_SetAccessMethod && !relation_is_attached(relid) &&
			get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
			table_check_detach(relid);
		else if (change->subtype == AT_AttachPartition)
			keep_family_followed(relation_named(((const PartitionCmd *) change->def)->name));
		else if (change->subtype == AT_EnableRowSecurity)
			log_policy_columns(relid);
		else if (change->subtype == AT_AddInherit || change->subtype == AT_SetUnLogged)
			keep_family_followed(relid);
		else if (sets_generation_expression(change))
			reset_family(relid);
	}
}

/* pg_upgrade makes a log as it does any table: without internal triggers, and tied to its types. */
void
tables_mend_upgraded_log(const CreateStmt *create)
{
	Oid log;

	CommandCounterIncrement();
	if (!OidIsValid(change_log_table(log = relation_named(create->relation))))
		return;
	(void) deleteDependencyRecordsForClass(RelationRelationId, log, TypeRelationId,
										   DEPENDENCY_NORMAL);
	guard_against_writes(log, log);
}

void
tables_after_command(const Node *command)
{
	const CreateStmt *create = (const CreateStmt *) command;
	const RefreshMatViewStmt *refresh = (const RefreshMatViewStmt *) command;

	if (IsBinaryUpgrade)
		return;
	if (IsA(command, AlterTableStmt))
		after_alteration((const AlterTableStmt *) command);
	else if (IsA(command, CreatePolicyStmt))
		log_policy_columns(relation_named(((const CreatePolicyStmt *) command)->table));
	else if (IsA(command, AlterPolicyStmt))
		log_policy_columns(relation_named(((const AlterPolicyStmt *) command)->table));
	else if (IsA(command, GrantStmt) &&
			 ((const GrantStmt *) command)->targtype == ACL_TARGET_ALL_IN_SCHEMA)
		revoke_from_logs();
	else if (IsA(command, RefreshMatViewStmt) && !refresh->concurrent)
		capture_reset(relation_named(refresh->relation));
	else if ((IsA(command, CreateStmt) || IsA(command, CreateForeignTableStmt)) &&
			 create->inhRelations != NIL && create->relation->relpersistence != RELPERSISTENCE_TEMP)
	{
		CommandCounterIncrement();
		keep_family_followed(get_relname_relid(create->relation->relname,
											   RangeVarGetCreationNamespace(create->relation)));
	}
}

void
tables_drop_logs(void)
{
	ListCell *cell;

	foreach(cell, stream_relations())
	{
		if (OidIsValid(change_log_table(lfirst_oid(cell))))
			change_log_drop(lfirst_oid(cell));
	}
}
