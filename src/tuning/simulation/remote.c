/*
 * remote.c
 *	  Puts a search or a forecast to another server, and answers one there.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "catalog/confine.h"
#include "catalog/label.h"
#include "catalog/settings.h"
#include "tuning/simulation/connection.h"
#include "tuning/simulation/search.h"
#include "tuning/simulation/wire.h"

/* That server may be busy, so it gets this many times the budget by the clock. */
#define PATIENCE 10
#define CONNECTING_MS 10000

static List *
ask(List *question)
{
	wire_put(&question, "budget", psprintf("%d", weir_tuning_budget_ms));
	return label_parse(ask_tuning_server(label_format(question),
										 (long) weir_tuning_budget_ms * PATIENCE + CONNECTING_MS));
}

static List *
verdict_to_fields(Verdict verdict)
{
	List *fields = NIL;
	ListCell *cell;

	wire_put_number(&fields, "chosen", verdict.chosen);
	foreach(cell, verdict.candidates)
	{
		const Candidate *candidate = lfirst(cell);

		wire_put(&fields, "plan", candidate->plan);
		wire_put_number(&fields, "rows_per_second", candidate->rows_per_second);
		wire_put_number(&fields, "memory_bytes", (double) candidate->memory_bytes);
		wire_put(&fields, "error", candidate->error ? candidate->error->message : "");
	}
	return fields;
}

Verdict
secondary_search(const Subject *subject, bool is_requested)
{
	Verdict verdict = {0};
	List *fields;

	if (weir_tuning_server[0] == '\0')
		return search_plans(subject, is_requested);
	fields = subject_to_fields(subject);
	wire_put_number(&fields, "is_requested", is_requested);
	fields = ask(fields);
	for (int i = 0; i < wire_length(fields, "plan"); i++)
	{
		Candidate *candidate =
			candidate_make(choices_name(choices_parse(wire_get(fields, "plan", i))));

		candidate->rows_per_second = wire_get_number(fields, "rows_per_second", i);
		candidate->memory_bytes = (int64) wire_get_number(fields, "memory_bytes", i);
		if (wire_get(fields, "error", i)[0] != '\0')
		{
			candidate->error = palloc0(sizeof(ErrorData));
			candidate->error->message = wire_get(fields, "error", i);
		}
		verdict.chosen = wire_get_number(fields, "chosen", 0) == i ? i : verdict.chosen;
		verdict.candidates = lappend(verdict.candidates, candidate);
	}
	return verdict;
}

static List *
forecast_to_fields(Forecast forecast)
{
	List *fields = NIL;

	wire_put_number(&fields, "seconds", forecast.seconds);
	wire_put_number(&fields, "rows", (double) forecast.rows);
	wire_put_number(&fields, "load", forecast.load);
	wire_put_number(&fields, "memory_bytes", (double) forecast.memory_bytes);
	wire_put_number(&fields, "state_rows", (double) forecast.state_rows);
	wire_put_number(&fields, "workers", forecast.workers);
	wire_put_number(&fields, "is_out_of_memory", forecast.is_out_of_memory);
	if (forecast.limit != NULL)
		wire_put(&fields, "limit", forecast.limit);
	return fields;
}

Forecast
secondary_forecast(const Subject *subject, double rate_factor, double seconds)
{
	List *fields;

	if (weir_tuning_server[0] == '\0')
		return forecast_load(subject, rate_factor, seconds);
	fields = subject_to_fields(subject);
	wire_put_number(&fields, "rate_factor", rate_factor);
	wire_put_number(&fields, "seconds", seconds);
	fields = ask(fields);
	return (Forecast){wire_get_number(fields, "seconds", 0),
					  (int64) wire_get_number(fields, "rows", 0),
					  wire_get_number(fields, "load", 0),
					  (int64) wire_get_number(fields, "memory_bytes", 0),
					  (int64) wire_get_number(fields, "state_rows", 0),
					  (int) wire_get_number(fields, "workers", 0),
					  wire_get_number(fields, "is_out_of_memory", 0) != 0,
					  wire_length(fields, "limit") > 0 ? wire_get(fields, "limit", 0) : NULL};
}

char *
secondary_answer(const char *question)
{
	const List *fields = label_parse(question);
	const Subject *subject = subject_from_fields(fields);
	int level = NewGUCNestLevel();
	List *answer;

	set_locally("weir.tuning_budget", wire_get(fields, "budget", 0));
	if (wire_length(fields, "seconds") > 0)
		answer =
			forecast_to_fields(forecast_load(subject, wire_get_number(fields, "rate_factor", 0),
											 wire_get_number(fields, "seconds", 0)));
	else
		answer = verdict_to_fields(
			search_plans(subject, wire_get_number(fields, "is_requested", 0) != 0));
	AtEOXact_GUC(false, level);
	return label_format(answer);
}
