/*
 * op_asof.c
 *	  Joins each left row to the nearest right row in time.
 *
 * Both sides are sorted in the direction in which that is sought, so a left
 * row's partner is the first right row that is not before it.
 */
#include "postgres.h"

#include "flow/stateful.h"

static const Row *
partner_of(const StatefulOp *self, const Row *left, const KeyRows *rights)
{
	return row_present(store_seek(self->stores[RIGHT], rights, row_time(self->stores[LEFT], left),
								  as_symmetric_join(self->op.plan)->is_strict),
					   AFTER);
}

static void
emit_pair(StatefulOp *self, const Row *left, const Row *right, int64 times)
{
	if (right != NULL || as_symmetric_join(self->op.plan)->join_type == JOIN_LEFT)
		stateful_emit(self, left, right, times, 0);
}

/*
 * A right row has just come or gone.  The left rows that it is nearest to change partners, between
 * it and the next right row.
 */
static void
move_partners(StatefulOp *self, const Row *right, const KeyRows *lefts, int sign)
{
	const Store *store = self->stores[LEFT];
	bool is_strict = as_symmetric_join(self->op.plan)->is_strict;
	const Row *previous = row_present(row_step(right, BEFORE), BEFORE);
	const Row *next = row_present(row_step(right, AFTER), AFTER);
	const Row *end = store_seek(store, lefts, row_time(self->stores[RIGHT], right), !is_strict);
	const Row *left =
		previous ? store_seek(store, lefts, row_time(self->stores[RIGHT], previous), !is_strict) :
				   key_rows_end(lefts, BEFORE);

	for (; left != NULL && left != end; left = row_step(left, AFTER))
	{
		emit_pair(self, left, sign > 0 ? next : right, -left->count);
		emit_pair(self, left, sign > 0 ? right : next, left->count);
	}
}

static void
join_batch(StatefulOp *self, int side, int count)
{
	Store *store = self->stores[side];
	const Vector *signs = op_vector(self->inputs[side], self->flow->sign);
	const Vector *times = store->vectors[store->sorter.keys[0].column];
	KeyRows *own[BATCH_ROWS];
	KeyRows *others[BATCH_ROWS];

	store_enter(store, store->key_vectors, count, own);
	store_find(self->stores[!side], store->key_vectors, count, others);
	for (int row = 0; row < count; row++)
	{
		int sign = sign_at(signs, row);
		bool can_match =
			!any_is_null(store->key_vectors, store->nkeys, row) && !vector_is_null(times, row);
		const Row *changed =
			stateful_change_side(self, side, can_match ? own[row] : NULL, row, sign);

		if (side == LEFT)
			emit_pair(self, changed, can_match ? partner_of(self, changed, others[row]) : NULL,
					  sign);
		else if (can_match && changed->count == (sign > 0))
			move_partners(self, changed, others[row], sign);
	}
}

static bool
asof_advance(StatefulOp *self)
{
	int side = self->phase == 0 ? RIGHT : LEFT;
	int count;

	if (self->phase == 2)
		return false;
	if ((count = op_next(self->inputs[side])) > 0)
		join_batch(self, side, count);
	else
		self->phase++;
	return true;
}

/* Every left row still to come is later than a settled row, so older ones can be no one's partner.
 */
static void
drop_older(Store *store, Row *settled)
{
	store_drop_beyond(store, settled, AFTER);
}

Op *
asof_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	StatefulOp *self = stateful_make(sizeof(StatefulOp), executable, plan, needed, true);

	self->advance = asof_advance;
	self->stores[RIGHT]->on_settle = drop_older;
	stateful_show(self, needed);
	return &self->op;
}
