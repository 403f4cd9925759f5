/*
 * decide.c
 *	  Turns verdicts into migrations, and into the rows of weir.decisions.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "tuning/simulation/decide.h"

void
decision_apply(const Subject *subject, Verdict verdict)
{
	if (verdict.chosen > 0)
		subject_migrate(subject,
						((Candidate *) list_nth(verdict.candidates, verdict.chosen))->plan);
}

static void
set_text(char *field, const char *text)
{
	strlcpy(field, text, pg_mbcliplen(text, (int) strlen(text), REASON_BYTES - 1) + 1);
}

static void
note_tuned(const Subject *subject, Cause cause, Outcome outcome)
{
	TuningRecord record = tuning_record_get(subject->identity);

	record.tuned = GetCurrentTimestamp();
	record.times_kept =
		cause == CAUSE_DRIFT && outcome != OUTCOME_MIGRATED ? record.times_kept + 1 : 0;
	tuning_record_set(record);
}

List *
decision_record(const Subject *subject, Cause cause, Verdict verdict, const ErrorData *error)
{
	List *candidates = verdict.candidates == NIL && error != NULL ?
						   list_make1(candidate_make(subject->declaration.plan)) :
						   verdict.candidates;
	const Candidate *running = candidates ? linitial(candidates) : NULL;
	DecisionRow common = {.dbid = MyDatabaseId,
						  .owner = subject->declaration.owner,
						  .time = GetCurrentTimestamp(),
						  .cause = cause};
	List *rows = NIL;
	ListCell *cell;

	common.outcome = error != NULL || (running != NULL && running->rows_per_second == 0) ?
						 OUTCOME_FAILED :
					 verdict.chosen > 0 ? OUTCOME_MIGRATED :
										  OUTCOME_KEPT;
	common.result = subject->result;
	set_text(common.name, subject->declaration.name);
	foreach(cell, candidates)
	{
		const Candidate *candidate = lfirst(cell);
		DecisionRow *row = memcpy(palloc(sizeof(DecisionRow)), &common, sizeof(DecisionRow));
		const ErrorData *own;

		row->candidate = foreach_current_index(cell) + 1;
		row->is_chosen = foreach_current_index(cell) == verdict.chosen;
		row->rows_per_second = candidate->rows_per_second;
		row->speedup = running->rows_per_second > 0 ?
						   candidate->rows_per_second / running->rows_per_second :
						   0;
		row->memory_bytes = candidate->memory_bytes;
		set_text(row->plan, candidate->plan);
		own = row->is_chosen && error != NULL ? error : candidate->error;
		set_text(row->error, own ? own->message : "");
		rows = lappend(rows, row);
		if (row->is_chosen && row->outcome == OUTCOME_MIGRATED)
			ereport(
				LOG,
				errmsg(
					"weir migrates \"%s\" to the plan \"%s\", which was %.1f times as fast in simulation",
					row->name, row->plan, row->speedup));
	}
	if (rows != NIL)
		decision_add(rows);
	note_tuned(subject, cause, common.outcome);
	return rows;
}
