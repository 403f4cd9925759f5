/*
 * partitions.c
 *	  Finds the streams under a partitioned table.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"

#include "catalog/stream_options.h"
#include "stream/partitions.h"
#include "stream/stream_am.h"

bool
relation_is_partitioned_stream(Oid relid)
{
	ListCell *cell;

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return false;
	check_stack_depth();
	foreach(cell, find_inheritance_children(relid, NoLock))
	{
		Oid child = lfirst_oid(cell);

		if (get_rel_relkind(child) == RELKIND_RELATION ? relation_is_stream(child) :
														 relation_is_partitioned_stream(child))
			return true;
	}
	return false;
}

List *
leaf_partitions(Oid relid)
{
	Relation rel = relation_open(relid, AccessShareLock);
	List *children = NIL;
	List *leaves = NIL;
	ListCell *cell;

	check_stack_depth();
	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		leaves = list_make1_oid(relid);
	else
	{
		PartitionDesc partitions = RelationGetPartitionDesc(rel, true);

		for (int i = 0; i < partitions->nparts; i++)
			children = lappend_oid(children, partitions->oids[i]);
	}
	relation_close(rel, NoLock);
	foreach(cell, children)
		leaves = list_concat(leaves, leaf_partitions(lfirst_oid(cell)));
	return leaves;
}

AttrNumber
relation_event_time(Relation rel)
{
	AttrNumber common = 0;
	ListCell *cell;

	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return stream_options(rel).event_time;
	foreach(cell, leaf_partitions(RelationGetRelid(rel)))
	{
		Relation leaf = relation_open(lfirst_oid(cell), NoLock);
		AttrNumber column = is_stream(leaf) ? stream_options(leaf).event_time : 0;

		relation_close(leaf, NoLock);
		if (column != 0)
			column =
				get_attnum(RelationGetRelid(rel), get_attname(lfirst_oid(cell), column, false));
		if (column == 0 || (common != 0 && column != common))
			return 0;
		common = column;
	}
	return common;
}
