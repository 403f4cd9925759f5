/*
 * attachment.c
 *	  Which relations use an access method, as the catalogs have it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "commands/defrem.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "storage/attachment.h"

Oid
access_method_oid(void)
{
	return get_am_oid("weir", true);
}

bool
relation_uses_method(Oid relid, const char *name)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid method;

	if (!HeapTupleIsValid(tuple))
		return false;
	method = ((Form_pg_class) GETSTRUCT(tuple))->relam;
	ReleaseSysCache(tuple);
	return OidIsValid(method) && method != HEAP_TABLE_AM_OID && method == get_am_oid(name, true);
}

bool
relation_is_attached(Oid relid)
{
	return relation_uses_method(relid, "weir");
}

bool
relation_is_loadable(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	char persistence;
	bool loadable;

	if (!HeapTupleIsValid(tuple))
		return false;
	persistence = ((Form_pg_class) GETSTRUCT(tuple))->relpersistence;
	loadable = ((Form_pg_class) GETSTRUCT(tuple))->relkind != RELKIND_PARTITIONED_TABLE &&
			   (persistence == RELPERSISTENCE_PERMANENT ||
				(persistence == RELPERSISTENCE_UNLOGGED && !RecoveryInProgress()));
	ReleaseSysCache(tuple);
	return loadable;
}

List *
relations_using_method(const char *name)
{
	Oid method = get_am_oid(name, true);
	Relation catalog;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	List *relids = NIL;

	if (!OidIsValid(method))
		return NIL;

	/* pg_depend has an index for this, and pg_class does not. */
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(AccessMethodRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(method));
	catalog = table_open(DependRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend dependency = (Form_pg_depend) GETSTRUCT(tuple);

		/* PostgreSQL 15 keeps the dependency when a rule turns a table into a view. */
		if (dependency->classid == RelationRelationId &&
			relation_uses_method(dependency->objid, name))
			relids = lappend_oid(relids, dependency->objid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(relids, list_oid_cmp);
	return relids;
}

List *
attached_relations(void)
{
	return relations_using_method("weir");
}

bool
relation_is_stream(Oid relid)
{
	return relation_uses_method(relid, STREAM_METHOD) && get_rel_relkind(relid) == RELKIND_RELATION;
}

List *
stream_relations(void)
{
	List *streams = NIL;
	ListCell *cell;

	foreach(cell, relations_using_method(STREAM_METHOD))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
			streams = lappend_oid(streams, lfirst_oid(cell));
	}
	return streams;
}

Oid
relation_owner(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relowner, ObjectIdGetDatum(relid));
}
