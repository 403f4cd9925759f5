/*
 * sieve.c
 *	  Builds a request's bitmap of codes, and sifts runs through it.
 */
#include "postgres.h"

#include "column/bitmap.h"
#include "engine/sieve.h"

/* Marking a code costs about this many times less than searching for one. */
#define MARKS_PER_SEARCH 16

#define PREFETCH_LINES 4

const Physical *
sieve_host(const Executable *executable, const Physical *join)
{
	const Physical *host = linitial(join->inputs);
	const PlanColumn *member;

	/* An inner join repeats a row for each duplicate, which a bitmap cannot. */
	if (join->member == NULL || join->join_type == JOIN_ANTI ||
		(join->join_type == JOIN_INNER &&
		 !executable->contents->synopses[join->synopsis]->unique) ||
		vectors_used(executable->program, join->keys) != NULL)
		return NULL;
	member = program_column(executable->program, castNode(Var, join->member)->varattno);
	while (host->kind == PHYSICAL_SELECT)
		host = linitial(host->inputs);
	if (host->kind != PHYSICAL_JOIN || host->join_type != JOIN_INNER || host->distinct ||
		linitial_int(host->columns) != member->position)
		return NULL;
	return host;
}

Sieve *
sieve_create(Executable *executable, const Physical *join)
{
	const Program *program = executable->program;
	const PlanColumn *member = program_column(program, castNode(Var, join->member)->varattno);
	Sieve *sieve = palloc0(sizeof(Sieve));

	prober_init(&sieve->prober, executable, join, NULL);
	sieve->codes = &executable->contents->synopses[member->synopsis]->rows.columns[member->stored];
	for (int i = 0; i < list_length(program->domains); i++)
		sieve->ncodes = Max(sieve->ncodes, executable->contents->domains[i]->capacity);
	sieve->bitmap = palloc0(sizeof(uint32) * (sieve->ncodes / 32 + 1));
	return sieve;
}

static void
mark_set(Sieve *sieve)
{
	const StoredColumn *codes = sieve->prober.sort_codes;

	/* Past this size, going through the old codes again is the slower way to clear them. */
	if (sieve->marked.end - sieve->marked.start > sieve->ncodes / 256)
		memset(sieve->bitmap, 0, sizeof(uint32) * (sieve->ncodes / 32 + 1));
	else
	{
		for (uint32 position = sieve->marked.start; position < sieve->marked.end; position++)
			sieve->bitmap[column_word(codes, position) / 32] = 0;
	}

	for (uint32 position = sieve->set.start; position < sieve->set.end; position++)
	{
		Code code = (Code) column_word(codes, position);

		sieve->bitmap[code / 32] |= 1U << code % 32;
	}
	sieve->bitmap[NO_CODE / 32] &= ~(1U << NO_CODE);
	sieve->marked = sieve->set;
}

static bool
is_marked(const Sieve *sieve)
{
	return sieve->marked.start == sieve->set.start && sieve->marked.end == sieve->set.end;
}

void
sieve_prepare(Sieve *sieve, const Run *runs, int count)
{
	if (!sieve->found)
		sieve->sifted = 0;
	for (int row = 0; row < count; row++)
	{
		const BlockColumn *block;
		const uint8 *first;
		uint32 rows = runs[row].end - runs[row].start;
		uint32 start = run_position(runs[row], runs[row].start);

		if (rows == 0)
			continue;
		block = column_block(sieve->codes, start);
		first = block_address(block, start);
		for (Size offset = 0;
			 offset < Min((Size) rows * block->width / 8 + 64, PREFETCH_LINES * 64); offset += 64)
			__builtin_prefetch(first + offset);
		sieve->sifted += rows;
	}

	if (!sieve->found)
		prober_find_runs(&sieve->prober, 1, &sieve->set);
	sieve->found = true;
	if (!is_marked(sieve) && sieve->set.end - sieve->set.start <= sieve->sifted * MARKS_PER_SEARCH)
		mark_set(sieve);
}

static bool
set_contains(const Sieve *sieve, uint32 position)
{
	Run found = run_with_code(sieve->prober.sort_codes, sieve->set,
							  (Code) column_word(sieve->codes, position));

	return found.start < found.end;
}

int64
sieve_count(const Sieve *sieve, Run run)
{
	int64 count = 0;

	for (; !is_marked(sieve) && run.start < run.end; run.start++)
		count += set_contains(sieve, run_position(run, run.start));
	while (run.start < run.end)
	{
		Run part = run_take(&run, BLOCK_ROWS - (run_position(run, run.start) & BLOCK_MASK));

		count += block_count_marked(column_block(sieve->codes, part.start), part.start & BLOCK_MASK,
									(int) (part.end - part.start), sieve->bitmap);
	}
	return count;
}

int
sieve_select(const Sieve *sieve, Run run, Datum *positions)
{
	bool marked = is_marked(sieve);
	int count = 0;

	for (uint32 position = run.start; position < run.end; position++)
	{
		positions[count] = position;
		count += marked ? bitmap_holds(sieve->bitmap, column_word(sieve->codes, position)) :
						  set_contains(sieve, position);
	}
	return count;
}
