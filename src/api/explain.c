/*
 * explain.c
 *	  weir.explain and weir.match.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/query_api.h"
#include "api/tuning_api.h"
#include "catalog/declaration.h"
#include "catalog/settings.h"
#include "plan/lower.h"
#include "scan/admission.h"
#include "scan/dependencies.h"
#include "scan/matcher.h"

/* The plan in memory, or else the one that would be built now */
static const char *
describe_declaration(const Declaration *declaration)
{
	const StatementVersion *version = NULL;
	StatementEntry entry;
	Pattern *pattern;

	if (statement_inspect(declaration->name, &entry, (const void **) &version) && version != NULL &&
		entry.fingerprint == declaration_fingerprint(declaration))
		return version->build->description;
	if (!has_privs_of_role(GetUserId(), declaration->owner))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("statement \"%s\" has no plan in memory", declaration->name),
				errhint("Only its owner can have it planned now."));
	pattern = pattern_of_declaration(declaration_analyze(declaration));
	return program_describe(plan_statement(pattern, choices_parse(declaration->plan), false),
							pattern_parameter_labels(pattern));
}

NamedPlan
find_named_plan(const char *name)
{
	NamedPlan plan = {0};

	require_preload();
	if ((plan.declaration = declaration_find(name)) == NULL &&
		(plan.query = query_named(name)) == NULL)
		report_unknown_statement(name);
	plan.owner = plan.query ? plan.query->owner : plan.declaration->owner;
	if (!may_see_declaration(plan.owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for accelerated statement \"%s\"", name),
				errhint("Its owner and members of pg_read_all_stats can see its plan."));
	return plan;
}

WEIR_FUNCTION(weir_explain);
Datum
weir_explain(PG_FUNCTION_ARGS)
{
	NamedPlan plan = find_named_plan(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	const char *line =
		plan.query ? query_explain(plan.query) : describe_declaration(plan.declaration);

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	for (const char *end; (end = strchr(line, '\n')) != NULL; line = end + 1)
	{
		Datum value = PointerGetDatum(cstring_to_text_with_len(line, (int) (end - line)));
		bool is_null = false;

		add_result_row(fcinfo, &value, &is_null);
	}
	return (Datum) 0;
}

static Query *
analyze_as_caller(const char *sql)
{
	List *statements = pg_parse_query(sql);
	Oid *types = NULL;
	int ntypes = 0;

	if (list_length(statements) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("weir.match needs one statement"),
				errhint("Pass the statement as the application sends it."));
	if (!IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt))
		return NULL;
	return linitial(
		pg_analyze_and_rewrite_varparams(linitial(statements), sql, &types, &ntypes, NULL));
}

WEIR_FUNCTION(weir_match);
Datum
weir_match(PG_FUNCTION_ARGS)
{
	Query *query;
	PlannedStmt *privileges = makeNode(PlannedStmt);
	Call *call = NULL;
	const char *reason = "only a SELECT can match";
	Datum values[2] = {0};
	bool nulls[2];

	require_preload();
	query = analyze_as_caller(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	if (query != NULL && query->commandType == CMD_SELECT)
	{
		/* Like EXPLAIN, this tells nothing to one who could not run the statement. */
		planned_add_query(privileges, query);
		planned_check_permissions(privileges);
		call = match_query(query);
		reason = call ? fallback_reason_text(admit(call, GetActiveSnapshot())->refusal) :
						explain_mismatch(query);
	}

	InitMaterializedSRF(fcinfo, 0);
	if (!(nulls[0] = call == NULL))
		values[0] = CStringGetTextDatum(NameStr(statement_entry(call->statement.number)->name));
	if (!(nulls[1] = reason == NULL))
		values[1] = CStringGetTextDatum(reason);
	add_result_row(fcinfo, values, nulls);
	return (Datum) 0;
}
