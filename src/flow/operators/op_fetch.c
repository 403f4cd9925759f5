/*
 * op_fetch.c
 *	  Gives the changes of those rows of a followed table that have one of some keys,
 *	  so that the join above keeps those alone.
 *
 * The first input is the keys, which are all that it stores.  The second is the table's
 * source.  The table's changes pass if their key was there before the step.  Then, for
 * each key that has come or gone, the table's rows as of the step's cut come or go too.
 * So a row can be given and taken back in one step, which the node above cancels.
 */
#include "postgres.h"

#include "flow/stateful.h"
#include "flow/table_scan.h"

typedef enum FetchPhase
{
	PASSING_CHANGES,
	TAKING_KEYS,
	FETCHING_ROWS,
	FETCH_DONE
} FetchPhase;

typedef struct FetchOp
{
	StatefulOp base;
	FetchPhase phase;
	Op *source;
	Vector **table_keys;
	Vector *signs;

	/* The keys that have come or gone in this round */
	MemoryContext round;
	TableKeys sought;
	KeyTable codes;
	int8 *key_signs; /* by code less one */
} FetchOp;

static void
fetch_rewind(Op *op, int64 wanted)
{
	FetchOp *self = (FetchOp *) op;

	self->phase = PASSING_CHANGES;
	self->base.has_input = false;
	op_rewind(self->base.inputs[LEFT], ALL_ROWS);
	op_rewind(self->source, ALL_ROWS);
}

static int
pass_changes(FetchOp *self, int count)
{
	Store *store = self->base.stores[0];
	KeyRows *key_rows_of[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	int kept = 0;

	store_find(store, self->table_keys, count, key_rows_of);
	for (int row = 0; row < count; row++)
	{
		rows[kept] = (RowIndex) row;
		kept += !any_is_null(self->table_keys, store->nkeys, row) &&
				row_present(key_rows_end(key_rows_of[row], BEFORE), AFTER) != NULL;
	}
	return op_keep_rows(&self->base.op, count, rows, kept);
}

/* The planner has seen to it that equal keys are identical, so each has one row. */
static void
note_key(FetchOp *self, const Row *row)
{
	const Store *store = self->base.stores[0];
	Datum *values = &self->sought.values[self->sought.count * store->nkeys];
	Code code;

	for (int k = 0; k < store->nkeys; k++)
	{
		if (row_nulls(store, row)[store->key_columns[k]])
			return;
		values[k] = row->values[store->key_columns[k]];
		vector_put(store->own_keys[k], 0, values[k], false);
	}
	key_table_insert(&self->codes, &store->codec, store->own_keys, 1, &code);
	Assert(code == self->sought.count + 1);
	self->key_signs[self->sought.count++] = row->count > 0 ? 1 : -1;
}

/* By the first value of each, which is an integer or its like */
static int
compare_keys(const void *a, const void *b, void *column)
{
	int length = ((const KeyColumn *) column)->type.length;
	int64 first = datum_word(*(const Datum *) a, length);
	int64 second = datum_word(*(const Datum *) b, length);

	return (first > second) - (first < second);
}

static void
take_keys(FetchOp *self)
{
	const Store *store = self->base.stores[0];
	Size most;
	ListCell *cell;

	while (stateful_absorb(&self->base))
		;
	most = list_length(store->changed);
	context_empty(self->round);
	self->sought.count = 0;
	if (most == 0)
		return;
	self->sought.values = MemoryContextAllocHuge(self->round, sizeof(Datum) * most * store->nkeys);
	self->key_signs = MemoryContextAlloc(self->round, most);
	key_table_init(&self->codes, &store->codec, self->round);
	foreach(cell, store->changed)
	{
		const Row *row = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if ((row->before > 0) != (row->count > 0))
			note_key(self, row);
	}

	/* In order, one probe of the index finds the pages that the last has just used. */
	if (store->codec.columns[0].kind == KEY_WORD)
		qsort_interruptible(self->sought.values, self->sought.count, sizeof(Datum) * store->nkeys,
							compare_keys, &store->codec.columns[0]);
}

/* The source may give other keys' rows too. */
static int
sign_fetched_rows(FetchOp *self, int count)
{
	Code codes[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	int kept = 0;

	key_table_lookup(&self->codes, &self->base.stores[0]->codec, self->table_keys, count, codes);
	for (int row = 0; row < count; row++)
	{
		if (codes[row] == NO_CODE)
			continue;
		self->signs->values[row] =
			Int32GetDatum(sign_at(self->signs, row) * self->key_signs[codes[row] - 1]);
		rows[kept++] = (RowIndex) row;
	}
	return op_keep_rows(&self->base.op, count, rows, kept);
}

static int
fetch_some(FetchOp *self)
{
	int count;

	if (self->phase == PASSING_CHANGES)
	{
		if ((count = stateful_next_batch(&self->base, RIGHT)) > 0)
			return pass_changes(self, count);
		self->phase = TAKING_KEYS;
	}
	if (self->phase == TAKING_KEYS)
	{
		take_keys(self);
		if (self->sought.count > 0)
			source_seek_keys(self->source, &self->sought);
		self->phase = FETCHING_ROWS;
	}
	if (self->sought.count > 0 && (count = op_next(self->source)) > 0)
		return sign_fetched_rows(self, count);
	context_empty(self->round);
	self->phase = stateful_next_round(&self->base) ? TAKING_KEYS : FETCH_DONE;
	return 0;
}

static int
fetch_next(Op *op)
{
	FetchOp *self = (FetchOp *) op;
	int count = 0;

	while (self->phase != FETCH_DONE && (count = fetch_some(self)) == 0)
		context_empty(op->scratch);
	return count;
}

Op *
fetch_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	FetchOp *self = stateful_make(sizeof(FetchOp), executable, plan, needed, false);
	const Shape *shapes = as_flow(plan)->shapes;
	Op *op = &self->base.op;
	int nkeys = list_length(shapes[LEFT].keys);

	op->rewind = fetch_rewind;
	op->next = fetch_next;
	self->round = executable_add_context(executable);
	self->base.stores[0] = flow_add_store(executable->flow, self->base.inputs[LEFT],
										  shape_columns(&shapes[LEFT]), &shapes[LEFT]);
	op->input = self->source = self->base.inputs[RIGHT];
	op_share_columns(op, bms_add_member(bms_copy(needed), executable->flow->sign));
	op->input = self->base.inputs[LEFT];
	self->signs = op_vector(self->source, executable->flow->sign);
	self->table_keys = palloc(sizeof(Vector *) * nkeys);
	for (int k = 0; k < nkeys; k++)
	{
		int id = list_nth_node(Var, shapes[RIGHT].keys, k)->varattno;

		self->table_keys[k] = op_vector(self->source, id);
		self->sought.attributes =
			lappend_int(self->sought.attributes, id - linitial_int(self->source->plan->columns));
	}
	self->sought.specs = shapes[RIGHT].specs;
	self->sought.value_specs = shapes[LEFT].specs;
	return op;
}
