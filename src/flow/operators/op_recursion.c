/*
 * op_recursion.c
 *	  Keeps a recursive WITH query current, by counting derivations at each depth.
 *
 * The first input is the base, whose rows have depth 0.  The second is the recursive term.
 * It reads the query's own changes, each with its depth, and gives changes that are one
 * deeper.  Changes wait in an agenda, and are applied in order of depth.  A depth is thus
 * complete before anything is derived from it, and rows that only support each other, around
 * a cycle, cannot keep each other alive.
 *
 * Under UNION ALL every derivation is a row of the result.  Under UNION a row is shown
 * once, at the least depth at which it has a derivation.  If it loses those, it goes, and is
 * put on the agenda for its next depth.  By the time that comes up, any derivation which
 * relied on the row itself has gone too.  So in a step a row goes at most once and comes at most
 * once, and the work is in proportion to the rows whose depth changes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "catalog/settings.h"
#include "flow/stateful.h"
#include "flow/operators/with_rows.h"

typedef enum Phase
{
	PHASE_BEGIN,
	PHASE_APPLY, /* the next depth */
	PHASE_GIVE	 /* what that has changed */
} Phase;

typedef struct RecursionOp
{
	Op op;
	Op *terms[2];
	Vector **derived[2]; /* each one's vectors for the query's columns; for the second the depth */
	int depth_column;	 /* in the stores and the batches; the query's own come before it */
	Phase phase;

	/* By depth.  A row's "extra" is its net change, which is 0 if it is only to be looked at. */
	Store *agenda;
	Bitmapset *depths; /* that have rows in it */

	/* NULL under UNION ALL.  A row's "extra" says whether it is the one that is shown. */
	Store *derivations;

	/* The changes of the result, at the depth being applied */
	WithRows *rows;
	Vector **changes; /* the last is the sign */
	int nchanges;
	int64 nadded; /* in this step */

	List *stores_in_rounds; /* those of the recursive term, once they are known */
} RecursionOp;

static int
row_depth(const RecursionOp *self, const Row *row)
{
	return DatumGetInt32(row->values[self->depth_column]);
}

/* For a row of the agenda's vectors */
static void
add_to_agenda(RecursionOp *self, KeyRows *key_rows, int row, int change)
{
	Row *waiting = store_change(self->agenda, key_rows, row, 1);
	MemoryContext previous = MemoryContextSwitchTo(self->op.executable->context);

	store_set_count(self->agenda, waiting, 1);
	store_set_extra(self->agenda, waiting, waiting->extra + change);
	self->depths = bms_add_member(self->depths, row_depth(self, waiting));
	MemoryContextSwitchTo(previous);
}

static void
run_term(RecursionOp *self, int side)
{
	Store *agenda = self->agenda;
	Op *term = self->terms[side];
	const Vector *signs = op_vector(term, self->op.executable->flow->sign);
	KeyRows *key_rows_of[BATCH_ROWS];
	int count;

	for (op_rewind(term, ALL_ROWS); (count = op_next(term)) > 0; context_empty(self->op.scratch))
	{
		for (int i = 0; i < self->depth_column + side; i++)
			vector_gather(agenda->vectors[i], self->derived[side][i], every_row, count);
		for (int row = 0; side == LEFT && row < count; row++)
			vector_put(agenda->vectors[self->depth_column], row, Int32GetDatum(0), false);
		if (store_is_full(agenda, 0))
			store_spill(agenda);
		store_enter(agenda, agenda->key_vectors, count, key_rows_of);
		for (int row = 0; row < count; row++)
			add_to_agenda(self, key_rows_of[row], row, sign_at(signs, row));
	}
}

/* Most operators compare their stores with how the round began, so each run must be a round. */
static void
end_rounds(const RecursionOp *self)
{
	ListCell *cell;

	foreach(cell, self->stores_in_rounds)
	{
		Store *store = lfirst(cell);

		if (store->changed != NIL || store->touched != NIL)
			store_spill(store);
	}
}

static void
run_recursive_term(RecursionOp *self)
{
	if (self->rows->is_repeating)
		end_rounds(self);
	run_term(self, RIGHT);
	self->rows->is_repeating = true;
	with_rows_clear(self->rows);
}

static void
flush_changes(RecursionOp *self)
{
	if (self->nchanges > 0)
		with_rows_put(self->rows, self->changes, self->depth_column + 2, self->nchanges);
	self->nchanges = 0;
}

