/*
 * op_setop.c
 *	  EXCEPT ALL and INTERSECT ALL, over the union of their sides.  A stored row
 *	  counts its equals, and in "right_copies" those of them that are from the
 *	  right.
 */
#include "postgres.h"

#include "flow/spellings.h"

typedef struct SetOperator
{
	StatefulOp base;
	Spellings *spellings; /* of the left side's rows, which are the ones that it gives; or NULL */
} SetOperator;

static int64
copies_shown(const StatefulOp *self, int64 all, int64 right)
{
	return as_set_operation(self->op.plan)->is_except ? Max(all - 2 * right, 0) :
														Min(all - right, right);
}

/* Replaces the stored row if no row of the left side is written like it any more */
static void
respell(StatefulOp *self, KeyRows *key_rows)
{
	Spellings *spellings = ((SetOperator *) self)->spellings;
	Store *store = self->stores[0];
	Row *old = (Row *) key_rows->root;
	int64 copies = copies_shown(self, old->count, old->right_copies);
	Row *new;

	spellings_show_row(spellings, store, old);
	if (!spellings_choose(spellings, old->count - old->right_copies))
		return;
	for (int i = 0; i < store->ncolumns; i++)
		vector_put(store->vectors[i], 0, spellings->shown[i].value, spellings->shown[i].isnull);
	new = store_replace(store, key_rows, 0);
	store_set_count(store, new, old->count);
	new->right_copies = old->right_copies;
	stateful_emit(self, old, NULL, -copies, 0);
	stateful_emit(self, new, NULL, copies, 0);
}

static bool
setop_advance(StatefulOp *self)
{
	Spellings *spellings = ((SetOperator *) self)->spellings;
	Store *store = self->stores[0];
	const Vector *signs = op_vector(self->op.input, self->flow->sign);
	const Vector *sides =
		op_vector(self->op.input, as_set_operation(self->op.plan)->side->varattno);
	KeyRows *key_rows_of[BATCH_ROWS];
	int count;
	ListCell *cell;

	if (self->phase > 0)
		return false;
	if ((count = stateful_next_in_round(self, 0)) == 0)
	{
		/* This comes last, since it overwrites the input's vectors. */
		foreach(cell, store->touched)
		{
			CHECK_FOR_INTERRUPTS();
			respell(self, lfirst(cell));
		}
		self->phase++;
		return true;
	}
	store_enter(store, store->key_vectors, count, key_rows_of);
	for (int row = 0; row < count; row++)
	{
		int sign = sign_at(signs, row);
		Row *stored = stateful_change(store, key_rows_of[row], row, sign);
		int64 before = copies_shown(self, stored->count - sign, stored->right_copies);
		int side = DatumGetInt32(sides->values[row]);

		stored->right_copies += sign * side;
		if (spellings != NULL && side == LEFT)
		{
			(void) store_touch(store, key_rows_of[row]);
			spellings_show_row(spellings, store, stored);
			spellings_count(spellings, store->vectors, row, sign);
		}
		stateful_emit(self, stored, NULL,
					  copies_shown(self, stored->count, stored->right_copies) - before, 0);
	}
	return true;
}

Op *
setop_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	StatefulOp *self = stateful_make(sizeof(SetOperator), executable, plan, needed, false);

	self->advance = setop_advance;
	self->stores[0] = flow_add_store(self->flow, self->op.input, needed, &self->plan->shapes[0]);
	self->stores[0]->one_per_key = true;
	((SetOperator *) self)->spellings =
		spellings_create(self, self->stores[0], self->stores[0]->ncolumns);
	stateful_show(self, needed);
	return &self->op;
}
