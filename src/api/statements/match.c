/*
 * match.c
 *	  weir.match.
 */
#include "postgres.h"

#include "funcapi.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/view_row.h"
#include "catalog/settings.h"
#include "compat/permissions.h"
#include "scan/statements/admission.h"
#include "scan/statements/matcher.h"
#include "scan/statements/planner_notes.h"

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
	ViewRow row = {0};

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
	put_text(&row, call ? NameStr(statement_entry(call->statement.number)->name) : NULL);
	put_text(&row, reason);
	add_result_row(fcinfo, row.values, row.nulls);
	return (Datum) 0;
}
