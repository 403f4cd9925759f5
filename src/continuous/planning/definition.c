/*
 * definition.c
 *	  Analyses a continuous query's definition.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "catalog/confine.h"
#include "catalog/declaration.h"
#include "catalog/inner_query.h"
#include "continuous/planning/definition.h"
#include "continuous/planning/row_security.h"

/* A row that goes must give what it gave when it came, whatever the server's settings are by then.
 */
static const char *const captured[] = {"TimeZone",
									   "DateStyle",
									   "IntervalStyle",
									   "extra_float_digits",
									   "bytea_output",
									   "lc_monetary",
									   "lc_numeric",
									   "lc_time",
									   "default_text_search_config",
									   "search_path",
									   "timezone_abbreviations",
									   "quote_all_identifiers",
									   "xmlbinary",
									   "xmloption",
									   "array_nulls"};

List *
definition_capture_settings(void)
{
	List *settings = NIL;

	for (size_t i = 0; i < lengthof(captured); i++)
		settings = lappend(lappend(settings, makeString(pstrdup(captured[i]))),
						   makeString(pstrdup(GetConfigOption(captured[i], false, false))));
	return settings;
}

const char *
definition_setting(const QueryOptions *options, const char *name)
{
	for (int i = 0; i + 1 < list_length(options->settings); i += 2)
	{
		if (strcmp(strVal(list_nth(options->settings, i)), name) == 0)
			return strVal(list_nth(options->settings, i + 1));
	}
	return NULL;
}

int
definition_apply_settings(const QueryOptions *options)
{
	int level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(captured); i++)
	{
		const char *value = definition_setting(options, captured[i]);

		if (value != NULL && strcmp(GetConfigOption(captured[i], false, false), value) != 0)
			set_locally(captured[i], value);
	}
	return level;
}

Caller
act_as_query_owner(const ContinuousQuery *query)
{
	int level = definition_apply_settings(&query->options);
	Caller caller = act_as_owner(query->owner, namespace_search_path);

	caller.settings_level = level;
	return caller;
}

char *
definition_text(Oid view)
{
	int level = use_exact_settings();
	char *sql;

	/* It reads the view under the active snapshot. */
	PushActiveSnapshot(GetLatestSnapshot());
	sql = TextDatumGetCString(DirectFunctionCall1(pg_get_viewdef, ObjectIdGetDatum(view)));
	PopActiveSnapshot();
	AtEOXact_GUC(false, level);
	return sql;
}

Query *
definition_analyze_text(char *sql, Oid owner)
{
	int level = use_exact_settings();
	Query *query = declaration_analyze(
		&(Declaration){.owner = owner, .search_path = "pg_catalog", .sql = sql});

	AtEOXact_GUC(false, level);
	policies_name_owner(query, owner);
	return query;
}

Query *
definition_analyze(Oid view, Oid owner)
{
	return definition_analyze_text(definition_text(view), owner);
}

/* Starting the stock plan checks exactly what running the SELECT would. */
List *
definition_check_privileges(const Query *query)
{
	const char *text = inner_query_text();
	PlannedStmt *planned = inner_query_plan(copyObjectImpl(query), text);
	QueryDesc *run =
		CreateQueryDesc(planned, text, GetActiveSnapshot(), NULL, None_Receiver, NULL, NULL, 0);

	inner_query_start(run, EXEC_FLAG_EXPLAIN_ONLY, NULL);
	inner_query_end(run);
	return planned->relationOids;
}
