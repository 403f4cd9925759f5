/*
 * op_threshold_join.c
 *	  A semi, anti or mark join on equal keys and one inequality.
 *
 * Of a key's right rows only the one that matches most counts: its threshold.  The
 * right rows are sorted with that first, and the left rows with those that match
 * first.  So when a threshold moves, only the left rows that it crosses are read.
 */
#include "postgres.h"

#include "flow/operators/join_keys.h"

static const Row *
threshold_of(const KeyRows *rights)
{
	return row_present(key_rows_end(rights, BEFORE), AFTER);
}

/* The first left row that does not match, or NULL if all do */
static Row *
first_unmatched(const StatefulOp *self, const KeyRows *lefts, const Row *threshold)
{
	if (threshold == NULL)
		return key_rows_end(lefts, BEFORE);
	return store_seek(self->stores[LEFT], lefts, row_time(self->stores[RIGHT], threshold),
					  !as_symmetric_join(self->op.plan)->is_strict);
}

static bool
matches(const StatefulOp *self, const Row *left, const Row *threshold)
{
	const Store *store = self->stores[LEFT];
	int order;

	if (threshold == NULL)
		return false;
	order = ApplySortComparator((Datum) row_time(store, left), false,
								(Datum) row_time(self->stores[RIGHT], threshold), false,
								&store->format.sorter.keys[0].support);
	return order < 0 || (order == 0 && !as_symmetric_join(self->op.plan)->is_strict);
}

static bool
is_semi(const StatefulOp *self)
{
	return as_symmetric_join(self->op.plan)->join_type == JOIN_SEMI;
}

static void
move_threshold(StatefulOp *self, const KeyRows *lefts, const Row *old, const Row *new)
{
	bool widens =
		old == NULL || (new != NULL &&store_compare_order(self->stores[RIGHT], new, old) < 0);
	Row *first = first_unmatched(self, lefts, widens ? old : new);
	Row *past = first_unmatched(self, lefts, widens ? new : old);

	if (self->plan->number == 0)
	{
		stateful_emit_walk(self, (Walk){first, past, .sign = widens == is_semi(self) ? 1 : -1});
		return;
	}
	stateful_emit_walk(self, (Walk){first, past, .sign = -1, .number = !widens});
	stateful_emit_walk(self, (Walk){first, past, .sign = 1, .number = widens});
}

/* A null key or a null operand matches nothing, so such a row is not stored. */
static void
find_keys(const StatefulOp *self, int side, int count, KeyRows **own, KeyRows **others)
{
	Store *store = self->stores[side];
	const Vector *operands = store->vectors[store->format.sorter.keys[0].column];

	store_enter(store, store->key_vectors, count, own);
	join_find_keys(self, side, count, others);
	for (int row = 0; row < count; row++)
	{
		if (!join_key_can_match(self, side, row) || vector_is_null(operands, row))
			own[row] = others[row] = NULL;
	}
}

/* A key's changes come together, so a threshold that is replaced moves only once. */
static void
join_right_batch(StatefulOp *self, int count)
{
	const Vector *signs = op_vector(self->inputs[RIGHT], self->flow->sign);
	KeyRows *rights[BATCH_ROWS];
	KeyRows *lefts[BATCH_ROWS];

	find_keys(self, RIGHT, count, rights, lefts);
	for (int first = 0, row = 0; first < count; first = row)
	{
		const Row *old = threshold_of(rights[first]);

		for (; row < count && rights[row] == rights[first]; row++)
		{
			if (rights[row] != NULL)
				(void) stateful_change_side(self, RIGHT, rights[row], row, sign_at(signs, row));
		}
		if (threshold_of(rights[first]) != old)
			move_threshold(self, lefts[first], old, threshold_of(rights[first]));
	}
}

static void
join_left_batch(StatefulOp *self, int count)
{
	const Vector *signs = op_vector(self->inputs[LEFT], self->flow->sign);
	KeyRows *lefts[BATCH_ROWS];
	KeyRows *rights[BATCH_ROWS];

	find_keys(self, LEFT, count, lefts, rights);
	for (int row = 0; row < count; row++)
	{
		const Row *left = stateful_change_side(self, LEFT, lefts[row], row, sign_at(signs, row));
		bool has_partner = matches(self, left, threshold_of(rights[row]));

		if (self->plan->number != 0 || has_partner == is_semi(self))
			stateful_emit(self, left, NULL, sign_at(signs, row), has_partner);
	}
}

static bool
threshold_join_advance(StatefulOp *self)
{
	int side = self->phase == 0 ? RIGHT : LEFT;
	int count;

	if (self->phase == 2)
		return false;
	if ((count = stateful_next_batch(self, side)) == 0)
		self->phase++;
	else if (side == RIGHT)
		join_right_batch(self, count);
	else
		join_left_batch(self, count);
	return true;
}

Op *
threshold_join_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	StatefulOp *self = stateful_make(sizeof(StatefulOp), executable, plan, needed, true);

	self->advance = threshold_join_advance;
	stateful_show(self, needed);
	return &self->op;
}
