/*
 * op_pair.c
 *	  Joins two changing inputs, keeping the rows of both.
 *
 * The right's changes meet the left as it was, then the left's meet the right
 * as it is.  Except in an inner join, a left row counts its partners in
 * "extra".  A row settles once no change of the other side can match it, so if
 * it goes after that, there is nothing to take out of its store.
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

typedef struct PairOp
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
} PairOp;

/* What the left row gives by itself, "times" over, when it has partners or has none */
static void
emit_alone(PairOp *pair, const Row *left, bool has_partners, int64 times)
{
	if (has_partners == (pair->type == JOIN_SEMI))
		stateful_emit(&pair->base, left, NULL, times, 0);
}

static void
accept_pair(PairOp *pair, const Candidate *match)
{
	Row *left = match->rows[LEFT];
	int sign = sign_at(pair->signs, match->row);
	int64 others = match->rows[!pair->side]->count;

	if (pair->type == JOIN_INNER || pair->type == JOIN_LEFT)
		stateful_emit(&pair->base, left, match->rows[RIGHT], sign * others, 0);
	if (pair->side == LEFT)
		pair->partners[match->row] += others;
	else if (pair->type != JOIN_INNER)
	{
		if (left->extra == (sign < 0))
		{
			emit_alone(pair, left, sign < 0, -others);
			emit_alone(pair, left, sign > 0, others);
		}
		store_set_extra(pair->base.stores[LEFT], left, left->extra + sign);
	}
}

static void
test_candidates(PairOp *pair)
{
	RowIndex rows[BATCH_ROWS];
	Selection passed = first_rows(pair->ncandidates);

	CHECK_FOR_INTERRUPTS();
	if (pair->qual != NULL && passed.count > 0)
	{
		MemoryContext previous = MemoryContextSwitchTo(pair->tested->op.scratch);

		for (int i = 0; i < passed.count; i++)
			stateful_emit(pair->tested, pair->candidates[i].rows[LEFT],
						  pair->candidates[i].rows[RIGHT], 1, 0);
		(void) stateful_drain(pair->tested);
		passed = (Selection){evaluator_filter(pair->qual, passed, rows), rows};
		MemoryContextSwitchTo(previous);
		context_empty(pair->tested->op.scratch);
	}
	for (int k = 0; k < passed.count; k++)
		accept_pair(pair, &pair->candidates[passed.rows[k]]);
	pair->ncandidates = 0;
}

static void
gather_candidates(PairOp *pair, Row *own, int row, const Partition *partition)
{
	const Store *other = pair->base.stores[!pair->side];
	const Band *band = ((const PairPlan *) pair->base.plan)->bands[pair->side];
	TimestampTz ends[2] = {DT_NOBEGIN, DT_NOEND};

	for (int end = BEFORE; end <= AFTER; end++)
	{
		const Vector *time = pair->band_times[pair->side][end];

		if (time != NULL && vector_is_null(time, row))
			return;
		if (time != NULL)
			ends[end] = time_plus((TimestampTz) time->values[row], band[end].offset);
	}
	for (Row *partner = band[BEFORE].time ? store_seek(other, partition, ends[BEFORE], false) :
											partition_end(partition, BEFORE);
		 partner != NULL && (band[AFTER].time == NULL || row_time(other, partner) <= ends[AFTER]);
		 partner = row_step(partner, AFTER))
	{
		Candidate *candidate = &pair->candidates[pair->ncandidates];

		candidate->rows[pair->side] = own;
		candidate->rows[!pair->side] = partner;
		candidate->row = row;
		if (partner->count > 0 && ++pair->ncandidates == BATCH_ROWS)
			test_candidates(pair);
	}
}

static void
join_batch(PairOp *pair, int count)
{
	Store *store = pair->base.stores[pair->side];
	Partition *own[BATCH_ROWS];
	Partition *others[BATCH_ROWS];
	Row *rows[BATCH_ROWS];

	pair->signs = op_vector(pair->base.inputs[pair->side], pair->base.flow->sign);
	store_enter(store, store->key_vectors, count, own);
	store_find(pair->base.stores[!pair->side], store->key_vectors, count, others);
	for (int row = 0; row < count; row++)
	{
		rows[row] = stateful_change_side(
			&pair->base, pair->side,
			any_is_null(store->key_vectors, store->nkeys, row) ? NULL : own[row], row,
			sign_at(pair->signs, row));
		pair->partners[row] = 0;
		gather_candidates(pair, rows[row], row, others[row]);
	}
	test_candidates(pair);
	for (int row = 0; pair->side == LEFT && pair->type != JOIN_INNER && row < count; row++)
	{
		rows[row]->extra = pair->partners[row];
		emit_alone(pair, rows[row], pair->partners[row] > 0, sign_at(pair->signs, row));
	}
}

