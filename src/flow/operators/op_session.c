/*
 * op_session.c
 *	  Keeps aggregates by session, without the sessions' rows.
 *
 * The step's slices join the sessions in the store.  Then each run of them that
 * no gap divides gives way to one row.  The inner plan combines all runs at once.
 */
#include "postgres.h"

#include "flow/stateful.h"

typedef struct SessionOp
{
	StatefulOp base;
	const SessionPlan *plan;
	int last_time; /* the store's column */
	Op *inner;
	StatefulOp *replay;
	Vector **combined; /* the inner plan's vector for each of the store's */
	int64 nruns;
	Store *ended; /* or NULL */
} SessionOp;

/* Takes the run that starts here out of the store, unless it is a lone row. */
static void
take_run(SessionOp *session, Row *first)
{
	Store *store = session->base.stores[0];
	TimestampTz last = (TimestampTz) first->values[session->last_time];
	Row *end = row_step(first, AFTER);

	for (; end != NULL && row_time(store, end) - last < session->plan->gap;
		 end = row_step(end, AFTER))
		last = Max(last, (TimestampTz) end->values[session->last_time]);
	if (end == row_step(first, AFTER) && first->count == 1)
		return;
	for (Row *row = first; row != end; row = row_step(row, AFTER))
	{
		stateful_emit(session->replay, row, NULL, row->count, session->nruns);
		store_set_count(store, row, 0);
	}
	session->nruns++;
}

static int
compare_slices(const void *a, const void *b, void *store)
{
	const Row *left = lfirst((const ListCell *) a);
	const Row *right = lfirst((const ListCell *) b);

	if (left->key_rows != right->key_rows)
		return left->key_rows->slot < right->key_rows->slot ? -1 : 1;
	return store_compare(store, left, right);
}

/* Sessions never touch each other, so only the one just before a slice can reach it. */
static void
take_runs(SessionOp *session)
{
	Store *store = session->base.stores[0];
	List *slices = list_copy(store->changed);
	ListCell *cell;

	if (slices != NIL)
		qsort_arg(slices->elements, list_length(slices), sizeof(ListCell), compare_slices, store);
	foreach(cell, slices)
	{
		Row *slice = lfirst(cell);
		Row *previous = row_step(slice, BEFORE);

		CHECK_FOR_INTERRUPTS();
		if (slice->count == 0)
			continue;
		if (previous != NULL &&
			row_time(store, slice) - (TimestampTz) previous->values[session->last_time] <
				session->plan->gap)
			slice = previous;
		take_run(session, slice);
	}
}

static void
store_combined(SessionOp *session)
{
	Store *store = session->base.stores[0];
	int count;

	for (op_rewind(session->inner, ALL_ROWS); (count = op_next(session->inner)) > 0;)
	{
		KeyRows *key_rows_of[BATCH_ROWS];

		for (int i = 0; i < store->ncolumns; i++)
			vector_gather(store->vectors[i], session->combined[i], every_row, count);
		store_enter(store, store->key_vectors, count, key_rows_of);
		for (int row = 0; row < count; row++)
			(void) stateful_try_change(store, key_rows_of[row], row, 1);
	}
}

/* Like stateful_release(), with the queue empty */
static bool
release_sessions(SessionOp *session)
{
	StatefulOp *self = &session->base;
	Store *ended = session->ended;
	bool has_more = stateful_release(self, self->flow->horizon, 1);

	for (int64 i = 0; ended != NULL && i < self->nqueued; i++)
	{
		const Row *row = self->queue[i].rows[0];
		KeyRows *key_rows;

		if (time_plus(row->settles, session->plan->gap) <= self->flow->horizon)
			continue;
		store_show_values(self->stores[0], 0, row->values);
		store_enter(ended, ended->key_vectors, 1, &key_rows);
		(void) store_change(ended, key_rows, 0, 1);
	}
	return has_more;
}

static bool
session_advance(StatefulOp *self)
{
	SessionOp *session = (SessionOp *) self;

	if (self->phase > 0)
		return session->plan->is_final && !self->is_interrupted && release_sessions(session);
	if (stateful_absorb(self))
		return true;
	self->phase++;
	take_runs(session);
	store_combined(session);
	if (!session->plan->is_final)
		stateful_emit_changes(self, LEFT);
	return true;
}

Op *
session_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	SessionOp *session = stateful_make(sizeof(SessionOp), executable, plan, NULL, true);
	const SessionPlan *details = session->plan = as_session(plan);
	Store *store = session->base.stores[0];

	session->base.advance = session_advance;
	session->last_time = store_column(store, lsecond_int(details->partials));
	session->inner = stateful_make_inner(
		&session->base, store, vectors_used(executable->program, details->flow.shapes[0].keys),
		&session->replay);
	session->combined = palloc(sizeof(Vector *) * store->ncolumns);
	for (int i = 0; i < store->ncolumns; i++)
	{
		int id = store->ids[i];

		for (int k = 0; k < list_length(details->partials); k++)
		{
			if (list_nth_int(details->partials, k) == store->ids[i])
				id = list_nth_int(details->flow.inner->columns, k);
		}
		session->combined[i] = op_vector(session->inner, id);
	}
	store->keeps_settled = details->is_final;
	if (details->keeps_ended)
	{
		Shape shape = details->flow.shapes[0];

		shape.lag += details->gap;
		session->ended = flow_add_store(executable->flow, session->base.op.input, NULL, &shape);
	}
	stateful_show(&session->base, needed);
	if (!details->is_final)
		stateful_consolidate_rounds(&session->base);
	return &session->base.op;
}
