/*
 * trial.h
 *	  Runs one candidate plan on made-up input, and measures it.
 *
 * Nothing is written.  The cost of writing a query's result and log is added from
 * what its runner has measured.  Shares take turns in the one process, and a step
 * costs what the slowest of them does.
 */
#ifndef WEIR_TRIAL_H
#define WEIR_TRIAL_H

#include "datatype/timestamp.h"

#include "plan/lowering/choices.h"
#include "tuning/simulation/subject.h"

typedef struct Candidate
{
	char *plan;
	MemoryContext context; /* holds what is built for it; a child of its own */

	/* From planning */
	uint64 identity; /* plans with the same do the same */
	List *neighbours[RULE_GROUPS];
	bool can_split;
	struct StatementPlan *statement;

	/* From trials */
	double rows_per_second;
	int64 memory_bytes;
	ErrorData *error;
} Candidate;

typedef struct Trial
{
	const Subject *subject;
	Candidate *candidate;

	/* Its input: flat out for so many rows, or else in step with time for so many seconds */
	int64 max_rows;
	double max_seconds;
	double rate_factor;
	uint64 seed;
	bool replays; /* only the samples' own values */
	bool splits;
	double max_cost_us; /* past which it is not worth going on */
	double patience_us; /* likewise if it has fallen behind, unless this is 0 */

	/* These are kept up, so a trial that is cut short still tells something. */
	int64 rows;
	double seconds;
	double cost_us;
	int64 memory_bytes;
	int64 state_rows;
	int workers;
} Trial;

extern Candidate *candidate_make(const char *plan);

/* For the two kinds of subject */
extern void candidate_note_offers(Candidate *candidate, const Choices *choices);
extern void candidate_add_neighbour(Candidate *candidate, RuleGroup group, const char *plan);

/* What trial_plan() and trial_run() do for each kind of subject */
extern void plan_statement_trial(Trial *trial);
extern void run_statement_trial(Trial *trial);
extern void plan_query_trial(Trial *trial);
extern void run_query_trial(Trial *trial);

/*
 * These work as the subject's owner, leave no trace, and stop after so much processor time.  They
 * return NULL or the error, but pass a cancel on.  Planning comes first.
 */
extern ErrorData *trial_plan(Trial *trial, double allowed_us);
extern ErrorData *trial_run(Trial *trial, double allowed_us);

/* Makes the running trial end with ERRCODE_LOCK_NOT_AVAILABLE if DDL waits for one of these. */
extern void trial_holds(const List *relids);

/* If set, trials end likewise when it becomes true. */
extern const volatile bool *trials_must_end;

/* The processor time that this process has used */
extern double processor_us(void);

static inline bool
trial_goes_on(const Trial *trial)
{
	if (trial->patience_us > 0 &&
		trial->cost_us > Max(trial->patience_us, trial->seconds * USECS_PER_SEC))
		return false;
	return (trial->max_rows > 0 ? trial->rows < trial->max_rows :
								  trial->seconds < trial->max_seconds) &&
		   trial->cost_us < trial->max_cost_us;
}

#endif
