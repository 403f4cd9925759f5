/*
 * op_symmetric_join.c
 *	  Joins two changing inputs, keeping the rows of both.
 *
 * The right's changes meet the left as it was, then the left's meet the right as
 * it is.  Except in an inner join, a left row counts its partners in "matches".  A
 * row settles once no change of the other side can match it, so if it goes after
 * that, there is nothing to take out of its store.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"

#include "flow/operators/join_keys.h"

/* A batch whose rows have many partners is joined a piece at a time. */
#define MOST_QUEUED (8 * BATCH_ROWS)

typedef struct Candidate
{
	Row *rows[2];
	int row; /* of the input's batch */
} Candidate;

typedef struct SymmetricJoinOp
{
	StatefulOp base;
	JoinType type;
	StatefulOp *tested; /* shows candidates to the qual */
	Evaluator *qual;	/* or NULL */
	const Vector *band_times[2][2];

	/* The batch being joined */
	int side;
	const Vector *signs;
	int count;
	Row *rows[BATCH_ROWS];
	KeyRows *others[BATCH_ROWS];
	int64 partners[BATCH_ROWS];

	/* How far that has come */
	int row;
	bool is_walking; /* through that row's partners */
	Row *partner;
	TimestampTz last_time; /* that they can have */
	int ncandidates;
	Candidate candidates[BATCH_ROWS];
} SymmetricJoinOp;

/* What the left row gives by itself, "times" over, when it has partners or has none */
static void
emit_alone(SymmetricJoinOp *join, const Row *left, bool has_partners, int64 times)
{
	if (join->base.plan->number != 0 || has_partners == (join->type == JOIN_SEMI))
		stateful_emit(&join->base, left, NULL, times, has_partners);
}

static void
accept_pair(SymmetricJoinOp *join, const Candidate *match)
{
	Row *left = match->rows[LEFT];
	int sign = sign_at(join->signs, match->row);
	int64 others = match->rows[!join->side]->count;

	if (join->type == JOIN_INNER || join->type == JOIN_LEFT)
		stateful_emit(&join->base, left, match->rows[RIGHT], sign * others, 0);
	if (join->side == LEFT)
		join->partners[match->row] += others;
	else if (join->type != JOIN_INNER)
	{
		bool is_first_or_last_match = left->matches == (sign > 0 ? 0 : 1);

		if (is_first_or_last_match)
		{
			emit_alone(join, left, sign < 0, -others);
			emit_alone(join, left, sign > 0, others);
		}
		store_set_extra(join->base.stores[LEFT], left, left->matches + sign);
	}
}

static void
test_candidates(SymmetricJoinOp *join)
{
	RowIndex rows[BATCH_ROWS];
	Selection passed = first_rows(join->ncandidates);

	CHECK_FOR_INTERRUPTS();
	if (join->qual != NULL && passed.count > 0)
	{
		MemoryContext previous = MemoryContextSwitchTo(join->tested->op.scratch);

		for (int i = 0; i < passed.count; i++)
			stateful_emit(join->tested, join->candidates[i].rows[LEFT],
						  join->candidates[i].rows[RIGHT], 1, 0);
		(void) stateful_drain(join->tested);
		passed = (Selection){evaluator_filter(join->qual, passed, rows), rows};
		MemoryContextSwitchTo(previous);
		context_empty(join->tested->op.scratch);
	}
	for (int k = 0; k < passed.count; k++)
		accept_pair(join, &join->candidates[passed.rows[k]]);
	join->ncandidates = 0;
}

static Row *
first_partner(SymmetricJoinOp *join)
{
	const Band *band = as_symmetric_join(join->base.op.plan)->bands[join->side];
	const KeyRows *key_rows = join->others[join->row];
	TimestampTz ends[2] = {DT_NOBEGIN, DT_NOEND};

	for (int end = BEFORE; end <= AFTER; end++)
	{
		const Vector *time = join->band_times[join->side][end];

		if (time != NULL && vector_is_null(time, join->row))
			return NULL;
		if (time != NULL)
			ends[end] = time_plus((TimestampTz) time->values[join->row], band[end].offset);
	}
	join->last_time = ends[AFTER];
	return band[BEFORE].time ?
			   store_seek(join->base.stores[!join->side], key_rows, ends[BEFORE], false) :
			   key_rows_end(key_rows, BEFORE);
}

