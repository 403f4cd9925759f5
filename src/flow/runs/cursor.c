/*
 * cursor.c
 *	  Searches runs, and reads several of them as one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "flow/runs/filter.h"
#include "flow/runs/runs.h"

/* A place in one run */
typedef struct RunReader
{
	Runs *runs;
	SortedRun *run;
	MemoryContext context; /* of the open block */
	bool is_lookup;

	/* The open block, if "image" is not NULL.  Its values are opened only when needed. */
	int extent;
	int block;
	const BlockImage *image;
	const char *resident; /* what the extent had in memory then */
	bool has_columns;
	BlockColumn *columns;

	int row;
	uint32 hash;
	bool is_taken; /* the cursor has given this entry, or a newer one for its row */
	bool has_values;
	Datum values[FLEXIBLE_ARRAY_MEMBER];
} RunReader;

/* The first entry that is not before this is sought. */
typedef struct Target
{
	uint32 hash;
	RowTest test;
	const void *place;
} Target;

static RunReader *
reader_of(Runs *runs, SortedRun *run, bool is_lookup)
{
	if (run->reader == NULL)
	{
		Size size = offsetof(RunReader, values) + format_array_bytes(&runs->format);
		RunReader *reader = MemoryContextAllocZero(
			runs->context, size + sizeof(BlockColumn) * (ENTRY_VALUES + runs->format.ncolumns));

		reader->runs = runs;
		reader->run = run;
		reader->columns = (BlockColumn *) ((char *) reader + size);
		reader->context =
			AllocSetContextCreate(runs->context, "weir run block", ALLOCSET_DEFAULT_SIZES);
		run->reader = reader;
	}
	run->reader->is_lookup = is_lookup;
	run->reader->is_taken = false;
	return run->reader;
}

void
run_close_reader(SortedRun *run)
{
	if (run->reader == NULL)
		return;
	MemoryContextDelete(run->reader->context);
	pfree(run->reader);
	run->reader = NULL;
}

static void
open_block(RunReader *reader, int extent, int block)
{
	RunExtent *source = &reader->run->extents[extent];
	MemoryContext previous;

	if (reader->image != NULL && reader->extent == extent && reader->block == block &&
		reader->resident == source->resident)
		return;
	CHECK_FOR_INTERRUPTS();
	reader->image = NULL;
	MemoryContextReset(reader->context);
	previous = MemoryContextSwitchTo(reader->context);
	reader->image = run_block(reader->runs, source, block, reader->is_lookup);
	MemoryContextSwitchTo(previous);
	reader->resident = source->resident;
	reader->extent = extent;
	reader->block = block;
	reader->has_columns = false;
	image_open_column(reader->image, ENTRY_HASH, true, &reader->columns[ENTRY_HASH]);
}

static inline void
go_to_row(RunReader *reader, int row)
{
	reader->row = row;
	reader->hash = (uint32) block_value(&reader->columns[ENTRY_HASH], row);
	reader->has_values = false;
}

static void
open_columns(RunReader *reader)
{
	const RowFormat *format = &reader->runs->format;
	MemoryContext previous = MemoryContextSwitchTo(reader->context);

	for (int i = ENTRY_HASH + 1; i < ENTRY_VALUES + format->ncolumns; i++)
		image_open_column(reader->image, i,
						  i < ENTRY_VALUES || format->types[i - ENTRY_VALUES].by_value,
						  &reader->columns[i]);
	reader->has_columns = true;
	MemoryContextSwitchTo(previous);
}

static const Datum *
current_values(RunReader *reader)
{
	const RowFormat *format = &reader->runs->format;
	bool *nulls = format_nulls(format, reader->values);

	if (reader->has_values)
		return reader->values;
	if (!reader->has_columns)
		open_columns(reader);
	for (int i = 0; i < format->ncolumns; i++)
	{
		const BlockColumn *column = &reader->columns[ENTRY_VALUES + i];

		nulls[i] = block_is_null(column, reader->row);
		reader->values[i] = nulls[i] ? 0 : block_value(column, reader->row);
	}
	reader->has_values = true;
	return reader->values;
}

static Entry
current_entry(RunReader *reader)
{
	const Datum *values = current_values(reader);

	return (Entry){reader->hash,
				   block_value(&reader->columns[ENTRY_IS_NEW], reader->row) != 0,
				   (int64) block_value(&reader->columns[ENTRY_COUNT], reader->row),
				   (int64) block_value(&reader->columns[ENTRY_EXTRA], reader->row),
				   (TimestampTz) block_value(&reader->columns[ENTRY_SETTLES], reader->row),
				   values};
}

