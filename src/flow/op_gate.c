/*
 * op_gate.c
 *	  Lets time decide which rows are in the result.  It takes rows back when
 *	  they leave a sliding window, or holds them until they are due or final.
 *
 * A row is due once the bound has reached its time.  Usually it then leaves the
 * store.  If the bound can move back, the row stays for that much longer, marked
 * in its "extra".  The store is then in order of time, so marked rows come first.
 */
#include "postgres.h"

#include "access/xact.h"

#include "flow/stateful.h"

/* A bound need not move evenly with the clock, so it is looked at this often. */
#define LONGEST_WAIT_US USECS_PER_SEC

typedef struct GateOp
{
	StatefulOp base;
	Evaluator *bound;
	TimestampTz now; /* rows that settle by this are due */
} GateOp;

static TimestampTz
current_bound(const GateOp *gate)
{
	const Vector *bound = gate->bound ? evaluate(gate->bound, first_rows(1)) : NULL;

	if (bound == NULL)
		return gate->base.flow->watermark;
	if (vector_is_null(bound, 0))
		return ((const GatePlan *) gate->base.plan)->expires ? DT_NOEND : DT_NOBEGIN;
	return time_plus((TimestampTz) vector_value(bound, 0), gate->base.flow->elapsed_us);
}

static void
pass_batch(GateOp *gate, int count)
{
	const GatePlan *plan = (const GatePlan *) gate->base.plan;
	Store *store = gate->base.stores[0];
	const Vector *signs = op_vector(gate->base.op.input, gate->base.flow->sign);
	const Vector *times = store->vectors[store->clock];
	Partition *partition;

	store_enter(store, NULL, 1, &partition);
	for (int row = 0; row < count; row++)
	{
		int sign = sign_at(signs, row);
		const Row *stored = NULL;

		if (vector_is_null(times, row) && plan->bound != NULL)
			continue;

		/* Whether a row that goes is stored says where it stands, whatever the clock has done. */
		if (sign < 0 || (!plan->expires && !plan->input_is_net) || vector_is_null(times, row) ||
			store_input_settles(store, row) > gate->now)
			stored = stateful_try_change(store, partition, row, sign);
		if (plan->expires == (stored != NULL))
			stateful_emit(&gate->base,
						  stored ? stored : stateful_change_side(&gate->base, 0, NULL, row, sign),
						  NULL, sign, 0);
	}
}

/* The bound can never again be before this. */
static TimestampTz
least_bound(const GateOp *gate)
{
	int64 setback = ((const GatePlan *) gate->base.plan)->setback;

	return setback == UNBOUNDED_SETBACK ? DT_NOBEGIN : time_plus(gate->now, -setback);
}

static Partition *
only_partition(const GateOp *gate)
{
	Partition *partition;

	store_enter(gate->base.stores[0], NULL, 1, &partition);
	return partition;
}

static Row *
first_not_due(const GateOp *gate)
{
	const Store *store = gate->base.stores[0];

	return store_seek(store, only_partition(gate), time_plus(gate->now, -store->lag), true);
}

static void
mark_rows(GateOp *gate, Row *first, Side side, bool is_due)
{
	int sign = is_due == ((const GatePlan *) gate->base.plan)->expires ? -1 : 1;

	for (Row *row = first; row != NULL && row->extra != is_due; row = row_step(row, side))
	{
		CHECK_FOR_INTERRUPTS();
		store_set_extra(gate->base.stores[0], row, is_due);
		stateful_emit(&gate->base, row, NULL, sign * row->count, 0);
	}
}

/* Emits the rows that the bound has crossed, in either direction, since the last step */
static void
follow_bound(GateOp *gate)
{
	Row *ahead = first_not_due(gate);

	mark_rows(gate, ahead, AFTER, false);
	mark_rows(gate, ahead ? row_step(ahead, BEFORE) : partition_end(only_partition(gate), AFTER),
			  BEFORE, true);
}

static void
pass_and_mark_batch(GateOp *gate, int count)
{
	Store *store = gate->base.stores[0];
	const Vector *signs = op_vector(gate->base.op.input, gate->base.flow->sign);
	Partition *partition = only_partition(gate);

	for (int row = 0; row < count; row++)
	{
		int sign = sign_at(signs, row);
		TimestampTz settles = store_input_settles(store, row);
		bool is_due = settles <= gate->now;
		Row *stored = NULL;

		if (vector_is_null(store->vectors[store->clock], row))
			continue;
		if (sign < 0 || settles > least_bound(gate))
			stored = stateful_try_change(store, partition, row, sign);
		if (stored != NULL)
			store_set_extra(store, stored, is_due);

		/* A row that goes and is not stored was due when it was dropped, and has stayed so. */
		is_due |= sign < 0 && stored == NULL;
		if (is_due != ((const GatePlan *) gate->base.plan)->expires)
			stateful_emit(&gate->base,
						  stored ? stored : stateful_change_side(&gate->base, 0, NULL, row, sign),
						  NULL, sign, 0);
	}
}

/* Returns when the next row will be due, or DT_NOEND if no row is left. */
static TimestampTz
release_rows(GateOp *gate)
{
	const GatePlan *plan = (const GatePlan *) gate->base.plan;
	Store *store = gate->base.stores[0];
	Row *row;

	if (plan->setback == 0)
	{
		stateful_release(&gate->base, gate->now, plan->expires ? -1 : 1);
		return store_next_settling(store);
	}
	while ((row = store_take_settled(store, least_bound(gate))) != NULL)
		store_set_count(store, row, 0);
	if (store_next_settling(store) == DT_NOEND)
		return DT_NOEND;
	return (row = first_not_due(gate)) != NULL ? Min(row->settles, DT_NOEND - 1) : DT_NOEND - 1;
}

static void
end_step(GateOp *gate)
{
	Flow *flow = gate->base.flow;
	TimestampTz next = release_rows(gate);

	if (!((const GatePlan *) gate->base.plan)->follows_clock || next == DT_NOEND)
		return;
	next = GetCurrentTransactionStartTimestamp() +
		   (next < time_plus(gate->now, LONGEST_WAIT_US) ? next - gate->now : LONGEST_WAIT_US);
	flow->due = flow->due ? Min(flow->due, next) : next;
}

static bool
gate_advance(StatefulOp *self)
{
	GateOp *gate = (GateOp *) self;
	bool marks = ((const GatePlan *) self->plan)->setback > 0;
	int count;

	if (self->phase == 2)
		return false;
	if (self->phase == 0)
	{
		gate->now = current_bound(gate);
		if (marks)
			follow_bound(gate);
	}
	self->phase = (count = op_next(self->op.input)) > 0 ? 1 : 2;
	if (count == 0)
		end_step(gate);
	else if (marks)
		pass_and_mark_batch(gate, count);
	else
		pass_batch(gate, count);
	return true;
}

Op *
gate_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	GateOp *gate = stateful_make(sizeof(GateOp), executable, plan, needed, true);

	gate->base.advance = gate_advance;
	gate->base.stores[0]->keeps_settled = true;
	gate->bound = evaluator_compile(executable, NULL, ((const GatePlan *) plan)->bound);
	executable->flow->has_gates |= gate->bound != NULL;
	stateful_show(&gate->base, needed);
	return &gate->base.op;
}
