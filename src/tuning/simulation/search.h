/*
 * search.h
 *	  The two questions put to the secondary system: which plan is fastest, and
 *	  whether the running one would keep up.  Both keep within weir.tuning_budget.
 */
#ifndef WEIR_SEARCH_H
#define WEIR_SEARCH_H

#include "tuning/simulation/trial.h"

typedef struct Verdict
{
	List *candidates; /* the running plan first */
	int chosen;		  /* another only for a clear gain */
} Verdict;

typedef struct Forecast
{
	double seconds; /* that were simulated, which the budget may have cut short */
	int64 rows;
	double load; /* the fraction of the time that its busiest worker would work */
	int64 memory_bytes;
	int64 state_rows;
	int workers;
	bool is_out_of_memory;
	char *limit; /* that ended it early, or NULL */
} Forecast;

/* Unless "is_requested", it has no candidates if the plan has no alternatives. */
extern Verdict search_plans(const Subject *subject, bool is_requested);

/* forecast.c */
extern Forecast forecast_load(const Subject *subject, double rate_factor, double seconds);

/* remote.c.  The same on weir.tuning_server, if that is set, and else here. */
extern Verdict secondary_search(const Subject *subject, bool is_requested);
extern Forecast secondary_forecast(const Subject *subject, double rate_factor, double seconds);

/* That server's side */
extern char *secondary_answer(const char *question);

#endif
