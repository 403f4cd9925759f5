/*
 * remote_statements.c
 *	  What postgres_fdw would send for a statement, read from its generic plan.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/plannodes.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "api/view_row.h"
#include "catalog/confine.h"
#include "catalog/declaration.h"
#include "compat/compat.h"

static void add_scans(FunctionCallInfo fcinfo, const Plan *plan);

/* postgres_fdw keeps the text first in its private list, where its EXPLAIN finds it. */
static void
add_scan(FunctionCallInfo fcinfo, const ForeignScan *scan)
{
	const ForeignDataWrapper *wrapper =
		GetForeignDataWrapper(GetForeignServer(scan->fs_server)->fdwid);
	Datum values[3];
	bool nulls[3] = {false};

	if (strcmp(wrapper->fdwname, "postgres_fdw") != 0)
		return;
	if (scan->fdw_private == NIL || !IsA(linitial(scan->fdw_private), String))
		elog(ERROR, "unexpected plan from postgres_fdw");
	values[0] = ObjectIdGetDatum(scan->fs_server);
	values[1] = CStringGetTextDatum(strVal(linitial(scan->fdw_private)));
	values[2] = BoolGetDatum(scan->scan.scanrelid > 0 && scan->fdw_recheck_quals == NIL);
	add_result_row(fcinfo, values, nulls);
}

static void
add_scans_of_each(FunctionCallInfo fcinfo, const List *plans)
{
	ListCell *cell;

	foreach(cell, plans)
		add_scans(fcinfo, lfirst(cell));
}

static void
add_scans(FunctionCallInfo fcinfo, const Plan *plan)
{
	check_stack_depth();
	if (plan == NULL)
		return;
	if (IsA(plan, ForeignScan))
		add_scan(fcinfo, (const ForeignScan *) plan);
	else if (IsA(plan, Append))
		add_scans_of_each(fcinfo, ((const Append *) plan)->appendplans);
	else if (IsA(plan, MergeAppend))
		add_scans_of_each(fcinfo, ((const MergeAppend *) plan)->mergeplans);
	else if (IsA(plan, CustomScan))
		add_scans_of_each(fcinfo, ((const CustomScan *) plan)->custom_plans);
	else if (IsA(plan, SubqueryScan))
		add_scans(fcinfo, ((const SubqueryScan *) plan)->subplan);
	add_scans(fcinfo, plan->lefttree);
	add_scans(fcinfo, plan->righttree);
}

/* Planning runs the functions that the statement's author chose. */
static PlannedStmt *
plan_as_owner(const Declaration *declaration)
{
	Query *query = declaration_analyze(declaration);
	Caller caller = act_as_owner(declaration->owner, declaration->search_path);
	PlannedStmt *planned = pg_plan_query(query, declaration->sql, CURSOR_OPT_PARALLEL_OK, NULL);

	return_to_caller(caller);
	return planned;
}

/* As weir.accelerate does.  The shards cannot, since the role that commands them is another. */
static void
require_own_tables(const PlannedStmt *planned, Oid owner)
{
	ListCell *cell;

	foreach(cell, planned->rtable)
	{
		const RangeTblEntry *table = lfirst(cell);

		if (table->rtekind == RTE_RELATION && table->relkind == RELKIND_FOREIGN_TABLE &&
			!object_ownercheck(RelationRelationId, table->relid, owner))
			aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_FOREIGN_TABLE, get_rel_name(table->relid));
	}
}

static List *
strings_of(ArrayType *array)
{
	List *strings = NIL;
	Datum *elements;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL, &count);
	for (int i = 0; i < count; i++)
		strings = lappend(strings, TextDatumGetCString(elements[i]));
	return strings;
}

WEIR_FUNCTION(weir_remote_statements);
Datum
weir_remote_statements(PG_FUNCTION_ARGS)
{
	Declaration declaration = {.owner = PG_GETARG_OID(0),
							   .search_path = text_to_cstring(PG_GETARG_TEXT_PP(1)),
							   .type_names = strings_of(PG_GETARG_ARRAYTYPE_P(2)),
							   .sql = text_to_cstring(PG_GETARG_TEXT_PP(3))};
	const PlannedStmt *planned;

	if (!has_privs_of_role(GetUserId(), declaration.owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must have the privileges of the role that declared the statement"),
				errhint("Call the functions of weir_shards as a superuser."));
	planned = plan_as_owner(&declaration);
	require_own_tables(planned, declaration.owner);
	InitMaterializedSRF(fcinfo, 0);
	add_scans(fcinfo, planned->planTree);
	add_scans_of_each(fcinfo, planned->subplans);
	return (Datum) 0;
}
