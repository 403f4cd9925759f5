/*
 * semijoin_filter.c
 *	  Builds a request's bitmap of codes, and filters runs with it.
 */
#include "postgres.h"

#include "column/bitmap.h"
#include "engine/operators/semijoin_filter.h"

/* Marking a code costs about this many times less than searching for one. */
#define MARKS_PER_SEARCH 16

#define PREFETCH_LINES 4

const Physical *
semijoin_host(const Executable *executable, const JoinPlan *join)
{
	const Physical *host = linitial(join->physical.inputs);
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
	if (host->kind != PHYSICAL_JOIN || as_join(host)->join_type != JOIN_INNER ||
		as_join(host)->distinct || linitial_int(host->columns) != member->position)
		return NULL;
	return host;
}

SemijoinFilter *
semijoin_filter_create(Executable *executable, const JoinPlan *join)
{
	const Program *program = executable->program;
	const PlanColumn *member = program_column(program, castNode(Var, join->member)->varattno);
	SemijoinFilter *semijoin = palloc0(sizeof(SemijoinFilter));

	prober_init(&semijoin->prober, executable, join, NULL);
	semijoin->codes =
		&executable->contents->synopses[member->synopsis]->rows.columns[member->stored];
	for (int i = 0; i < list_length(program->domains); i++)
		semijoin->ncodes = Max(semijoin->ncodes, executable->contents->domains[i]->capacity);
	semijoin->bitmap = palloc0(sizeof(uint32) * (semijoin->ncodes / 32 + 1));
	return semijoin;
}

static void
mark_set(SemijoinFilter *semijoin)
{
	const StoredColumn *codes = semijoin->prober.sort_codes;

	/* Past this size, going through the old codes again is the slower way to clear them. */
	if (semijoin->marked.end - semijoin->marked.start > semijoin->ncodes / 256)
		memset(semijoin->bitmap, 0, sizeof(uint32) * (semijoin->ncodes / 32 + 1));
	else
	{
		for (uint32 position = semijoin->marked.start; position < semijoin->marked.end; position++)
			semijoin->bitmap[column_word(codes, position) / 32] = 0;
	}

	for (uint32 position = semijoin->set.start; position < semijoin->set.end; position++)
	{
		Code code = (Code) column_word(codes, position);

		semijoin->bitmap[code / 32] |= 1U << code % 32;
	}
	semijoin->bitmap[NO_CODE / 32] &= ~(1U << NO_CODE);
	semijoin->marked = semijoin->set;
}

static bool
is_marked(const SemijoinFilter *semijoin)
{
	return semijoin->marked.start == semijoin->set.start &&
		   semijoin->marked.end == semijoin->set.end;
}

void
semijoin_filter_prepare(SemijoinFilter *semijoin, const Run *runs, int count)
{
	if (!semijoin->found)
		semijoin->tested = 0;
	for (int row = 0; row < count; row++)
	{
		const BlockColumn *block;
		const uint8 *first;
		uint32 rows = runs[row].end - runs[row].start;
		uint32 start = run_position(runs[row], runs[row].start);

		if (rows == 0)
			continue;
		block = column_block(semijoin->codes, start);
		first = block_address(block, start);
		for (Size offset = 0;
			 offset < Min((Size) rows * block->width / 8 + 64, PREFETCH_LINES * 64); offset += 64)
			__builtin_prefetch(first + offset);
		semijoin->tested += rows;
	}

	if (!semijoin->found)
		prober_find_runs(&semijoin->prober, 1, &semijoin->set);
	semijoin->found = true;
	if (!is_marked(semijoin) &&
		semijoin->set.end - semijoin->set.start <= semijoin->tested * MARKS_PER_SEARCH)
		mark_set(semijoin);
}

static bool
set_contains(const SemijoinFilter *semijoin, uint32 position)
{
	Run found = run_with_code(semijoin->prober.sort_codes, semijoin->set,
							  (Code) column_word(semijoin->codes, position));

	return found.start < found.end;
}

int64
semijoin_filter_count(const SemijoinFilter *semijoin, Run run)
{
	int64 count = 0;

	for (; !is_marked(semijoin) && run.start < run.end; run.start++)
		count += set_contains(semijoin, run_position(run, run.start));
	while (run.start < run.end)
	{
		Run piece = run_take(&run, BLOCK_ROWS - (run_position(run, run.start) & BLOCK_MASK));

		count +=
			block_count_marked(column_block(semijoin->codes, piece.start), piece.start & BLOCK_MASK,
							   (int) (piece.end - piece.start), semijoin->bitmap);
	}
	return count;
}

int
semijoin_filter_select(const SemijoinFilter *semijoin, Run run, Datum *positions)
{
	bool marked = is_marked(semijoin);
	int count = 0;

	for (uint32 position = run.start; position < run.end; position++)
	{
		positions[count] = position;
		count += marked ? bitmap_holds(semijoin->bitmap, column_word(semijoin->codes, position)) :
						  set_contains(semijoin, position);
	}
	return count;
}
