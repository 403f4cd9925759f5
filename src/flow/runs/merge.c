/*
 * merge.c
 *	  Chooses runs to merge, and merges them.
 *
 * The output of a merge is written over many steps, beside its inputs, which stay
 * whole until it is finished.  Its last entry says where to go on, so a restart
 * loses none of the work.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat/assertion.h"
#include "flow/runs/runs.h"

/* More would write less, but give lookups more filters to test. */
#define FAN_IN 8

/* Runs count as of one size if they differ by a quarter, or by so many entries. */
#define FEW_ENTRIES 256

/* All runs are merged once most of their entries are out of date. */
#define ENTRIES_PER_ROW 4
#define LEAST_WASTE 4096

/* So few entries are rewritten as soon as any has expired. */
#define CHEAP_ENTRIES 1024

/* Runs "first" to "end" */
typedef struct Inputs
{
	int first;
	int end;
} Inputs;

static SortedRun *
run_at(const Runs *runs, int index)
{
	return list_nth(runs->runs, index);
}

static bool
is_worth_keeping(const Runs *runs, const Entry *entry)
{
	return (entry->count > 0 || !entry->is_new) &&
		   (entry->settles > runs->horizon || entry->settles == DT_NOEND);
}

/* Returns true if that was all.  It stops only after an entry that it wrote. */
static bool
copy_entries(Cursor *cursor, RunWriter *writer, int64 *effort)
{
	while (cursor_next(cursor))
	{
		--*effort;
		if (!is_worth_keeping(cursor->runs, &cursor->entry))
			continue;
		run_writer_add(writer, &cursor->entry);
		if (*effort <= 0)
			return false;
	}
	return true;
}

static void
remove_inputs(Runs *runs, Inputs inputs)
{
	for (int i = inputs.first; i < inputs.end; i++)
	{
		run_remove(runs, run_at(runs, inputs.first));
		runs->runs = list_delete_nth_cell(runs->runs, inputs.first);
	}
}

static Inputs
inputs_of(const Runs *runs, const SortedRun *output)
{
	Inputs inputs = {0, 0};

	for (int i = 0; i < list_length(runs->runs); i++)
	{
		inputs.first += run_at(runs, i)->last_age < output->first_age;
		inputs.end += run_at(runs, i)->last_age <= output->last_age;
	}
	return inputs;
}

/* Returns true if the output has taken its inputs' place. */
static bool
go_on_merging(Runs *runs, SortedRun *output, int64 effort)
{
	Inputs inputs = inputs_of(runs, output);
	Entry last = output->nfilled > 0 ? run_last_entry(runs, output) : (Entry){0};
	RunWriter *writer = run_writer_begin(runs, output, output->is_private);
	MemoryContext previous;
	Cursor cursor;
	bool is_done;

	cursor_scan(&cursor, runs, inputs.first, inputs.end, last.values ? &last : NULL);
	is_done = copy_entries(&cursor, writer, &effort);
	run_writer_end(writer, is_done);
	if (!is_done)
		return false;
	remove_inputs(runs, inputs);
	previous = MemoryContextSwitchTo(runs->context);
	if (output->nextents > 0)
		runs->runs = list_insert_nth(runs->runs, inputs.first, output);
	else
		run_remove(runs, output);
	MemoryContextSwitchTo(previous);
	return true;
}

static SortedRun *
start_merge(Runs *runs, Inputs inputs)
{
	for (int i = inputs.first; i < inputs.end; i++)
		run_at(runs, i)->is_merging = true;
	return run_create(runs, run_at(runs, inputs.first)->first_age,
					  run_at(runs, inputs.end - 1)->last_age,
					  run_at(runs, inputs.first)->is_private);
}

/* A run joins newer ones that are together as large, so each entry is rewritten log n times. */
static Inputs
choose_by_size(const Runs *runs, int oldest)
{
	for (int end = list_length(runs->runs); end - oldest >= FAN_IN; end--)
	{
		int64 entries = 0;
		int first = end;

		while (first > oldest && !run_at(runs, first - 1)->is_merging &&
			   (first == end ||
				run_at(runs, first - 1)->entries <= entries + entries / 4 + FEW_ENTRIES))
			entries += run_at(runs, --first)->entries;
		if (end - first >= FAN_IN)
			return (Inputs){first, end};
	}
	return (Inputs){0, 0};
}

static bool
has_expired_by(const Runs *runs, TimestampTz settles)
{
	return settles <= runs->horizon && settles != DT_NOEND;
}

