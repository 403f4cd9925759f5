/*
 * op_saved_aggregate.c
 *	  An aggregate that can go on from where an earlier request left it.
 *
 * Given the saved groups and the signed rows since, it reads none of its input,
 * unless a group is then not exact.  Either way it saves the groups again, if
 * that is cheaper than reading their rows.  Its input shows the columns that a
 * signed row has, so the signed rows are put in the input's vectors.
 */
#include "postgres.h"

#include "engine/aggregates/aggregator.h"
#include "engine/synopses/saved_states.h"

/* Groups with fewer rows than this on average are not worth saving. */
#define MIN_ROWS_FOR_A_GROUP 8

typedef struct SavedGroup
{
	int64 nrows;
	uint32 first_row;
} SavedGroup;

typedef struct SavedAggregateOp
{
	Op op;
	int nkeys;
	Evaluator **keys;
	Vector **key_vectors;
	KeyCodec codec;
	int ninputs;
	Vector **inputs;
	int naggregators;
	Aggregator **aggregators;
	MemoryContext state;

	bool started;
	KeyTable table;
	RowBuffer first_rows;
	SavedGroup *groups;
	uint32 ngroups;
	uint32 capacity;
	uint32 emitted;
} SavedAggregateOp;

static void
saved_aggregate_rewind(Op *self, int64 wanted)
{
	((SavedAggregateOp *) self)->started = false;
}

static void
grow(SavedAggregateOp *aggregate, uint32 ngroups)
{
	if (ngroups > aggregate->capacity)
	{
		aggregate->capacity = Max(ngroups, aggregate->capacity * 2);
		aggregate->groups =
			repalloc_huge(aggregate->groups, sizeof(SavedGroup) * aggregate->capacity);
	}
	while (aggregate->ngroups < ngroups)
		aggregate->groups[aggregate->ngroups++] = (SavedGroup){0};
	for (int i = 0; i < aggregate->naggregators; i++)
		aggregator_grow(aggregate->aggregators[i], ngroups);
}

static void
clear(SavedAggregateOp *aggregate)
{
	context_empty(aggregate->state);
	if (aggregate->nkeys > 0)
		key_table_init(&aggregate->table, &aggregate->codec, aggregate->state);
	rows_init(&aggregate->first_rows, aggregate->state, aggregate->inputs, aggregate->ninputs);
	aggregate->groups = MemoryContextAlloc(aggregate->state, 0);
	aggregate->ngroups = aggregate->capacity = aggregate->emitted = 0;
	for (int i = 0; i < aggregate->naggregators; i++)
		aggregator_reset(aggregate->aggregators[i]);
	grow(aggregate, aggregate->nkeys == 0);
}

/* A group that has been empty starts anew, since a column that depends on its key may differ. */
static void
count_rows(SavedAggregateOp *aggregate, const int8 *signs, int count, Code *codes)
{
	if (aggregate->nkeys > 0)
	{
		key_table_insert(&aggregate->table, &aggregate->codec, aggregate->key_vectors, count,
						 codes);
		grow(aggregate, aggregate->table.ncodes);
	}
	else
	{
		for (int row = 0; row < count; row++)
			codes[row] = 1;
	}
	for (int row = 0; row < count; row++)
	{
		SavedGroup *group = &aggregate->groups[codes[row] - 1];

		if (group->nrows == 0)
		{
			group->first_row = aggregate->first_rows.nrows;
			rows_append(&aggregate->first_rows, aggregate->inputs, (Selection){1, &every_row[row]});
		}
		if ((group->nrows += signs ? signs[row] : 1) < 0)
			elog(ERROR, "a row to be taken away is not in its group");
	}
}

/* Returns how many of the rows it has taken. */
static int
change(SavedAggregateOp *aggregate, const int8 *signs, int count)
{
	Code codes[BATCH_ROWS];
	int end = evaluate_some(aggregate->keys, aggregate->nkeys, first_rows(count));

	count = Min(count, end);
	for (int i = 0; i < aggregate->naggregators; i++)
		count = aggregator_evaluate(aggregate->aggregators[i], count);
	count_rows(aggregate, signs, count, codes);
	for (int i = 0; i < aggregate->naggregators; i++)
	{
		if (signs != NULL)
			aggregator_change(aggregate->aggregators[i], codes, signs, count);
		else
			aggregator_add(aggregate->aggregators[i], codes, count);
	}
	executable_check_memory(aggregate->op.executable, aggregate->state);
	return count;
}

static void
restore(SavedAggregateOp *aggregate, const SavedPart *saved)
{
	for (char *cursor = saved->bytes; cursor < saved->bytes + saved->length;)
	{
		Code code;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < aggregate->ninputs; i++)
		{
			NullableDatum value = value_restore(&cursor);

			vector_set_scalar(aggregate->inputs[i], value.value, value.isnull);
		}
		evaluate_all(aggregate->keys, aggregate->nkeys, first_rows(1));
		count_rows(aggregate, NULL, 1, &code);
		memcpy(&aggregate->groups[code - 1].nrows, cursor, sizeof(int64));
		cursor += sizeof(int64);
		for (int i = 0; i < aggregate->naggregators; i++)
			aggregator_read(aggregate->aggregators[i], code, &cursor);
	}
}

/* Returns false if there is no room. */
static bool
save_group(const SavedAggregateOp *aggregate, Code code, StateSpace *space, StringInfo bytes)
{
	const SavedGroup *group = &aggregate->groups[code - 1];

	for (int i = 0; i < aggregate->ninputs; i++)
		value_save(bytes, buffered_value(&aggregate->first_rows.columns[i], group->first_row),
				   aggregate->inputs[i]->type);
	appendBinaryStringInfo(bytes, (const char *) &group->nrows, sizeof(int64));
	for (int i = 0; i < aggregate->naggregators; i++)
	{
		if (!aggregator_write(aggregate->aggregators[i], code, space, bytes))
			return false;
	}
	return true;
}

