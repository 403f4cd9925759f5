/*
 * op_mark.c
 *	  Marks the rows by which a value first comes to its group, or last leaves
 *	  it.  An aggregate of the marked rows is one with DISTINCT.
 */
#include "postgres.h"

#include "flow/stateful.h"

typedef struct MarkOp
{
	Op op;
	Store *values;	  /* the last key is the value */
	Vector **sources; /* of the store's vectors, which get only the rows that have one */
	const Vector *value;
	Vector *marks;
	bool only_adds; /* so a value need not be counted, nor logged again */
} MarkOp;

static int
mark_next(Op *self)
{
	MarkOp *mark = (MarkOp *) self;
	Store *store = mark->values;
	const Vector *signs = op_vector(self->input, self->executable->flow->sign);
	Partition *partitions[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	int count = op_next(self->input);
	Selection present = vector_rows_present(mark->value, first_rows(count), rows);

	memset(mark->marks->values, 0, sizeof(Datum) * count);
	mark->marks->nulls = no_nulls;
	if (present.count == 0)
		return count;
	for (int i = 0; i < store->ncolumns; i++)
	{
		vector_gather(store->vectors[i], mark->sources[i], present.rows, present.count);
		if (memchr(store->vectors[i]->nulls, true, present.count) == NULL)
			store->vectors[i]->nulls = no_nulls;
	}
	store_enter(store, store->key_vectors, present.count, partitions);
	for (int k = 0; k < present.count; k++)
	{
		int sign = sign_at(signs, present.rows[k]);

		if (mark->only_adds && partitions[k]->root != NULL)
			continue;
		mark->marks->values[present.rows[k]] =
			BoolGetDatum(stateful_change(store, partitions[k], k, sign)->count == (sign > 0));
	}
	return count;
}

Op *
mark_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const FlowPlan *details = (const FlowPlan *) plan;
	MarkOp *mark = op_make(sizeof(MarkOp), executable, plan);
	Op *input = op_create_input(&mark->op, bms_union(needed, shape_columns(&details->shapes[0])));
	Op *layout = op_make(sizeof(Op), executable, plan);

	mark->op.next = mark_next;
	mark->only_adds = ((const MarkPlan *) plan)->only_adds;
	mark->sources = op_mirror_columns(layout, input, shape_columns(&details->shapes[0]));
	mark->value = op_vector(input, llast_node(Var, details->shapes[0].keys)->varattno);
	mark->values = flow_add_store(executable->flow, layout, NULL, &details->shapes[0]);
	mark->values->one_per_key = true;
	op_share_columns(&mark->op, needed);
	mark->marks = op_add_column(&mark->op, details->number);
	return &mark->op;
}