/* Returns false if it stopped because the candidates are a batch. */
static bool
gather_candidates(SymmetricJoinOp *join)
{
	const Store *other = join->base.stores[!join->side];
	bool is_bounded = join->band_times[join->side][AFTER] != NULL;

	for (; join->row < join->count; join->row++, join->is_walking = false)
	{
		Row *partner = join->is_walking ? join->partner : first_partner(join);

		for (; partner != NULL && (!is_bounded || row_time(other, partner) <= join->last_time);
			 partner = row_step(partner, AFTER))
		{
			Candidate *candidate = &join->candidates[join->ncandidates];

			if (join->ncandidates == BATCH_ROWS)
			{
				join->partner = partner;
				join->is_walking = true;
				return false;
			}
			candidate->rows[join->side] = join->rows[join->row];
			candidate->rows[!join->side] = partner;
			candidate->row = join->row;
			join->ncandidates += partner->count > 0;
		}
	}
	return true;
}

static void
find_other_keys(SymmetricJoinOp *join)
{
	join_find_keys(&join->base, join->side, join->count, join->others);
}

static void
start_batch(SymmetricJoinOp *join, int count)
{
	join->count = count;
	join->row = 0;
	memset(join->partners, 0, sizeof(int64) * count);
	find_other_keys(join);
}

/* Nothing is queued when it is called, so only the batch's own rows must stay where they are. */
static void
join_piece(SymmetricJoinOp *join)
{
	Store *other = join->base.stores[!join->side];
	bool is_done;

	if (join->is_walking && store_is_full(other, 0))
	{
		join->partner = store_spill_at(join->partner);
		find_other_keys(join);
	}
	do
	{
		is_done = gather_candidates(join);
		test_candidates(join);
	} while (!is_done && join->base.nqueued < MOST_QUEUED && !store_is_full(other, 0));
	for (int row = 0;
		 is_done && join->side == LEFT && join->type != JOIN_INNER && row < join->count; row++)
	{
		join->rows[row]->matches = join->partners[row];
		emit_alone(join, join->rows[row], join->partners[row] > 0, sign_at(join->signs, row));
	}
}

static void
store_batch(SymmetricJoinOp *join, int count)
{
	Store *store = join->base.stores[join->side];
	KeyRows *own[BATCH_ROWS];

	join->signs = op_vector(join->base.inputs[join->side], join->base.flow->sign);
	store_enter(store, store->key_vectors, count, own);
	for (int row = 0; row < count; row++)
		join->rows[row] =
			stateful_change_side(&join->base, join->side,
								 join_key_can_match(&join->base, join->side, row) ? own[row] : NULL,
								 row, sign_at(join->signs, row));
}

/*
 * The qual may raise an error, so it must not see two rows that were never there together.  The
 * left rows that go therefore meet the right as it was, and are gone before its changes come.
 */
static int
next_side(const SymmetricJoinOp *join)
{
	if (join->base.phase > 0 ||
		(join->qual != NULL && consolidate_has_removals(join->base.inputs[LEFT])))
		return LEFT;
	return RIGHT;
}

static bool
symmetric_join_advance(StatefulOp *self)
{
	SymmetricJoinOp *join = (SymmetricJoinOp *) self;
	int count;

	if (self->phase == 2)
		return false;
	if (join->row == join->count)
	{
		join->side = next_side(join);
		if ((count = stateful_next_batch(self, join->side)) == 0)
			return ++self->phase < 2;
		store_batch(join, count);
		start_batch(join, count);
	}
	join_piece(join);
	return true;
}

