/*
 * op_last_seen.c
 *	  For weir.state_ttl: notes when each key last had a row, and has the operator above forget
 *	  the keys that have had none for too long.
 *
 * It passes its input on as it is.  Keys are forgotten once all operators have ended their step, so
 * nothing is emitted for them: the result keeps what it was given.
 */
#include "postgres.h"

#include "flow/stateful.h"

/* A key's time is written again only once it is old by this fraction of the TTL. */
#define STAMPS_PER_TTL 16

/* Idle keys do not call for steps more often. */
#define SHORTEST_WAIT_US (USECS_PER_SEC / 10)

typedef struct LastSeenOp
{
	Op op;
	Store *times; /* one row for each key; its clock is the time */
	Vector *stamps;

	/* Found when first needed, since the operator above is made later */
	List *stores;				/* those of it that have these keys */
	struct LastSeenOp *sibling; /* on a join's other side, or NULL */
} LastSeenOp;

static void
spill_if_full(Store *store)
{
	if (store_is_full(store, 0))
		store_spill(store);
}

static int
last_seen_next(Op *op)
{
	LastSeenOp *self = (LastSeenOp *) op;
	const Flow *flow = op->executable->flow;
	TimestampTz stale = flow->now - flow->state_ttl / STAMPS_PER_TTL;
	Store *store = self->times;
	KeyRows *key_rows_of[BATCH_ROWS];
	int count = op_next(op->input);

	if (count == 0)
		return 0;
	spill_if_full(store);
	spill_if_full(store->schedule);
	self->stamps->nulls = no_nulls;
	for (int row = 0; row < count; row++)
		self->stamps->values[row] = (Datum) flow->now;
	store_enter(store, store->key_vectors, count, key_rows_of);
	for (int row = 0; row < count; row++)
	{
		const Row *known = row_present(key_rows_end(key_rows_of[row], BEFORE), AFTER);

		if (known == NULL || known->settles < stale)
			(void) store_replace(store, key_rows_of[row], row);
	}
	return count;
}

static void
find_stores(LastSeenOp *self, const StatefulOp *above)
{
	Executable *executable = self->op.executable;
	MemoryContext previous = MemoryContextSwitchTo(executable->context);
	int side = above->inputs[RIGHT] == &self->op;
	ListCell *cell;

	if (above->inputs[RIGHT] != NULL)
	{
		self->stores = list_make1(above->stores[side]);
		self->sibling = (LastSeenOp *) above->inputs[!side];
	}
	foreach(cell, self->sibling == NULL ? executable->flow->stores : NIL)
	{
		if (((Store *) lfirst(cell))->plan == above->op.plan)
			self->stores = lappend(self->stores, lfirst(cell));
	}
	MemoryContextSwitchTo(previous);
}

static void
drop_all(Store *store, KeyRows *key_rows)
{
	Row *first = key_rows_end(key_rows, BEFORE);

	if (first == NULL)
		return;
	store_drop_beyond(store, first, AFTER);
	store_drop(store, first);
}

/* The keys of a join's sides can differ in type, and a null one has no partners. */
static KeyRows *
find_across(Store *store, const Store *own, const Row *row)
{
	KeyRows *key_rows;

	store_show_values(own, 0, row->values);
	store_find(store, own->key_vectors, 1, &key_rows);
	return key_rows;
}

/* A join's key is forgotten on both sides at once, by whichever has had the last row. */
static void
forget_key(const LastSeenOp *self, const Row *seen)
{
	const LastSeenOp *sibling = self->sibling;
	ListCell *cell;

	if (sibling != NULL)
	{
		const KeyRows *theirs = find_across(sibling->times, self->times, seen);
		Store *other = linitial(sibling->stores);

		if (row_present(key_rows_end(theirs, BEFORE), AFTER) != NULL)
			return;
		drop_all(other, find_across(other, self->times, seen));
	}
	foreach(cell, self->stores)
		drop_all(lfirst(cell), store_enter_like(lfirst(cell), self->times, seen));
}

static void
make_room(const LastSeenOp *self)
{
	ListCell *cell;

	foreach(cell, self->stores)
		spill_if_full(lfirst(cell));
	spill_if_full(self->times);
	spill_if_full(self->times->schedule);
}

static void
forget_idle_keys(LastSeenOp *self, TimestampTz reached)
{
	Flow *flow = self->op.executable->flow;
	int64 lifetime = flow->state_ttl + flow->state_ttl / STAMPS_PER_TTL;
	TimestampTz next;
	Row *seen;

	while ((seen = store_take_settled(self->times, time_plus(reached, -lifetime))) != NULL)
	{
		forget_key(self, seen);
		store_drop(self->times, seen);
		make_room(self);
		if (self->sibling != NULL)
			make_room(self->sibling);
		context_empty(self->op.scratch);
	}
	if ((next = store_next_settling(self->times)) == DT_NOEND)
		return;
	flow_wake_at(flow, Max(time_plus(next, lifetime), flow->now + SHORTEST_WAIT_US));
}

void
flow_forget_idle_keys(Executable *executable, TimestampTz reached)
{
	MemoryContext previous = CurrentMemoryContext;
	ListCell *cell;

	foreach(cell, executable->flow->forgetting)
	{
		const StatefulOp *above = lfirst(cell);

		for (int side = 0; side < list_length(above->op.plan->inputs); side++)
		{
			if (((LastSeenOp *) above->inputs[side])->stores == NIL)
				find_stores((LastSeenOp *) above->inputs[side], above);
		}
		for (int side = 0; side < list_length(above->op.plan->inputs); side++)
		{
			MemoryContextSwitchTo(above->inputs[side]->scratch);
			forget_idle_keys((LastSeenOp *) above->inputs[side], reached);
			MemoryContextSwitchTo(previous);
		}
	}
}

Op *
last_seen_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const FlowPlan *details = as_flow(plan);
	const Shape *shape = &details->shapes[0];
	LastSeenOp *self = op_make(sizeof(LastSeenOp), executable, plan);
	Bitmapset *passed = bms_del_member(bms_union(needed, shape_columns(shape)), details->number);

	self->op.next = last_seen_next;
	(void) op_create_input(&self->op, passed);
	op_share_columns(&self->op, passed);
	self->stamps = op_add_column(&self->op, details->number);
	self->times = flow_add_store(executable->flow, &self->op, NULL, shape);
	self->times->one_per_key = true;
	self->times->keeps_settled = true;
	executable->flow->has_moving_bounds = true;
	return &self->op;
}
