/*
 * columns.c
 *	  Lists and checks the types of columns.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/columns.h"

List *
column_types(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	List *types = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		if (!TupleDescAttr(RelationGetDescr(rel), i)->attisdropped)
			types = lappend_oid(types, TupleDescAttr(RelationGetDescr(rel), i)->atttypid);
	}
	table_close(rel, NoLock);
	return types;
}

bool
has_column_types(Relation rel, const List *types)
{
	ListCell *cell;

	if (RelationGetNumberOfAttributes(rel) < list_length(types))
		return false;
	foreach(cell, types)
	{
		Form_pg_attribute attribute =
			TupleDescAttr(RelationGetDescr(rel), foreach_current_index(cell));

		if (attribute->attisdropped ||
			(attribute->atttypid != lfirst_oid(cell) &&
			 getBaseType(attribute->atttypid) != getBaseType(lfirst_oid(cell))))
			return false;
	}
	return true;
}
