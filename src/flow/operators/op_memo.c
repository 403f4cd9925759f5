/*
 * op_memo.c
 *	  Joins rows that may go again to tables.  The tables may have changed by
 *	  then, so what each key's rows gave is kept, to be taken back.
 */
#include "postgres.h"

#include "flow/stateful.h"

typedef struct MemoOp
{
	StatefulOp base;
	Store *inputs;
	Store *outputs;
	Op *inner;
	StatefulOp *replay;
} MemoOp;

static void
forget_outputs(MemoOp *memo, const Row *input)
{
	Store *outputs = memo->outputs;
	KeyRows *key_rows = store_enter_like(outputs, memo->inputs, input);

	for (Row *row = key_rows_end(key_rows, BEFORE); row != NULL; row = row_step(row, AFTER))
		store_set_count(outputs, row, 0);
}

static void
look_up_again(MemoOp *memo)
{
	Store *outputs = memo->outputs;
	ListCell *cell;
	int count;

	foreach(cell, memo->inputs->touched)
	{
		Row *first = key_rows_end(lfirst(cell), BEFORE);

		CHECK_FOR_INTERRUPTS();
		forget_outputs(memo, first);
		stateful_emit_walk(memo->replay, (Walk){first, .sign = 1});
	}
	for (op_rewind(memo->inner, ALL_ROWS); (count = op_next(memo->inner)) > 0;)
	{
		KeyRows *key_rows_of[BATCH_ROWS];

		store_enter(outputs, outputs->key_vectors, count, key_rows_of);
		for (int row = 0; row < count; row++)
			(void) stateful_try_change(outputs, key_rows_of[row], row, 1);
	}
	stateful_emit_changes(&memo->base, RIGHT);
}

static bool
memo_advance(StatefulOp *self)
{
	if (self->phase > 0)
		return false;
	if (stateful_absorb(self))
		return true;
	self->phase++;
	look_up_again((MemoOp *) self);
	return true;
}

Op *
memo_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	MemoOp *memo = stateful_make(sizeof(MemoOp), executable, plan, needed, true);

	memo->base.advance = memo_advance;
	memo->inputs = memo->base.stores[0];
	memo->inner = stateful_make_inner(&memo->base, memo->inputs,
									  bms_union(needed, shape_columns(&memo->base.plan->shapes[0])),
									  &memo->replay);
	memo->outputs =
		flow_add_store(executable->flow, memo->inner, needed, &memo->base.plan->shapes[0]);

	/* The rows that are emitted are the outputs', but the input is absorbed into the first store.
	 */
	memo->base.stores[0] = NULL;
	memo->base.stores[1] = memo->outputs;
	stateful_show(&memo->base, needed);
	stateful_consolidate_rounds(&memo->base);
	memo->base.stores[0] = memo->inputs;
	return &memo->base.op;
}
