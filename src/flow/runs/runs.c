/*
 * runs.c
 *	  Keeps the list of a store's runs, and the records or the file that hold them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "compat/assertion.h"
#include "flow/runs/runs.h"

Runs *
runs_create(RunSpace *space, RowFormat format, int store)
{
	Runs *runs = palloc(sizeof(Runs));

	*runs = (Runs){
		.space = space,
		.context = AllocSetContextCreate(CurrentMemoryContext, "weir runs", ALLOCSET_SMALL_SIZES),
		.format = format,
		.store = store,
		.horizon = DT_NOBEGIN};
	return runs;
}

static List *
list_with_run(const Runs *runs, List *list, SortedRun *run)
{
	MemoryContext previous = MemoryContextSwitchTo(runs->context);

	list = lappend(list, run);
	MemoryContextSwitchTo(previous);
	return list;
}

SortedRun *
run_create(Runs *runs, int64 first_age, int64 last_age, bool is_private)
{
	SortedRun *run = MemoryContextAlloc(runs->context, sizeof(SortedRun));

	*run = (SortedRun){.first_age = first_age,
					   .last_age = last_age,
					   .is_private = is_private,
					   .extents = MemoryContextAlloc(runs->context, sizeof(RunExtent)),
					   .first_hashes = MemoryContextAlloc(runs->context, sizeof(uint32)),
					   .first_settles = DT_NOEND,
					   .last_settles = DT_NOBEGIN};
	return run;
}

/* The head must be in the runs' memory. */
static void
append_extent(SortedRun *run, Extent *head, ItemPointerData tid, off_t place)
{
	bool is_inline = head->nruns == 0 && place < 0;

	if (run->nextents > 0 && run->nextents == (int) pg_prevpower2_32(run->nextents))
	{
		run->extents = repalloc(run->extents, sizeof(RunExtent) * 2 * run->nextents);
		run->first_hashes = repalloc(run->first_hashes, sizeof(uint32) * 2 * run->nextents);
	}
	run->extents[run->nextents++] =
		(RunExtent){.head = head,
					.tid = tid,
					.place = place,
					.resident = is_inline ? extent_tail(head) : NULL,
					.resident_bytes = is_inline ? extent_body_bytes(head) : 0};
	if (head->nblocks > 0)
		run->first_hashes[run->nfilled++] = head->blocks[0].first_hash;
	run->entries += extent_entries(head);
	run->number = head->run;
	run->net_rows += head->net_rows;
	run->first_settles = Min(run->first_settles, head->first_settles);
	run->last_settles = Max(run->last_settles, head->last_settles);
	run->is_finished = head->is_last;
}

static off_t
write_to_file(RunSpace *space, const Extent *whole)
{
	char *body = unconstify(void *, extent_tail(whole));
	int size = (int) extent_body_bytes(whole);
	off_t place = space->file_bytes;

	if (space->file == 0)
	{
		PrepareTempTablespaces();
		space->file = OpenTemporaryFile(false);
	}
	if (size > 0 && FileWrite(space->file, body, size, place, WAIT_EVENT_BUFFILE_WRITE) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(space->file)));
	space->file_bytes += size;
	return place;
}

static Extent *
copy_head(const Runs *runs, const void *bytes, Size size)
{
	return memcpy(MemoryContextAllocZero(runs->context, size + PACKED_SLACK), bytes, size);
}

void
run_add_extent(Runs *runs, SortedRun *run, Extent *whole)
{
	RunSpace *space = runs->space;
	Record record;

	weir_assert(!run->is_finished && whole->nruns == 0 && (whole->nblocks > 0 || whole->is_last));
	whole->store = runs->store;
	whole->log_store = runs->log_store;
	whole->log_column = runs->log_column;
	whole->first_age = run->first_age;
	whole->last_age = run->last_age;
	if (run->is_private)
	{
		append_extent(run, copy_head(runs, whole, extent_head_bytes(whole)), (ItemPointerData){0},
					  write_to_file(space, whole));
		return;
	}
	whole->run = run->nextents == 0 ? space->last_number + 1 : run->number;
	record = extent_insert(space->directory, ++space->last_number, whole);
	append_extent(run, copy_head(runs, record.data, record.size), record.tid, -1);
	pfree(record.data);
}

void
runs_receive(Runs *runs, Extent *whole, bool is_private)
{
	MemoryContext previous;

	if (!is_private && runs->space->send != NULL)
	{
		whole->store = runs->store;
		runs->space->send(whole);
		return;
	}
	if (runs->incoming == NULL)
	{
		int64 age = runs->runs != NIL ? ((SortedRun *) llast(runs->runs))->last_age + 1 : 1;

		runs->incoming = run_create(runs, age, age, is_private);
	}
	run_add_extent(runs, runs->incoming, whole);
	if (!whole->is_last)
		return;

	/* A lasting run goes before the private ones that it was merged from. */
	previous = MemoryContextSwitchTo(runs->context);
	runs->runs =
		list_insert_nth(runs->runs, is_private ? list_length(runs->runs) : runs_first_private(runs),
						runs->incoming);
	MemoryContextSwitchTo(previous);
	runs->incoming = NULL;
}

static void
free_run(Runs *runs, SortedRun *run)
{
	run_close_reader(run);
	for (RunExtent *extent = run->extents; extent < run->extents + run->nextents; extent++)
	{
		run_evict(runs, extent, 0);
		pfree(extent->head);
	}
	pfree(run->extents);
	pfree(run->first_hashes);
	pfree(run);
}

