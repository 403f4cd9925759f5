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

static bool
gives_pair(const StatefulOp *self, const Row *right)
{
	return right != NULL || as_symmetric_join(self->op.plan)->join_type == JOIN_LEFT;
}

/* For the left rows that are nearer to this right row than to any other of either version */
static void
replace_partner(StatefulOp *self, const KeyRows *lefts, const Row *right, const Row *old,
				const Row *new)
{
	const Store *store = self->stores[LEFT];
	bool is_strict = as_symmetric_join(self->op.plan)->is_strict;
	const Row *previous = row_step(right, BEFORE);
	Row *end = store_seek(store, lefts, row_time(self->stores[RIGHT], right), !is_strict);
	Row *first = previous ?
					 store_seek(store, lefts, row_time(self->stores[RIGHT], previous), !is_strict) :
					 key_rows_end(lefts, BEFORE);

	if (gives_pair(self, old))
		stateful_emit_walk(self, (Walk){first, end, old, .sign = -1});
	if (gives_pair(self, new))
		stateful_emit_walk(self, (Walk){first, end, new, .sign = 1});
}

/* Goes back through a run of right rows that have changed, from its last */
static void
move_partners(StatefulOp *self, const Row *last)
{
	const Store *store = self->stores[RIGHT];
	const Row *old = row_step(last, AFTER);
	const Row *new = old;
	KeyRows *lefts;

	store_show_values(store, 0, last->values);
	store_find(self->stores[LEFT], store->key_vectors, 1, &lefts);
	for (const Row *right = last; lefts != NULL && right != NULL && right->is_changed;
		 right = row_step(right, BEFORE))
	{
		CHECK_FOR_INTERRUPTS();
		old = right->before > 0 ? right : old;
		new = right->count > 0 ? right : new;
		if (old != new)
			replace_partner(self, lefts, right, old, new);
	}
}

/*
 * Partners move only once all the right's changes are in.  Row by row, each of a run of late right
 * rows would take over all the left rows after it.
 */
static void
end_right(StatefulOp *self)
{
	ListCell *cell;

	foreach(cell, self->stores[RIGHT]->changed)
	{
		const Row *next = row_step(lfirst(cell), AFTER);

		CHECK_FOR_INTERRUPTS();
		if (next == NULL || !next->is_changed)
			move_partners(self, lfirst(cell));
	}
}

static void
join_batch(StatefulOp *self, int side, int count)
{
	Store *store = self->stores[side];
	const Vector *signs = op_vector(self->inputs[side], self->flow->sign);
	const Vector *times = store->vectors[store->format.sorter.keys[0].column];
	KeyRows *own[BATCH_ROWS];
	KeyRows *others[BATCH_ROWS];

	store_enter(store, store->key_vectors, count, own);
	if (side == LEFT)
		store_find(self->stores[RIGHT], store->key_vectors, count, others);
	for (int row = 0; row < count; row++)
	{
		int sign = sign_at(signs, row);
		bool can_match =
			!any_is_null(store->key_vectors, store->nkeys, row) && !vector_is_null(times, row);
		const Row *changed =
			stateful_change_side(self, side, can_match ? own[row] : NULL, row, sign);
		const Row *right =
			side == LEFT && can_match ? partner_of(self, changed, others[row]) : NULL;

		if (side == LEFT && gives_pair(self, right))
			stateful_emit(self, changed, right, sign, 0);
	}
}

static bool
asof_advance(StatefulOp *self)
{
	int side = self->phase == 0 ? RIGHT : LEFT;
	int count;

	if (self->phase == 2 || self->is_interrupted)
		return false;
	count = side == RIGHT ? stateful_next_in_round(self, side) : stateful_next_batch(self, side);
	if (count > 0)
		join_batch(self, side, count);
	else if (self->phase++ == 0)
		end_right(self);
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
