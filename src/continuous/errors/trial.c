/*
 * trial.c
 *	  Applies parts of a step, in a subtransaction that is rolled back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "continuous/errors/trial.h"

/* Rows that failed are tried again while that clears any, but only so often. */
#define MAX_ROUNDS 4

/* Rows that are tried together must lie within so many offsets, since those between are listed. */
#define MAX_SPAN 1000000

/* Trying all but one, for each one, is quadratic. */
#define MAX_TRIED_BUT_ONE 64

typedef struct Trial
{
	const Running *real;
	const ContinuousQuery *query;
	void (*apply)(Running *running, const ContinuousQuery *query);
	int ninputs;
	FlowInput *chosen; /* the rows of the next attempt */
	Running copy;
} Trial;

/* The watermark stays where it was, so that no window closes before all its rows have come. */
static void
apply_chosen(void *arg)
{
	Trial *trial = arg;

	for (int i = 0; i < trial->ninputs; i++)
		*trial->copy.inputs[i].step = trial->chosen[i];
	trial->apply(&trial->copy, trial->query);
}

static char *
try_chosen(Trial *trial)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir trial", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	char *error;

	CommandCounterIncrement();
	query_follow_catalogs(&trial->copy, trial->query);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	if ((error = search_attempt(apply_chosen, trial)) != NULL)
		query_unload(&trial->copy);
	return error;
}

/* A stream's row may fail only with a table's row of the same step, so those are always there. */
static void
choose_inputs(Trial *trial, bool with_streams, bool with_changes)
{
	for (int i = 0; i < trial->ninputs; i++)
	{
		const Input *input = &trial->real->inputs[i];
		bool is_chosen =
			input->plan->is_followed || (input->plan->is_table ? with_changes : with_streams);

		trial->chosen[i] = input_range(input->step, input->step->from,
									   is_chosen ? input->step->to : input->step->from);
	}
}

static char *
try_range(void *arg, int input, int64 from, int64 to)
{
	Trial *trial = arg;

	choose_inputs(trial, false, false);
	trial->chosen[input] = input_range(trial->real->inputs[input].step, from, to);
	return try_chosen(trial);
}

/* Rows come in order of offset.  Returns false if this one is too far from the first. */
static bool
choose_row(FlowInput *chosen, int64 offset)
{
	if (chosen->from == chosen->to)
		chosen->from = chosen->to = offset;
	if (offset - chosen->from >= MAX_SPAN)
		return false;
	if (offset > chosen->to)
	{
		Size size = sizeof(int64) * (offset - chosen->from);

		chosen->rejected = chosen->rejected ? repalloc(chosen->rejected, size) : palloc(size);
	}
	while (chosen->to < offset)
		chosen->rejected[chosen->nrejected++] = chosen->to++;
	chosen->to++;
	return true;
}

/* Applies some of the listed rows, all or none, and says which it was.  "except" may be -1. */
static bool
try_together(Trial *trial, const List *rows, int first, int end, int except)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir trial", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	bool succeeds = true;

	choose_inputs(trial, false, false);
	for (int i = first; succeeds && i < end; i++)
	{
		const BadRow *row = list_nth(rows, i);

		succeeds = i == except || choose_row(&trial->chosen[row->input], row->offset);
	}
	succeeds = succeeds && try_chosen(trial) == NULL;
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	return succeeds;
}

/* Appends the rows that fail again. */
static List *
retry(List *bad, Trial *trial, const List *rows, int first, int end)
{
	int64 count = end - first;

	if (count == 0 || try_together(trial, rows, first, end, -1))
		return bad;
	if (count == 1)
		return lappend(bad, list_nth(rows, first));
	for (int i = 0; i < SEARCH_FANOUT; i++)
		bad = retry(bad, trial, rows, first + (int) (count * i / SEARCH_FANOUT),
					first + (int) (count * (i + 1) / SEARCH_FANOUT));
	return bad;
}

/* Rows that need each other, as the two sides of a transfer may, fail in every piece but this. */
static List *
blame_one_if_enough(Trial *trial, List *rows)
{
	int count = list_length(rows);

	for (int i = 0; count > 2 && count <= MAX_TRIED_BUT_ONE && i < count; i++)
	{
		if (try_together(trial, rows, 0, count, i))
			return list_make1(list_nth(rows, i));
	}
	return rows;
}

static List *
find_bad_rows(Trial *trial)
{
	List *bad = NIL;

	choose_inputs(trial, true, true);
	if (try_chosen(trial) == NULL)
		return NIL;
	choose_inputs(trial, false, true);
	if (try_chosen(trial) != NULL)
		return NIL;
	for (int i = 0; i < trial->ninputs; i++)
	{
		const Input *input = &trial->real->inputs[i];

		if (!input->plan->is_table)
			bad = search_range(bad, try_range, trial, i, input->step->from, input->step->to);
	}
	for (int round = 0, before = 0; round < MAX_ROUNDS && list_length(bad) != before; round++)
	{
		before = list_length(bad);
		bad = retry(NIL, trial, bad, 0, before);
	}
	return blame_one_if_enough(trial, bad);
}

List *
try_rows(const Running *running, const ContinuousQuery *query,
		 void (*apply)(Running *running, const ContinuousQuery *query))
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	Trial *trial = palloc(sizeof(Trial));
	List *volatile bad = NIL;
	ErrorData *volatile error = NULL;

	*trial = (Trial){.real = running,
					 .query = query,
					 .apply = apply,
					 .ninputs = list_length(query->read),
					 .chosen = palloc(sizeof(FlowInput) * list_length(query->read)),
					 .copy = {.anchor = running->anchor,
							  .shuffle = running->shuffle,
							  .memory_allowed = running->memory_allowed,
							  .is_replaying = running->is_replaying}};
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		bad = find_bad_rows(trial);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	query_unload(&trial->copy);
	if (error != NULL)
		ReThrowError(error);
	return bad;
}
