/*
 * op_distinct.c
 *	  Adds a column that is true where a row brings a value new to its group, or
 *	  takes its last copy away.  With that column as its FILTER, an aggregate acts
 *	  as with DISTINCT.
 */
#include "postgres.h"

#include "flow/stateful.h"

typedef struct DistinctOp
{
	Op op;
	Store *values;	  /* the last key is the value */
	Vector **sources; /* of the store's vectors, which get only the rows that have one */
	const Vector *value;
	Vector *is_distinct;
	bool only_adds; /* so a value need not be counted, nor saved again */
} DistinctOp;

static int
distinct_next(Op *self)
{
	DistinctOp *distinct = (DistinctOp *) self;
	Store *store = distinct->values;
	const Vector *signs = op_vector(self->input, self->executable->flow->sign);
	KeyRows *key_rows_of[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	int count = op_next(self->input);
	Selection present = vector_rows_present(distinct->value, first_rows(count), rows);

	if (store_is_full(store, 0))
		store_spill(store);
	memset(distinct->is_distinct->values, 0, sizeof(Datum) * count);
	distinct->is_distinct->nulls = no_nulls;
	if (present.count == 0)
		return count;
	for (int i = 0; i < store->ncolumns; i++)
	{
		vector_gather(store->vectors[i], distinct->sources[i], present.rows, present.count);
		if (memchr(store->vectors[i]->nulls, true, present.count) == NULL)
			store->vectors[i]->nulls = no_nulls;
	}
	store_enter(store, store->key_vectors, present.count, key_rows_of);
	for (int k = 0; k < present.count; k++)
	{
		int sign = sign_at(signs, present.rows[k]);

		if (distinct->only_adds && key_rows_of[k]->root != NULL)
			continue;
		distinct->is_distinct->values[present.rows[k]] =
			BoolGetDatum(stateful_change(store, key_rows_of[k], k, sign)->count == (sign > 0));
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

	distinct->op.next = distinct_next;
	distinct->only_adds = as_distinct(plan)->only_adds;
	distinct->sources = op_mirror_columns(layout, input, shape_columns(&details->shapes[0]));
	distinct->value = op_vector(input, llast_node(Var, details->shapes[0].keys)->varattno);
	distinct->values = flow_add_store(executable->flow, layout, NULL, &details->shapes[0]);
	distinct->values->one_per_key = true;
	op_share_columns(&distinct->op, needed);
	distinct->is_distinct = op_add_column(&distinct->op, details->number);
	return &distinct->op;
}