/* Joins the next batch of the stored left rows.  Returns false if there are none. */
static bool
start_stored_batch(SymmetricJoinOp *join, Cursor *cursor, Vector *counts)
{
	const Store *store = join->base.stores[LEFT];
	int count = 0;

	context_empty(join->base.transient);
	while (count < BATCH_ROWS && cursor_next(cursor))
	{
		if (!entry_is_live(store->runs, &cursor->entry))
			continue;
		join->rows[count] = row_of_values(store, cursor->entry.values, join->base.transient);
		store_show_values(store, count, join->rows[count]->values);
		counts->values[count++] = Int32GetDatum((int32) cursor->entry.count);
	}
	if (store_is_full(join->base.stores[RIGHT], 0))
		store_spill(join->base.stores[RIGHT]);
	if (count > 0)
		start_batch(join, count);
	return count > 0;
}

static void
store_joined(SymmetricJoinOp *join, Store *target)
{
	KeyRows *key_rows_of[BATCH_ROWS];
	int count;

	while ((count = stateful_drain(&join->base)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		store_enter(target, target->key_vectors, count, key_rows_of);
		for (int row = 0; row < count; row++)
		{
			if (!any_is_null(target->key_vectors, target->nkeys, row))
				(void) store_change(target, key_rows_of[row], row, 1);
		}
		if (store_is_full(target, 0))
			store_spill(target);
		context_empty(join->base.op.scratch);
	}
}

/*
 * The lower joins of a chain come first in the list.  The derived stores get their horizon only
 * afterwards: a row that has settled for one join may be needed to derive the store of the next.
 */
void
flow_derive_stores(const Flow *flow)
{
	Vector *counts = vector_create(value_type(INT4OID));
	MemoryContext previous = CurrentMemoryContext;
	ListCell *cell;

	foreach(cell, flow->deriving)
	{
		const StatefulOp *above = lfirst(cell);
		SymmetricJoinOp *join = (SymmetricJoinOp *) above->inputs[LEFT];
		Runs *left = join->base.stores[LEFT]->runs;
		Cursor cursor;

		join->side = LEFT;
		join->signs = counts;
		MemoryContextSwitchTo(join->base.op.scratch);
		store_spill(join->base.stores[LEFT]);
		cursor_scan(&cursor, left, 0, list_length(left->runs), NULL);
		while (join->row < join->count || start_stored_batch(join, &cursor, counts))
		{
			join_piece(join);
			store_joined(join, above->stores[LEFT]);
		}
		MemoryContextSwitchTo(previous);
	}
}

/* Puts the stores from "first" on in the order of the chain's inputs, which is the log's. */
static void
arrange_chain(SymmetricJoinOp *join, int first)
{
	Flow *flow = join->base.flow;
	List *own = list_delete_ptr(list_copy_tail(flow->stores, first), join->base.stores[LEFT]);
	ListCell *cell;

	flow->derived = lappend(flow->derived, join->base.stores[LEFT]);
	flow->deriving = lappend(flow->deriving, join);
	flow->stores = list_truncate(flow->stores, first);
	for (int place = 1; list_length(flow->stores) < first + list_length(own); place++)
	{
		foreach(cell, own)
		{
			if (((Store *) lfirst(cell))->place == place)
				flow->stores = lappend(flow->stores, lfirst(cell));
		}
	}
}

static void
prepare_qual(SymmetricJoinOp *join, const Physical *plan)
{
	Executable *executable = join->base.op.executable;

	join->tested = stateful_make_viewer(
		&join->base, vectors_used(executable->program, as_symmetric_join(plan)->quals));
	join->qual = evaluator_compile(executable, &join->tested->op,
								   make_ands_explicit(as_symmetric_join(plan)->quals));
}

Op *
symmetric_join_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	int first = list_length(executable->flow->stores);
	SymmetricJoinOp *join = stateful_make(sizeof(SymmetricJoinOp), executable, plan, needed, true);

	if (as_symmetric_join(plan)->derives_left)
		arrange_chain(join, first);
	join->base.advance = symmetric_join_advance;
	join->type = as_symmetric_join(plan)->join_type;
	for (int i = 0; i < 4; i++)
	{
		const Var *time = as_symmetric_join(plan)->bands[i / 2][i % 2].time;

		join->band_times[i / 2][i % 2] =
			time ? op_vector(join->base.inputs[i / 2], time->varattno) : NULL;
	}
	if (as_symmetric_join(plan)->quals != NIL)
		prepare_qual(join, plan);
	stateful_show(&join->base, needed);
	return &join->base.op;
}