static bool
pair_advance(StatefulOp *self)
{
	PairOp *pair = (PairOp *) self;
	int count;

	if (self->phase == 2)
		return false;
	pair->side = self->phase == 0 ? RIGHT : LEFT;
	if ((count = op_next(self->inputs[pair->side])) > 0)
		join_batch(pair, count);
	else
		self->phase++;
	return true;
}

/* A join's stored left rows, a batch at a time, on their way to the store above */
typedef struct Derivation
{
	PairOp *pair;
	Store *target;
	Vector *counts;
	Row *rows[BATCH_ROWS];
	int nrows;
} Derivation;

static void
derive_batch(Derivation *derivation)
{
	PairOp *pair = derivation->pair;
	Store *target = derivation->target;
	Partition *partitions[BATCH_ROWS];
	int count = derivation->nrows;

	store_find(pair->base.stores[RIGHT], pair->base.stores[LEFT]->key_vectors, count, partitions);
	for (int row = 0; row < count; row++)
	{
		pair->partners[row] = 0;
		gather_candidates(pair, derivation->rows[row], row, partitions[row]);
	}
	test_candidates(pair);
	while ((count = stateful_drain(&pair->base)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		store_enter(target, target->key_vectors, count, partitions);
		for (int row = 0; row < count; row++)
		{
			if (!any_is_null(target->key_vectors, target->nkeys, row))
				(void) store_change(target, partitions[row], row, 1);
		}
		context_empty(pair->base.op.scratch);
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
pairs_derive(const Flow *flow)
{
	Derivation derivation = {.counts = vector_create(value_type(INT4OID))};
	MemoryContext previous = CurrentMemoryContext;
	ListCell *cell;

	foreach(cell, flow->deriving)
	{
		const StatefulOp *above = lfirst(cell);
		PairOp *pair = derivation.pair = (PairOp *) above->inputs[LEFT];

		derivation.target = above->stores[LEFT];
		pair->side = LEFT;
		pair->signs = derivation.counts;
		MemoryContextSwitchTo(pair->base.op.scratch);
		store_visit(pair->base.stores[LEFT], derive_from_row, &derivation);
		if (derivation.nrows > 0)
			derive_batch(&derivation);
		store_finish_step(derivation.target, DT_NOBEGIN, NULL, NULL);
		MemoryContextSwitchTo(previous);
	}

	/* Only now, since a row that one join is done with may be part of one that the next awaits. */
	foreach(cell, flow->deriving)
		store_finish_step(((StatefulOp *) lfirst(cell))->stores[LEFT], flow->watermark, NULL, NULL);
}

/* Puts the stores from "first" on in the order of the chain's inputs, which is the log's. */
static void
arrange_chain(PairOp *pair, int first)
{
	Flow *flow = pair->base.flow;
	List *own = list_delete_ptr(list_copy_tail(flow->stores, first), pair->base.stores[LEFT]);
	ListCell *cell;

	flow->derived = lappend(flow->derived, pair->base.stores[LEFT]);
	flow->deriving = lappend(flow->deriving, pair);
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
prepare_qual(PairOp *pair, const Physical *plan)
{
	Executable *executable = pair->base.op.executable;

	pair->tested =
		stateful_make_viewer(&pair->base, vectors_used(executable->program, plan->quals));
	pair->qual = evaluator_compile(executable, &pair->tested->op, make_ands_explicit(plan->quals));
}

Op *
pair_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	int first = list_length(executable->flow->stores);
	PairOp *pair = stateful_make(sizeof(PairOp), executable, plan, needed, true);

	if (((const PairPlan *) plan)->derives_left)
		arrange_chain(pair, first);
	pair->base.advance = pair_advance;
	pair->type = (JoinType) plan->join_type;
	for (int i = 0; i < 4; i++)
	{
		const Var *time = ((const PairPlan *) plan)->bands[i / 2][i % 2].time;

		pair->band_times[i / 2][i % 2] =
			time ? op_vector(pair->base.inputs[i / 2], time->varattno) : NULL;
	}
	if (plan->quals != NIL)
		prepare_qual(pair, plan);
	stateful_show(&pair->base, needed);
	return &pair->base.op;
}
