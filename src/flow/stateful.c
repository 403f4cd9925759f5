/*
 * stateful.c
 *	  What operators with stores share: their setup, and their queue of output.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "flow/reread.h"
#include "flow/stateful.h"

#define SIDE_SIGN (-1)
#define SIDE_NUMBER (-2)

/* A longer queue is not kept for the next step. */
#define FIRST_CAPACITY 64
#define KEPT_CAPACITY 4096

/* The log has a column for each, and three of its own. */
#define MAX_STATE_COLUMNS (MaxHeapAttributeNumber - 3)

static void
refuse_state_past(const Flow *flow, int limit)
{
	int ncolumns = 0;
	ListCell *cell;

	foreach(cell, flow->stores)
		ncolumns += ((Store *) lfirst(cell))->ncolumns;
	if (ncolumns > limit)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot maintain a continuous query with more than %d columns in its state",
					   MAX_STATE_COLUMNS),
				errhint("Split the query."));
}

void
flow_check_state_columns(const Flow *flow)
{
	refuse_state_past(flow, MAX_STATE_COLUMNS);
}

Store *
flow_add_store(Flow *flow, const Op *source, const Bitmapset *columns, const Shape *shape)
{
	Store *store = store_create(source, bms_del_member(bms_copy(columns), flow->sign), shape);

	store->plan = source->executable->making;
	for (int i = 0; i < store->ncolumns; i++)
	{
		if (reread_may_merge_type(store->types[i]))
			store->merging_columns = lappend_int(store->merging_columns, i);
	}
	executable_note_memory(source->executable, store->context);
	flow->stores = lappend(flow->stores, store);

	/* Stop a hopeless plan early.  A store may yet turn out to be derived, and so not to count. */
	refuse_state_past(flow, 4 * MAX_STATE_COLUMNS);
	return store;
}

void
flow_attach_stores(Executable *executable)
{
	Flow *flow = executable->flow;
	ListCell *cell;

	flow->space.share = &executable->share;
	foreach(cell, list_concat_copy(flow->stores, flow->derived))
	{
		Store *store = lfirst(cell);

		store_attach(store, &flow->space);
		executable->making = store->plan;
		executable_note_memory(executable, store->runs->context);
	}
	executable->making = NULL;
}

/* The operators without stores have a quarter, and rows in the stores' caches about half. */
void
flow_limit_memory(Executable *executable)
{
	StoreSpace *space = &executable->flow->space;

	space->memory_limit = executable->memory_limit / executable->share.count;
	space->runs.resident_limit = space->memory_limit / 4;
}

/* A worker's cache has only its own share's rows. */
int64
flow_stored_rows(const Flow *flow, bool is_split)
{
	int64 rows = 0;
	ListCell *cell;

	foreach(cell, list_concat_copy(flow->stores, flow->derived))
		rows += is_split ? runs_net_rows(((Store *) lfirst(cell))->runs) :
						   store_count_rows(lfirst(cell));
	return rows;
}

static const List *
own_stores(StatefulOp *self)
{
	MemoryContext previous;
	ListCell *cell;

	if (self->own_stores != NIL)
		return self->own_stores;
	previous = MemoryContextSwitchTo(self->op.executable->context);
	foreach(cell, self->flow->space.stores)
	{
		if (((Store *) lfirst(cell))->plan == self->op.plan)
			self->own_stores = lappend(self->own_stores, lfirst(cell));
	}
	MemoryContextSwitchTo(previous);
	return self->own_stores;
}

void
stateful_make_room(StatefulOp *self)
{
	ListCell *cell;

	foreach(cell, own_stores(self))
	{
		if (store_is_full(lfirst(cell), 0))
			store_spill(lfirst(cell));
	}
}

int
stateful_next_batch(StatefulOp *self, int side)
{
	context_empty(self->transient);
	stateful_make_room(self);
	return op_next(self->inputs[side]);
}

/* An operator that works beside its store makes a row for each key only at the round's end. */
static Size
bytes_beside(const StatefulOp *self)
{
	const Store *store = self->stores[0];

	if (self->beside == NULL)
		return 0;
	return MemoryContextMemAllocated(self->beside, true) +
		   list_length(store->touched) * (sizeof(Row) + format_array_bytes(&store->format));
}