static int
blocks_in(const RunReader *reader, int extent)
{
	return reader->run->extents[extent].head->nblocks;
}

/* Returns false at the run's end. */
static bool
move_reader(RunReader *reader, Side side)
{
	int step = side == AFTER ? 1 : -1;
	int extent = reader->extent;
	int block = reader->block + step;

	if (likely(reader->row + step >= 0 && reader->row + step < reader->image->nrows))
	{
		go_to_row(reader, reader->row + step);
		return true;
	}
	if (block < 0 || block == blocks_in(reader, extent))
	{
		if ((extent += step) < 0 || extent == reader->run->nfilled)
			return false;
		block = side == AFTER ? 0 : blocks_in(reader, extent) - 1;
	}
	open_block(reader, extent, block);
	go_to_row(reader, side == AFTER ? 0 : reader->image->nrows - 1);
	return true;
}

static inline bool
row_is_before(RunReader *reader, int row, const Target *target)
{
	go_to_row(reader, row);
	if (reader->hash != target->hash || target->test == NULL)
		return reader->hash < target->hash;
	return target->test(target->place, current_values(reader));
}

/* A block is read only if it starts among the rows of the target's hash. */
static inline bool
block_starts_before(RunReader *reader, int extent, int block, uint32 hash, const Target *target)
{
	if (hash != target->hash || target->test == NULL)
		return hash < target->hash;
	open_block(reader, extent, block);
	return row_is_before(reader, 0, target);
}

/* Goes to the last entry before the target.  Returns false if there is none. */
static bool
seek_before(RunReader *reader, const Target *target)
{
	const SortedRun *run = reader->run;
	const Extent *head;
	int extent = -1;
	int block = 0;
	int row = 0;

	for (int end = run->nfilled; end - extent > 1;)
	{
		int middle = extent + (end - extent) / 2;

		if (block_starts_before(reader, middle, 0, run->first_hashes[middle], target))
			extent = middle;
		else
			end = middle;
	}
	if (extent < 0)
		return false;
	head = run->extents[extent].head;
	for (int end = head->nblocks; end - block > 1;)
	{
		int middle = block + (end - block) / 2;

		if (block_starts_before(reader, extent, middle, head->blocks[middle].first_hash, target))
			block = middle;
		else
			end = middle;
	}
	open_block(reader, extent, block);
	for (int end = reader->image->nrows; end - row > 1;)
	{
		int middle = row + (end - row) / 2;

		if (row_is_before(reader, middle, target))
			row = middle;
		else
			end = middle;
	}
	go_to_row(reader, row);
	return true;
}

/* Goes to the nearest entry on that side of the target.  Returns false if there is none. */
static bool
seek(RunReader *reader, const Target *target, Side side)
{
	if (seek_before(reader, target))
		return side == BEFORE || move_reader(reader, AFTER);
	if (side == BEFORE)
		return false;
	open_block(reader, 0, 0);
	go_to_row(reader, 0);
	return true;
}

static inline bool
may_have_key(Runs *runs, const SortedRun *run, const FilterKey *key)
{
	const uint32 *first = run->first_hashes;
	RunExtent *extent;
	Size start;
	FilterLine line;

	for (int count = run->nfilled; count > 1; count -= count / 2)
		first += first[count / 2] <= key->hash ? count / 2 : 0;
	extent = &run->extents[first - run->first_hashes];
	start = filter_line_start(key, extent->head->filter_bytes);
	return filter_line_has(likely(extent->resident != NULL) ?
							   extent->resident + start :
							   run_filter_line(runs, extent, start, (char *) &line),
						   key);
}

/* No test here depends on the one before it, so the processor overlaps their cache misses. */
void
runs_screen(Runs *runs, const uint32 *hashes, int count, bool *may_have)
{
	/* A filter that is not in memory would be read again for the keys that pass. */
	memset(may_have, runs->space->lacked_filter_room, count);
	for (int i = 0; i < count && !may_have[i]; i++)
	{
		FilterKey key;
		ListCell *cell;

		filter_key(&key, hashes[i]);
		foreach(cell, runs->runs)
			may_have[i] |= may_have_key(runs, lfirst(cell), &key);
	}
}

