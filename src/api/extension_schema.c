/*
 * extension_schema.c
 *	  Makes the schema weir come and go with the extension.
 *
 * PostgreSQL makes the schema for CREATE EXTENSION, but not as a member of it.
 * So DROP EXTENSION would leave it, and dumps have commands of their own to
 * create and drop it, which must not fail when the extension has done that.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"

#include "api/extension_schema.h"
#include "compat/compat.h"

static bool
creates_our_schema(const Node *command)
{
	const CreateSchemaStmt *create = (const CreateSchemaStmt *) command;

	return IsA(command, CreateSchemaStmt) && create->schemaname != NULL &&
		   strcmp(create->schemaname, "weir") == 0 && create->schemaElts == NIL &&
		   create->authrole == NULL;
}

static bool
drops_our_schema(const Node *command)
{
	const DropStmt *drop = (const DropStmt *) command;

	return IsA(command, DropStmt) && drop->removeType == OBJECT_SCHEMA &&
		   list_length(drop->objects) == 1 && strcmp(strVal(linitial(drop->objects)), "weir") == 0;
}

PlannedStmt *
extension_schema_before(PlannedStmt *planned)
{
	if (drops_our_schema(planned->utilityStmt))
	{
		planned = copyObject(planned);
		castNode(DropStmt, planned->utilityStmt)->missing_ok = true;
	}
	else if (creates_our_schema(planned->utilityStmt) &&
			 OidIsValid(get_extension_oid("weir", true)))
	{
		planned = copyObject(planned);
		castNode(CreateSchemaStmt, planned->utilityStmt)->if_not_exists = true;
	}
	return planned;
}

static bool
has_dependents(Oid schema)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	bool found;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(NamespaceRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(schema));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	found = systable_getnext(scan) != NULL;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

void
extension_schema_after(const Node *command)
{
	Oid schema;

	if (!IsA(command, DropStmt) || ((const DropStmt *) command)->removeType != OBJECT_EXTENSION)
		return;
	CommandCounterIncrement();
	schema = get_namespace_oid("weir", true);
	if (!OidIsValid(schema) || OidIsValid(get_extension_oid("weir", true)) ||
		!object_ownercheck(NamespaceRelationId, schema, GetUserId()))
		return;
	LockDatabaseObject(NamespaceRelationId, schema, 0, AccessExclusiveLock);
	if (!has_dependents(schema))
		performDeletion(&(ObjectAddress){NamespaceRelationId, schema, 0}, DROP_RESTRICT, 0);
	CommandCounterIncrement();
}
