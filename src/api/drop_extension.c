/*
 * drop_extension.c
 *	  Keeps the tables when the extension is dropped.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_extension.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "compat/compat.h"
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

static bool
drops_owner_of(const DropOwnedStmt *command, Oid extension)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	HeapTuple tuple = get_catalog_object_by_oid(catalog, Anum_pg_extension_oid, extension);
	Oid owner = ((Form_pg_extension) GETSTRUCT(tuple))->extowner;
	bool found = false;
	ListCell *cell;

	table_close(catalog, AccessShareLock);
	foreach(cell, command->roles)
		found |= get_rolespec_oid(lfirst(cell), true) == owner;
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

/*
 * Dropping an access method drops its tables, so detach them first.  This is
 * an event trigger, not part of the hook, so that it works without preloading.
 */
WEIR_FUNCTION(weir_before_drop);
Datum
weir_before_drop(PG_FUNCTION_ARGS)
{
	Oid extension = get_extension_oid("weir", false);

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("weir.before_drop must be called as an event trigger"));
	if (!drops_extension(((EventTriggerData *) fcinfo->context)->parsetree, extension))
		PG_RETURN_VOID();

	/* Owning the schema is enough to drop it, but not to have every table locked and changed. */
	if (!object_ownercheck(ExtensionRelationId, extension, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_EXTENSION, "weir");
	refuse_while_streams_exist();
	detach_all_tables(false);
	PG_RETURN_VOID();
}