static void
begin(Cursor *cursor, Runs *runs, int count, Side side, bool has_one_hash)
{
	cursor->runs = runs;
	cursor->side = side;
	cursor->has_one_hash = has_one_hash;
	cursor->nreaders = 0;
	if (count <= runs->readers_capacity)
		return;
	if (runs->readers != NULL)
		pfree(runs->readers);
	runs->readers = MemoryContextAlloc(runs->context, sizeof(RunReader *) * 2 * count);
	runs->readers_capacity = 2 * count;
}

static void
add_reader(Cursor *cursor, SortedRun *run, const Target *target)
{
	RunReader *reader = reader_of(cursor->runs, run, true);

	if (seek(reader, target, cursor->side) && reader->hash == target->hash)
		cursor->runs->readers[cursor->nreaders++] = reader;
}

void
cursor_find(Cursor *cursor, Runs *runs, uint32 hash, RowTest test, const void *place, Side side)
{
	Target target = {hash, test, place};
	FilterKey key;
	ListCell *cell;

	filter_key(&key, hash);
	begin(cursor, runs, list_length(runs->runs), side, true);
	cursor->entry.hash = hash;
	foreach(cell, runs->runs)
	{
		if (may_have_key(runs, lfirst(cell), &key))
			add_reader(cursor, lfirst(cell), &target);
	}
}

bool
cursor_find_newest(Cursor *cursor, Runs *runs, int *end, uint32 hash)
{
	FilterKey key;

	filter_key(&key, hash);
	begin(cursor, runs, 1, AFTER, true);
	cursor->entry.hash = hash;
	while (*end > 0 && cursor->nreaders == 0)
	{
		SortedRun *run = list_nth(runs->runs, --*end);

		if (may_have_key(runs, run, &key))
			add_reader(cursor, run, &(Target){.hash = hash});
	}
	return cursor->nreaders > 0;
}

void
cursor_scan(Cursor *cursor, Runs *runs, int first, int end, const Entry *past)
{
	RowPlace place = {&runs->format, past ? past->values : NULL};
	Target target = {past ? past->hash : 0, past ? row_is_not_after : NULL, &place};

	begin(cursor, runs, end - first, AFTER, false);
	for (int i = first; i < end; i++)
	{
		RunReader *reader = reader_of(runs, list_nth(runs->runs, i), false);

		if (seek(reader, &target, AFTER))
			runs->readers[cursor->nreaders++] = reader;
	}
}

static void
pass_taken(Cursor *cursor)
{
	RunReader **readers = cursor->runs->readers;
	int kept = 0;

	for (int i = 0; i < cursor->nreaders; i++)
	{
		RunReader *reader = readers[i];

		if (!reader->is_taken || (move_reader(reader, cursor->side) &&
								  (!cursor->has_one_hash || reader->hash == cursor->entry.hash)))
			readers[kept++] = reader;
		reader->is_taken = false;
	}
	cursor->nreaders = kept;
}

bool
cursor_next(Cursor *cursor)
{
	RunReader **readers = cursor->runs->readers;
	int oldest = 0;
	int newest = 0;

	pass_taken(cursor);
	if (cursor->nreaders == 0)
		return false;
	readers[0]->is_taken = true;
	for (int i = 1; i < cursor->nreaders; i++)
	{
		int order = readers[i]->hash > readers[newest]->hash ? 1 : -1;

		if (readers[i]->hash == readers[newest]->hash)
			order = format_compare(&cursor->runs->format, current_values(readers[i]),
								   current_values(readers[newest]));
		if (order != 0 && (order > 0) == (cursor->side == AFTER))
			continue;
		for (; order != 0 && oldest < i; oldest++)
			readers[oldest]->is_taken = false;
		readers[newest = i]->is_taken = true;
	}
	cursor->entry = current_entry(readers[newest]);
	if (oldest != newest)
		cursor->entry.is_new =
			block_value(&readers[oldest]->columns[ENTRY_IS_NEW], readers[oldest]->row) != 0;
	return true;
}

Entry
run_last_entry(Runs *runs, SortedRun *run)
{
	RunReader *reader = reader_of(runs, run, false);
	Entry entry;

	open_block(reader, run->nfilled - 1, blocks_in(reader, run->nfilled - 1) - 1);
	go_to_row(reader, reader->image->nrows - 1);
	entry = current_entry(reader);
	entry.values = format_copy(&runs->format, entry.values, 0, CurrentMemoryContext);
	run_close_reader(run);
	return entry;
}
