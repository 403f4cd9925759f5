/*
 * succession.c
 *	  Attaches a heap table that takes the place of attached ones: by being
 *	  renamed to a name that one has just had, or by joining their partitions.
 *	  Otherwise the statements that read it would stop being accelerated.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"

#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/api.h"

#include "storage/attachment.h"

#define REMEMBERED_NAMES 64

typedef struct VacatedName
{
	Oid schema;
	NameData name;
} VacatedName;

/* The names that attached tables have given up in this session.  The oldest is overwritten. */
static VacatedName vacated[REMEMBERED_NAMES];
static unsigned nvacated;

static void
note_vacated(const RangeVar *table)
{
	Oid relid = RangeVarGetRelid(table, NoLock, true);
	VacatedName *slot = &vacated[nvacated % REMEMBERED_NAMES];

	if (!OidIsValid(relid) || !relation_is_attached(relid))
		return;
	slot->schema = get_rel_namespace(relid);
	namestrcpy(&slot->name, table->relname);
	nvacated++;
}

static bool
renames_table(const Node *command)
{
	return IsA(command, RenameStmt) && ((const RenameStmt *) command)->renameType == OBJECT_TABLE;
}

Oid
succession_before(const Node *command)
{
	ListCell *cell;

	if (IsA(command, DropStmt) && ((const DropStmt *) command)->removeType == OBJECT_TABLE)
	{
		foreach(cell, ((const DropStmt *) command)->objects)
			note_vacated(makeRangeVarFromNameList(lfirst(cell)));
	}
	if (!renames_table(command))
		return InvalidOid;
	note_vacated(((const RenameStmt *) command)->relation);
	return RangeVarGetRelid(((const RenameStmt *) command)->relation, NoLock, true);
}

static bool
takes_vacated_name(Oid relid)
{
	const char *name = get_rel_name(relid);

	for (int i = 0; name != NULL && i < REMEMBERED_NAMES; i++)
	{
		if (vacated[i].schema != get_rel_namespace(relid) ||
			strcmp(NameStr(vacated[i].name), name) != 0)
			continue;
		vacated[i].schema = InvalidOid;
		return true;
	}
	return false;
}

static const RangeVar *
new_partition(const Node *command)
{
	const AlterTableCmd *change =
		IsA(command, AlterTableStmt) ? linitial(((const AlterTableStmt *) command)->cmds) : NULL;
	const CreateStmt *create = IsA(command, CreateStmt) ? (const CreateStmt *) command : NULL;

	if (create != NULL && create->partbound != NULL && create->accessMethod == NULL)
		return create->relation;
	if (change != NULL && change->subtype == AT_AttachPartition)
		return castNode(PartitionCmd, change->def)->name;
	return NULL;
}

/* Are there other tables in the partition tree, and are all of them attached? */
static bool
joins_attached_tables(Oid relid, const List *newcomers)
{
	bool any = false;
	ListCell *cell;

	if (!get_rel_relispartition(relid))
		return false;
	foreach(cell, find_all_inheritors(llast_oid(get_partition_ancestors(relid)), NoLock, NULL))
	{
		if (list_member_oid(newcomers, lfirst_oid(cell)) ||
			get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
			continue;
		if (!relation_is_attached(lfirst_oid(cell)))
			return false;
		any = true;
	}
	return any;
}

void
succession_after(const Node *command, Oid renamed)
{
	const RangeVar *partition = new_partition(command);
	Oid relid;
	List *newcomers;

	if (!OidIsValid(renamed) && partition == NULL)
		return;
	CommandCounterIncrement();
	relid = partition ? RangeVarGetRelid(partition, NoLock, true) : renamed;
	if (!OidIsValid(relid))
		return;
	newcomers = partition ? find_all_inheritors(relid, NoLock, NULL) : list_make1_oid(relid);
	if (partition ? joins_attached_tables(relid, newcomers) : takes_vacated_name(relid))
		attach_where_possible(newcomers);
}
