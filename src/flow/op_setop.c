/*
 * op_setop.c
 *	  EXCEPT ALL and INTERSECT ALL, over the union of their sides.  A stored row
 *	  counts its equals, and in "extra" those of them that are from the right.
 */
#include "postgres.h"

#include "flow/stateful.h"

static int64
copies_shown(const StatefulOp *self, int64 all, int64 right)
{
	return self->op.plan->join_type == JOIN_SEMI ? Min(all - right, right) :
												   Max(all - 2 * right, 0);
}

static bool
setop_advance(StatefulOp *self)
{
	Store *store = self->stores[0];
	const Vector *signs = op_vector(self->op.input, self->flow->sign);
	const Vector *sides =
		op_vector(self->op.input, linitial_node(Var, self->op.plan->exprs)->varattno);
	Partition *partitions[BATCH_ROWS];
	int count = self->phase == 0 ? op_next(self->op.input) : 0;

	self->phase = count == 0;
	if (count > 0)
		store_enter(store, store->key_vectors, count, partitions);
	for (int row = 0; row < count; row++)
	{
		int sign = sign_at(signs, row);
		Row *stored = stateful_change(store, partitions[row], row, sign);
		int64 before = copies_shown(self, stored->count - sign, stored->extra);

		stored->extra += sign * DatumGetInt32(sides->values[row]);
		stateful_emit(self, stored, NULL, copies_shown(self, stored->count, stored->extra) - before,
					  0);
	}
	return count > 0;
}

Op *
setop_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	StatefulOp *self = stateful_make(sizeof(StatefulOp), executable, plan, needed, false);

	self->advance = setop_advance;
	self->stores[0] = flow_add_store(self->flow, self->op.input, needed, &self->plan->shapes[0]);
	self->stores[0]->one_per_key = true;
	stateful_show(self, needed);
	return &self->op;
}
