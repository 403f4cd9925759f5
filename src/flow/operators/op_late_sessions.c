/*
 * op_late_sessions.c
 *	  Where late rows are skipped, lets a row that is behind the horizon through if its session is
 *	  still open.
 *
 * Only the state can tell that, so this looks into the stores of the operator above, which keep a
 * closed session for one more gap.  A row that would touch a closed session is rejected, and so the
 * result stays the SELECT over the rows that were not.  The stores must all be in this process: a
 * step that has such a row is not split.
 */
#include "postgres.h"

#include "flow/stateful.h"

typedef struct LateSessionsOp
{
	Op op;
	const LateSessionsPlan *plan;
	Vector **keys;
	const Vector *times;
	const Vector *offsets;

	/* Found when first needed, since the operator above is made later */
	Store *sessions;
	Store *ended; /* those that a final query has given, or NULL */
} LateSessionsOp;

static void
find_stores(LateSessionsOp *self)
{
	ListCell *cell;

	foreach(cell, self->op.executable->flow->stores)
	{
		if (((Store *) lfirst(cell))->plan == self->plan->owner)
			*(self->sessions == NULL ? &self->sessions : &self->ended) = lfirst(cell);
	}
	if (self->sessions == NULL)
		elog(ERROR, "could not find the store of sessions");
}

/* A session's store also has this round's slices, which may lie within its sessions. */
static Row *
nearest(const LateSessionsOp *self, Row *row, Side side)
{
	bool has_slices = self->plan->owner->kind == PHYSICAL_SESSION;

	for (; row != NULL && (has_slices ? row->before : row->count) == 0; row = row_step(row, side))
		CHECK_FOR_INTERRUPTS();
	return row;
}

static TimestampTz
end_of(const LateSessionsOp *self, const Store *store, const Row *row)
{
	return time_plus((TimestampTz) row->values[store->clock], self->plan->gap);
}

/* A stored row is a whole session, or one row of it. */
static bool
is_open(const LateSessionsOp *self, const Store *store, const Row *row)
{
	TimestampTz end;

	while ((end = end_of(self, store, row)) <= self->op.executable->flow->past_horizon)
	{
		CHECK_FOR_INTERRUPTS();
		row = nearest(self, row_step(row, AFTER), AFTER);
		if (row == NULL || row_time(store, row) >= end)
			return false;
	}
	return true;
}

/* The last stored row that is not after the time, if a row of that time would be in its session */
static const Row *
reaching(const LateSessionsOp *self, const Store *store, const KeyRows *key_rows, TimestampTz time)
{
	Row *later = store_seek(store, key_rows, time, true);
	const Row *row =
		nearest(self, later ? row_step(later, BEFORE) : key_rows_end(key_rows, AFTER), BEFORE);

	return row != NULL && time < end_of(self, store, row) ? row : NULL;
}

/*
 * A row that is more than a gap late must be within an open session, since any session that it
 * would touch before that one may have been dropped.
 */
static bool
counts(const LateSessionsOp *self, const KeyRows *sessions, const KeyRows *ended, TimestampTz time)
{
	const Row *row;

	if (ended != NULL && reaching(self, self->ended, ended, time) != NULL)
		return false;
	if ((row = reaching(self, self->sessions, sessions, time)) != NULL)
		return is_open(self, self->sessions, row);
	return time_plus(time, self->plan->gap) > self->op.executable->flow->past_horizon;
}

static void
enter_keys(LateSessionsOp *self, Store *store, int count, KeyRows **key_rows_of)
{
	if (store->changed == NIL && store_is_full(store, 0))
		store_spill(store);
	store_enter(store, self->keys, count, key_rows_of);
}

static int
choose_rows(LateSessionsOp *self, int count, RowIndex *rows)
{
	Flow *flow = self->op.executable->flow;
	FlowInput *input = &flow->inputs[self->plan->input];
	KeyRows *sessions[BATCH_ROWS];
	KeyRows *ended[BATCH_ROWS];
	int kept = 0;

	if (self->sessions == NULL)
		find_stores(self);
	enter_keys(self, self->sessions, count, sessions);
	if (self->ended != NULL)
		enter_keys(self, self->ended, count, ended);
	for (int row = 0; row < count; row++)
	{
		TimestampTz time = (TimestampTz) vector_value(self->times, row);
		MemoryContext previous;

		if (time >= flow->past_horizon ||
			counts(self, sessions[row], self->ended ? ended[row] : NULL, time))
		{
			rows[kept++] = (RowIndex) row;
			continue;
		}
		previous = MemoryContextSwitchTo(CurTransactionContext);
		input->left_out =
			lappend(input->left_out, DatumGetPointer(vector_value(self->offsets, row)));
		MemoryContextSwitchTo(previous);
	}
	return kept;
}

static int
late_sessions_next(Op *op)
{
	LateSessionsOp *self = (LateSessionsOp *) op;
	int count;

	while ((count = op_next_input(op)) > 0)
	{
		RowIndex rows[BATCH_ROWS];
		TimestampTz earliest = DT_NOEND;
		int kept;

		for (int row = 0; row < count; row++)
			earliest = Min(earliest, (TimestampTz) vector_value(self->times, row));
		if (earliest >= op->executable->flow->past_horizon)
			return count;
		if ((kept = choose_rows(self, count, rows)) > 0)
			return op_keep_rows(op, count, rows, kept);
	}
	return 0;
}

Op *
late_sessions_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	LateSessionsOp *self = op_make(sizeof(LateSessionsOp), executable, plan);
	const LateSessionsPlan *details = self->plan = as_late_sessions(plan);
	Op *input = op_create_input(
		&self->op, bms_union(needed, vectors_used(executable->program, details->flow.reads)));

	self->op.next = late_sessions_next;
	self->keys = evaluator_results(evaluators_compile(executable, input, details->keys),
								   list_length(details->keys));
	self->times = op_vector(input, details->time->varattno);
	self->offsets = op_vector(input, details->offset->varattno);
	op_share_columns(&self->op, needed);
	return &self->op;
}
