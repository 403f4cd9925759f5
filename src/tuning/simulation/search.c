/*
 * search.c
 *	  Goes through the groups of rules in turn, tries each alternative to the best
 *	  plan so far, and keeps it if it is faster.  The last of those must then beat
 *	  the running plan clearly, on new input, several times over.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/value.h"
#include "utils/float.h"
#include "utils/timestamp.h"
#include "utils/memutils.h"

#include "catalog/settings.h"
#include "shmem/arena.h"
#include "tuning/simulation/search.h"

#define MAX_CANDIDATES 32

/*
 * Fractions of the budget: the least for a trial of the running plan, the most for any one
 * candidate, and the most for all candidates
 */
#define TRIAL_FRACTION (1.0 / 100)
#define CANDIDATE_FRACTION (1.0 / 3)
#define SEARCH_FRACTION (2.0 / 3)

/*
 * The fraction that is reserved for confirming a gain, since a gain that is not confirmed is lost
 */
#define CONFIRMATION_FRACTION (1.0 / 6)

#define FIRST_ROWS 16
#define MAX_ROWS_TRIED (1 << 20)

/* A short trial is repeated, and the fastest counts. */
#define MAX_REPEATS 3

#define NOTABLE_GAIN 1.07
#define CLEAR_GAIN 1.25
#define CONFIRMATIONS 3

/* A trial ends once it has cost this many times what its rival's did. */
#define HOPELESS_FACTOR 2
#define LEAST_ALLOWED_US 50000

typedef struct Search
{
	Trial trial;
	double budget_us;
	double start_us;
	double reserved_us;
	List *candidates;
	List *names; /* of String: all that were planned */
	Candidate *best;
	double best_trial_us; /* all that one of its trials takes, making up the input included */
} Search;

static double
allowance(const Search *search)
{
	return Min(search->budget_us * CANDIDATE_FRACTION,
			   search->start_us + search->budget_us - search->reserved_us - processor_us());
}

/* Returns its rows a second, or 0 after an error. */
static double
measure(Search *search, Candidate *candidate, double rival)
{
	Trial *trial = &search->trial;
	double spent_us = 0;
	double fastest = 0;
	double allowed_us = rival > 0 && trial->subject->is_query ?
							search->best_trial_us * HOPELESS_FACTOR * 2 + LEAST_ALLOWED_US :
							get_float8_infinity();

	trial->candidate = candidate;
	trial->max_cost_us = rival > 0 ?
							 HOPELESS_FACTOR * (double) trial->max_rows / rival * USECS_PER_SEC :
							 get_float8_infinity();
	for (int i = 0; i < MAX_REPEATS && spent_us < search->budget_us * TRIAL_FRACTION / 2; i++)
	{
		if ((candidate->error = trial_run(trial, Min(allowance(search), allowed_us))) != NULL)
			return 0;
		fastest = Max(fastest, (double) trial->rows / Max(trial->cost_us, 1) * USECS_PER_SEC);
		spent_us += trial->cost_us;
	}
	candidate->memory_bytes = trial->memory_bytes;
	return fastest;
}

static Candidate *
plan_candidate(Search *search, const char *plan)
{
	Candidate *candidate = search->trial.candidate = candidate_make(plan);

	search->names = lappend(search->names, makeString(candidate->plan));
	candidate->error = trial_plan(&search->trial, allowance(search));
	return candidate;
}

/* Returns NULL if the plan turns out to be the same as an earlier candidate's. */
static Candidate *
add_candidate(Search *search, const char *plan)
{
	Candidate *candidate = plan_candidate(search, plan);
	ListCell *cell;

	foreach(cell, candidate->error ? NIL : search->candidates)
	{
		if (((Candidate *) lfirst(cell))->identity == candidate->identity)
			return NULL;
	}
	search->candidates = lappend(search->candidates, candidate);
	return candidate;
}

/* Finds how much input takes the best plan long enough to be measured. */
static void
calibrate(Search *search)
{
	Trial *trial = &search->trial;
	Candidate *best = trial->candidate = search->best;
	double wanted_us = search->budget_us * TRIAL_FRACTION;

	for (trial->max_cost_us = get_float8_infinity();;)
	{
		double start_us = processor_us();

		best->error = trial_run(trial, allowance(search));
		search->best_trial_us = Max(search->best_trial_us, processor_us() - start_us);

		/* A made-up value may be one that the plan fails on. */
		if (best->error != NULL && !trial->replays &&
			ERRCODE_TO_CATEGORY(best->error->sqlerrcode) != ERRCODE_INSUFFICIENT_RESOURCES)
			trial->replays = true;
		else if (best->error != NULL || trial->cost_us >= wanted_us ||
				 trial->max_rows >= MAX_ROWS_TRIED)
			break;
		else
			trial->max_rows *= trial->cost_us * 16 < wanted_us ? 4 : 2;
	}
	if (best->error != NULL)
		return;
	best->memory_bytes = trial->memory_bytes;
	best->rows_per_second = (double) trial->rows / Max(trial->cost_us, 1) * USECS_PER_SEC;
}