static void
save(const SavedAggregateOp *aggregate, StateSpace *space, StringInfo bytes)
{
	int64 nrows = 0;

	for (uint32 i = 0; i < aggregate->ngroups; i++)
		nrows += aggregate->groups[i].nrows;
	if (nrows < MIN_SAVED_ROWS || nrows < (int64) aggregate->ngroups * MIN_ROWS_FOR_A_GROUP)
		return;
	for (Code code = 1; code <= aggregate->ngroups; code++)
	{
		CHECK_FOR_INTERRUPTS();
		if (aggregate->groups[code - 1].nrows > 0 && !save_group(aggregate, code, space, bytes))
		{
			resetStringInfo(bytes);
			return;
		}
	}
}

/* Returns false if a group is no longer exact. */
static bool
resume(SavedAggregateOp *aggregate, const SavedStateRequest *request)
{
	uint32 done = 0;

	clear(aggregate);
	restore(aggregate, request->saved);
	while (done < request->nchanges)
	{
		int count = rows_next_batch(request->changes, request->order, request->nchanges, &done,
									aggregate->inputs, aggregate->ninputs);
		const Datum *all_signs = request->changes->columns[aggregate->ninputs].values;
		int8 signs[BATCH_ROWS] = {0};

		CHECK_FOR_INTERRUPTS();
		for (int row = 0; row < count; row++)
			signs[row] = (int8) all_signs[request->order[done - count + row]];
		context_empty(aggregate->op.scratch);
		done -= count - change(aggregate, signs, count);
	}
	for (Code code = 1; code <= aggregate->ngroups; code++)
	{
		for (int i = 0; i < aggregate->naggregators; i++)
		{
			if (!aggregator_is_exact(aggregate->aggregators[i], code))
				return false;
		}
	}
	return true;
}

static void
start(SavedAggregateOp *aggregate)
{
	const SavedStateRequest *request = aggregate->op.executable->loader->saved_request;
	int count;

	aggregate->started = true;
	if (request->saved == NULL || !resume(aggregate, request))
	{
		if (request->lacks_input)
			report_unpatchable("a table to be counted again is not in memory");
		clear(aggregate);
		op_rewind(aggregate->op.input, ALL_ROWS);
		while ((count = op_next_input(&aggregate->op)) > 0)
			(void) op_cut_batch(aggregate->op.input, count, change(aggregate, NULL, count));
	}
	if (request->result != NULL)
		save(aggregate, request->space, request->result);
}

static int
emit(SavedAggregateOp *aggregate)
{
	int count = (int) Min(aggregate->ngroups - aggregate->emitted, BATCH_ROWS);
	int npassed = aggregate->op.ncolumns - aggregate->naggregators;
	uint32 shown[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	int kept = 0;

	for (int row = 0; row < count; row++)
	{
		const SavedGroup *group = &aggregate->groups[aggregate->emitted + row];

		shown[row] = group->first_row;
		rows[kept] = (RowIndex) row;
		kept += group->nrows > 0 || aggregate->nkeys == 0;
	}
	rows_read(&aggregate->first_rows, shown, 0, count, aggregate->op.vectors, npassed);
	for (int i = 0; i < aggregate->naggregators; i++)
		aggregator_finish(aggregate->aggregators[i], aggregate->emitted, count,
						  aggregate->op.vectors[npassed + i]);
	aggregate->emitted += count;
	return op_keep_rows(&aggregate->op, count, rows, kept);
}

static int
saved_aggregate_next(Op *self)
{
	SavedAggregateOp *aggregate = (SavedAggregateOp *) self;
	int count = 0;

	if (!aggregate->started)
		start(aggregate);
	while (count == 0 && aggregate->emitted < aggregate->ngroups)
		count = emit(aggregate);
	return count;
}

Op *
saved_aggregate_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const AggregatePlan *node = as_aggregate(plan);
	SavedAggregateOp *aggregate = op_make(sizeof(SavedAggregateOp), executable, plan);
	Op *op = &aggregate->op;
	Bitmapset *columns = NULL;
	Op *input;
	ListCell *cell;

	foreach(cell, ((Physical *) linitial(plan->inputs))->columns)
		columns = bms_add_member(columns, lfirst_int(cell));
	input = op_create_input(op, columns);
	aggregate->ninputs = input->ncolumns;
	aggregate->inputs = input->vectors;

	aggregate->state = executable_add_context(executable);
	aggregate->nkeys = list_length(node->keys);
	aggregate->keys = evaluators_compile(executable, input, node->keys);
	aggregate->key_vectors = evaluator_results(aggregate->keys, aggregate->nkeys);
	key_codec_init_for_group(&aggregate->codec, node->keys, node->clauses, true);
	aggregate->naggregators = list_length(node->calls);
	aggregate->aggregators = palloc(sizeof(Aggregator *) * aggregate->naggregators);

	op->rewind = saved_aggregate_rewind;
	op->next = saved_aggregate_next;
	if (node->keys != NIL)
		(void) op_mirror_columns(op, input, columns);
	foreach(cell, node->calls)
	{
		aggregate->aggregators[foreach_current_index(cell)] = aggregator_create(
			input, lfirst(cell), aggregate_state_plan(lfirst(cell), true), aggregate->state, NULL);
		op_add_column(op, list_nth_int(plan->columns, foreach_current_index(cell)));
	}
	return op;
}