int
stateful_next_in_round(StatefulOp *self, int side)
{
	Size beside = bytes_beside(self);
	ListCell *cell;

	context_empty(self->transient);
	foreach(cell, self->has_input ? own_stores(self) : NIL)
		self->is_interrupted |= store_is_full(lfirst(cell), beside);
	self->has_input = true;
	context_empty(self->op.scratch);
	return self->is_interrupted ? 0 : op_next(self->inputs[side]);
}

bool
stateful_next_round(StatefulOp *self)
{
	ListCell *cell;

	if (!self->is_interrupted)
		return false;
	foreach(cell, own_stores(self))
		store_spill(lfirst(cell));
	self->is_interrupted = self->has_input = false;
	self->phase = 0;
	return true;
}

static void
stateful_rewind(Op *op, int64 wanted)
{
	StatefulOp *self = (StatefulOp *) op;

	self->phase = 0;
	self->has_input = false;
	for (int i = 0; i < list_length(op->plan->inputs); i++)
		op_rewind(self->inputs[i], ALL_ROWS);
}

void
stateful_emit(StatefulOp *self, const Row *first, const Row *second, int64 times, int64 number)
{
	if (times == 0)
		return;
	if (self->nqueued == self->capacity)
	{
		self->capacity *= 2;
		self->queue = repalloc_huge(self->queue, sizeof(Emission) * self->capacity);
	}
	self->queue[self->nqueued++] = (Emission){{first, second}, times, number};
}

static void
fill_column(const StatefulOp *self, int column, const Emission *batch, int count)
{
	Vector *vector = self->op.vectors[column];
	int side = self->sides[column];
	int place = self->places[column];
	bool any_null = false;

	for (int row = 0; side < 0 && row < count; row++)
		vector->values[row] = (Datum) (side == SIDE_SIGN ? batch[row].times : batch[row].number);
	for (int row = 0; side >= 0 && row < count; row++)
	{
		const Row *stored = batch[row].rows[side];

		vector->values[row] = stored ? stored->values[place] : 0;
		any_null |= vector->null_buffer[row] =
			stored == NULL || row_nulls(self->stores[side], stored)[place];
	}
	vector->nulls = any_null ? vector->null_buffer : no_nulls;
}

int
stateful_drain(StatefulOp *self)
{
	Emission batch[BATCH_ROWS];
	int count = 0;

	while (count < BATCH_ROWS && self->nsent < self->nqueued)
	{
		Emission *next = &self->queue[self->nsent];

		batch[count] = *next;
		batch[count].times = next->times > 0 ? 1 : -1;
		next->times -= batch[count++].times;
		self->nsent += next->times == 0;
	}
	if (self->nsent == self->nqueued)
		self->nsent = self->nqueued = 0;
	for (int column = 0; column < self->op.ncolumns; column++)
		fill_column(self, column, batch, count);
	return count;
}

/* With the queue empty.  Returns false at the step's end. */
static bool
do_some_work(StatefulOp *self)
{
	if (self->walks != NIL && stateful_go_on_walking(self))
		return true;
	if (self->advance == NULL)
	{
		context_empty(self->transient);
		return false;
	}
	return self->advance(self) || self->nqueued > 0 || self->walks != NIL ||
		   stateful_next_round(self);
}

static int
next_of_rounds(StatefulOp *self)
{
	while (self->nqueued == 0 && do_some_work(self))
	{
		self->is_consolidating |= self->is_interrupted && self->consolidator != NULL;
		context_empty(self->op.scratch);
	}
	if (self->nqueued == 0 && self->capacity > KEPT_CAPACITY)
		self->queue = repalloc(self->queue, sizeof(Emission) * (self->capacity = FIRST_CAPACITY));
	return stateful_drain(self);
}

/* An operator that has a consolidator emits nothing before it knows that a round is its last. */
static int
stateful_next(Op *op)
{
	StatefulOp *self = (StatefulOp *) op;
	int count;

	if (!self->is_consolidating)
	{
		count = next_of_rounds(self);
		if (likely(!self->is_consolidating))
			return count;
		for (; count > 0; count = next_of_rounds(self))
		{
			CHECK_FOR_INTERRUPTS();
			consolidator_add(self->consolidator, count);
		}
	}
	count = consolidator_next(self->consolidator);
	self->is_consolidating = count > 0;
	return count;
}

