/*
 * run.h
 *	  The rows of one key.  They are consecutive positions, unless the run is a
 *	  long one that has changed: then a rope lists its pieces, so that a change
 *	  need not copy it.  A run that is sorted by code never has a rope.
 */
#ifndef WEIR_RUN_H
#define WEIR_RUN_H

typedef struct RopePiece
{
	uint32 index;	 /* of its first row, within the run */
	uint32 position; /* of that row */
} RopePiece;

typedef struct Rope
{
	int npieces;
	RopePiece pieces[FLEXIBLE_ARRAY_MEMBER]; /* and one more, whose index is the run's length */
} Rope;

/* Positions, or with a rope indexes, from "start" up to "end" */
typedef struct Run
{
	uint32 start;
	uint32 end;
	const Rope *rope;
} Run;

#define EMPTY_RUN ((Run){0, 0, NULL})

static inline const RopePiece *
rope_piece(const Rope *rope, uint32 index)
{
	const RopePiece *piece = rope->pieces;

	for (int count = rope->npieces; count > 1; count -= count / 2)
	{
		if (piece[count / 2].index <= index)
			piece += count / 2;
	}
	return piece;
}

static inline uint32
run_position(Run run, uint32 index)
{
	const RopePiece *piece;

	if (likely(run.rope == NULL))
		return index;
	piece = rope_piece(run.rope, index);
	return piece->position + (index - piece->index);
}

/* Takes from the front of the run at most "limit" rows whose positions are consecutive. */
static inline Run
run_take(Run *run, uint32 limit)
{
	uint32 count = Min(run->end - run->start, limit);
	uint32 first = run_position(*run, run->start);

	if (unlikely(run->rope != NULL))
		count = Min(count, rope_piece(run->rope, run->start)[1].index - run->start);
	run->start += count;
	return (Run){first, first + count, NULL};
}

#endif
