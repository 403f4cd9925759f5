/*
 * op_temporal_filter.c
 *	  Lets time decide which rows are in the result.  It takes rows back when
 *	  they leave a sliding window, or holds them until they are due or final.
 *
 * A row is due once the bound has reached its time.  Usually it then leaves the
 * store.  If the bound can move back, the row stays for that much longer, with
 * "is_due" set.  The store is then in order of time, so due rows come first.
 */
#include "postgres.h"

#include "access/xact.h"

#include "flow/stateful.h"

/* A bound need not move evenly with the clock, so it is looked at this often. */
#define LONGEST_WAIT_US USECS_PER_SEC

typedef struct TemporalFilterOp
{
	StatefulOp base;
	Evaluator *bound;
	TimestampTz now; /* rows that settle by this are due */
} TemporalFilterOp;

static TimestampTz
current_bound(const TemporalFilterOp *filter)
{
	const Vector *bound = filter->bound ? evaluate(filter->bound, first_rows(1)) : NULL;

	if (bound == NULL)
		return filter->base.flow->horizon;
	if (vector_is_null(bound, 0))
		return as_temporal_filter(filter->base.op.plan)->expires ? DT_NOEND : DT_NOBEGIN;
	return time_plus((TimestampTz) vector_value(bound, 0), filter->base.flow->elapsed_us);
}

static void
pass_batch(TemporalFilterOp *filter, int count)
{
	const TemporalFilterPlan *plan = as_temporal_filter(filter->base.op.plan);
	Store *store = filter->base.stores[0];
	const Vector *signs = op_vector(filter->base.op.input, filter->base.flow->sign);
	const Vector *times = store->vectors[store->clock];
	KeyRows *key_rows;

	store_enter(store, NULL, 1, &key_rows);
	for (int row = 0; row < count; row++)
	{
		int sign = sign_at(signs, row);
		const Row *stored = NULL;

		if (vector_is_null(times, row) && plan->bound != NULL)
			continue;

		/* A row that goes was due if it is no longer stored.  The clock cannot tell that. */
		if (sign < 0 || (!plan->expires && !plan->input_is_consolidated) ||
			vector_is_null(times, row) || store_input_settles(store, row) > filter->now)
			stored = stateful_try_change(store, key_rows, row, sign);
		if (plan->expires == (stored != NULL))
			stateful_emit(&filter->base,
						  stored ? stored : stateful_change_side(&filter->base, 0, NULL, row, sign),
						  NULL, sign, 0);
	}
}

/* The bound can never again be before this. */
static TimestampTz
least_bound(const TemporalFilterOp *filter)
{
	int64 setback = as_temporal_filter(filter->base.op.plan)->setback;

	return setback == UNBOUNDED_SETBACK ? DT_NOBEGIN : time_plus(filter->now, -setback);
}

static KeyRows *
all_rows(const TemporalFilterOp *filter)
{
	KeyRows *key_rows;

	store_enter(filter->base.stores[0], NULL, 1, &key_rows);
	return key_rows;
}

static Row *
first_not_due(const TemporalFilterOp *filter)
{
	const Store *store = filter->base.stores[0];

	return store_seek(store, all_rows(filter), time_plus(filter->now, -store->lag), true);
}

static void
set_rows_due(TemporalFilterOp *filter, Row *first, Side side, bool is_due)
{
	int sign = is_due == as_temporal_filter(filter->base.op.plan)->expires ? -1 : 1;

	for (Row *row = first; row != NULL && row->is_due != is_due; row = row_step(row, side))
	{
		CHECK_FOR_INTERRUPTS();
		store_set_extra(filter->base.stores[0], row, is_due);
		stateful_emit(&filter->base, row, NULL, sign * row->count, 0);
	}
}

