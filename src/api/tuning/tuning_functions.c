/*
 * tuning_functions.c
 *	  weir.optimize, weir.simulate, weir.candidates and weir.migrate.
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/tuning/tuning_api.h"
#include "api/view_row.h"
#include "catalog/settings.h"
#include "catalog/stream_options.h"
#include "tuning/simulation/decide.h"

#define MAX_RATE 1e9
#define LONGEST_SIMULATION_US (366 * USECS_PER_DAY)

static Subject *
owned_subject(FunctionCallInfo fcinfo, NamedPlan *plan)
{
	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));

	*plan = find_named_plan(name);
	if (!has_privs_of_role(GetUserId(), plan->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of \"%s\"", name),
				errhint("Its plans are run with its owner's privileges."));
	return plan->query ? subject_of_query(plan->query) : subject_of_statement(plan->declaration);
}

static void
require_models(const Subject *subject)
{
	if (!subject_is_modelled(subject))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("there is no model of the input of \"%s\" yet", subject->declaration.name),
			errhint(
				"It needs some requests, or rows in each stream. The view weir.models shows what there is."));
}

/* Through lock_query(), so that weir.sync knows that this transaction holds the query up */
static void
prepare_migration(const NamedPlan *plan, const char *command)
{
	PreventCommandIfReadOnly(command);
	if (plan->query != NULL)
		(void) lock_query(plan->query->result, command);
}

WEIR_FUNCTION(weir_optimize);
Datum
weir_optimize(PG_FUNCTION_ARGS)
{
	NamedPlan plan;
	const Subject *subject = owned_subject(fcinfo, &plan);
	Verdict verdict;

	PreventCommandIfReadOnly("weir.optimize()");
	require_models(subject);
	verdict = secondary_search(subject, true);
	if (verdict.chosen > 0)
		prepare_migration(&plan, "weir.optimize()");
	decision_apply(subject, verdict);
	InitMaterializedSRF(fcinfo, 0);
	add_decision_rows(fcinfo, decision_record(subject, CAUSE_REQUEST, verdict, NULL));
	return (Datum) 0;
}

/* Raises the error, if the plan cannot be made */
static const Candidate *
planned_candidate(const Subject *subject, const char *plan)
{
	Trial trial = {.subject = subject, .candidate = candidate_make(plan)};
	ErrorData *error = trial_plan(&trial, weir_tuning_budget_ms * 1000.0);

	if (error != NULL)
		ReThrowError(error);
	return trial.candidate;
}

WEIR_FUNCTION(weir_migrate);
Datum
weir_migrate(PG_FUNCTION_ARGS)
{
	NamedPlan plan;
	const Subject *subject = owned_subject(fcinfo, &plan);
	Choices *choices = choices_parse(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	const Candidate *candidate;

	choices->is_pinned = PG_GETARG_BOOL(2);
	candidate = planned_candidate(subject, choices_name(choices));
	prepare_migration(&plan, "weir.migrate()");
	subject_migrate(subject, candidate->plan);
	PG_RETURN_VOID();
}

WEIR_FUNCTION(weir_candidates);
Datum
weir_candidates(PG_FUNCTION_ARGS)
{
	NamedPlan plan;
	const Subject *subject = owned_subject(fcinfo, &plan);
	const Candidate *running = planned_candidate(subject, subject->declaration.plan);
	List *seen = list_make1(unconstify(Candidate *, running));
	ListCell *name;
	ListCell *cell;

	for (int group = 0; group < RULE_GROUPS; group++)
	{
		foreach(name, running->neighbours[group])
		{
			const Candidate *candidate = planned_candidate(subject, strVal(lfirst(name)));
			bool is_new = true;

			foreach(cell, seen)
				is_new &= ((Candidate *) lfirst(cell))->identity != candidate->identity;
			seen = is_new ? lappend(seen, unconstify(Candidate *, candidate)) : seen;
		}
	}
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	foreach(cell, seen)
	{
		ViewRow row = {0};

		put_text(&row, ((Candidate *) lfirst(cell))->plan);
		add_result_row(fcinfo, row.values, row.nulls);
	}
	return (Datum) 0;
}

static double
rate_factor(FunctionCallInfo fcinfo, const Subject *subject)
{
	double factor =
		PG_ARGISNULL(3) ? PG_GETARG_FLOAT8(1) : PG_GETARG_FLOAT8(3) / subject_rate(subject);

	if (!(factor > 0) || factor * subject_rate(subject) > MAX_RATE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot simulate that rate"),
				errhint("Give a positive one of at most %.0f rows a second. Today's is %g.",
						MAX_RATE, subject_rate(subject)));
	return factor;
}

WEIR_FUNCTION(weir_simulate);
Datum
weir_simulate(PG_FUNCTION_ARGS)
{
	NamedPlan plan;
	const Subject *subject;
	Forecast forecast;
	double factor;
	int64 duration;
	ViewRow row = {0};

	require_arguments(fcinfo, 3, "the name, the rate and the duration");
	subject = owned_subject(fcinfo, &plan);
	require_models(subject);
	factor = rate_factor(fcinfo, subject);
	if ((duration = interval_microseconds(PG_GETARG_DATUM(2))) <= 0 ||
		duration > LONGEST_SIMULATION_US)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot simulate that duration"),
				errhint("Give a positive one of at most a year."));
	forecast = secondary_forecast(subject, factor, (double) duration / USECS_PER_SEC);

	put(&row, BoolGetDatum(forecast.load < 1 && !forecast.is_out_of_memory), true);
	put_number(&row, factor * subject_rate(subject), true);
	put_number(&row, forecast.load, true);
	put(&row, Int32GetDatum(forecast.workers), true);
	put_count(&row, forecast.memory_bytes);
	put(&row, Int64GetDatum(forecast.state_rows), subject->is_query);
	put_count(&row, forecast.rows);
	put_number(&row, forecast.seconds, true);
	put_text(&row, forecast.limit);
	InitMaterializedSRF(fcinfo, 0);
	add_result_row(fcinfo, row.values, row.nulls);
	return (Datum) 0;
}

/*
 * This runs whatever it is sent, as whichever role the message names, so only a superuser may call
 * it.
 */
WEIR_FUNCTION(weir_run_trials);
Datum
weir_run_trials(PG_FUNCTION_ARGS)
{
	require_preload();
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be superuser to run another server's simulations"),
				errhint("Name a superuser in weir.tuning_server."));
	PG_RETURN_TEXT_P(cstring_to_text(secondary_answer(text_to_cstring(PG_GETARG_TEXT_PP(0)))));
}