static void
check_limits(RecursionOp *self, const Row *row)
{
	bool is_too_deep = row_depth(self, row) > weir_max_recursion_depth;
	const char *name = as_recursion(self->op.plan)->query_name;

	if (likely(!is_too_deep && ++self->nadded <= weir_max_recursion_rows))
		return;
	ereport(
		ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		is_too_deep ? errmsg("recursive query \"%s\" is more than %d levels deep", name,
							 weir_max_recursion_depth) :
					  errmsg("recursive query \"%s\" gained more than %d rows in one step", name,
							 weir_max_recursion_rows),
		errhint("If the data has a cycle, remove it, or have the query stop at rows that are in "
				"their own path. If the recursion does end, raise %s.",
				is_too_deep ? "weir.max_recursion_depth" : "weir.max_recursion_rows"));
}

/* Both stores have the same columns. */
static void
change_result(RecursionOp *self, const Row *row, int64 times)
{
	const bool *nulls = row_nulls(self->agenda, row);

	for (int64 copy = 0; copy < llabs(times); copy++)
	{
		if (times > 0)
			check_limits(self, row);
		for (int i = 0; i <= self->depth_column; i++)
			vector_put(self->changes[i], self->nchanges, row->values[i], nulls[i]);
		vector_put(self->changes[self->depth_column + 1], self->nchanges,
				   Int32GetDatum(times > 0 ? 1 : -1), false);
		if (++self->nchanges == BATCH_ROWS)
		{
			CHECK_FOR_INTERRUPTS();
			flush_changes(self);
		}
	}
}

static void
set_shown(RecursionOp *self, Row *derivation, bool is_shown)
{
	store_set_extra(self->derivations, derivation, is_shown);
	change_result(self, derivation, is_shown ? 1 : -1);
}

/* It is at the least depth, or was until the derivation that has just come. */
static Row *
find_shown(const RecursionOp *self, Row *least)
{
	int depth = row_depth(self, least);
	int ndepths = 1;

	for (Row *row = least; row != NULL; row = row_present(row_step(row, AFTER), AFTER))
	{
		if (row_depth(self, row) != depth && ++ndepths > 2)
			break;
		if (row->extra)
			return row;
		depth = row_depth(self, row);
	}
	return NULL;
}

static void
look_again_later(RecursionOp *self, const Row *derivation)
{
	KeyRows *key_rows;

	store_show_values(self->agenda, 0, derivation->values);
	store_enter(self->agenda, self->agenda->key_vectors, 1, &key_rows);
	add_to_agenda(self, key_rows, 0, 0);
}

/* "waiting" is also that row of the derivations' vectors. */
static void
change_derivations(RecursionOp *self, KeyRows *key_rows, const Row *waiting, int row)
{
	Row *least;
	Row *shown;

	for (int64 left = waiting->extra, part; left != 0; left -= part)
	{
		Row *changed;

		part = Max(Min(left, PG_INT32_MAX), -PG_INT32_MAX);
		changed = stateful_change(self->derivations, key_rows, row, (int) part);
		if (changed->count == 0 && changed->extra)
			set_shown(self, changed, false);
	}
	if ((least = row_present(key_rows_end(key_rows, BEFORE), AFTER)) == NULL)
		return;
	shown = find_shown(self, least);
	if (shown != NULL && row_depth(self, shown) == row_depth(self, least))
		return;
	if (row_depth(self, least) > row_depth(self, waiting))
	{
		look_again_later(self, least);
		return;
	}
	if (shown != NULL)
		set_shown(self, shown, false);
	set_shown(self, least, true);
}

static void
apply_batch(RecursionOp *self, Row *const *batch, int count)
{
	Store *derivations = self->derivations;
	KeyRows *key_rows_of[BATCH_ROWS];

	if (derivations != NULL)
	{
		if (store_is_full(derivations, 0))
			store_spill(derivations);
		for (int row = 0; row < count; row++)
			store_show_values(derivations, row, batch[row]->values);
		store_enter(derivations, derivations->key_vectors, count, key_rows_of);
	}
	for (int row = 0; row < count; row++)
	{
		if (derivations != NULL)
			change_derivations(self, key_rows_of[row], batch[row], row);
		else
			change_result(self, batch[row], batch[row]->extra);
		store_drop(self->agenda, batch[row]);
	}
	flush_changes(self);
}

