/*
 * matview_commands.c
 *	  Makes a materialized view continuous, and an ordinary one again.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "commands/matview.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "api/queries/matviews.h"
#include "api/queries/query_api.h"
#include "catalog/fingerprint.h"
#include "catalog/label.h"
#include "catalog/privileges.h"
#include "catalog/stream_options.h"
#include "continuous/planning/definition.h"
#include "continuous/running/step.h"
#include "storage/attachment.h"

/*
 * The plain SELECT would give windows that are not final, or fail on a row that the query is to
 * skip.
 */
static bool
must_start_empty(const List *options)
{
	List *fields = NIL;
	QueryOptions parsed;

	(void) query_take_options(InvalidOid, list_copy(options), &fields);
	parsed = query_options_parse(fields);
	return parsed.emits_final || parsed.skips_errors;
}

/* PostgreSQL fills the view as usual, so that it is whole from the start. */
void
matview_before_create(CreateTableAsStmt *command, const List *options)
{
	command->into->skipData |= must_start_empty(options);
}

void
matview_mark_populated(Oid view)
{
	Relation rel = table_open(view, AccessShareLock);

	if (!RelationIsPopulated(rel))
	{
		LockRelationOid(view, AccessExclusiveLock);
		SetMatViewPopulatedState(rel, true);
	}
	table_close(rel, NoLock);
}

/* A query reads another's result through a queue, and any other relation by other means. */
static void
restart_readers(Oid view)
{
	const char *cause = psprintf("materialized view %s", get_rel_name(view));
	List *changes = NIL;
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		if (query->is_restored && list_member_oid(view_tables(query->definition), view))
			changes = lappend(changes, query_change(query, cause));
	}
	queries_recompute(changes);
}

/* Following a table takes the rights of its owner, which the caller may have and the view's lack.
 */
static void
follow_tables_as_caller(Oid view, List *fields)
{
	ContinuousQuery query = {
		.result = view,
		.definition = view,
		.owner = relation_owner(view),
		.options = query_options_parse(fields_with(fields, "format", number_text(QUERY_FORMAT)))};
	Caller caller = act_as_query_owner(&query);
	const QueryPlan *plan = query_plan_as_owner(&query);
	const Executable *executable = query_executable(plan, 0, 1);
	ListCell *cell;

	return_to_caller(caller);
	foreach(cell, plan->inputs)
	{
		const InputPlan *input = lfirst(cell);

		if (input->is_followed)
			(void) table_follow(input->relid,
								executable->flow->attributes[foreach_current_index(cell)]);
	}
}

/* The definition is the owner's code, and planning it can run some. */
static void
make_continuous(Oid view, List *options)
{
	List *fields = NIL;
	Caller caller;

	(void) query_take_options(view, options, &fields);
	if (relation_owner(view) != GetUserId())
		follow_tables_as_caller(view, list_copy(fields));
	caller = act_as_owner(relation_owner(view), pstrdup(namespace_search_path));
	query_create(view, stored_view_query(view), fields, true);
	return_to_caller(caller);
	restart_readers(view);
}

static void
make_ordinary(Oid view)
{
	const ContinuousQuery *query = lock_query(view, "ALTER MATERIALIZED VIEW");

	performDeletion(&(ObjectAddress){RelationRelationId, query->definition, 0}, DROP_RESTRICT, 0);
	CommandCounterIncrement();
	restart_readers(view);
}

void
matview_set_options(Oid view, List *options)
{
	bool was_continuous = query_of_result(view) != NULL;
	bool is_continuous = was_continuous;
	bool sets_others = false;
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "continuous") != 0)
			sets_others |= option->arg != NULL;
		else
		{
			is_continuous = option->arg != NULL && defGetBoolean(option);
			options = foreach_delete_current(options, cell);
		}
	}
	if (query_of_anchor(view) != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is part of a continuous query", get_rel_name(view)),
				errhint("Alter the query's result, \"%s\".",
						get_rel_name(query_of_anchor(view)->result)));
	if (!is_continuous && sets_others)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg(
				"materialized view \"%s\" cannot have weir options, because it is not continuous",
				get_rel_name(view)),
			errhint("Set weir.continuous too."));
	if (is_continuous && !was_continuous)
		make_continuous(view, options);
	else if (was_continuous && !is_continuous)
		make_ordinary(view);
	else if (is_continuous && options != NIL)
		(void) query_set_options(view, options);
}
