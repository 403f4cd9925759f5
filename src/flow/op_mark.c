/*
 * op_mark.c
 *	  Marks the rows by which a value first comes to its group, or last leaves
 *	  it.  An aggregate of the marked rows is one with DISTINCT.
 */
#include "postgres.h"

#include "flow/flow.h"

typedef struct MarkOp
{
	Op op;
	Store *values; /* the last key is the value */
	Vector *marks;
} MarkOp;

static int
mark_next(Op *self)
{
	MarkOp *mark = (MarkOp *) self;
	Store *store = mark->values;
	const Vector *signs = op_vector(self->input, self->executable->flow->sign);
	Partition *partitions[BATCH_ROWS];
	int count = op_next(self->input);

	if (count > 0)
		store_enter(store, store->key_vectors, count, partitions);
	for (int row = 0; row < count; row++)
	{
		int sign = sign_at(signs, row);

		mark->marks->values[row] =
			BoolGetDatum(!vector_is_null(store->key_vectors[store->nkeys - 1], row) &&
						 stateful_change(store, partitions[row], row, sign)->count == (sign > 0));
	}
	mark->marks->nulls = no_nulls;
	return count;
}

Op *
mark_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const FlowPlan *details = (const FlowPlan *) plan;
	MarkOp *mark = op_make(sizeof(MarkOp), executable, plan);
	Op *input = op_create_input(&mark->op, bms_union(needed, shape_columns(&details->shapes[0])));

	mark->op.next = mark_next;
	mark->values = flow_add_store(executable->flow, input, NULL, &details->shapes[0]);
	mark->values->one_per_key = true;
	op_share_columns(&mark->op, needed);
	mark->marks = op_add_column(&mark->op, details->number);
	return &mark->op;
}
