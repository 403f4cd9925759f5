/*
 * op_gate.c
 *	  Lets time decide which rows are in the result.  It takes rows back when
 *	  they leave a sliding window, or holds them until they are due or final.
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
			stored = store_change(store, partition, row, sign);
		if (plan->expires == (stored != NULL))
			stateful_emit(&gate->base,
						  stored ? stored : stateful_change_side(&gate->base, 0, NULL, row, sign),
						  NULL, sign, 0);
	}
}

static void
release_due(GateOp *gate)
{
	const GatePlan *plan = (const GatePlan *) gate->base.plan;
	Store *store = gate->base.stores[0];
	Flow *flow = gate->base.flow;
	TimestampTz next;
	stateful_release(&gate->base, gate->now, plan->expires ? -1 : 1);
	if (!plan->follows_clock || (next = store_next_settling(store)) == DT_NOEND)
		return;
	next = GetCurrentTransactionStartTimestamp() +
		   (next < time_plus(gate->now, LONGEST_WAIT_US) ? next - gate->now : LONGEST_WAIT_US);
	flow->due = flow->due ? Min(flow->due, next) : next;
}

static bool
gate_advance(StatefulOp *self)
{
	GateOp *gate = (GateOp *) self;
	int count;

	if (self->phase == 2)
		return false;
	if (self->phase == 0)
		gate->now = current_bound(gate);
	self->phase = (count = op_next(self->op.input)) > 0 ? 1 : 2;
	if (count > 0)
		pass_batch(gate, count);
	else
		release_due(gate);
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
