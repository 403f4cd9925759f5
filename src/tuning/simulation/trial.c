/*
 * trial.c
 *	  What trials of statements and of queries have in common.
 */
#include "postgres.h"

#include "nodes/value.h"
#include "utils/memutils.h"

#include "tuning/simulation/confine.h"
#include "tuning/simulation/trial.h"

Candidate *
candidate_make(const char *plan)
{
	Candidate *candidate = palloc0(sizeof(Candidate));

	candidate->plan = pstrdup(plan);
	candidate->context =
		AllocSetContextCreate(CurrentMemoryContext, "weir candidate", ALLOCSET_DEFAULT_SIZES);
	return candidate;
}

void
candidate_add_neighbour(Candidate *candidate, RuleGroup group, const char *plan)
{
	MemoryContext previous = MemoryContextSwitchTo(GetMemoryChunkContext(candidate));

	if (strlen(plan) <= MAX_PLAN_NAME)
		candidate->neighbours[group] =
			list_append_unique(candidate->neighbours[group], makeString(pstrdup(plan)));
	MemoryContextSwitchTo(previous);
}

void
candidate_note_offers(Candidate *candidate, const Choices *choices)
{
	ListCell *offer;
	ListCell *name;

	foreach(offer, choices->offers)
	{
		foreach(name, choices_alternatives(choices, lfirst(offer)))
			candidate_add_neighbour(candidate, ((Choice *) lfirst(offer))->group, lfirst(name));
	}
}

ErrorData *
trial_plan(Trial *trial, double allowed_us)
{
	return run_confined(trial->subject->declaration.owner,
						trial->subject->is_query ? plan_query_trial : plan_statement_trial, trial,
						allowed_us);
}

ErrorData *
trial_run(Trial *trial, double allowed_us)
{
	trial->rows = trial->memory_bytes = trial->state_rows = 0;
	trial->seconds = trial->cost_us = 0;
	trial->workers = 1;
	return run_confined(trial->subject->declaration.owner,
						trial->subject->is_query ? run_query_trial : run_statement_trial, trial,
						allowed_us);
}
