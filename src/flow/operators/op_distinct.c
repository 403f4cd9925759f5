/*
 * op_distinct.c
 *	  Marks the rows by which a value first comes to its group, or last leaves
 *	  it.  An aggregate of the marked rows is one with DISTINCT.
 */
#include "postgres.h"

#include "flow/stateful.h"

typedef struct DistinctOp
{
	Op op;
	Store *values;	  /* the last key is the value */
	Vector **sources; /* of the store's vectors, which get only the rows that have one */
	const Vector *value;
	Vector *marks;
	bool only_adds; /* so a value need not be counted, nor logged again */
} DistinctOp;

static int
mark_next(Op *self)
{
	DistinctOp *distinct = (DistinctOp *) self;
	Store *store = distinct->values;
	const Vector *signs = op_vector(self->input, self->executable->flow->sign);
	Partition *partitions[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	int count = op_next(self->input);
	Selection present = vector_rows_present(distinct->value, first_rows(count), rows);

	memset(distinct->marks->values, 0, sizeof(Datum) * count);
	distinct->marks->nulls = no_nulls;
	if (present.count == 0)
		return count;
	for (int i = 0; i < store->ncolumns; i++)
	{
		vector_gather(store->vectors[i], distinct->sources[i], present.rows, present.count);
		if (memchr(store->vectors[i]->nulls, true, present.count) == NULL)
			store->vectors[i]->nulls = no_nulls;
	}
	store_enter(store, store->key_vectors, present.count, partitions);
	for (int k = 0; k < present.count; k++)
	{
		int sign = sign_at(signs, present.rows[k]);

		if (distinct->only_adds && partitions[k]->root != NULL)
			continue;
		distinct->marks->values[present.rows[k]] =
			BoolGetDatum(stateful_change(store, partitions[k], k, sign)->count == (sign > 0));
	}
	return count;
}

Op *
distinct_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const FlowPlan *details = as_flow(plan);
	DistinctOp *distinct = op_make(sizeof(DistinctOp), executable, plan);
	Op *input =
		op_create_input(&distinct->op, bms_union(needed, shape_columns(&details->shapes[0])));
	Op *layout = op_make(sizeof(Op), executable, plan);

	distinct->op.next = mark_next;
	distinct->only_adds = as_distinct(plan)->only_adds;
	distinct->sources = op_mirror_columns(layout, input, shape_columns(&details->shapes[0]));
	distinct->value = op_vector(input, llast_node(Var, details->shapes[0].keys)->varattno);
	distinct->values = flow_add_store(executable->flow, layout, NULL, &details->shapes[0]);
	distinct->values->one_per_key = true;
	op_share_columns(&distinct->op, needed);
	distinct->marks = op_add_column(&distinct->op, details->number);
	return &distinct->op;
}