void
stateful_consolidate_rounds(StatefulOp *self)
{
	Op *op = &self->op;
	Vector **columns = palloc(sizeof(Vector *) * op->ncolumns);
	int count = 0;

	for (int i = 0; i < op->ncolumns; i++)
	{
		if (op->ids[i] != self->flow->sign)
			columns[count++] = op->vectors[i];
	}
	self->consolidator =
		consolidator_create(op->executable, columns, count, op_vector(op, self->flow->sign));
}

Node *
flow_exprs(const Physical *plan)
{
	switch (plan->kind)
	{
		case PHYSICAL_STATEMENT_JOIN:
			return (Node *) list_make2(as_statement_join(plan)->keys,
									   as_statement_join(plan)->quals);
		case PHYSICAL_SYMMETRIC_JOIN:
		case PHYSICAL_ASOF_JOIN:
		case PHYSICAL_THRESHOLD_JOIN:
			return (Node *) list_make2(as_flow(plan)->reads, as_symmetric_join(plan)->quals);
		default:
			return plan->kind >= FIRST_FLOW_KIND ? (Node *) as_flow(plan)->reads :
												   physical_exprs(plan);
	}
}

void *
stateful_make(Size size, Executable *executable, const Physical *plan, const Bitmapset *needed,
			  bool with_stores)
{
	StatefulOp *self = op_make(size, executable, plan);
	Bitmapset *used = bms_union(needed, vectors_used(executable->program, flow_exprs(plan)));
	ListCell *cell;

	self->op.rewind = stateful_rewind;
	self->op.next = stateful_next;
	self->flow = executable->flow;
	self->plan = as_flow(plan);
	self->transient = executable_add_context(executable);
	self->queue = palloc(sizeof(Emission) * (self->capacity = FIRST_CAPACITY));
	foreach(cell, plan->inputs)
	{
		int side = foreach_current_index(cell);
		const Shape *shape = &self->plan->shapes[side];
		int first = list_length(self->flow->stores);

		self->inputs[side] =
			op_create(executable, lfirst(cell),
					  bms_add_member(bms_union(used, shape_columns(shape)), self->flow->sign));
		if (with_stores)
			self->stores[side] = flow_add_store(self->flow, self->inputs[side], used, shape);
		for (int i = first; self->plan->places[side] > 0 && i < list_length(self->flow->stores);
			 i++)
			((Store *) list_nth(self->flow->stores, i))->place = self->plan->places[side];
	}
	self->op.input = self->inputs[0];
	return self;
}

void
stateful_show(StatefulOp *self, const Bitmapset *needed)
{
	self->sides = palloc(sizeof(int) * bms_num_members(needed));
	self->places = palloc(sizeof(int) * bms_num_members(needed));
	for (int id = -1; (id = bms_next_member(needed, id)) >= 0;)
	{
		int column = self->op.ncolumns;
		int side = id == self->flow->sign ? SIDE_SIGN : id == self->plan->number ? SIDE_NUMBER : 0;

		while (side >= 0 && side < 2 &&
			   (self->stores[side] == NULL ||
				(self->places[column] = store_column(self->stores[side], id)) < 0))
			side++;
		if (side == 2)
			continue;
		self->sides[column] = side;
		op_add_column(&self->op, id);
	}
}

static bool
restore_may_merge(const Store *store, int row)
{
	ListCell *cell;

	foreach(cell, store->merging_columns)
	{
		if (reread_may_merge(store->vectors[lfirst_int(cell)], store->types[lfirst_int(cell)], row))
			return true;
	}
	return false;
}

static Row *
change_as_restored(Store *store, KeyRows *key_rows, int row, int sign)
{
	Reread *reread = reread_begin(store->vectors, store->types, store->ncolumns, row);
	Row *changed = store_change(store, key_rows, row, sign);

	if (reread != NULL)
		reread_end(reread);
	return changed;
}

Row *
stateful_try_change(Store *store, KeyRows *key_rows, int row, int sign)
{
	Row *changed;

	if (sign > 0 && restore_may_merge(store, row))
		return change_as_restored(store, key_rows, row, sign);
	changed = store_change(store, key_rows, row, sign);
	if (changed == NULL && key_rows->root != NULL)
		return change_as_restored(store, key_rows, row, sign);
	return changed;
}

