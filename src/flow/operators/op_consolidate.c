/*
 * op_consolidate.c
 *	  Consolidates a step's changes: rows that came and went again cancel out.
 *	  Those that go are first, which suits a unique index.
 */
#include "postgres.h"

#include "flow/consolidator.h"
#include "flow/nodes.h"

typedef struct ConsolidateOp
{
	Op op;
	Consolidator *consolidator;
	bool has_read;		 /* all its input */
	bool is_idle_afresh; /* its input only adds rows in a step that starts afresh */
} ConsolidateOp;

bool
plan_runs_once(const Physical *plan)
{
	ListCell *cell;

	check_stack_depth();
	if (plan->kind == PHYSICAL_OUTER_ROWS)
		return as_outer_rows(plan)->runs_once;
	foreach(cell, plan->inputs)
	{
		if (!plan_runs_once(lfirst(cell)))
			return false;
	}
	return plan->inputs != NIL || plan->kind == PHYSICAL_SOURCE || plan->kind == PHYSICAL_SINGLETON;
}

/* Net changes of nothing are all additions, and a join's right side meets no left row. */
static bool
only_adds_afresh(const Physical *plan)
{
	while (plan->kind == PHYSICAL_SELECT || plan->kind == PHYSICAL_PROJECT ||
		   plan->kind == PHYSICAL_TEE || plan->kind == PHYSICAL_SYMMETRIC_JOIN ||
		   plan->kind == PHYSICAL_THRESHOLD_JOIN || plan->kind == PHYSICAL_GATHER ||
		   plan->kind == PHYSICAL_SPLIT)
		plan = linitial(plan->inputs);
	return plan->kind == PHYSICAL_CONSOLIDATE || plan->kind == PHYSICAL_GROUP;
}

/* A fetch also undoes the table's changes after the cut. */
static bool
has_nothing_to_cancel(const ConsolidateOp *op)
{
	const Flow *flow = op->op.executable->flow;
	const Physical *input = op->op.input->plan;
	const FlowInput *table;

	if (!flow->starts_afresh || input->kind != PHYSICAL_FETCH)
		return flow->starts_afresh && op->is_idle_afresh;
	table = &flow->inputs[as_source(lsecond(input->inputs))->input];
	return table->to == table->log_end;
}

static void
consolidate_rewind(Op *self, int64 wanted)
{
	((ConsolidateOp *) self)->has_read = false;
	op_rewind(self->input, ALL_ROWS);
}

static int
consolidate_next(Op *self)
{
	ConsolidateOp *op = (ConsolidateOp *) self;
	int count;

	if (has_nothing_to_cancel(op))
		return op_next(self->input);
	while (!op->has_read && (count = op_next_input(self)) > 0)
	{
		/* A whole table passes through, so that a fill holds only the changes that it undoes. */
		if (!source_is_in_table(self->input) || consolidator_has_spilled(op->consolidator))
			consolidator_add(op->consolidator, count);
		else if ((count = consolidator_cancel(op->consolidator, count)) > 0)
			return count;
	}
	op->has_read = true;
	return consolidator_next(op->consolidator);
}

/* Nothing goes in a step that starts afresh, and a whole table must not be held here. */
bool
consolidate_has_removals(Op *self)
{
	ConsolidateOp *op = (ConsolidateOp *) self;
	MemoryContext previous;
	bool has_any;
	int count;

	if (self->next != consolidate_next || self->executable->flow->starts_afresh)
		return false;
	previous = MemoryContextSwitchTo(self->scratch);
	while (!op->has_read && (count = op_next_input(self)) > 0)
		consolidator_add(op->consolidator, count);
	op->has_read = true;
	has_any = consolidator_has_removals(op->consolidator);
	MemoryContextSwitchTo(previous);
	return has_any;
}

Op *
consolidate_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	ConsolidateOp *op = op_make(sizeof(ConsolidateOp), executable, plan);
	Bitmapset *sign = bms_make_singleton(executable->flow->sign);
	int ncompared;

	op->op.rewind = consolidate_rewind;
	op->op.next = consolidate_next;
	op->is_idle_afresh = only_adds_afresh(linitial(plan->inputs)) && plan_runs_once(plan);
	(void) op_create_input(&op->op, bms_union(needed, sign));
	op_share_columns(&op->op, bms_difference(needed, sign));
	ncompared = op->op.ncolumns;
	op_share_columns(&op->op, sign);
	op->consolidator =
		consolidator_create(executable, op->op.vectors, ncompared, op->op.vectors[ncompared]);
	return &op->op;
}
