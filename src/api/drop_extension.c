/*
 * drop_extension.c
 *	  Keeps the tables when the extension is dropped.
 *
 * Dropping an access method drops its tables.  So they are detached before the
 * commands that are known to drop the extension.  Any other command that comes
 * to cascade to one of our methods, and has taken a table with it, is refused.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "commands/defrem.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "compat/compat.h"
#include "storage/attachment.h"
#include "stream/stream_am.h"

static bool
names_weir(const List *names)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(strVal(lfirst(cell)), "weir") == 0)
			return true;
	}
	return false;
}

/* The extension goes with its schema, which may have another owner. */
static bool
drops_owner_of(const DropOwnedStmt *command, Oid extension)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	Form_pg_extension form = (Form_pg_extension) GETSTRUCT(
		get_catalog_object_by_oid(catalog, Anum_pg_extension_oid, extension));
	HeapTuple schema = SearchSysCacheCopy1(NAMESPACEOID, ObjectIdGetDatum(form->extnamespace));
	bool found = false;
	ListCell *cell;

	table_close(catalog, AccessShareLock);
	if (!HeapTupleIsValid(schema))
		elog(ERROR, "cache lookup failed for namespace %u", form->extnamespace);
	foreach(cell, command->roles)
	{
		Oid role = get_rolespec_oid(lfirst(cell), true);

		found |=
			role == form->extowner || role == ((Form_pg_namespace) GETSTRUCT(schema))->nspowner;
	}
	return found;
}

static bool
drops_extension(const Node *command, Oid extension)
{
	const DropStmt *drop = (const DropStmt *) command;

	if (IsA(command, DropOwnedStmt))
		return drops_owner_of((const DropOwnedStmt *) command, extension);
	return IsA(command, DropStmt) &&
		   (drop->removeType == OBJECT_EXTENSION || drop->removeType == OBJECT_SCHEMA) &&
		   names_weir(drop->objects);
}

static void
refuse_while_streams_exist(void)
{
	List *streams = stream_relations();

	if (streams != NIL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop extension weir while stream \"%s\" exists",
					   get_rel_name(linitial_oid(streams))),
				errhint("Turn each stream into a heap table with weir.detach, or drop it."));
}

void
keep_tables_if_dropping(const Node *command)
{
	Oid extension = IsA(command, DropStmt) || IsA(command, DropOwnedStmt) ?
						get_extension_oid("weir", true) :
						InvalidOid;

	if (!OidIsValid(extension) || !drops_extension(command, extension))
		return;

	/* Owning the schema is enough to drop it, but not to have every table locked and changed. */
	if (!object_ownercheck(ExtensionRelationId, extension, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_EXTENSION, "weir");
	tables_drop_logs();
	refuse_while_streams_exist();
	detach_all_tables(false);
}

/* This stands in for the utility hook when the library is not preloaded. */
WEIR_FUNCTION(weir_before_drop);
Datum
weir_before_drop(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("weir.before_drop must be called as an event trigger"));
	keep_tables_if_dropping(((EventTriggerData *) fcinfo->context)->parsetree);
	PG_RETURN_VOID();
}

/* Has the running statement deleted this row of a catalog, leaving no later version? */
static bool
was_just_deleted(HeapTuple tuple)
{
	HeapTupleHeader header = tuple->t_data;

	return !(header->t_infomask & HEAP_XMAX_INVALID) && !HeapTupleHeaderIsOnlyLocked(header) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(header)) &&
		   ItemPointerEquals(&header->t_ctid, &tuple->t_self) &&
		   (!ActiveSnapshotSet() || HeapTupleHeaderGetCmax(header) >= GetActiveSnapshot()->curcid);
}

/*
 * The name of a table of the method that this statement has dropped, or NULL.
 * We could not have watched them go: dropping the first may be what loaded the
 * library.
 */
static char *
table_dropped_with(Oid method)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	char *name = NULL;

	ScanKeyInit(&key, Anum_pg_class_relam, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(method));
	scan = systable_beginscan(catalog, InvalidOid, false, SnapshotAny, 1, &key);
	while (name == NULL && (tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);

		/* A change log is the extension's own, and outlasts its last query by a moment. */
		if (was_just_deleted(tuple) && !OidIsValid(change_log_table_of_class(class)))
			name = pstrdup(NameStr(class->relname));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return name;
}

void
check_dropped_method(Oid method)
{
	char *table = method == access_method_oid() || method == get_am_oid(STREAM_METHOD, true) ?
					  table_dropped_with(method) :
					  NULL;

	if (table != NULL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop access method %s, because table \"%s\" would go with it",
					   get_am_name(method), table),
				errhint("First call weir.detach_all(), and weir.detach for each stream."));
}