/* Emits the rows that the bound has crossed, in either direction, since the last step */
static void
follow_bound(TemporalFilterOp *filter)
{
	Row *ahead = first_not_due(filter);

	set_rows_due(filter, ahead, AFTER, false);
	set_rows_due(filter, ahead ? row_step(ahead, BEFORE) : key_rows_end(all_rows(filter), AFTER),
				 BEFORE, true);
}

static void
pass_batch_with_setback(TemporalFilterOp *filter, int count)
{
	Store *store = filter->base.stores[0];
	const Vector *signs = op_vector(filter->base.op.input, filter->base.flow->sign);
	KeyRows *key_rows = all_rows(filter);

	for (int row = 0; row < count; row++)
	{
		int sign = sign_at(signs, row);
		TimestampTz settles = store_input_settles(store, row);
		bool is_due = settles <= filter->now;
		Row *stored = NULL;

		if (vector_is_null(store->vectors[store->clock], row))
			continue;
		if (sign < 0 || settles > least_bound(filter))
			stored = stateful_try_change(store, key_rows, row, sign);
		if (stored != NULL)
			store_set_extra(store, stored, is_due);

		/* A row that goes and is not stored was due when it was dropped, and has stayed so. */
		is_due |= sign < 0 && stored == NULL;
		if (is_due != as_temporal_filter(filter->base.op.plan)->expires)
			stateful_emit(&filter->base,
						  stored ? stored : stateful_change_side(&filter->base, 0, NULL, row, sign),
						  NULL, sign, 0);
	}
}

/* Returns when the next row will be due, or DT_NOEND if no row is left. */
static TimestampTz
release_rows(TemporalFilterOp *filter)
{
	const TemporalFilterPlan *plan = as_temporal_filter(filter->base.op.plan);
	Store *store = filter->base.stores[0];
	Row *row;

	if (plan->setback == 0)
	{
		stateful_release(&filter->base, filter->now, plan->expires ? -1 : 1);
		return store_next_settling(store);
	}
	while ((row = store_take_settled(store, least_bound(filter))) != NULL)
		store_set_count(store, row, 0);
	if (store_next_settling(store) == DT_NOEND)
		return DT_NOEND;
	return (row = first_not_due(filter)) != NULL ? Min(row->settles, DT_NOEND - 1) : DT_NOEND - 1;
}

static void
end_step(TemporalFilterOp *filter)
{
	Flow *flow = filter->base.flow;
	TimestampTz next = release_rows(filter);

	if (!as_temporal_filter(filter->base.op.plan)->follows_clock || next == DT_NOEND)
		return;
	next = GetCurrentTransactionStartTimestamp() +
		   (next < time_plus(filter->now, LONGEST_WAIT_US) ? next - filter->now : LONGEST_WAIT_US);
	flow->due = flow->due ? Min(flow->due, next) : next;
}

static bool
temporal_filter_advance(StatefulOp *self)
{
	TemporalFilterOp *filter = (TemporalFilterOp *) self;
	bool has_setback = as_temporal_filter(self->op.plan)->setback > 0;
	int count;

	if (self->phase == 2)
		return false;
	if (self->phase == 0)
	{
		filter->now = current_bound(filter);
		if (has_setback)
			follow_bound(filter);
	}
	self->phase = (count = op_next(self->op.input)) > 0 ? 1 : 2;
	if (count == 0)
		end_step(filter);
	else if (has_setback)
		pass_batch_with_setback(filter, count);
	else
		pass_batch(filter, count);
	return true;
}

Op *
temporal_filter_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	TemporalFilterOp *filter =
		stateful_make(sizeof(TemporalFilterOp), executable, plan, needed, true);

	filter->base.advance = temporal_filter_advance;
	filter->base.stores[0]->keeps_settled = true;
	filter->bound = evaluator_compile(executable, NULL, as_temporal_filter(plan)->bound);
	executable->flow->has_moving_bounds |= filter->bound != NULL;
	stateful_show(&filter->base, needed);
	return &filter->base.op;
}
