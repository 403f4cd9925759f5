/*
 * tuning_views.c
 *	  The functions behind weir.decisions and weir.plans.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "api/api.h"
#include "api/tuning/tuning_api.h"
#include "api/view_row.h"
#include "catalog/privileges.h"
#include "catalog/settings.h"
#include "engine/synopses/version.h"
#include "plan/lowering/choices.h"
#include "shmem/decisions.h"
#include "shmem/queries.h"

static char *
result_name(const ContinuousQuery *query)
{
	return query ?
			   DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(query->result))) :
			   NULL;
}

void
add_decision_rows(FunctionCallInfo fcinfo, const List *rows)
{
	static const char *const causes[] = {
		[CAUSE_REQUEST] = "request", [CAUSE_DECLARATION] = "declaration", [CAUSE_DRIFT] = "drift"};
	static const char *const outcomes[] = {
		[OUTCOME_KEPT] = "kept", [OUTCOME_MIGRATED] = "migrated", [OUTCOME_FAILED] = "failed"};
	ListCell *cell;

	foreach(cell, rows)
	{
		const DecisionRow *decision = lfirst(cell);
		const ContinuousQuery *query = query_of_result(decision->result);
		bool is_measured = decision->rows_per_second > 0;
		ViewRow row = {0};

		if (!may_see_declaration(decision->owner))
			continue;
		put_count(&row, decision->decision);
		put_text(&row, query ? result_name(query) : decision->name);
		put_time(&row, decision->time);
		put_text(&row, causes[decision->cause]);
		put_text(&row, outcomes[decision->outcome]);
		put(&row, Int32GetDatum(decision->candidate), true);
		put_text(&row, decision->plan);
		put(&row, BoolGetDatum(decision->candidate == 1), true);
		put(&row, BoolGetDatum(decision->is_chosen), true);
		put_number(&row, decision->rows_per_second, is_measured);
		put_number(&row, decision->speedup, is_measured);
		put(&row, Int64GetDatum(decision->memory_bytes), is_measured);

		/* The statement or query may have been replaced since, so what it read is not known. */
		put_text(&row,
				 shown_error(decision->error, has_privs_of_role(GetUserId(), decision->owner) ||
												  may_read_everything()));
		add_result_row(fcinfo, row.values, row.nulls);
	}
}

WEIR_FUNCTION(weir_decision_status);
Datum
weir_decision_status(PG_FUNCTION_ARGS)
{
	require_preload();
	InitMaterializedSRF(fcinfo, 0);
	add_decision_rows(fcinfo, decisions_read());
	return (Datum) 0;
}

static void
add_plan(FunctionCallInfo fcinfo, const char *name, const char *kind, const char *plan,
		 const char *shares_with)
{
	const char *pin = plan ? strstr(plan, " " PINNED_PLAN) : NULL;
	ViewRow row = {0};

	/* The plan's name is not parsed, so that one spoilt label cannot make the whole view fail. */
	put_text(&row, name);
	put_text(&row, kind);
	put_text(&row, pin							   ? pnstrdup(plan, pin - plan) :
				   plan != NULL && plan[0] != '\0' ? plan :
													 DEFAULT_PLAN);
	put(&row, BoolGetDatum(pin != NULL), true);
	put_text(&row, shares_with);
	add_result_row(fcinfo, row.values, row.nulls);
}

static void
add_statement_plan(FunctionCallInfo fcinfo, const Declaration *declaration)
{
	const StatementVersion *version = NULL;
	const StatementBuild *holder;
	StatementEntry entry;

	if (!statement_inspect(declaration->name, &entry, (const void **) &version) || version == NULL)
	{
		add_plan(fcinfo, declaration->name, "statement", declaration->plan, NULL);
		return;
	}
	holder = version->build->holder;
	add_plan(fcinfo, declaration->name, "statement", version->build->plan,
			 holder != version->build ? NameStr(holder->name) : NULL);
}

WEIR_FUNCTION(weir_plan_status);
Datum
weir_plan_status(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	require_preload();
	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, declarations_read())
	{
		if (may_see_declaration(((Declaration *) lfirst(cell))->owner))
			add_statement_plan(fcinfo, lfirst(cell));
	}
	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		if (may_see_declaration(query->owner))
			add_plan(fcinfo, result_name(query), "query", query->options.plan,
					 result_name(query_of_anchor(query_status_get(query->anchor).leader)));
	}
	return (Datum) 0;
}
