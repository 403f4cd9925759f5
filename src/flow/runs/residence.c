/*
 * residence.c
 *	  Reads the parts of extents, and decides which of them stay in memory.
 *
 * Only what lookups ask for is brought in, so state that is written and never
 * needed again takes no memory.  Filters come first, since they spare most reads.
 * What has no room is read from the server's buffers each time.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "flow/runs/filter.h"
#include "flow/runs/runs.h"

/* A body is brought in once lookups have read a block for every so many that it has. */
#define BLOCKS_PER_READ 8

/* When room is short, a body that so many steps have not used gives it up. */
#define IDLE_STEPS 16

void
run_read_body(const Runs *runs, const RunExtent *extent, Size start, Size size, char *target)
{
	File file = runs->space->file;

	if (extent->place < 0)
		extent_read(runs->space->directory->stream, extent->head, start, size, target);
	else if (FileRead(file, target, (int) size, extent->place + (off_t) start,
					  WAIT_EVENT_BUFFILE_READ) != (int) size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read from file \"%s\": %m", FilePathName(file)));
}

/* Its body is part of its record, so it is always in memory. */
static bool
is_inline(const RunExtent *extent)
{
	return extent->head->nruns == 0 && extent->place < 0;
}

void
run_evict(Runs *runs, RunExtent *extent, Size kept)
{
	char *old = unconstify(char *, extent->resident);

	if (is_inline(extent) || extent->resident_bytes <= kept)
		return;
	extent->resident = kept > 0 ? memcpy(MemoryContextAlloc(runs->context, kept), old, kept) : NULL;
	pfree(old);
	runs->space->resident_bytes -= extent->resident_bytes - kept;
	extent->resident_bytes = kept;
	extent->reads = 0;
}

static void
check_lines(const Runs *runs, const RunExtent *extent, const char *bytes, Size size)
{
	const FilterLine *end = (const FilterLine *) (bytes + size);

	for (const FilterLine *line = (const FilterLine *) bytes; extent->place < 0 && line < end;
		 line++)
	{
		if (line->crc != checksum_of(line->words, sizeof(line->words)))
			report_damage(runs->space->directory->stream,
						  "A filter of its query's state has a wrong checksum.");
	}
}

static void
bring_in(Runs *runs, RunExtent *extent, Size size)
{
	char *bytes = MemoryContextAlloc(runs->context, size + PACKED_SLACK);

	run_read_body(runs, extent, 0, size, bytes);
	memset(bytes + size, 0, PACKED_SLACK);
	run_evict(runs, extent, 0);
	extent->resident = bytes;
	extent->resident_bytes = size;
	runs->space->resident_bytes += size;
}

/* Of a filter that is not in memory */
const char *
run_filter_line(Runs *runs, RunExtent *extent, Size start, char *buffer)
{
	RunSpace *space = runs->space;
	Size size = extent->head->filter_bytes;

	if (space->resident_bytes + size <= space->resident_limit)
	{
		bring_in(runs, extent, size);
		check_lines(runs, extent, extent->resident, size);
		return extent->resident + start;
	}
	space->lacked_filter_room = true;
	run_read_body(runs, extent, start, sizeof(FilterLine), buffer);
	check_lines(runs, extent, buffer, sizeof(FilterLine));
	return buffer;
}

/* A quarter of the room is left for the filters of runs that are yet to come. */
static void
bring_in_if_wanted(Runs *runs, RunExtent *extent)
{
	RunSpace *space = runs->space;
	Size size = extent_body_bytes(extent->head);

	if (extent->resident_bytes == size || extent->reads++ * BLOCKS_PER_READ < extent->head->nblocks)
		return;
	if (space->resident_bytes + size <= space->resident_limit / 4 * 3)
		bring_in(runs, extent, size);
	else
		space->lacked_room = true;
}

const BlockImage *
run_block(Runs *runs, RunExtent *extent, int block, bool is_lookup)
{
	Size start = extent_block_start(extent->head, block);
	Size size = extent->head->blocks[block].end - start;
	char *bytes;

	if (is_lookup)
	{
		extent->last_used = runs->space->step;
		bring_in_if_wanted(runs, extent);
	}
	if (extent->resident_bytes > start)
		return (const BlockImage *) (extent->resident + start);
	bytes = palloc(size + PACKED_SLACK);
	run_read_body(runs, extent, start, size, bytes);
	memset(bytes + size, 0, PACKED_SLACK);
	if (extent->place < 0)
		extent_check_block(runs->space->directory->stream, extent->head, block, bytes);
	return (const BlockImage *) bytes;
}

void
runs_evict_idle(Runs *runs)
{
	RunSpace *space = runs->space;
	ListCell *cell;

	if (!space->lacked_room && !space->lacked_filter_room &&
		space->resident_bytes <= space->resident_limit)
		return;
	foreach(cell, runs->runs)
	{
		const SortedRun *run = lfirst(cell);

		for (RunExtent *extent = run->extents; extent < run->extents + run->nfilled; extent++)
		{
			if (space->resident_bytes > space->resident_limit)
				run_evict(runs, extent, 0);
			else if (space->lacked_filter_room || space->step - extent->last_used > IDLE_STEPS)
				run_evict(runs, extent, extent->head->filter_bytes);
		}
	}
}
