/*
 * handover.c
 *	  What a COPY into a stream leaves to stock COPY as a whole.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "commands/copy.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "copy/handover.h"

/* An allow-list, so that an option of a later version is handed over */
static const char *const implemented_options[] = {
	"delimiter", "encoding", "escape", "force_not_null", "force_null",
	"format",	 "header",	 "null",   "quote",			 NULL};

/* Volatile functions that read no table.  Listed by name, as older versions lack some. */
static const char *const blind_functions[] = {
	"clock_timestamp", "gen_random_uuid", "nextval", "random", "uuidv4", "uuidv7", NULL};

static bool
is_among(const char *name, const char *const *names)
{
	while (*names != NULL && strcmp(name, *names) != 0)
		names++;
	return *names != NULL;
}

static const char *
option_reason(const List *options)
{
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (!is_among(option->defname, implemented_options))
			return psprintf("it has the option \"%s\"", option->defname);
		if (option->arg != NULL && IsA(option->arg, String) &&
			strpbrk(strVal(option->arg), "\r\n") != NULL)
			return psprintf("its option \"%s\" has a line break", option->defname);
	}
	return NULL;
}

static bool
function_may_see_new_rows(Oid function, void *unused)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE &&
		   !(function < FirstGenbkiObjectId && is_among(get_func_name(function), blind_functions));
}

/* Such an expression could tell that earlier rows are not yet written. */
static bool
may_see_new_rows(Node *expression, void *unused)
{
	return expression != NULL &&
		   (check_functions_in_node(expression, function_may_see_new_rows, NULL) ||
			expression_tree_walker(expression, may_see_new_rows, NULL));
}

static const char *
column_reason(Relation rel, List *names)
{
	TupleDesc descriptor = RelationGetDescr(rel);
	List *attnums = CopyGetAttnums(descriptor, rel, names);

	if (attnums == NIL)
		return "it reads no columns";
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(descriptor, i);

		if (column->attisdropped)
			continue;
		if (column->attgenerated)
			return psprintf("column \"%s\" is generated", NameStr(column->attname));
		if (!list_member_int(attnums, column->attnum) &&
			may_see_new_rows(build_column_default(rel, column->attnum), NULL))
			return psprintf("the default of column \"%s\" is volatile", NameStr(column->attname));
	}
	return NULL;
}

static bool
has_insert_triggers(const TriggerDesc *triggers)
{
	return triggers != NULL &&
		   (triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
			triggers->trig_insert_before_statement || triggers->trig_insert_after_statement);
}

static const char *
relation_reason(Relation rel)
{
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;

	if (has_insert_triggers(rel->trigdesc))
		return "the stream has triggers";
	if (rel->rd_rel->relrowsecurity)
		return "the stream has row security";
	if (rel->rd_rel->relispartition)
		return "the stream is a partition";
	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		if (may_see_new_rows(stringToNode(constraints->check[i].ccbin), NULL))
			return psprintf("constraint \"%s\" is volatile", constraints->check[i].ccname);
	}
	return NULL;
}

const char *
handover_reason(const CopyStmt *command, Relation rel)
{
	const char *reason = command->whereClause ? "it has a WHERE clause" : NULL;

	if (reason == NULL)
		reason = option_reason(command->options);
	if (reason == NULL)
		reason = relation_reason(rel);
	if (reason == NULL)
		reason = column_reason(rel, command->attlist);
	return reason;
}
