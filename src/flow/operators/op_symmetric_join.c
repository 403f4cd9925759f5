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

#include "flow/stateful.h"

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
	int64 partners[BATCH_ROWS];
	int ncandidates;
	Candidate candidates[BATCH_ROWS];
} SymmetricJoinOp;

/* What the left row gives by itself, "times" over, when it has partners or has none */
static void
emit_alone(SymmetricJoinOp *join, const Row *left, bool has_partners, int64 times)
{
	if (has_partners == (join->type == JOIN_SEMI))
		stateful_emit(&join->base, left, NULL, times, 0);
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

static void
gather_candidates(SymmetricJoinOp *join, Row *own, int row, const KeyRows *key_rows)
{
	const Store *other = join->base.stores[!join->side];
	const Band *band = as_symmetric_join(join->base.op.plan)->bands[join->side];
	TimestampTz ends[2] = {DT_NOBEGIN, DT_NOEND};

	for (int end = BEFORE; end <= AFTER; end++)
	{
		const Vector *time = join->band_times[join->side][end];

		if (time != NULL && vector_is_null(time, row))
			return;
		if (time != NULL)
			ends[end] = time_plus((TimestampTz) time->values[row], band[end].offset);
	}
	for (Row *partner = band[BEFORE].time ? store_seek(other, key_rows, ends[BEFORE], false) :
											key_rows_end(key_rows, BEFORE);
		 partner != NULL && (band[AFTER].time == NULL || row_time(other, partner) <= ends[AFTER]);
		 partner = row_step(partner, AFTER))
	{
		Candidate *candidate = &join->candidates[join->ncandidates];

		candidate->rows[join->side] = own;
		candidate->rows[!join->side] = partner;
		candidate->row = row;
		if (partner->count > 0 && ++join->ncandidates == BATCH_ROWS)
			test_candidates(join);
	}
}

static void
join_batch(SymmetricJoinOp *join, int count)
{
	Store *store = join->base.stores[join->side];
	KeyRows *own[BATCH_ROWS];
	KeyRows *others[BATCH_ROWS];
	Row *rows[BATCH_ROWS];

	join->signs = op_vector(join->base.inputs[join->side], join->base.flow->sign);
	store_enter(store, store->key_vectors, count, own);
	store_find(join->base.stores[!join->side], store->key_vectors, count, others);
	for (int row = 0; row < count; row++)
	{
		rows[row] = stateful_change_side(
			&join->base, join->side,
			any_is_null(store->key_vectors, store->nkeys, row) ? NULL : own[row], row,
			sign_at(join->signs, row));
		join->partners[row] = 0;
		gather_candidates(join, rows[row], row, others[row]);
	}
	test_candidates(join);
	for (int row = 0; join->side == LEFT && join->type != JOIN_INNER && row < count; row++)
	{
		rows[row]->matches = join->partners[row];
		emit_alone(join, rows[row], join->partners[row] > 0, sign_at(join->signs, row));
	}
}

static bool
symmetric_join_advance(StatefulOp *self)
{
	SymmetricJoinOp *join = (SymmetricJoinOp *) self;
	int count;

	if (self->phase == 2)
		return false;
	join->side = self->phase == 0 ? RIGHT : LEFT;
	if ((count = op_next(self->inputs[join->side])) > 0)
		join_batch(join, count);
	else
		self->phase++;
	return true;
}

/* A join's stored left rows, a batch at a time, on their way to the store above */
typedef struct Derivation
{
	SymmetricJoinOp *join;
	Store *target;
	Vector *counts;
	Row *rows[BATCH_ROWS];
	int nrows;
} Derivation;

static void
derive_batch(Derivation *derivation)
{
	SymmetricJoinOp *join = derivation->join;
	Store *target = derivation->target;
	KeyRows *key_rows_of[BATCH_ROWS];
	int count = derivation->nrows;

	store_find(join->base.stores[RIGHT], join->base.stores[LEFT]->key_vectors, count, key_rows_of);
	for (int row = 0; row < count; row++)
	{
		join->partners[row] = 0;
		gather_candidates(join, derivation->rows[row], row, key_rows_of[row]);
	}
	test_candidates(join);
	while ((count = stateful_drain(&join->base)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		store_enter(target, target->key_vectors, count, key_rows_of);
		for (int row = 0; row < count; row++)
		{
			if (!any_is_null(target->key_vectors, target->nkeys, row))
				(void) store_change(target, key_rows_of[row], row, 1);
		}
		context_empty(join->base.op.scratch);
	}
	derivation->nrows = 0;
}

static void
derive_from_row(const Store *store, const Row *row, void *arg)
{
	Derivation *derivation = arg;

	store_show_row(store, derivation->nrows, row);
	derivation->counts->values[derivation->nrows] = Int32GetDatum((int32) row->count);
	derivation->rows[derivation->nrows++] = unconstify(Row *, row);
	if (derivation->nrows == BATCH_ROWS)
		derive_batch(derivation);
}

/* The lower joins of a chain come first in the list. */
void
flow_derive_stores(const Flow *flow)
{
	Derivation derivation = {.counts = vector_create(value_type(INT4OID))};
	MemoryContext previous = CurrentMemoryContext;
	ListCell *cell;

	foreach(cell, flow->deriving)
	{
		const StatefulOp *above = lfirst(cell);
		SymmetricJoinOp *join = derivation.join = (SymmetricJoinOp *) above->inputs[LEFT];

		derivation.target = above->stores[LEFT];
		join->side = LEFT;
		join->signs = derivation.counts;
		MemoryContextSwitchTo(join->base.op.scratch);
		store_visit(join->base.stores[LEFT], derive_from_row, &derivation);
		if (derivation.nrows > 0)
			derive_batch(&derivation);
		store_finish_step(derivation.target, DT_NOBEGIN, NULL, NULL);
		MemoryContextSwitchTo(previous);
	}

	/*
	 * Settled rows are dropped last: a row that has settled for one join may still be needed to
	 * derive the store of the next.
	 */
	foreach(cell, flow->deriving)
		store_finish_step(((StatefulOp *) lfirst(cell))->stores[LEFT], flow->horizon, NULL, NULL);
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
