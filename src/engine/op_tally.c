/*
 * op_tally.c
 *	  An aggregate that can go on from where an earlier request left it.
 *
 * Given the saved groups and the signed rows since, it reads none of its input,
 * unless a group is then not exact.  Either way it saves the groups again, if
 * that is cheaper than reading their rows.  Its input shows the columns that a
 * signed row has, so the signed rows are put in the input's vectors.
 */
#include "postgres.h"

#include "engine/aggregates/aggregator.h"
#include "engine/tallies.h"

/* Groups with fewer rows than this on average are not worth saving. */
#define MIN_ROWS_FOR_A_GROUP 8

typedef struct TalliedGroup
{
	int64 nrows;
	uint32 first_row;
} TalliedGroup;

typedef struct TallyOp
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
	TalliedGroup *groups;
	uint32 ngroups;
	uint32 capacity;
	uint32 emitted;
} TallyOp;

static void
tally_rewind(Op *self, int64 wanted)
{
	((TallyOp *) self)->started = false;
}

static void
grow(TallyOp *tally, uint32 ngroups)
{
	if (ngroups > tally->capacity)
	{
		tally->capacity = Max(ngroups, tally->capacity * 2);
		tally->groups = repalloc_huge(tally->groups, sizeof(TalliedGroup) * tally->capacity);
	}
	while (tally->ngroups < ngroups)
		tally->groups[tally->ngroups++] = (TalliedGroup){0};
	for (int i = 0; i < tally->naggregators; i++)
		aggregator_grow(tally->aggregators[i], ngroups);
}

static void
clear(TallyOp *tally)
{
	context_empty(tally->state);
	if (tally->nkeys > 0)
		key_table_init(&tally->table, &tally->codec, tally->state);
	rows_init(&tally->first_rows, tally->state, tally->inputs, tally->ninputs);
	tally->groups = MemoryContextAlloc(tally->state, 0);
	tally->ngroups = tally->capacity = tally->emitted = 0;
	for (int i = 0; i < tally->naggregators; i++)
		aggregator_reset(tally->aggregators[i]);
	grow(tally, tally->nkeys == 0);
}

/* A group that has been empty starts anew, since a column that depends on its key may differ. */
static void
count_rows(TallyOp *tally, const int8 *signs, int count, Code *codes)
{
	if (tally->nkeys > 0)
	{
		key_table_insert(&tally->table, &tally->codec, tally->key_vectors, count, codes);
		grow(tally, tally->table.ncodes);
	}
	else
	{
		for (int row = 0; row < count; row++)
			codes[row] = 1;
	}
	for (int row = 0; row < count; row++)
	{
		TalliedGroup *group = &tally->groups[codes[row] - 1];

		if (group->nrows == 0)
		{
			group->first_row = tally->first_rows.nrows;
			rows_append(&tally->first_rows, tally->inputs, (Selection){1, &every_row[row]});
		}
		if ((group->nrows += signs ? signs[row] : 1) < 0)
			elog(ERROR, "a row to be taken away is not in its group");
	}
}

/* Returns how many of the rows it has taken. */
static int
change(TallyOp *tally, const int8 *signs, int count)
{
	Code codes[BATCH_ROWS];
	int end = evaluate_some(tally->keys, tally->nkeys, first_rows(count));

	count = Min(count, end);
	for (int i = 0; i < tally->naggregators; i++)
		count = aggregator_evaluate(tally->aggregators[i], count);
	count_rows(tally, signs, count, codes);
	for (int i = 0; i < tally->naggregators; i++)
	{
		if (signs != NULL)
			aggregator_change(tally->aggregators[i], codes, signs, count);
		else
			aggregator_add(tally->aggregators[i], codes, count);
	}
	executable_check_memory(tally->op.executable, tally->state);
	return count;
}

static void
restore(TallyOp *tally, const SavedTally *saved)
{
	for (char *cursor = saved->bytes; cursor < saved->bytes + saved->length;)
	{
		Code code;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < tally->ninputs; i++)
		{
			NullableDatum value = value_restore(&cursor);

			vector_set_scalar(tally->inputs[i], value.value, value.isnull);
		}
		evaluate_all(tally->keys, tally->nkeys, first_rows(1));
		count_rows(tally, NULL, 1, &code);
		memcpy(&tally->groups[code - 1].nrows, cursor, sizeof(int64));
		cursor += sizeof(int64);
		for (int i = 0; i < tally->naggregators; i++)
			aggregator_read(tally->aggregators[i], code, &cursor);
	}
}

/* Returns false if there is no room. */
static bool
save_group(const TallyOp *tally, Code code, StateSpace *space, StringInfo bytes)
{
	const TalliedGroup *group = &tally->groups[code - 1];

	for (int i = 0; i < tally->ninputs; i++)
		value_save(bytes, buffered_value(&tally->first_rows.columns[i], group->first_row),
				   tally->inputs[i]->type);
	appendBinaryStringInfo(bytes, (const char *) &group->nrows, sizeof(int64));
	for (int i = 0; i < tally->naggregators; i++)
	{
		if (!aggregator_write(tally->aggregators[i], code, space, bytes))
			return false;
	}
	return true;
}

