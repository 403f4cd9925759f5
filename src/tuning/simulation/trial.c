/*
 * trial.c
 *	  What trials of statements and of queries have in common.
 */
#include "postgres.h"

#include <time.h>

#include "nodes/value.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/confine.h"
#include "catalog/time_limit.h"
#include "storage/lock_waits.h"
#include "tuning/simulation/trial.h"

/* Work that waits, or gets no turn, may take this many times its allowance by the clock. */
#define ELAPSED_FACTOR 20
#define LEAST_ELAPSED_US (10.0 * USECS_PER_SEC)

const volatile bool *trials_must_end;

/* The trial that is running.  A signal handler reads this. */
static volatile struct
{
	void (*work)(Trial *trial);
	MemoryContext context;
	double allowed_us;
	double processor_limit;
	const List *relids;
	bool gave_way;
	TimeLimit limit;
} current;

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

double
processor_us(void)
{
	struct timespec used;

	(void) clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return (double) used.tv_sec * USECS_PER_SEC + (double) used.tv_nsec / 1000;
}

void
trial_holds(const List *relids)
{
	current.relids = relids;
}

/* In a signal handler */
static bool
trial_must_end(void)
{
	const List *relids = current.relids;
	ListCell *cell;

	current.gave_way |= trials_must_end != NULL && *trials_must_end;
	foreach(cell, relids)
		current.gave_way |= relation_is_awaited(lfirst_oid(cell), AccessExclusiveLock);
	return current.gave_way || processor_us() >= current.processor_limit;
}

/* A cancel that the time limit caused is not for the caller, so it becomes another error. */
static void
run_with_time_limit(void *arg)
{
	Trial *trial = arg;
	MemoryContext context = CurrentMemoryContext;
	int64 elapsed_us = (int64) Max(current.allowed_us * ELAPSED_FACTOR, LEAST_ELAPSED_US);

	restrict_to_role(trial->subject->declaration.owner);
	set_locally("weir.placement", "fused");
	set_locally("weir.require", "off");
	current.processor_limit = processor_us() + current.allowed_us;
	current.relids = NIL;
	current.gave_way = false;
	MemoryContextSwitchTo(current.context);
	time_limit_start(&current.limit, GetCurrentTimestamp() + elapsed_us, trial_must_end);
	PG_TRY();
	{
		current.work(trial);
	}
	PG_CATCH();
	{
		if (!time_limit_stop(&current.limit) || geterrcode() != ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		if (current.gave_way)
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("the simulation gave way to other work"));
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("the simulation used up its share of weir.tuning_budget"));
	}
	PG_END_TRY();
	(void) time_limit_stop(&current.limit);
}

static ErrorData *
run_confined(Trial *trial, void (*work)(Trial *trial), double allowed_us)
{
	ErrorData *error;

	if (current.limit.is_running)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("a simulation cannot start another"),
				errhint("Do not tune plans from a function that they call."));
	current.work = work;
	current.allowed_us = allowed_us;
	current.context =
		AllocSetContextCreate(CurrentMemoryContext, "weir simulation", ALLOCSET_DEFAULT_SIZES);
	error = attempt_and_undo(run_with_time_limit, trial);
	MemoryContextDelete(current.context);
	return error;
}

ErrorData *
trial_plan(Trial *trial, double allowed_us)
{
	return run_confined(trial, trial->subject->is_query ? plan_query_trial : plan_statement_trial,
						allowed_us);
}

ErrorData *
trial_run(Trial *trial, double allowed_us)
{
	trial->rows = trial->memory_bytes = trial->state_rows = 0;
	trial->seconds = trial->cost_us = 0;
	trial->workers = 1;
	return run_confined(trial, trial->subject->is_query ? run_query_trial : run_statement_trial,
						allowed_us);
}
