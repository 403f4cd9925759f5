/*
 * batch_input.c
 *	  An operator that reads a child plan: its batches as they are, and its
 *	  rows gathered into batches.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/datum.h"

#include "scan/analytics/batch_node.h"

#define GATHERED_BYTES ((Size) 1024 * 1024)

typedef struct BatchInputPlan
{
	Physical physical;
	PlanState *child;
	int first;
} BatchInputPlan;

PHYSICAL_CAST(as_batch_input, BatchInputPlan, plan->kind == PHYSICAL_BATCH_INPUT);

struct BatchInput
{
	Op op;
	PlanState *child;
	int first;
	List *producers; /* of BatchNode */
	Vector *own;	 /* our vectors with their own buffers, to restore after a batch */

	Evaluator *const *delivered; /* NULL unless a batch is waiting */
	int delivered_rows;
	bool ended;
};

void
batch_input_deliver(BatchInput *input, Evaluator *const *outputs, int count)
{
	input->delivered = outputs;
	input->delivered_rows = count;
}

static void
input_rewind(Op *self, int64 wanted)
{
	((BatchInput *) self)->delivered = NULL;
	((BatchInput *) self)->ended = false;
}

static void
repeat_scalar(Vector *vector, const Vector *scalar, int count)
{
	for (int row = 0; row < count; row++)
		vector->values[row] = scalar->values[0];
	if (scalar->nulls[0])
		vector->nulls = memset(vector->null_buffer, true, count);
}

static int
take_batch(BatchInput *input)
{
	for (int i = 0; i < input->op.ncolumns; i++)
	{
		const Vector *given = input->delivered[input->op.ids[i] - input->first]->result;
		Vector *vector = input->op.vectors[i];

		*vector = given->mask == 0 ? input->own[i] : *given;
		if (given->mask == 0)
			repeat_scalar(vector, given, input->delivered_rows);
	}
	input->delivered = NULL;
	return input->delivered_rows;
}

/* Returns the bytes copied. */
static Size
take_row(BatchInput *input, TupleTableSlot *slot, int row)
{
	Size bytes = 0;

	slot_getallattrs(slot);
	for (int i = 0; i < input->op.ncolumns; i++)
	{
		Vector *vector = input->op.vectors[i];
		int attribute = input->op.ids[i] - input->first;

		if (row == 0)
			*vector = input->own[i];
		bytes +=
			vector_store(vector, row, slot->tts_values[attribute], slot->tts_isnull[attribute]);
	}
	return bytes;
}

static int
input_next(Op *self)
{
	BatchInput *input = (BatchInput *) self;
	Size bytes = 0;
	int count = 0;

	while (input->delivered == NULL && !input->ended && count < BATCH_ROWS &&
		   bytes < GATHERED_BYTES)
	{
		TupleTableSlot *slot;

		/* Stock nodes expect what they allocate to last. */
		MemoryContextSwitchTo(input->child->state->es_query_cxt);
		slot = ExecProcNode(input->child);
		MemoryContextSwitchTo(self->scratch);
		if (!(input->ended = TupIsNull(slot)) && input->delivered == NULL)
			bytes += take_row(input, slot, count++);
	}
	return count > 0 || input->delivered == NULL ? count : take_batch(input);
}

static void
connect_producers(BatchInput *input, PlanState *state, List *appends)
{
	const AppendState *append = (AppendState *) state;

	check_stack_depth();
	if (batch_node_connect(state, input, appends))
		input->producers = lappend(input->producers, state);
	if (!IsA(state, AppendState) || append->as_nasyncplans > 0)
		return;
	appends = lappend(list_copy(appends), state);
	for (int i = 0; i < append->as_nplans; i++)
		connect_producers(input, append->appendplans[i], appends);
}

static Op *
input_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	BatchInput *input = op_make(sizeof(BatchInput), executable, plan);
	int ntargets;

	input->op.next = input_next;
	input->op.rewind = input_rewind;
	input->child = as_batch_input(plan)->child;
	input->first = as_batch_input(plan)->first;
	ntargets = list_length(input->child->plan->targetlist);
	input->own = palloc(sizeof(Vector) * ntargets);
	for (int id = input->first; id < input->first + ntargets; id++)
	{
		int number = input->op.ncolumns;

		if (bms_is_member(id, needed))
			input->own[number] = *vector_allow_codes(op_add_column(&input->op, id));
	}
	connect_producers(input, input->child, NIL);
	return &input->op;
}

Physical *
batch_input_plan(BatchNode *node, int child, int first)
{
	BatchInputPlan *plan = palloc0(sizeof(BatchInputPlan));

	node->executable->create_own = input_create;
	plan->physical.kind = PHYSICAL_BATCH_INPUT;
	plan->child = list_nth(node->base.custom_ps, child);
	plan->first = first;
	return &plan->physical;
}

void
batch_input_push_keys(Op *op, int column, const JoinTable *table)
{
	const BatchInput *input = (BatchInput *) op;
	ListCell *cell;

	foreach(cell, input->producers)
	{
		BatchNode *producer = lfirst(cell);
		List *targets = producer->base.ss.ps.plan->targetlist;
		AttrNumber source =
			plain_column(list_nth_node(TargetEntry, targets, column - input->first)->expr);

		if (source > 0)
			producer->accept_keys(producer, source, table);
	}
}
