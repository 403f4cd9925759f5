/*
 * hash_join.h
 *	  Joins its first input to a table that it builds from its second.
 *
 * Unless hash_join_is_exact(), equal hashes are all that a match promises.  The
 * join is inner, left, semi or anti.
 *
 * If the second input outgrows hash_mem, both are split by hash into spill
 * batches, which are temporary files, and each is joined alone.  Rows of one key
 * cannot be split.
 */
#ifndef WEIR_HASH_JOIN_H
#define WEIR_HASH_JOIN_H

#include "engine/operators/op.h"
#include "engine/rows/join_table.h"
#include "engine/rows/key_table.h"
#include "engine/rows/spill.h"

extern bool hash_join_is_exact(List *specs);

/* For an exact join.  While the table is ready, a row whose key it lacks has no match. */
extern const JoinTable *hash_join_table(const Op *join);

/*
 * A rewind keeps the table, and does not rewind the second input.  This drops the table and any
 * files.  With "keeps_whole_table" it does so only if the join has spilled.  Returns true if the
 * second input will be read again.
 */
extern bool hash_join_forget(Op *self, bool keeps_whole_table);

extern int64 hash_join_spill_batches(const Op *join);

/* The rest is for op_hash_join.c and join_build.c. */

typedef struct JoinSide
{
	Op *input;
	Vector *own_vectors; /* the input's, as they were made */
	Evaluator **keys;
	Vector **key_vectors;
	const uint64 *words; /* of the batch's keys */
	uint64 hashes[BATCH_ROWS];
} JoinSide;

typedef struct SpillBatch
{
	Spill probe;
	Spill build;
	int depth;
	bool is_final; /* splitting it did not help */
} SpillBatch;

/* A column of the built rows, coded if it has few values.  Its codes miss the cache less. */
typedef struct CodedColumn
{
	VectorDictionary dictionary;
	uint16 *codes;
	uint8 *small_codes; /* in their place, if they fit */
} CodedColumn;

typedef struct JoinBuild
{
	KeyCodec codec;
	JoinSide probe;
	JoinSide build;
	MemoryContext state;
	MemoryContext files;

	JoinTable table;
	RowBuffer rows; /* the second input's columns, then the keys' word */
	Vector **buffered;
	bool *is_shown; /* for each of those columns */
	CodedColumn *coded;

	SpillBatch *spilled; /* NULL while the inputs themselves are read */
	List *waiting_batches;
	int64 nbatches;
} JoinBuild;

/* Reads a batch of a side, and lists the rows whose keys have no null */
extern int join_side_next(JoinBuild *join, JoinSide *side, Selection *keyed, RowIndex *buffer);

/* Returns false if the rows went into spill batches instead. */
extern bool join_build(JoinBuild *join);

/* Returns false if there is none left. */
extern bool join_next_spill_batch(JoinBuild *join);

#endif
