/*
 * op_split.c
 *	  The hash split: keeps the rows whose key is in one of this worker's
 *	  partitions.  In a fused plan all partitions are ours.
 */
#include "postgres.h"

#include "engine/op.h"

#define PARTITION_BITS 8

/* Neighbouring codes and positions share cache lines, so they share a partition. */
#define NEIGHBOUR_BITS 4

typedef struct SplitOp
{
	Op op;
	Evaluator *key;
	KeyCodec codec; /* has no column if the key is a code or a position */
} SplitOp;

static int
keep_share(SplitOp *split, int count)
{
	const Executable *executable = split->op.executable;
	Vector *key = evaluate(split->key, first_rows(count));
	uint64 words[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	int kept = 0;
	uint64 nshares = executable->nshares;
	uint64 share = executable->share;

	if (split->codec.ncolumns > 0)
		key_words(&split->codec, &key, count, words);
	else
	{
		for (int row = 0; row < count; row++)
			words[row] = vector_value(key, row) >> NEIGHBOUR_BITS;
	}
	for (int row = 0; row < count; row++)
	{
		uint64 partition = words[row] * HASH_MULTIPLIER >> (64 - PARTITION_BITS);

		rows[kept] = (RowIndex) row;
		kept += partition * nshares >> PARTITION_BITS == share;
	}
	return op_keep_rows(&split->op, count, rows, kept);
}

static int
split_next(Op *self)
{
	int count;

	while ((count = op_next_input(self)) > 0)
	{
		if (self->executable->nshares == 1 || (count = keep_share((SplitOp *) self, count)) > 0)
			break;
	}
	return count;
}

Op *
split_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	SplitOp *split = op_make(sizeof(SplitOp), executable, plan);

	split->op.next = split_next;
	split->key =
		evaluator_compile(executable, op_create_input(&split->op, needed), linitial(plan->keys));
	key_codec_init_for_group(&split->codec, plan->keys, plan->clauses, false);
	op_share_columns(&split->op, needed);
	return &split->op;
}
