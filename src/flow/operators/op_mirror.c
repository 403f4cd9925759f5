/*
 * op_mirror.c
 *	  Keeps a copy of the rows that a query has been given of a followed table.
 *
 * A fill brings all the table's rows, and no word of those that have gone.  A query that cannot
 * start afresh, since it also reads a stream or writes one, takes back its whole copy first.  The
 * node above cancels what has not changed.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/datum.h"

#include "flow/stateful.h"

typedef struct MirrorOp
{
	Op op;
	Store *rows; /* keyed by a hash of their bytes, so any type will do */
	Vector *hashes;
	Vector *signs;
	int ncompared; /* the first columns, without those two */
	const FlowInput *input;

	bool is_taking_back;
	bool has_cursor;
	Cursor cursor;
	int64 copies_left; /* of the cursor's row */
} MirrorOp;

static void
mirror_rewind(Op *op, int64 wanted)
{
	MirrorOp *self = (MirrorOp *) op;

	self->is_taking_back = self->input->is_filling;
	self->has_cursor = false;
	self->copies_left = 0;
	op_rewind(op->input, ALL_ROWS);
}

static bool
next_copy(MirrorOp *self)
{
	MemoryContext previous = MemoryContextSwitchTo(self->op.executable->flow->step_context);
	Runs *runs = self->rows->runs;

	if (!self->has_cursor)
		cursor_scan(&self->cursor, runs, 0, list_length(runs->runs), NULL);
	self->has_cursor = true;
	while (self->copies_left <= 0 && cursor_next(&self->cursor))
		self->copies_left = self->cursor.entry.count;
	MemoryContextSwitchTo(previous);
	return self->copies_left-- > 0;
}

/* Between steps all of a store's rows are in its runs. */
static int
take_back(MirrorOp *self)
{
	Store *store = self->rows;
	int count = 0;

	while (count < BATCH_ROWS && (self->is_taking_back = next_copy(self)))
	{
		store_show_values(
			store, count,
			row_of_values(store, self->cursor.entry.values, CurrentMemoryContext)->values);
		self->signs->values[count++] = Int32GetDatum(-1);
	}
	self->signs->nulls = no_nulls;
	for (int i = 0; i < self->op.ncolumns; i++)
		self->op.vectors[i]->dictionary.serial = 0;
	if (!self->is_taking_back)
	{
		runs_clear(store->runs);
		store_forget(store);
	}
	return count;
}

/* The hashes are saved, so they must be PostgreSQL's, which do not change. */
static void
hash_rows(const MirrorOp *self, int count)
{
	Datum *hashes = memset(self->hashes->values, 0, sizeof(Datum) * count);

	self->hashes->nulls = no_nulls;
	for (int i = 0; i < self->ncompared; i++)
	{
		const Vector *column = self->op.vectors[i];

		for (int row = 0; row < count; row++)
			hashes[row] =
				hash_combine((uint32) hashes[row],
							 vector_is_null(column, row) ?
								 0 :
								 datum_image_hash(column->values[row], column->type.by_value,
												  column->type.length));
	}
}

static int
mirror_next(Op *op)
{
	MirrorOp *self = (MirrorOp *) op;
	KeyRows *key_rows_of[BATCH_ROWS];
	int count = self->is_taking_back ? take_back(self) : 0;

	if (count > 0 || (count = op_next(op->input)) == 0)
		return count;
	if (store_is_full(self->rows, 0))
		store_spill(self->rows);
	hash_rows(self, count);
	store_enter(self->rows, self->rows->key_vectors, count, key_rows_of);
	for (int row = 0; row < count; row++)
		(void) stateful_change(self->rows, key_rows_of[row], row, sign_at(self->signs, row));
	return count;
}

Op *
mirror_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	MirrorOp *self = op_make(sizeof(MirrorOp), executable, plan);
	Flow *flow = executable->flow;
	const Physical *source = plan;
	Bitmapset *sign = bms_make_singleton(flow->sign);
	Bitmapset *kept = bms_del_member(bms_difference(needed, sign), as_flow(plan)->number);

	while (source->kind != PHYSICAL_SOURCE)
		source = linitial(source->inputs);
	self->op.rewind = mirror_rewind;
	self->op.next = mirror_next;
	self->input = &flow->inputs[as_source(source)->input];
	(void) op_create_input(&self->op, bms_union(kept, sign));
	op_share_columns(&self->op, kept);
	self->ncompared = self->op.ncolumns;
	op_share_columns(&self->op, sign);
	self->signs = op_vector(&self->op, flow->sign);
	self->hashes = op_add_column(&self->op, as_flow(plan)->number);
	self->rows = flow_add_store(flow, &self->op, kept, &as_flow(plan)->shapes[0]);
	return &self->op;
}
