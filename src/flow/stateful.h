/*
 * stateful.h
 *	  What the operators that keep rows in stores have in common.
 */
#ifndef WEIR_STATEFUL_H
#define WEIR_STATEFUL_H

#include "flow/nodes.h"

/* One row of a store, or a pair from two, so many times; a NULL row gives nulls. */
typedef struct Emission
{
	const Row *rows[2];
	int64 times; /* negative to take it away */
	int64 number;
} Emission;

/* An operator whose output is stored rows.  It queues them, and they become batches. */
typedef struct StatefulOp
{
	Op op;
	Flow *flow;
	const FlowPlan *plan;
	Store *stores[2];

	/* Does some work, such as a batch of input.  Returns false at the step's end. */
	bool (*advance)(struct StatefulOp *self);
	int phase; /* 0 when a step begins */
	Op *inputs[2];

	int *sides; /* for each column, the store that has it, or below 0 for its own */
	int *places;
	Emission *queue;
	int64 nqueued;
	int64 nsent;
	int64 capacity;
} StatefulOp;

/* Makes the inputs too, and a store for each unless "with_stores" is false. */
extern void *stateful_make(Size size, Executable *executable, const Physical *plan,
						   const Bitmapset *needed, bool with_stores);
extern Store *flow_add_store(Flow *flow, const Op *source, const Bitmapset *columns,
							 const Shape *shape);

/* Gives the operator those of the needed columns that its stores have */
extern void stateful_show(StatefulOp *self, const Bitmapset *needed);
extern void stateful_emit(StatefulOp *self, const Row *first, const Row *second, int64 times,
						  int64 number);

/* Fills the vectors from rows that are queued, and returns how many */
extern int stateful_drain(StatefulOp *self);

/* Emits with this sign, and removes, the rows of the first store that have settled by then */
extern void stateful_release(StatefulOp *self, TimestampTz time, int sign);

/* Emits the net change of each row of a store, which is that of the given side */
extern void stateful_emit_changes(StatefulOp *self, int side);

/* For each key touched, the first and the last row that changed; in the step's memory */
typedef struct Stretch
{
	Row *ends[2];
} Stretch;

extern Stretch *changed_stretches(const StatefulOp *self);

/* Applies the next batch of an input to its store.  Returns false at the input's end. */
extern bool stateful_absorb(StatefulOp *self);
extern Row *stateful_change(Store *store, KeyRows *key_rows, int row, int sign);

/* Returns NULL if there is no row to take away.  Both allow for what a dump does to a row's bytes.
 */
extern Row *stateful_try_change(Store *store, KeyRows *key_rows, int row, int sign);

/*
 * For a join, whose rows may go after they have settled.  With NULL for "key_rows", the row is not
 * stored.
 */
extern Row *stateful_change_side(const StatefulOp *self, int side, KeyRows *key_rows, int row,
								 int sign);

/* Makes the inner plan, and sets *replay to the operator on which to emit its input */
extern Op *stateful_make_inner(StatefulOp *self, const Store *store, const Bitmapset *needed,
							   StatefulOp **replay);

/*
 * Makes an operator that puts the given columns of stored rows in vectors.  Emit the rows on it,
 * and then drain it.
 */
extern StatefulOp *stateful_make_viewer(const StatefulOp *self, const Bitmapset *columns);

static inline bool
any_is_null(Vector *const *vectors, int count, int row)
{
	for (int i = 0; i < count; i++)
	{
		if (vector_is_null(vectors[i], row))
			return true;
	}
	return false;
}

#endif
