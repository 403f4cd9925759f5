/*
 * result_guards.c
 *	  Refuses the commands after which a result would not be its query's.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "api/queries/result_guards.h"
#include "catalog/columns.h"
#include "catalog/query.h"
#include "stream/stream_am.h"

/*
 * The query whose result, state or queue this is.  Returns NULL for one that is still being
 * restored, since a restore must be free to alter its tables.
 */
static const ContinuousQuery *
started_query(Oid relid)
{
	const ContinuousQuery *query = query_that_writes(relid);

	return query && query->is_restored && relid != query->rejects && !IsBinaryUpgrade ? query :
																						NULL;
}

void
result_check_write(Relation rel)
{
	const ContinuousQuery *query = started_query(RelationGetRelid(rel));

	if (OidIsValid(change_log_table(RelationGetRelid(rel))))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot write to \"%s\", which logs a table's changes",
					   RelationGetRelationName(rel)),
				errhint("Write to the table itself."));
	if (query != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("only its continuous query can write to \"%s\"", RelationGetRelationName(rel)),
			errhint(
				"Write to the stream that it reads. DROP VIEW %s ends the query and keeps the rows.",
				get_rel_name(query->definition)));
}

/* From 1, among those that are not dropped */
static int
column_position(Oid relid, AttrNumber column)
{
	Relation rel = table_open(relid, NoLock);
	int position = 0;

	for (int i = 0; i < column; i++)
		position += !TupleDescAttr(RelationGetDescr(rel), i)->attisdropped;
	table_close(rel, NoLock);
	return position;
}

/* A query whose queue has the column, whether or not it reads it */
static const ContinuousQuery *
follower_with_column(Oid table, int position)
{
	ListCell *each;
	ListCell *input;
	ListCell *read;

	foreach(each, relation_is_stream(table) ? NIL : continuous_queries())
	{
		const ContinuousQuery *follower = lfirst(each);

		forboth(input, follower->inputs, read, follower->read)
		{
			if (lfirst_oid(input) == table &&
				position < list_length(column_types(lfirst_oid(read))))
				return follower;
		}
	}
	return NULL;
}

static void
check_column(const ContinuousQuery *query, const char *name)
{
	Oid result = query->result;
	int position = column_position(result, get_attnum(result, name));
	bool takes_sign = relation_is_stream(result) && !query->options.emits_final;
	const ContinuousQuery *follower;

	/* PostgreSQL reports a column that does not exist. */
	if (position == 0)
		return;
	if (position <= list_length(column_types(query->definition)) + takes_sign)
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot drop or retype column \"%s\", which a continuous query writes", name),
			errhint("DROP VIEW %s ends the query and keeps the rows.",
					get_rel_name(query->definition)));
	if ((follower = follower_with_column(result, position)) != NULL)
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot drop or retype column \"%s\", which the continuous query \"%s\" is sent",
				   name, get_rel_name(follower->result)),
			errhint("Drop that query first, and make it again afterwards."));
}

/* The trigger that guards a result does not fire for a write to its parent. */
static void
check_new_child(const RangeVar *child)
{
	if (started_query(RangeVarGetRelid(child, NoLock, true)) != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the result of a continuous query cannot be a partition or a child table"),
				errdetail("A write to the parent would change \"%s\" behind the query's back.",
						  child->relname),
				errhint("Read both through a view with UNION ALL."));
}

void
result_check_parents(const List *parents)
{
	ListCell *cell;

	foreach(cell, parents)
	{
		const RangeVar *parent = lfirst(cell);

		if (started_query(RangeVarGetRelid(parent, NoLock, true)) != NULL)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot inherit from \"%s\", which a continuous query writes",
					   parent->relname),
				errdetail("The child's rows would be read as the query's."),
				errhint(
					"Copy its columns with LIKE, and read both through a view with UNION ALL."));
	}
}

/* A query's plan and saved state are made for one kind of result, and for its streams' columns. */
static void
check_layout(const ContinuousQuery *query, Oid relid, const AlterTableCmd *change)
{
	if (change->subtype == AT_SetAccessMethod)
	{
		const char *method = change->name ? change->name : default_table_access_method;

		if (relation_is_stream(relid) != (strcmp(method, STREAM_METHOD) == 0))
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg(
					"cannot convert \"%s\", which a continuous query writes, to or from a stream",
					get_rel_name(relid)),
				errhint("DROP VIEW %s ends the query and keeps the result's rows.",
						get_rel_name(query->definition)));
	}
	else if (relid != query->result)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot change the columns of \"%s\", which is part of a continuous query",
					   get_rel_name(relid)),
				errhint("Change the query with weir.replace."));
	else if (change->subtype != AT_AddColumn)
		check_column(query, change->name);
}

void
result_check_alteration(const AlterTableStmt *command)
{
	ListCell *cell;

	foreach(cell, command->cmds)
	{
		const AlterTableCmd *change = lfirst(cell);

		if (change->subtype == AT_AddInherit)
		{
			check_new_child(command->relation);
			result_check_parents(list_make1(change->def));
		}
		else if (change->subtype == AT_AttachPartition)
			check_new_child(castNode(PartitionCmd, change->def)->name);
		else if ((change->subtype == AT_DropColumn || change->subtype == AT_AlterColumnType ||
				  change->subtype == AT_AddColumn || change->subtype == AT_SetAccessMethod) &&
				 started_query(RangeVarGetRelid(command->relation, NoLock, true)) != NULL)
		{
			/*
			 * Take the command's own lock now, so that no query that follows the result can be made
			 * meanwhile.
			 */
			Oid relid = AlterTableLookupRelation(unconstify(AlterTableStmt *, command),
												 AccessExclusiveLock);
			const ContinuousQuery *query = started_query(relid);

			if (query != NULL)
				check_layout(query, relid, change);
		}
	}
}

static RangeVar *
constraint_name(Oid constraint)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;
	RangeVar *name;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for constraint %u", constraint);
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	name =
		makeRangeVar(get_namespace_name(form->connamespace), pstrdup(NameStr(form->conname)), -1);
	ReleaseSysCache(tuple);
	return name;
}

void
result_set_constraints_immediate(Oid result)
{
	Relation rel = table_open(result, AccessShareLock);
	ConstraintsSetStmt *command = makeNode(ConstraintsSetStmt);

	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (trigger->tginitdeferred && TRIGGER_FOR_DELETE(trigger->tgtype))
			command->constraints =
				lappend(command->constraints, constraint_name(trigger->tgconstraint));
	}
	table_close(rel, NoLock);
	if (command->constraints != NIL)
		AfterTriggerSetState(command);
}