void
run_remove(Runs *runs, SortedRun *run)
{
	/* Some of the records may be this command's own. */
	if (!run->is_private)
		CommandCounterIncrement();
	for (int i = 0; !run->is_private && i < run->nextents; i++)
	{
		CHECK_FOR_INTERRUPTS();
		directory_delete(runs->space->directory,
						 &(Record){.kind = RECORD_EXTENT, .tid = run->extents[i].tid});
		runs->space->dead_pages += extent_pages(run->extents[i].head);
	}
	free_run(runs, run);
}

void
runs_clear(Runs *runs)
{
	ListCell *cell;

	foreach(cell, list_concat_copy(runs->runs, runs->outputs))
		run_remove(runs, lfirst(cell));
	list_free(runs->runs);
	list_free(runs->outputs);
	runs->runs = runs->outputs = NIL;
	runs->first_new = 0;
}

/* A run that is known already keeps what it has in memory. */
static SortedRun *
take_known(List **known, int64 number)
{
	ListCell *cell;

	foreach(cell, *known)
	{
		SortedRun *run = lfirst(cell);

		if (run->number != number || !run->is_finished)
			continue;
		*known = list_delete_cell(*known, cell);
		return run;
	}
	return NULL;
}

static const Extent *
extent_at(const List *records, int index)
{
	return index < list_length(records) ? ((Record *) list_nth(records, index))->data : NULL;
}

static SortedRun *
load_run(Runs *runs, List **known, const List *records, int *next)
{
	const Extent *first = extent_at(records, *next);
	SortedRun *run = take_known(known, first->run);
	bool is_known = run != NULL;

	if (!is_known)
		run = run_create(runs, first->first_age, first->last_age, false);
	for (; extent_at(records, *next) && extent_at(records, *next)->run == first->run; ++*next)
	{
		const Record *record = list_nth(records, *next);

		if (!is_known)
			append_extent(run, copy_head(runs, record->data, record->size), record->tid, -1);
	}
	return run;
}

void
runs_load(Runs *runs, const List *records, int *next)
{
	List *known = list_concat_copy(runs->runs, runs->outputs);
	ListCell *output;
	ListCell *cell;

	list_free(runs->runs);
	list_free(runs->outputs);
	runs->runs = runs->outputs = NIL;
	while (extent_at(records, *next) != NULL && extent_at(records, *next)->store == runs->store)
	{
		SortedRun *run = load_run(runs, &known, records, next);
		List **list = run->is_finished ? &runs->runs : &runs->outputs;

		*list = list_with_run(runs, *list, run);
	}
	foreach(cell, runs->runs)
	{
		SortedRun *run = lfirst(cell);

		run->is_merging = false;
		foreach(output, runs->outputs)
			run->is_merging |= run->first_age >= ((SortedRun *) lfirst(output))->first_age &&
							   run->last_age <= ((SortedRun *) lfirst(output))->last_age;
	}
	foreach(cell, known)
		free_run(runs, lfirst(cell));
	list_free(known);
	runs->first_new = list_length(runs->runs);
}

void
runs_copy_new(Runs *runs, Runs *original)
{
	for (int i = original->first_new; i < list_length(original->runs); i++)
	{
		const SortedRun *run = list_nth(original->runs, i);

		for (const RunExtent *extent = run->extents; extent < run->extents + run->nextents;
			 extent++)
		{
			Size head_bytes = extent_head_bytes(extent->head);
			Size body_bytes = extent_body_bytes(extent->head);
			Extent *whole = memcpy(palloc(head_bytes + body_bytes), extent->head, head_bytes);

			whole->nruns = 0;
			run_read_body(original, extent, 0, body_bytes, (char *) whole + head_bytes);
			runs_receive(runs, whole, false);
			pfree(whole);
		}
	}
}

void
runs_end_step(Runs *runs)
{
	ListCell *cell;

	foreach(cell, runs->runs)
		run_close_reader(lfirst(cell));
	runs_evict_idle(runs);
	runs->first_new = list_length(runs->runs);
}

void
space_end_step(RunSpace *space)
{
	if (space->file != 0)
		FileClose(space->file);
	space->file = 0;
	space->file_bytes = 0;
	space->lacked_room = space->lacked_filter_room = false;
	space->step++;
}

int64
runs_net_rows(const Runs *runs)
{
	int64 rows = 0;
	ListCell *cell;

	foreach(cell, runs->runs)
		rows += ((SortedRun *) lfirst(cell))->net_rows;
	return Max(rows, 0);
}

int64
runs_entries(const Runs *runs, int first)
{
	int64 entries = 0;

	for (int i = first; i < list_length(runs->runs); i++)
		entries += ((SortedRun *) list_nth(runs->runs, i))->entries;
	return entries;
}

int64
runs_pages(const Runs *runs)
{
	int64 pages = 0;
	ListCell *cell;

	foreach(cell, list_concat_copy(runs->runs, runs->outputs))
	{
		const SortedRun *run = lfirst(cell);

		for (int i = 0; i < run->nextents; i++)
			pages += extent_pages(run->extents[i].head);
	}
	return pages;
}

int
runs_first_private(const Runs *runs)
{
	int first = list_length(runs->runs);

	while (first > 0 && ((SortedRun *) list_nth(runs->runs, first - 1))->is_private)
		first--;
	return first;
}
