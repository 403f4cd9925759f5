/*
 * op_temporal_filter.c
 *	  Lets time decide which rows are in the result.  It takes rows back when
 *	  they leave a sliding window, or holds them until they are due or final.
 *
 * A row is due once the bound has reached its time.  Usually it then leaves the
 * store.  If the bound can move back, the row stays for that much longer, with
 * "is_due" set.  The store is in order of time, so due rows come first.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/typcache.h"

#include "flow/stateful.h"

enum
{
	PHASE_BEGIN,
	PHASE_NO_LONGER_DUE, /* these two only if the bound can move back */
	PHASE_NEWLY_DUE,
	PHASE_INPUT,
	PHASE_RELEASE,
	PHASE_END
};

typedef struct TemporalFilterOp
{
	StatefulOp base;
	Evaluator *bound;
	TimestampTz now; /* rows that settle by this are due */
	bool has_moved;	 /* since the last step */
	Row *crossed;	 /* the next row that the bound may have crossed since the last step */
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

/* For a row of the input.  "stored" is NULL if it is not kept. */
static void
pass_row(TemporalFilterOp *filter, const Row *stored, int row, int sign, bool passes)
{
	if (passes || filter->base.plan->number != 0)
		stateful_emit(&filter->base,
					  stored ? stored : stateful_change_side(&filter->base, 0, NULL, row, sign),
					  NULL, sign, passes);
}

/* For a stored row that the bound has crossed */
static void
emit_crossing(TemporalFilterOp *filter, const Row *row, bool is_due)
{
	bool passes = is_due != as_temporal_filter(filter->base.op.plan)->expires;
	bool shows_all = filter->base.plan->number != 0;

	if (!passes || shows_all)
		stateful_emit(&filter->base, row, NULL, -row->count, !passes);
	if (passes || shows_all)
		stateful_emit(&filter->base, row, NULL, row->count, passes);
}

/* Removes a batch of the rows that are due.  Returns false if there are no more. */
static bool
release_due_rows(TemporalFilterOp *filter)
{
	Store *store = filter->base.stores[0];

	stateful_make_room(&filter->base);
	for (int taken = 0; taken < BATCH_ROWS; taken++)
	{
		Row *row = store_take_settled(store, filter->now);

		if (row == NULL)
			return false;
		emit_crossing(filter, row, true);
		store_drop(store, row);
	}
	return true;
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
		{
			pass_row(filter, NULL, row, sign, false);
			continue;
		}

		/* A row that goes was due if it is no longer stored.  The clock cannot tell that. */
		if (sign < 0 || (!plan->expires && !plan->input_is_consolidated) ||
			vector_is_null(times, row) || store_input_settles(store, row) > filter->now)
			stored = stateful_try_change(store, key_rows, row, sign);
		pass_row(filter, stored, row, sign, plan->expires == (stored != NULL));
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

/* Emits a batch of the rows that the bound has crossed.  Returns false if there are no more. */
static bool
set_rows_due(TemporalFilterOp *filter, Side side, bool is_due)
{
	Store *store = filter->base.stores[0];
	Row *row = filter->crossed;

	if (row != NULL && store_is_full(store, 0))
		row = store_spill_at(row);
	for (int count = 0; row != NULL && row->is_due != is_due; row = row_step(row, side))
	{
		if (count++ == BATCH_ROWS)
		{
			filter->crossed = row;
			return true;
		}
		store_set_extra(store, row, is_due);
		emit_crossing(filter, row, is_due);
	}
	return false;
}

static Row *
last_due(const TemporalFilterOp *filter)
{
	const Row *ahead = first_not_due(filter);

	return ahead ? row_step(ahead, BEFORE) : key_rows_end(all_rows(filter), AFTER);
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
		{
			pass_row(filter, NULL, row, sign, false);
			continue;
		}
		if (sign < 0 || settles > least_bound(filter))
			stored = stateful_try_change(store, key_rows, row, sign);
		if (stored != NULL)
			store_set_extra(store, stored, is_due);

		/* A row that goes and is not stored was due when it was dropped, and has stayed so. */
		is_due |= sign < 0 && stored == NULL;
		pass_row(filter, stored, row, sign,
				 is_due != as_temporal_filter(filter->base.op.plan)->expires);
	}
}

/* Returns when the next row will be due, or DT_NOEND if no row is left. */
static TimestampTz
next_due(TemporalFilterOp *filter)
{
	TimestampTz first = store_next_settling(filter->base.stores[0]);
	const Row *row;

	if (as_temporal_filter(filter->base.op.plan)->setback == 0 || first == DT_NOEND)
		return first;
	return (row = first_not_due(filter)) != NULL ? Min(row->settles, DT_NOEND - 1) : DT_NOEND - 1;
}

static void
end_step(TemporalFilterOp *filter)
{
	TimestampTz next;
	bool is_near;

	if (!as_temporal_filter(filter->base.op.plan)->follows_clock ||
		(next = next_due(filter)) == DT_NOEND)
		return;

	/* A bound such as current_date stands a microsecond short of today's rows all day. */
	is_near = filter->has_moved && next < time_plus(filter->now, CLOCK_POLL_US);
	flow_wake_at(filter->base.flow, GetCurrentTransactionStartTimestamp() +
										(is_near ? next - filter->now : CLOCK_POLL_US));
}

/* Does some of the current phase.  Returns false when that is over. */
static bool
run_phase(TemporalFilterOp *filter)
{
	const TemporalFilterPlan *plan = as_temporal_filter(filter->base.op.plan);
	TimestampTz past = filter->now;
	int count;

	switch (filter->base.phase)
	{
		case PHASE_BEGIN:
			filter->now = current_bound(filter);
			filter->has_moved = filter->now != past;
			filter->crossed = plan->setback > 0 ? first_not_due(filter) : NULL;
			return false;
		case PHASE_NO_LONGER_DUE:
			if (set_rows_due(filter, AFTER, false))
				return true;
			filter->crossed = plan->setback > 0 ? last_due(filter) : NULL;
			return false;
		case PHASE_NEWLY_DUE:
			return set_rows_due(filter, BEFORE, true);
		case PHASE_INPUT:
			if ((count = stateful_next_batch(&filter->base, 0)) > 0)
				(plan->setback > 0 ? pass_batch_with_setback : pass_batch)(filter, count);
			return count > 0;
		default:
			if (plan->setback > 0 ? stateful_release(&filter->base, least_bound(filter), 0) :
									release_due_rows(filter))
				return true;
			end_step(filter);
			return false;
	}
}

static bool
temporal_filter_advance(StatefulOp *self)
{
	if (self->phase == PHASE_END)
		return false;
	if (!run_phase((TemporalFilterOp *) self))
		self->phase++;
	return true;
}

/* A null time settles first. */
static void
order_by_time(Store *store)
{
	store->format.sorter.nkeys = 0;
	sorter_add_key(&store->format.sorter, store->clock,
				   lookup_type_cache(store->types[store->clock], TYPECACHE_LT_OPR)->lt_opr,
				   InvalidOid, true);
}

Op *
temporal_filter_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	TemporalFilterOp *filter =
		stateful_make(sizeof(TemporalFilterOp), executable, plan, needed, true);

	filter->base.advance = temporal_filter_advance;
	filter->base.stores[0]->keeps_settled = true;
	order_by_time(filter->base.stores[0]);
	filter->bound = evaluator_compile(executable, NULL, as_temporal_filter(plan)->bound);
	executable->flow->has_moving_bounds |= filter->bound != NULL;
	stateful_show(&filter->base, needed);
	return &filter->base.op;
}