/*
 * Runs the candidate and its rival in turn on new input, and returns the candidate's smallest gain.
 */
static double
least_gain(Search *search, Candidate *candidate, Candidate *rival, int times)
{
	uint64 seed = search->trial.seed;
	double least = get_float8_infinity();

	for (int i = 0; i < times && least > 1; i++)
	{
		double theirs;

		search->trial.seed++;
		theirs = measure(search, rival, 0);
		least = theirs > 0 ? fmin(least, measure(search, candidate, theirs) / theirs) : 0;
	}
	search->trial.seed = seed;
	return least;
}

static void
try_plan(Search *search, const char *plan)
{
	Candidate *candidate = add_candidate(search, plan);
	Candidate *loser = candidate;

	if (candidate == NULL || candidate->error != NULL)
		return;
	candidate->rows_per_second = measure(search, candidate, search->best->rows_per_second);

	/* Its synopses are built beside those that serve meanwhile. */
	if (candidate->rows_per_second >= search->best->rows_per_second * NOTABLE_GAIN &&
		(search->trial.subject->is_query || (Size) candidate->memory_bytes <= arena_free_bytes()) &&
		least_gain(search, candidate, search->best, 1) >= NOTABLE_GAIN)
	{
		loser = search->best;
		search->best = candidate;
		if (candidate->rows_per_second > loser->rows_per_second * HOPELESS_FACTOR)
			calibrate(search);
	}
	if (loser != linitial(search->candidates))
		MemoryContextReset(loser->context);
}

static const char *
next_plan(const Search *search, RuleGroup group)
{
	ListCell *cell;

	if (list_length(search->candidates) == MAX_CANDIDATES || search->best->error != NULL ||
		processor_us() > search->start_us + search->budget_us * SEARCH_FRACTION)
		return NULL;
	foreach(cell, search->best->neighbours[group])
	{
		if (!list_member(search->names, lfirst(cell)))
			return strVal(lfirst(cell));
	}
	return NULL;
}

/*
 * With one processor it does not matter how a plan is split.  Nor does the size of steps in a trial
 * that has only one step.
 */
static bool
group_matters(const Search *search, RuleGroup group)
{
	const Candidate *running = linitial(search->candidates);

	if (group == RULES_BATCH)
		return search->trial.max_rows > MAX_ROWS_TRIED / 16;
	return group < RULES_KEY || running->can_split || group == RULES_WORKERS ||
		   search->best->can_split;
}

static void
climb(Search *search)
{
	for (const Candidate *before = NULL; before != search->best;)
	{
		before = search->best;
		for (int group = 0; group < RULE_GROUPS; group++)
		{
			const char *plan;

			while (group_matters(search, group) && (plan = next_plan(search, group)) != NULL)
				try_plan(search, plan);
		}
	}
}

/*
 * Is there any other plan to try?  Planning tells that, which saves a statement the cost of a
 * build.
 */
static bool
has_alternatives(const Search *search)
{
	Search planning = *search;
	ListCell *cell;

	planning.candidates = list_copy(search->candidates);
	planning.names = NIL;
	for (int group = 0; group < RULE_GROUPS; group++)
	{
		foreach(cell, search->best->neighbours[group])
		{
			if (add_candidate(&planning, strVal(lfirst(cell))) != NULL)
				return true;
		}
	}
	return false;
}

Verdict
search_plans(const Subject *subject, bool is_requested)
{
	Search search = {.trial = {.subject = subject,
							   .max_rows = FIRST_ROWS,
							   .rate_factor = 1,
							   .seed = 1,
							   .splits = true},
					 .budget_us = weir_tuning_budget_ms * 1000.0,
					 .start_us = processor_us()};
	Candidate *running = search.best = plan_candidate(&search, subject->declaration.plan);
	Verdict verdict = {0};
	int64 rows_for_running;

	search.candidates = list_make1(running);
	if (running->error == NULL && !is_requested && !has_alternatives(&search))
		return verdict;
	if (running->error == NULL)
		calibrate(&search);
	rows_for_running = search.trial.max_rows;
	search.reserved_us = search.budget_us * CONFIRMATION_FRACTION;
	climb(&search);
	search.reserved_us = 0;
	search.trial.max_rows = rows_for_running;
	if (search.best != running &&
		least_gain(&search, search.best, running, CONFIRMATIONS) >= CLEAR_GAIN)
	{
		while (list_nth(search.candidates, verdict.chosen) != search.best)
			verdict.chosen++;
	}
	MemoryContextReset(search.best->context);
	MemoryContextReset(running->context);
	verdict.candidates = search.candidates;
	return verdict;
}
