/*
 * forecast.c
 *	  Simulates the running plan at another rate.
 */
#include "postgres.h"

#include "utils/float.h"
#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "catalog/time_limit.h"
#include "tuning/simulation/search.h"

/* The fraction of the budget after which a lone worker that has fallen behind gets assistants */
#define WHOLE_FRACTION 0.125

static bool
is_limit(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_CONFIGURATION_LIMIT_EXCEEDED || is_overrun(error);
}

static Forecast
run_within(Trial *trial, double allowed_us)
{
	double deadline = processor_us() + allowed_us;
	ErrorData *error = trial_run(trial, allowed_us);

	/* A made-up value may be one that the plan fails on. */
	if (error != NULL && !is_limit(error) && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
		!trial->replays)
	{
		trial->replays = true;
		error = trial_run(trial, deadline - processor_us());
	}
	if (error != NULL && (!is_limit(error) || trial->seconds == 0))
		ReThrowError(error);
	return (Forecast){Min(trial->seconds, trial->max_seconds),
					  trial->rows,
					  trial->cost_us / USECS_PER_SEC / trial->seconds,
					  trial->memory_bytes,
					  trial->state_rows,
					  trial->workers,
					  error != NULL && !is_overrun(error),
					  error ? error->message : NULL};
}

/* As in a real run, a query is split only if it falls behind. */
Forecast
forecast_load(const Subject *subject, double rate_factor, double seconds)
{
	double budget_us = weir_tuning_budget_ms * 1000.0;
	double deadline = processor_us() + budget_us;
	Trial trial = {.subject = subject,
				   .candidate = candidate_make(subject->declaration.plan),
				   .max_seconds = seconds,
				   .rate_factor = rate_factor,
				   .seed = 1,
				   .max_cost_us = get_float8_infinity()};
	ErrorData *error = trial_plan(&trial, budget_us);
	Forecast whole;

	if (error != NULL)
		ReThrowError(error);
	trial.patience_us = trial.candidate->can_split ? budget_us * WHOLE_FRACTION : 0;
	whole = run_within(&trial, deadline - processor_us());
	if (whole.load < 1 || whole.limit != NULL || !trial.candidate->can_split)
		return whole;
	trial.splits = true;
	trial.patience_us = 0;
	return run_within(&trial, deadline - processor_us());
}