static Inputs
choose_inputs(const Runs *runs)
{
	int64 entries = runs_entries(runs, 0);
	Inputs all = {0, list_length(runs->runs)};

	if (runs->outputs == NIL && all.end > 1 &&
		entries > ENTRIES_PER_ROW * runs_net_rows(runs) + LEAST_WASTE)
		return all;
	for (int i = 0; i < all.end; i++)
	{
		const SortedRun *run = run_at(runs, i);

		if (run->is_merging || !has_expired_by(runs, run->first_settles))
			continue;
		if (runs->outputs == NIL && entries <= CHEAP_ENTRIES)
			return all;
		if (has_expired_by(runs, run->first_settles / 2 + run->last_settles / 2))
			return (Inputs){i, i + 1};
	}
	return choose_by_size(runs, 0);
}

/* All the entries for one row settle together, so no older one comes to light. */
static void
drop_expired_runs(Runs *runs)
{
	for (int i = list_length(runs->runs) - 1; i >= 0; i--)
	{
		if (!run_at(runs, i)->is_merging && has_expired_by(runs, run_at(runs, i)->last_settles))
			remove_inputs(runs, (Inputs){i, i + 1});
	}
}

bool
runs_merge(Runs *runs, int64 effort)
{
	Inputs inputs;
	ListCell *cell;

	drop_expired_runs(runs);
	while ((inputs = choose_inputs(runs)).end > 0)
	{
		MemoryContext previous = MemoryContextSwitchTo(runs->context);

		runs->outputs = lappend(runs->outputs, start_merge(runs, inputs));
		MemoryContextSwitchTo(previous);
	}
	foreach(cell, runs->outputs)
	{
		if (go_on_merging(runs, lfirst(cell), effort))
			runs->outputs = foreach_delete_current(runs->outputs, cell);
	}
	return runs->outputs != NIL;
}

void
runs_merge_private(Runs *runs)
{
	Inputs inputs = choose_by_size(runs, runs_first_private(runs));

	if (inputs.end > 0)
		(void) go_on_merging(runs, start_merge(runs, inputs), PG_INT64_MAX);
}

int64
runs_publish(Runs *runs)
{
	int64 effort = PG_INT64_MAX;
	RunWriter *writer;
	Cursor cursor;

	writer = run_writer_begin(runs, NULL, false);
	cursor_scan(&cursor, runs, runs_first_private(runs), list_length(runs->runs), NULL);
	(void) copy_entries(&cursor, writer, &effort);
	run_writer_end(writer, true);
	remove_inputs(runs, (Inputs){runs_first_private(runs), list_length(runs->runs)});
	return PG_INT64_MAX - effort;
}

static bool
have_same_blocks(const SortedRun *a, const SortedRun *b)
{
	bool same = a->nextents == b->nextents;

	for (int i = 0; same && i < a->nextents; i++)
	{
		const Extent *left = a->extents[i].head;
		const Extent *right = b->extents[i].head;

		same = left->nblocks == right->nblocks &&
			   memcmp(left->blocks, right->blocks, sizeof(ExtentBlock) * left->nblocks) == 0;
	}
	return same;
}

static bool
next_live(Cursor *cursor)
{
	while (cursor_next(cursor))
	{
		if (entry_is_live(cursor->runs, &cursor->entry))
			return true;
	}
	return false;
}

static bool
entries_are_equal(const RowFormat *format, const Entry *a, const Entry *b)
{
	bool same = a->count == b->count && a->extra == b->extra;

	for (int i = 0; same && i < format->ncolumns; i++)
	{
		bool is_null = format_nulls(format, a->values)[i];

		same = is_null == format_nulls(format, b->values)[i] &&
			   (is_null || compare_images(a->values[i], b->values[i], format->types[i]) == 0);
	}
	return same;
}

bool
runs_are_equal(Runs *a, Runs *b)
{
	bool same = list_length(a->runs) == list_length(b->runs);
	Cursor left;
	Cursor right;

	/* Queries that have shared from the start have the same blocks, so a restart reads none. */
	for (int i = 0; same && i < list_length(a->runs); i++)
		same = have_same_blocks(run_at(a, i), run_at(b, i));
	if (same && runs_entries(a, 0) > CHEAP_ENTRIES)
		return true;
	cursor_scan(&left, a, 0, list_length(a->runs), NULL);
	cursor_scan(&right, b, 0, list_length(b->runs), NULL);
	while (next_live(&left))
	{
		if (!next_live(&right) || !entries_are_equal(&a->format, &left.entry, &right.entry))
			return false;
	}
	return !next_live(&right);
}
