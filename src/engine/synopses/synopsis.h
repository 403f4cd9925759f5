/*
 * synopsis.h
 *	  Where rows come to rest at time 0: blocks sorted by key code, so that
 *	  each key's rows are one run, and a directory from code to run.
 *
 * A change writes the key's new run in the blocks' tail, and links a patch to it
 * under the next sequence number.  A reader ignores patches later than its own
 * version's number, so all versions of one build share the synopsis.
 */
#ifndef WEIR_SYNOPSIS_H
#define WEIR_SYNOPSIS_H

#include "engine/rows/key_table.h"
#include "engine/synopses/run.h"
#include "plan/lowering/program.h"

/* The code of the only run of a synopsis that has no key */
#define KEYLESS_CODE 1

#define PATCH_PAGE_CODES 512

typedef struct Patch
{
	Run run;
	uint64 sequence;
	const struct Patch *older;
} Patch;

typedef struct Synopsis
{
	BlockSet rows;
	StoredColumn starts; /* of each code's run, and of one more */
	Code ncodes;		 /* later codes have no rows */
	bool unique;		 /* no run has two rows with the same first sort code */
	bool patched;
	const Patch ***patches; /* pages, made as needed, of each code's newest */
	struct SavedPart *saved_states;
	struct StateSpace *state_space; /* NULL until the loader first keeps it current */
} Synopsis;

/* What a program's synopses hold, numbered as in the program */
typedef struct Contents
{
	const KeyTable **domains;
	const Synopsis **synopses;
	uint64 generation; /* moves when a synopsis ceases to be unique */
} Contents;

static inline const Patch *
synopsis_patch(const Synopsis *synopsis, Code code, uint64 sequence)
{
	const Patch *const *page =
		synopsis->patched ? synopsis->patches[code / PATCH_PAGE_CODES] : NULL;
	const Patch *patch = page ? page[code % PATCH_PAGE_CODES] : NULL;

	while (patch != NULL && patch->sequence > sequence)
		patch = patch->older;
	return patch;
}

static inline Run
synopsis_run(const Synopsis *synopsis, Code code, uint64 sequence)
{
	const Patch *patch = synopsis_patch(synopsis, code, sequence);

	if (patch != NULL)
		return patch->run;
	if (code > synopsis->ncodes)
		return EMPTY_RUN;
	return (Run){(uint32) column_word(&synopsis->starts, code),
				 (uint32) column_word(&synopsis->starts, code + 1), NULL};
}

/* The rows of the run whose sort code, in "column", is the one given */
static inline Run
run_with_code(const StoredColumn *column, Run run, Code code)
{
	uint32 end = run.end;

	while (run.start < run.end)
	{
		uint32 middle = run.start + (run.end - run.start) / 2;

		if (column_word(column, middle) < code)
			run.start = middle + 1;
		else
			run.end = middle;
	}
	while (code != NO_CODE && run.end < end && column_word(column, run.end) == code)
		run.end++;
	return run;
}

#endif
