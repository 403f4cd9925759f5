/*
 * family.c
 *	  Walks pg_inherits, up and down.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "capture/family.h"
#include "catalog/query.h"
#include "storage/attachment.h"

static bool
is_temporary(Oid relid)
{
	return isAnyTempNamespace(get_rel_namespace(relid));
}

static List *
add_relatives(List *relids, Relation catalog, Oid relid, bool goes_up, Snapshot snapshot)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, goes_up ? Anum_pg_inherits_inhrelid : Anum_pg_inherits_inhparent,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, goes_up ? InheritsRelidSeqnoIndexId : InheritsParentIndexId,
							  true, snapshot, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_inherits link = (Form_pg_inherits) GETSTRUCT(tuple);

		if (!is_temporary(link->inhrelid))
			relids = list_append_unique_oid(relids, goes_up ? link->inhparent : link->inhrelid);
	}
	systable_endscan(scan);
	return relids;
}

static List *
relatives(Oid relid, bool goes_up, Snapshot snapshot)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	List *relids = list_make1_oid(relid);

	for (int i = 0; i < list_length(relids); i++)
	{
		CHECK_FOR_INTERRUPTS();
		relids = add_relatives(relids, catalog, list_nth_oid(relids, i), goes_up, snapshot);
	}
	table_close(catalog, AccessShareLock);
	return relids;
}

List *
family_members(Oid table, Snapshot snapshot)
{
	return relatives(table, false, snapshot);
}

List *
family_logs(Oid member)
{
	List *logs = NIL;
	ListCell *cell;

	foreach(cell, relatives(member, true, NULL))
	{
		Oid log = change_log_of(lfirst_oid(cell));

		logs = OidIsValid(log) ? lappend_oid(logs, log) : logs;
	}
	return logs;
}

AttrNumber
family_attribute(Oid table, AttrNumber attribute, Oid member)
{
	const char *name = get_attname(table, attribute, true);

	return name != NULL ? get_attnum(member, name) : 0;
}

#define OR_IGNORE " Or join it to a stream under weir.on_table_change = 'ignore'."

static void __attribute__((noreturn))
refuse_member(Oid table, Oid member, const char *what, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a continuous query cannot follow %s \"%s\"", what, get_rel_name(member)),
			member != table ? errdetail("It is a part of \"%s\".", get_rel_name(table)) : 0,
			errhint("%s", hint));
	pg_unreachable();
}

void
family_check_member(Oid table, Oid member)
{
	char kind = get_rel_relkind(member);

	if (kind == RELKIND_FOREIGN_TABLE)
		refuse_member(table, member, "foreign table",
					  "Bring its rows into a local table, as with a subscription." OR_IGNORE);
	if (IsCatalogRelationOid(member) ||
		get_rel_namespace(member) == get_namespace_oid("weir", true))
		refuse_member(table, member, "catalog", "Copy what you need into a table." OR_IGNORE);
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_MATVIEW)
		refuse_member(table, member, "relation", "Copy what you need into a table." OR_IGNORE);
	if (is_temporary(member))
		refuse_member(table, member, "temporary table", "Keep the rows in a permanent table.");
	if (kind != RELKIND_PARTITIONED_TABLE &&
		get_rel_persistence(member) != RELPERSISTENCE_PERMANENT)
		refuse_member(table, member, "unlogged table",
					  "A crash empties it unseen. Use ALTER TABLE ... SET LOGGED." OR_IGNORE);
	if (relation_is_stream(member))
		refuse_member(table, member, "a table together with its stream",
					  "Make all its partitions streams, or read each part with UNION ALL.");
}

static Oid
file_as_of(Oid relid, Snapshot snapshot)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	Oid file = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, snapshot, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL)
		file = ((Form_pg_class) GETSTRUCT(tuple))->relfilenode;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return file;
}

/*
 * TRUNCATE and some rewrites hide a table's rows from older snapshots, and the step took its
 * snapshot before this lock.  Returns false for a member that has no rows of its own.
 */
static bool
lock_member(Oid relid, Snapshot snapshot)
{
	Relation rel = try_relation_open(relid, AccessShareLock);
	bool has_rows;

	if (rel == NULL || rel->rd_rel->relfilenode != file_as_of(relid, snapshot))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("a followed table was dropped or rewritten as a step began"));
	has_rows = RELKIND_HAS_STORAGE(rel->rd_rel->relkind);
	relation_close(rel, NoLock);
	return has_rows;
}

List *
family_lock_members(Oid table, Snapshot snapshot)
{
	List *members = NIL;
	ListCell *cell;

	foreach(cell, family_members(table, snapshot))
	{
		if (lock_member(lfirst_oid(cell), snapshot))
			members = lappend_oid(members, lfirst_oid(cell));
	}
	return members;
}
