/*
 * families.c
 *	  Finds and checks the tables whose rows a statement reads.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/algebra.h"
#include "plan/algebra/families.h"
#include "storage/table_version.h"

static void
check_member(Oid relid, Oid owner)
{
	char kind = get_rel_relkind(relid);

	if (kind == RELKIND_FOREIGN_TABLE)
		refuse("a foreign table");
	if (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW && kind != RELKIND_PARTITIONED_TABLE)
		refuse(psprintf("\"%s\", which is not a table", get_rel_name(relid)));
	if (relid < FirstNormalObjectId)
		refuse("a system catalog");
	if (get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		refuse("a temporary table");
	if (!object_ownercheck(RelationRelationId, relid, owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(kind), get_rel_name(relid));
}

static Family *
make_family(const Logical *table, Oid owner, List **all_leaves)
{
	Family *family = palloc(sizeof(Family));
	bool unsettled = false;
	List *leaves = relation_leaves(table->relid, table->inherit, &unsettled);
	Oid *array = palloc(sizeof(Oid) * list_length(leaves));
	ListCell *cell;

	if (unsettled)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a partition of \"%s\" is being detached", get_rel_name(table->relid)),
				errhint("Wait for DETACH PARTITION CONCURRENTLY, or complete it with FINALIZE."));
	check_member(table->relid, owner);
	foreach(cell, leaves)
	{
		check_member(lfirst_oid(cell), owner);
		array[foreach_current_index(cell)] = lfirst_oid(cell);
	}
	*family = (Family){table->relid, table->inherit, list_length(leaves), array};
	*all_leaves = list_concat_unique_oid(*all_leaves, leaves);
	return family;
}

List *
statement_families(Oid owner, List **leaves)
{
	List *families = NIL;
	ListCell *table_cell;
	ListCell *cell;

	*leaves = NIL;
	foreach(table_cell, statement->tables)
	{
		const Logical *table = lfirst(table_cell);
		bool known = false;

		foreach(cell, families)
			known |= ((Family *) lfirst(cell))->relid == table->relid &&
					 ((Family *) lfirst(cell))->inherit == table->inherit;
		if (!known)
			families = lappend(families, make_family(table, owner, leaves));
	}
	return families;
}
