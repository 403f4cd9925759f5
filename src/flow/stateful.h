/*
 * stateful.h
 *	  What the operators that keep rows in stores have in common.
 *
 * A step of any size must fit in memory.  An operator that deals with each batch by
 * itself spills its stores between batches.  One that takes all its input first
 * works in rounds: when memory is full its input seems to end, it gives the changes
 * so far, and its stores are spilled before the next round begins.
 */
#ifndef WEIR_STATEFUL_H
#define WEIR_STATEFUL_H

#include "flow/consolidator.h"
#include "flow/nodes.h"

/* One row of a store, or a pair from two, so many times; a NULL row gives nulls. */
typedef struct Emission
{
	const Row *rows[2];
	int64 times; /* negative to take it away */
	int64 number;
} Emission;

/* Emits each of a key's rows from "first" up to "past", or to its end if that is NULL */
typedef struct Walk
{
	Row *first;
	Row *past;
	const Row *partner; /* of the second store, or NULL */
	int sign;
	bool as_it_was; /* with the counts that the round began with */
	int64 number;
} Walk;

/* An operator whose output is stored rows.  It queues them, and they become batches. */
typedef struct StatefulOp
{
	Op op;
	Flow *flow;
	const FlowPlan *plan;
	Store *stores[2];

	/* Does some work, such as a batch of input.  Returns false at the round's end. */
	bool (*advance)(struct StatefulOp *self);
	int phase; /* 0 when a round begins */
	Op *inputs[2];

	List *own_stores;		 /* all that it has added, and their schedules */
	MemoryContext transient; /* of rows that are in no store; emptied before each batch */
	MemoryContext beside;	 /* more that grows during a round, or NULL */
	bool has_input;			 /* in this round */
	bool is_interrupted;	 /* another round will follow */

	/* If the plan says that no row comes and goes, this nets the changes of several rounds. */
	Consolidator *consolidator;
	bool is_consolidating;

	int *sides; /* for each column, the store that has it, or below 0 for its own */
	int *places;
	Emission *queue;
	int64 nqueued;
	int64 nsent;
	int64 capacity;

	/* These come after the queue. */
	List *walks;
	int next_walk;
	Row *walked; /* where the queue's rows of that walk begin, or NULL */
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

/* walks.c.  The rows are read as they are needed, and may be evicted afterwards. */
extern void stateful_emit_walk(StatefulOp *self, Walk walk);
extern bool stateful_go_on_walking(StatefulOp *self);

/* After stateful_show() */
extern void stateful_consolidate_rounds(StatefulOp *self);

/* The next batch of an input, for an operator that deals with each by itself */
extern int stateful_next_batch(StatefulOp *self, int side);

/* The same for one that works in rounds.  Returns 0 at the end of a round. */
extern int stateful_next_in_round(StatefulOp *self, int side);

/* Returns false if the round that has ended was the step's last. */
extern bool stateful_next_round(StatefulOp *self);

/* Spills the stores that are full.  Nothing may point at their rows. */
extern void stateful_make_room(StatefulOp *self);

/* Fills the vectors from rows that are queued, and returns how many */
extern int stateful_drain(StatefulOp *self);

/*
 * Removes some rows of the first store that have settled by then, and emits them with this sign.
 * It may spill.  Returns false if there are no more.
 */
extern bool stateful_release(StatefulOp *self, TimestampTz time, int sign);

/* Emits the net change of each row of a store, which is that of the given side */
extern void stateful_emit_changes(StatefulOp *self, int side);

/* For each key touched, the first and the last row that changed; in transient memory */
typedef struct Stretch
{
	Row *ends[2];
} Stretch;

extern Stretch *changed_stretches(const StatefulOp *self);

/* Applies the next batch of an input to its store.  Returns false at the round's end. */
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
