/*
 * op_split.c
 *	  The hash split: keeps the rows whose key is in one of this worker's
 *	  partitions.  In a fused plan all partitions are ours.
 */
#include "postgres.h"

#include "engine/operators/op.h"

/* Neighbouring codes and positions share cache lines, so they share a partition. */
#define NEIGHBOUR_BITS 4

typedef struct SplitOp
{
	Op op;
	int nkeys;
	Evaluator **keys;
	Vector **key_vectors;
	KeyCodec codec; /* has no column if the key is a code or a position */
} SplitOp;

static int
keep_share(SplitOp *split, int count)
{
	const Executable *executable = split->op.executable;
	uint64 words[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	int kept = 0;
	int share = executable->share.number;

	count = op_evaluate(split->op.input, split->keys, split->nkeys, count);
	if (split->codec.ncolumns > 0)
		key_words(&split->codec, split->key_vectors, count, words);
	else
	{
		for (int row = 0; row < count; row++)
			words[row] = vector_value(split->key_vectors[0], row) >> NEIGHBOUR_BITS;
	}
	for (int row = 0; row < count; row++)
	{
		rows[kept] = (RowIndex) row;
		kept += share_of_partition(&executable->share, partition_of_word(words[row])) == share;
	}
	for (int row = 0; executable->share.partition_rows != NULL && row < count; row++)
		executable->share.partition_rows[partition_of_word(words[row])]++;
	return op_keep_rows(&split->op, count, rows, kept);
}

static int
split_next(Op *self)
{
	int count;

	while ((count = op_next_input(self)) > 0)
	{
		if (self->executable->share.count == 1 || (count = keep_share((SplitOp *) self, count)) > 0)
			break;
	}
	return count;
}

Op *
split_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const SplitPlan *node = as_split(plan);
	SplitOp *split = op_make(sizeof(SplitOp), executable, plan);

	split->op.next = split_next;
	split->nkeys = list_length(node->keys);
	split->keys = evaluators_compile(executable, op_create_input(&split->op, needed), node->keys);
	split->key_vectors = evaluator_results(split->keys, split->nkeys);
	key_codec_init_for_group(&split->codec, node->keys, node->clauses, true);
	op_share_columns(&split->op, needed);
	return &split->op;
}
