/*
 * explain.c
 *	  Finds and describes the plan of a statement or a query, for weir.explain and others.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "api/api.h"
#include "api/tuning/tuning_api.h"
#include "api/view_row.h"
#include "catalog/confine.h"
#include "catalog/declaration.h"
#include "catalog/privileges.h"
#include "catalog/settings.h"
#include "continuous/planning/definition.h"
#include "continuous/planning/plan.h"
#include "continuous/planning/planner.h"
#include "plan/upkeep/statement_planner.h"
#include "stream/stream_am.h"

typedef struct Explanation
{
	const ContinuousQuery *query;
	char *text;
} Explanation;

const StatementBuild *
build_in_memory(const Declaration *declaration)
{
	const StatementVersion *version = NULL;
	StatementEntry entry;

	if (!statement_inspect(declaration->name, &entry, (const void **) &version) ||
		version == NULL || entry.fingerprint != declaration_fingerprint(declaration))
		return NULL;
	return version->build;
}

bool
may_read_statement(const StatementEntry *entry, int sources)
{
	ListCell *cell;

	if (may_read_everything())
		return true;
	foreach(cell, statements_with_shape(entry->shape))
	{
		const StatementRef *ref = lfirst(cell);
		const PublishedPattern *pattern =
			ref->serial == entry->serial ?
				published_pin(&statement_entry(ref->number)->pattern, CurrentMemoryContext) :
				NULL;

		if (pattern != NULL && pattern->serial == entry->serial)
			return may_read_sources(stringToNode(pattern->query), sources);
	}
	return false;
}

/* The plan in memory, or else the one that would be built now */
static const char *
describe_declaration(const Declaration *declaration)
{
	const StatementBuild *build = build_in_memory(declaration);
	Pattern *pattern;

	if (build != NULL)
		return build->description;
	if (!has_privs_of_role(GetUserId(), declaration->owner))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("statement \"%s\" has no plan in memory", declaration->name),
				errhint("Only its owner can have it planned now."));
	pattern = pattern_of_declaration(declaration_analyze(declaration));
	return program_describe(plan_statement(pattern, choices_parse(declaration->plan), false),
							pattern_parameter_labels(pattern));
}

/* NULL if no query has a result of that name that the role may see */
static const ContinuousQuery *
query_named(const char *name)
{
	List *parts;
	Oid relid = SplitIdentifierString(pstrdup(name), '.', &parts) && list_length(parts) >= 1 &&
						list_length(parts) <= 2 ?
					RangeVarGetRelid(
						makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name))),
						AccessShareLock, true) :
					InvalidOid;
	const ContinuousQuery *query = query_of_result(relid);

	return query != NULL && may_see_declaration(query->owner) ? query : NULL;
}

/* Planning runs the functions that the definition calls with constants. */
static char *
describe_as_owner(const ContinuousQuery *query)
{
	Caller caller = act_as_query_owner(query);
	QueryPlan *plan =
		plan_continuous(definition_analyze(query->definition, query->owner), &query->options,
						choices_parse(query->options.plan), relation_is_stream(query->result));

	return_to_caller(caller);
	return query_plan_describe(plan);
}

static void
describe_silently(void *arg)
{
	Explanation *explanation = arg;

	set_locally("client_min_messages", "error");
	explanation->text = describe_as_owner(explanation->query);
}

/*
 * A plan's text has no values of rows.  But an error or a notice from the owner's functions may
 * quote some, so other roles are not shown those.
 */
char *
query_explain(const ContinuousQuery *query)
{
	Explanation explanation = {.query = query};
	const ErrorData *error;

	if (has_privs_of_role(GetUserId(), query->owner) ||
		may_read_sources_of_view(query->definition, SOURCE_FUNCTIONS))
		return describe_as_owner(query);
	if ((error = attempt_and_undo(describe_silently, &explanation)) != NULL)
		ereport(ERROR, errcode(error->sqlerrcode),
				errmsg("could not plan continuous query \"%s\"", get_rel_name(query->result)),
				errhint("Its owner can see the error, which may quote rows."));
	return explanation.text;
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