Row *
stateful_change(Store *store, KeyRows *key_rows, int row, int sign)
{
	Row *changed = stateful_try_change(store, key_rows, row, sign);

	if (changed == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a row to be taken back is not in the continuous query's state"),
				errdetail("A function may have given two results for the same arguments."),
				errhint("Start the query afresh with weir.replace."));
	return changed;
}

Row *
stateful_change_side(const StatefulOp *self, int side, KeyRows *key_rows, int row, int sign)
{
	Store *store = self->stores[side];
	Row *changed = NULL;
	MemoryContext previous;

	if (key_rows != NULL)
		changed = store->clock >= 0 ? stateful_try_change(store, key_rows, row, sign) :
									  stateful_change(store, key_rows, row, sign);
	if (changed != NULL)
		return changed;
	previous = MemoryContextSwitchTo(self->transient);
	changed = row_make(store, row);
	MemoryContextSwitchTo(previous);
	return changed;
}

bool
stateful_release(StatefulOp *self, TimestampTz time, int sign)
{
	stateful_make_room(self);
	for (int taken = 0; taken < BATCH_ROWS; taken++)
	{
		Row *row = store_take_settled(self->stores[0], time);

		if (row == NULL)
			return false;
		stateful_emit(self, row, NULL, sign * row->count, 0);
		store_drop(self->stores[0], row);
	}
	return true;
}

void
stateful_emit_changes(StatefulOp *self, int side)
{
	ListCell *cell;

	foreach(cell, self->stores[side]->changed)
	{
		const Row *row = lfirst(cell);

		stateful_emit(self, side == LEFT ? row : NULL, side == RIGHT ? row : NULL,
					  row->count - row->before, 0);
	}
}

Stretch *
changed_stretches(const StatefulOp *self)
{
	const Store *store = self->stores[0];
	Stretch *stretches =
		MemoryContextAllocZero(self->transient, sizeof(Stretch) * list_length(store->touched));
	ListCell *cell;

	foreach(cell, store->changed)
	{
		Row *row = lfirst(cell);
		Stretch *stretch = &stretches[row->key_rows->slot];

		CHECK_FOR_INTERRUPTS();
		if (stretch->ends[BEFORE] == NULL || store_compare(store, row, stretch->ends[BEFORE]) < 0)
			stretch->ends[BEFORE] = row;
		if (stretch->ends[AFTER] == NULL || store_compare(store, row, stretch->ends[AFTER]) > 0)
			stretch->ends[AFTER] = row;
	}
	return stretches;
}

bool
stateful_absorb(StatefulOp *self)
{
	Store *store = self->stores[0];
	const Vector *signs = op_vector(self->op.input, self->flow->sign);
	KeyRows *key_rows_of[BATCH_ROWS];
	int count = stateful_next_in_round(self, 0);

	if (count == 0)
		return false;
	store_enter(store, store->key_vectors, count, key_rows_of);
	for (int row = 0; row < count; row++)
	{
		(void) store_touch(store, key_rows_of[row]);
		(void) stateful_change(store, key_rows_of[row], row, sign_at(signs, row));
	}
	return true;
}

Op *
stateful_make_inner(StatefulOp *self, const Store *store, const Bitmapset *needed,
					StatefulOp **replay)
{
	Op *inner;

	self->flow->replayed = store;
	inner = op_create(self->op.executable, self->plan->inner, needed);
	*replay = self->flow->replay;
	return inner;
}

StatefulOp *
stateful_make_viewer(const StatefulOp *self, const Bitmapset *columns)
{
	FlowPlan *leaf = palloc0(sizeof(FlowPlan));
	StatefulOp *viewer;

	leaf->physical.kind = PHYSICAL_REPLAY;
	viewer = stateful_make(sizeof(StatefulOp), self->op.executable, &leaf->physical, NULL, false);
	memcpy(viewer->stores, self->stores, sizeof(self->stores));
	stateful_show(viewer, columns);
	return viewer;
}

/*
 * The leaf of an inner plan.  It gives the stored rows that the outer operator has emitted on it.
 */
Op *
replay_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	StatefulOp *self = stateful_make(sizeof(StatefulOp), executable, plan, needed, false);

	self->stores[0] = unconstify(Store *, self->flow->replayed);
	stateful_show(self, needed);
	self->flow->replay = self;
	return &self->op;
}