static void
apply_depth(RecursionOp *self, int depth)
{
	Store *agenda = self->agenda;
	KeyRows *key_rows;
	Row *next;

	vector_put(agenda->vectors[self->depth_column], 0, Int32GetDatum(depth), false);
	store_enter(agenda, agenda->key_vectors, 1, &key_rows);
	next = key_rows_end(key_rows, BEFORE);
	while (next != NULL)
	{
		Row *batch[BATCH_ROWS];
		int count = 0;

		CHECK_FOR_INTERRUPTS();
		for (; next != NULL && count < BATCH_ROWS; next = row_step(next, AFTER))
			batch[count++] = next;
		apply_batch(self, batch, count);
		if (next != NULL && store_is_full(agenda, 0))
			next = store_spill_at(next);
		context_empty(self->op.scratch);
	}
	self->depths = bms_del_member(self->depths, depth);
}

static void
recursion_rewind(Op *op, int64 wanted)
{
	((RecursionOp *) op)->phase = PHASE_BEGIN;
}

static int
recursion_next(Op *op)
{
	RecursionOp *self = (RecursionOp *) op;
	int count;
	int depth;

	if (self->phase == PHASE_BEGIN)
	{
		self->nadded = 0;
		self->rows->is_repeating = false;
		run_term(self, LEFT);
		run_recursive_term(self);
		self->phase = PHASE_APPLY;
	}
	for (;;)
	{
		if (self->phase == PHASE_GIVE && (count = with_rows_get(self->rows, op)) > 0)
			return count;
		if (self->phase == PHASE_GIVE)
			run_recursive_term(self);
		self->phase = PHASE_APPLY;
		if ((depth = bms_next_member(self->depths, -1)) < 0)
			return 0;
		apply_depth(self, depth);
		self->phase = PHASE_GIVE;
	}
}

static Store *
add_store(RecursionOp *self, const Shape *shape)
{
	Op *layout = op_make(sizeof(Op), self->op.executable, self->op.plan);
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, self->op.plan->columns)
	{
		op_add_column(layout, lfirst_int(cell));
		columns = bms_add_member(columns, lfirst_int(cell));
	}
	return flow_add_store(self->op.executable->flow, layout, columns, shape);
}

static void
add_term(RecursionOp *self, int side)
{
	Executable *executable = self->op.executable;
	List *columns = as_recursion(self->op.plan)->derived[side];

	self->terms[side] = op_create(
		executable, list_nth(self->op.plan->inputs, side),
		bms_add_member(vectors_used(executable->program, columns), executable->flow->sign));
	self->derived[side] = palloc(sizeof(Vector *) * list_length(columns));
	for (int i = 0; i < list_length(columns); i++)
		self->derived[side][i] =
			op_vector(self->terms[side], list_nth_node(Var, columns, i)->varattno);
}

Op *
recursion_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const RecursionPlan *details = as_recursion(plan);
	RecursionOp *self = op_make(sizeof(RecursionOp), executable, plan);
	Flow *flow = executable->flow;
	ListCell *cell;

	self->op.rewind = recursion_rewind;
	self->op.next = recursion_next;
	self->rows = with_rows_create(executable, plan);
	self->depth_column = list_length(plan->columns) - 1;
	add_term(self, LEFT);
	add_term(self, RIGHT);
	self->op.input = self->terms[LEFT];
	foreach(cell, flow->stores)
	{
		if (list_member_ptr(details->in_rounds, ((Store *) lfirst(cell))->plan))
			self->stores_in_rounds = lappend(self->stores_in_rounds, lfirst(cell));
	}

	/* The agenda is empty between steps, so the log needs no columns for it. */
	self->agenda = add_store(self, &details->agenda);
	flow->stores = list_delete_last(flow->stores);
	flow->derived = lappend(flow->derived, self->agenda);
	self->derivations = details->is_all ? NULL : add_store(self, &details->derivations);

	foreach(cell, plan->columns)
		op_add_column(&self->op, lfirst_int(cell));
	op_add_column(&self->op, flow->sign);
	self->changes = palloc(sizeof(Vector *) * self->op.ncolumns);
	for (int i = 0; i < self->op.ncolumns; i++)
		self->changes[i] = vector_create(self->op.vectors[i]->type);
	return &self->op;
}
