/*
 * tuner.c
 *	  A database's tuner: makes one decision, for the plan that has waited longest
 *	  since it was declared or its input drifted, and exits.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "tuning/models/drift.h"
#include "tuning/simulation/decide.h"
#include "workers/worker.h"

#define NICENESS 10
#define LEAST_SAMPLED_ROWS 512

/*
 * Each time that a search after drift finds no better plan, the wait doubles, at most this many
 * times.
 */
#define MAX_DOUBLINGS 6

/* A migration must be able to wait for the end of the query's step. */
#define MIGRATION_LOCK_TIMEOUT "3s"

typedef struct Tuning
{
	List *declarations;
	List *anchors;
	int next; /* an index into the two lists, taken as one */

	Subject *subject;
	Cause cause;
	TimestampTz last_tuned;
	TimestampTz due; /* when another plan needs a decision */
	Verdict verdict;
} Tuning;

static void
list_plans(void *arg)
{
	Tuning *tuning = arg;
	ListCell *cell;

	MemoryContextSwitchTo(TopMemoryContext);
	if (!declarations_installed())
		return;
	tuning->declarations = declarations_read();
	foreach(cell, continuous_queries())
		tuning->anchors = lappend_oid(tuning->anchors, ((ContinuousQuery *) lfirst(cell))->anchor);
}

static Subject *
next_subject(const Tuning *tuning)
{
	int ndeclarations = list_length(tuning->declarations);
	const ContinuousQuery *query;

	if (tuning->next < ndeclarations)
		return subject_of_statement(list_nth(tuning->declarations, tuning->next));
	query = query_of_anchor(list_nth_oid(tuning->anchors, tuning->next - ndeclarations));
	return query != NULL && query->is_restored && !query->options.is_paused ?
			   subject_of_query(query) :
			   NULL;
}

/* When the plan needs a decision, or 0 */
static TimestampTz
decision_due(const Subject *subject, TuningRecord record)
{
	TimestampTz drifted = 0;
	int nrows = 0;
	bool is_full = false; /* as wide rows make it with few */
	ListCell *cell;

	foreach(cell, subject->samples)
	{
		const Sample *sample = lfirst(cell);

		drifted = Max(drifted, source_follow_drift(sample));
		nrows += sample->nrows;
		is_full |= sample->shared->segments[SAMPLE_SEGMENTS - 1].rows > 0;
	}
	if ((nrows < LEAST_SAMPLED_ROWS && !is_full) ||
		choices_parse(subject->declaration.plan)->is_pinned ||
		(record.tuned != 0 && drifted <= record.tuned))
		return 0;
	return TimestampTzPlusMilliseconds(record.tuned,
									   (int64) weir_tuning_interval_ms *
										   ((1 << Min(record.times_kept, MAX_DOUBLINGS)) - 1)) +
		   1;
}

static void
consider_next(void *arg)
{
	Tuning *tuning = arg;
	Subject *subject = next_subject(tuning);
	TuningRecord record;
	TimestampTz due;

	if (subject == NULL || !subject_is_modelled(subject))
		return;
	record = tuning_record_get(subject->identity);
	if ((due = decision_due(subject, record)) == 0)
		return;
	if (due > GetCurrentTimestamp() || tuning->subject != NULL)
		tuning->due = earlier_due(tuning->due, due);
	if (due > GetCurrentTimestamp() ||
		(tuning->subject != NULL && tuning->last_tuned <= record.tuned))
		return;
	MemoryContextSwitchTo(TopMemoryContext);
	subject = next_subject(tuning);
	tuning->subject = subject != NULL && subject_is_modelled(subject) ? subject : NULL;
	tuning->cause = record.tuned == 0 ? CAUSE_DECLARATION : CAUSE_DRIFT;
	tuning->last_tuned = record.tuned;
}

static void
search(void *arg)
{
	Tuning *tuning = arg;

	pgstat_report_activity(STATE_RUNNING, psprintf("tuning %s", tuning->subject->declaration.name));
	MemoryContextSwitchTo(TopMemoryContext);
	tuning->verdict = secondary_search(tuning->subject, false);
}

static void
migrate(void *arg)
{
	const Tuning *tuning = arg;

	SetConfigOption("lock_timeout", MIGRATION_LOCK_TIMEOUT, PGC_SUSET, PGC_S_OVERRIDE);
	decision_apply(tuning->subject, tuning->verdict);
}

static bool
was_held_up(const Tuning *tuning, const ErrorData *error)
{
	if (error == NULL && tuning->verdict.candidates != NIL)
		error = ((Candidate *) linitial(tuning->verdict.candidates))->error;
	return error != NULL && worker_error_passes(error);
}

/* The server's tuners take turns, and together use one budget in each interval. */
static void
decide(Tuning *tuning)
{
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz busy_until = tuning_claim(TimestampTzPlusMilliseconds(
		start, (int64) weir_tuning_budget_ms + weir_tuning_interval_ms));
	ErrorData *error;

	if (busy_until != 0)
	{
		tuning->due = Min(busy_until, TimestampTzPlusMilliseconds(start, weir_tuning_interval_ms));
		return;
	}
	if ((error = worker_attempt(search, tuning)) == NULL)
		error = worker_attempt(migrate, tuning);
	if (was_held_up(tuning, error))
		tuning->due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), weir_tuning_interval_ms);
	else
		(void) decision_record(tuning->subject, tuning->cause, tuning->verdict, error);
	tuning_rest(start + (int64) (processor_us() * weir_tuning_interval_ms / weir_tuning_budget_ms));
}

void
weir_tuner_main(Datum arg)
{
	const WorkerSlot *slot = worker_attach(arg);
	Assignment pass = duty_take(ROLE_TUNER);
	Tuning tuning = {0};

	(void) setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
	trials_must_end = &slot->dismissed;
	MemoryContextSwitchTo(TopMemoryContext);
	if (weir_tuning_interval_ms > 0)
		(void) worker_attempt(list_plans, &tuning);
	for (; tuning.next < list_length(tuning.declarations) + list_length(tuning.anchors) &&
		   !slot->dismissed;
		 tuning.next++)
		(void) worker_attempt(consider_next, &tuning);
	if (tuning.subject != NULL && !slot->dismissed)
		decide(&tuning);
	duty_report(ROLE_TUNER, pass.serial, 0, tuning.due);
	proc_exit(0);
}
