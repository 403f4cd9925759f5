/*
 * op_aggregate.c
 *	  Groups rows by hashing.  A group shows its first row's columns, and the
 *	  groups come out in the order of those rows.  Under a LIMIT, with no
 *	  aggregate function to wait for, each comes out as soon as it is seen.
 *
 * A continuous query's slices are flushed when its work memory is full, and begun
 * again with the rows that follow.
 */
#include "postgres.h"

#include "engine/aggregates/aggregator.h"

typedef struct AggregateOp
{
	Op op;
	int nkeys;
	Evaluator **keys;
	Vector **key_vectors;
	KeyCodec codec;
	int npassed;
	Vector **passed; /* the input's vectors that become our first ones */
	int naggregators;
	Aggregator **aggregators;
	MemoryContext state;

	bool flushes;
	bool streams;
	bool started;
	bool exhausted;
	KeyTable groups;
	RowBuffer first_rows;
	uint32 ngroups;
	uint32 emitted;
} AggregateOp;

static void
aggregate_rewind(Op *self, int64 wanted)
{
	AggregateOp *aggregate = (AggregateOp *) self;

	aggregate->started = false;
	aggregate->streams = !aggregate->flushes && aggregate->naggregators == 0 &&
						 aggregate->nkeys > 0 && wanted != ALL_ROWS;
	op_rewind(self->input, aggregate->streams ? wanted : ALL_ROWS);
}

static void
start(AggregateOp *aggregate)
{
	context_empty(aggregate->state);
	aggregate->started = true;
	aggregate->exhausted = false;
	aggregate->emitted = 0;
	aggregate->ngroups = aggregate->nkeys == 0;
	if (aggregate->nkeys > 0)
		key_table_init(&aggregate->groups, &aggregate->codec, aggregate->state);
	if (aggregate->npassed > 0)
		rows_init(&aggregate->first_rows, aggregate->state, aggregate->passed, aggregate->npassed);
	for (int i = 0; i < aggregate->naggregators; i++)
	{
		aggregator_reset(aggregate->aggregators[i]);
		aggregator_grow(aggregate->aggregators[i], aggregate->ngroups);
	}
}

/* Gives each row its group, and lists the rows that start new ones. */
static int
assign_groups(AggregateOp *aggregate, int count, Code *groups, RowIndex *rows)
{
	Code known = aggregate->ngroups;

	key_table_insert(&aggregate->groups, &aggregate->codec, aggregate->key_vectors, count, groups);
	aggregate->ngroups = aggregate->groups.ncodes;
	return first_sightings(groups, count, known, rows);
}

/* Returns how many rows of the batch there was room for. */
static int
evaluate_batch(AggregateOp *aggregate, int count)
{
	int end = evaluate_some(aggregate->keys, aggregate->nkeys, first_rows(count));

	end = Min(end, count);
	for (int i = 0; i < aggregate->naggregators; i++)
		end = aggregator_evaluate(aggregate->aggregators[i], end);
	return op_cut_batch(aggregate->op.input, count, end);
}

static void
consume_input(AggregateOp *aggregate)
{
	int count;

	while ((count = op_next_input(&aggregate->op)) > 0)
	{
		Code groups[BATCH_ROWS];
		RowIndex rows[BATCH_ROWS];
		int added;

		count = evaluate_batch(aggregate, count);
		added = aggregate->nkeys > 0 ? assign_groups(aggregate, count, groups, rows) : 0;
		if (added > 0 && aggregate->npassed > 0)
			rows_append(&aggregate->first_rows, aggregate->passed, (Selection){added, rows});
		for (int i = 0; i < aggregate->naggregators; i++)
		{
			aggregator_grow(aggregate->aggregators[i], aggregate->ngroups);
			aggregator_add(aggregate->aggregators[i], aggregate->nkeys > 0 ? groups : NULL, count);
		}
		if (!aggregate->flushes)
			executable_check_memory(aggregate->op.executable, aggregate->state);
		else if (executable_work_is_full(aggregate->op.executable, aggregate->state))
			return;
		if (aggregate->streams && added > 0)
			return;
	}
	aggregate->exhausted = true;
}

static int
aggregate_next(Op *self)
{
	AggregateOp *aggregate = (AggregateOp *) self;
	int count;

	if (!aggregate->started || (!aggregate->exhausted && aggregate->emitted == aggregate->ngroups))
	{
		if (!aggregate->started || aggregate->flushes)
			start(aggregate);
		consume_input(aggregate);
	}
	count = (int) Min(aggregate->ngroups - aggregate->emitted, BATCH_ROWS);
	rows_read(&aggregate->first_rows, NULL, aggregate->emitted, count, self->vectors,
			  aggregate->npassed);
	for (int i = 0; i < aggregate->naggregators; i++)
		aggregator_finish(aggregate->aggregators[i], aggregate->emitted, count,
						  self->vectors[aggregate->npassed + i]);
	aggregate->emitted += count;
	return count;
}

Op *
aggregate_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const AggregatePlan *node = as_aggregate(plan);
	AggregateOp *aggregate = op_make(sizeof(AggregateOp), executable, plan);
	Op *op = &aggregate->op;
	Op *input = op_create_input(op, node->keys ? needed : NULL);
	ListCell *cell;

	aggregate->state = executable_add_context(executable);
	if ((aggregate->flushes = node->flushes))
		executable_claim_work_memory(executable);
	aggregate->nkeys = list_length(node->keys);
	aggregate->keys = evaluators_compile(executable, input, node->keys);
	aggregate->key_vectors = evaluator_results(aggregate->keys, aggregate->nkeys);
	key_codec_init_for_group(&aggregate->codec, node->keys, node->clauses, true);
	aggregate->naggregators = list_length(node->calls);
	aggregate->aggregators = palloc(sizeof(Aggregator *) * aggregate->naggregators);

	op->rewind = aggregate_rewind;
	op->next = aggregate_next;
	if (node->keys != NIL)
	{
		aggregate->passed = op_mirror_columns(op, input, needed);
		aggregate->npassed = op->ncolumns;
	}
	foreach(cell, node->calls)
	{
		aggregate->aggregators[foreach_current_index(cell)] = aggregator_create(
			input, lfirst(cell), aggregate_state_plan(lfirst(cell), false), aggregate->state, NULL);
		op_add_column(op, list_nth_int(plan->columns, foreach_current_index(cell)));
	}
	return op;
}
