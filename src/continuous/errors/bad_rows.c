/*
 * bad_rows.c
 *	  Runs the searches for bad rows, and rejects what they find.
 */
#include "postgres.h"

#include "continuous/errors/bad_rows.h"
#include "continuous/errors/screen.h"
#include "continuous/errors/trial.h"

static int
compare_offsets(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

static void
reject_in_input(Input *input, int number, const List *rows, Relation rejects)
{
	FlowInput *step = input->step;
	int64 *rejected = MemoryContextAllocHuge(CurrentMemoryContext,
											 sizeof(int64) * (step->nrejected + list_length(rows)));
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir reject", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	ListCell *cell;

	if (step->nrejected > 0)
		memcpy(rejected, step->rejected, sizeof(int64) * step->nrejected);
	step->rejected = rejected;
	foreach(cell, rows)
	{
		const BadRow *row = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (row->input == number)
			input_reject_failed(input, row->offset, row->error, rejects);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	qsort(step->rejected, step->nrejected, sizeof(int64), compare_offsets);
}

static void
reject_found(Running *running, const List *rows, Relation rejects)
{
	for (int i = 0; rows != NIL && i < list_length(running->plan->inputs); i++)
		reject_in_input(&running->inputs[i], i, rows, rejects);
	running->bad_rows += list_length(rows);
}

void
bad_rows_reject(Running *running, const ContinuousQuery *query, Relation rejects, ApplyRows apply)
{
	ListCell *cell;

	if (running->search == SEARCH_NONE || !query->options.skips_errors || running->rows_in == 0)
		return;
	foreach(cell, stateless_subplans(running->plan))
		reject_found(running, screen_rows(running, query, lfirst(cell)), rejects);
	if (running->search == SEARCH_TRIALS)
		reject_found(running, try_rows(running, query, apply), rejects);
}
