/*
 * op_partial.c
 *	  Groups rows into the states that PostgreSQL's Finalize Aggregate takes.
 *
 * When it outgrows hash_mem it gives its groups and starts again, so a group may
 * come more than once.  For no rows it gives none.
 */
#include "postgres.h"

#include "engine/aggregates/aggregator.h"
#include "engine/rows/grouper.h"

/* Below this, a flush would come after every batch. */
#define MIN_STATE_BYTES ((Size) 256 * 1024)

typedef struct PartialOp
{
	Op op;
	KeyCodec codec;
	Grouper *grouper; /* NULL without keys */
	int npassed;
	Vector **passed;   /* the input's vectors that become our first ones */
	List *aggregators; /* one for each state: calls such as sum and avg share theirs */
	Aggregator **of_call;
	DecodedColumns decoded;
	MemoryContext state;

	bool exhausted;
	RowBuffer first_rows;
	uint32 ngroups;
	uint32 emitted;
} PartialOp;

static void
partial_rewind(Op *self, int64 wanted)
{
	PartialOp *op = (PartialOp *) self;

	op->exhausted = false;
	op->ngroups = op->emitted = 0;
	op_rewind(self->input, ALL_ROWS);
}

static void
start_groups(PartialOp *op)
{
	ListCell *cell;

	context_empty(op->state);
	op->ngroups = op->emitted = 0;
	rows_init(&op->first_rows, op->state, op->passed, op->npassed);
	if (op->grouper != NULL)
		grouper_reset(op->grouper);
	foreach(cell, op->aggregators)
		aggregator_reset(lfirst(cell));
}

static void
add_batch(PartialOp *op, int count)
{
	Code groups[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS] = {0};
	Code known = op->ngroups;
	int end = count;
	ListCell *cell;

	op->decoded.batch++;
	foreach(cell, op->aggregators)
		end = aggregator_evaluate(lfirst(cell), end);
	count = op_cut_batch(op->op.input, count, end);

	op->ngroups = op->grouper ? grouper_assign(op->grouper, count, groups) : 1;
	if (op->ngroups > known)
		rows_append(
			&op->first_rows, op->passed,
			(Selection){op->grouper ? first_sightings(groups, count, known, rows) : 1, rows});
	foreach(cell, op->aggregators)
	{
		aggregator_grow(lfirst(cell), op->ngroups);
		aggregator_add(lfirst(cell), op->grouper ? groups : NULL, count);
	}
}

static void
consume_input(PartialOp *op)
{
	Size limit = Max(get_hash_memory_limit(), MIN_STATE_BYTES);
	int count;

	start_groups(op);
	while ((count = op_next_input(&op->op)) > 0)
	{
		add_batch(op, count);
		if (MemoryContextMemAllocated(op->state, true) > limit)
			return;
	}
	op->exhausted = true;
}

static int
partial_next(Op *self)
{
	PartialOp *op = (PartialOp *) self;
	int count;

	if (op->emitted == op->ngroups && !op->exhausted)
		consume_input(op);
	count = (int) Min(op->ngroups - op->emitted, BATCH_ROWS);
	rows_read(&op->first_rows, NULL, op->emitted, count, self->vectors, op->npassed);
	for (int i = op->npassed; i < self->ncolumns; i++)
		aggregator_export(op->of_call[i - op->npassed], op->emitted, count, self->vectors[i]);
	op->emitted += count;
	return count;
}

static Aggregator *
aggregator_for(PartialOp *op, int number)
{
	List *calls = as_aggregate(op->op.plan)->calls;
	Aggref *call = list_nth(calls, number);

	for (int i = 0; i < number; i++)
	{
		if (list_nth_node(Aggref, calls, i)->aggtransno == call->aggtransno)
			return op->of_call[i];
	}
	op->aggregators = lappend(op->aggregators, aggregator_create(op->op.input, call,
																 aggregate_state_plan(call, false),
																 op->state, &op->decoded));
	return llast(op->aggregators);
}

/* The keys must be columns of the input. */
Op *
partial_aggregate_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const AggregatePlan *node = as_aggregate(plan);
	PartialOp *op = op_make(sizeof(PartialOp), executable, plan);
	Op *input = op_create_input(&op->op, needed);
	int nkeys = list_length(node->keys);

	op->op.rewind = partial_rewind;
	op->op.next = partial_next;
	op->state = executable_add_context(executable);
	key_codec_init_for_group(&op->codec, node->keys, node->clauses, true);
	if (nkeys > 0)
		op->grouper = grouper_create(
			&op->codec, evaluator_results(evaluators_compile(executable, input, node->keys), nkeys),
			op->state);
	op->passed = op_mirror_columns(&op->op, input, needed);
	op->npassed = op->op.ncolumns;
	op->of_call = palloc(sizeof(Aggregator *) * list_length(node->calls));
	for (int i = 0; i < list_length(node->calls); i++)
	{
		op->of_call[i] = aggregator_for(op, i);
		op_add_column(&op->op, list_nth_int(plan->columns, i));
	}
	return &op->op;
}