static void
save(const TallyOp *tally, StateSpace *space, StringInfo bytes)
{
	int64 nrows = 0;

	for (uint32 i = 0; i < tally->ngroups; i++)
		nrows += tally->groups[i].nrows;
	if (nrows < MIN_TALLIED_ROWS || nrows < (int64) tally->ngroups * MIN_ROWS_FOR_A_GROUP)
		return;
	for (Code code = 1; code <= tally->ngroups; code++)
	{
		CHECK_FOR_INTERRUPTS();
		if (tally->groups[code - 1].nrows > 0 && !save_group(tally, code, space, bytes))
		{
			resetStringInfo(bytes);
			return;
		}
	}
}

/* Returns false if a group is no longer exact. */
static bool
resume(TallyOp *tally, const TallyRequest *request)
{
	uint32 done = 0;

	clear(tally);
	restore(tally, request->saved);
	while (done < request->nchanges)
	{
		int count = rows_next_batch(request->changes, request->order, request->nchanges, &done,
									tally->inputs, tally->ninputs);
		const Datum *all_signs = request->changes->columns[tally->ninputs].values;
		int8 signs[BATCH_ROWS];

		CHECK_FOR_INTERRUPTS();
		for (int row = 0; row < count; row++)
			signs[row] = (int8) all_signs[request->order[done - count + row]];
		context_empty(tally->op.scratch);
		done -= count - change(tally, signs, count);
	}
	for (Code code = 1; code <= tally->ngroups; code++)
	{
		for (int i = 0; i < tally->naggregators; i++)
		{
			if (!aggregator_is_exact(tally->aggregators[i], code))
				return false;
		}
	}
	return true;
}

static void
start(TallyOp *tally)
{
	const TallyRequest *request = tally->op.executable->tally;
	int count;

	tally->started = true;
	if (request->saved == NULL || !resume(tally, request))
	{
		if (request->lacks_input)
			report_unpatchable("a table to be counted again is not in memory");
		clear(tally);
		op_rewind(tally->op.input, ALL_ROWS);
		while ((count = op_next_input(&tally->op)) > 0)
			(void) op_cut_batch(tally->op.input, count, change(tally, NULL, count));
	}
	if (request->result != NULL)
		save(tally, request->space, request->result);
}

static int
emit(TallyOp *tally)
{
	int count = (int) Min(tally->ngroups - tally->emitted, BATCH_ROWS);
	int npassed = tally->op.ncolumns - tally->naggregators;
	uint32 shown[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	int kept = 0;

	for (int row = 0; row < count; row++)
	{
		const TalliedGroup *group = &tally->groups[tally->emitted + row];

		shown[row] = group->first_row;
		rows[kept] = (RowIndex) row;
		kept += group->nrows > 0 || tally->nkeys == 0;
	}
	rows_read(&tally->first_rows, shown, 0, count, tally->op.vectors, npassed);
	for (int i = 0; i < tally->naggregators; i++)
		aggregator_finish(tally->aggregators[i], tally->emitted, count,
						  tally->op.vectors[npassed + i]);
	tally->emitted += count;
	return op_keep_rows(&tally->op, count, rows, kept);
}

static int
tally_next(Op *self)
{
	TallyOp *tally = (TallyOp *) self;
	int count = 0;

	if (!tally->started)
		start(tally);
	while (count == 0 && tally->emitted < tally->ngroups)
		count = emit(tally);
	return count;
}

Op *
tally_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	TallyOp *tally = op_make(sizeof(TallyOp), executable, plan);
	Op *op = &tally->op;
	Bitmapset *columns = NULL;
	Op *input;
	ListCell *cell;

	foreach(cell, ((Physical *) linitial(plan->inputs))->columns)
		columns = bms_add_member(columns, lfirst_int(cell));
	input = op_create_input(op, columns);
	tally->ninputs = input->ncolumns;
	tally->inputs = input->vectors;

	tally->state = executable_add_context(executable);
	tally->nkeys = list_length(plan->keys);
	tally->keys = evaluators_compile(executable, input, plan->keys);
	tally->key_vectors = evaluator_results(tally->keys, tally->nkeys);
	key_codec_init_for_group(&tally->codec, plan->keys, plan->clauses, true);
	tally->naggregators = list_length(plan->exprs);
	tally->aggregators = palloc(sizeof(Aggregator *) * tally->naggregators);

	op->rewind = tally_rewind;
	op->next = tally_next;
	if (plan->keys != NIL)
		(void) op_mirror_columns(op, input, columns);
	foreach(cell, plan->exprs)
	{
		tally->aggregators[foreach_current_index(cell)] = aggregator_create(
			input, lfirst(cell), aggregate_state_plan(lfirst(cell), true), tally->state, NULL);
		op_add_column(op, list_nth_int(plan->columns, foreach_current_index(cell)));
	}
	return op;
}
