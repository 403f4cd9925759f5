/*
 * op.h
 *	  Operators.  Each lives in its own file and has the same two verbs.
 *
 * rewind() starts the operator on new scalars.  It evaluates nothing, so that
 * an operator that is never asked for rows raises no error.  "wanted" is a
 * hint at how many rows will be read.
 *
 * next() fills rows 0 to n - 1 of the operator's vectors and returns n, or 0 at
 * the end.  The batch is valid until the next call, and is the caller's to
 * change: a filter compacts its input's vectors in place and shows them as its
 * own.  next() runs in a scratch memory context, emptied before each call.
 *
 * A caller that cannot afford to compute its expressions for a whole batch hands
 * the later rows back, and op_next() gives them again before it calls next().
 */
#ifndef WEIR_OP_H
#define WEIR_OP_H

#include "miscadmin.h"

#include "engine/expressions/evaluator.h"

#define ALL_ROWS PG_INT64_MAX

typedef struct Op Op;

struct Op
{
	int (*next)(Op *self);
	void (*rewind)(Op *self, int64 wanted);

	/* Optional, for a pipeline's first step: about how many rows this request will give */
	int64 (*weight)(Op *self);

	Executable *executable;
	const Physical *plan;
	Op *input; /* the first */
	MemoryContext scratch;
	bool is_metered;
	bool is_holding; /* rows that were handed back; or the current batch is the last of those */
	struct HeldRows *held;
	struct Meter *meter;
	struct Tap *tap; /* if continuous queries share it */

	/* Only the columns that something above needs */
	int ncolumns;
	int *ids;
	Vector **vectors;
};

/* "needed" are the vector columns that the caller will read. */
extern Op *op_create(Executable *executable, const Physical *plan, const Bitmapset *needed);

/* For the kinds of operator */
extern void *op_make(Size size, Executable *executable, const Physical *plan);
extern Op *op_create_input(Op *op, const Bitmapset *needed);
extern Vector *op_vector(const Op *op, int id);
extern Vector *op_add_column(Op *op, int id);
extern void op_share_columns(Op *op, const Bitmapset *needed);
extern Vector **op_mirror_columns(Op *op, const Op *source, const Bitmapset *needed);
extern Vector **op_scalars(Executable *executable, List *ids);
extern int op_keep_rows(Op *op, int count, const RowIndex *rows, int kept);

extern void op_check_abandoned(const Op *op);

/* monitor.c.  Calls next(), and measures it. */
extern int monitor_next(Op *op);

/* held_rows.c */
extern void op_hold_rows(Op *op, int used, int count);
extern int op_give_held_rows(Op *op);

extern Op *now_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *scan_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *unnest_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *select_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *project_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *join_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *hash_join_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *apply_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *keep_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *aggregate_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *partial_aggregate_create(Executable *executable, const Physical *plan,
									const Bitmapset *needed);
extern Op *saved_aggregate_create(Executable *executable, const Physical *plan,
								  const Bitmapset *needed);
extern Op *sort_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *limit_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *union_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *split_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *merge_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *stock_create(Executable *executable, const Physical *plan, const Bitmapset *needed);

/* Promises a sort, after its rewind, that only so many rows will be read */
extern void sort_set_bound(Op *sort, int64 bound);

static inline void
op_rewind(Op *op, int64 wanted)
{
	op->is_holding = false;
	op->rewind(op, wanted);
}

static inline int
op_next(Op *op)
{
	MemoryContext previous;
	int count;

	CHECK_FOR_INTERRUPTS();
	if (unlikely(op->is_holding) && (count = op_give_held_rows(op)) > 0)
		return count;
	check_stack_depth();
	previous = MemoryContextSwitchTo(op->scratch);
	context_empty(op->scratch);
	count = unlikely(op->is_metered) ? monitor_next(op) : op->next(op);
	MemoryContextSwitchTo(previous);
	return count;
}

/* For an operator that may go through many batches in one call */
static inline int
op_next_input(Op *op)
{
	context_empty(op->scratch);
	return op_next(op->input);
}

/* Hands back the rows of a batch from "end" on, if it has any.  Returns how many are left. */
static inline int
op_cut_batch(Op *op, int count, int end)
{
	if (likely(end >= count))
		return count;
	op_hold_rows(op, end, count);
	return end;
}

/* Evaluates for as much of the operator's batch as memory allows, and cuts it there */
static inline int
op_evaluate(Op *op, Evaluator *const *evaluators, int nevaluators, int count)
{
	return op_cut_batch(op, count, evaluate_some(evaluators, nevaluators, first_rows(count)));
}

static inline void
set_scalars(Vector *const *scalars, Evaluator *const *arguments, int count, int row)
{
	for (int i = 0; i < count; i++)
		vector_set_scalar(scalars[i], vector_value(arguments[i]->result, row),
						  vector_is_null(arguments[i]->result, row));
}

#endif
