/*
 * op_with.c
 *	  Computes a WITH query once, and gives its changes to each place that reads it.
 *
 * A With runs its second input to the end, and then passes its first on.  The leaves that
 * read the query are somewhere below that.
 */
#include "postgres.h"

#include "flow/operators/with_rows.h"

typedef struct WithOp
{
	Op op;
	Op *query;
	Vector **columns; /* the query's, and the sign */
	WithRows *rows;
	bool has_run;
} WithOp;

typedef struct WithReaderOp
{
	Op op;
	WithRows *rows;
	bool is_done;
} WithReaderOp;

static void
with_rewind(Op *op, int64 wanted)
{
	((WithOp *) op)->has_run = false;
	op_rewind(((WithOp *) op)->query, ALL_ROWS);
	op_rewind(op->input, ALL_ROWS);
}

static int
with_next(Op *op)
{
	WithOp *self = (WithOp *) op;
	int count;

	while (!self->has_run && (count = op_next(self->query)) > 0)
	{
		with_rows_put(self->rows, self->columns, list_length(as_flow(op->plan)->reads) + 1, count);
		context_empty(op->scratch);
	}
	self->has_run = true;
	if ((count = op_next(op->input)) == 0)
		with_rows_clear(self->rows);
	return count;
}

Op *
with_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	WithOp *self = op_make(sizeof(WithOp), executable, plan);
	List *reads = as_flow(plan)->reads;
	int sign = executable->flow->sign;

	self->op.rewind = with_rewind;
	self->op.next = with_next;
	self->rows = with_rows_create(executable, plan);
	self->query = op_create(executable, lsecond(plan->inputs),
							bms_add_member(vectors_used(executable->program, reads), sign));
	self->columns = palloc(sizeof(Vector *) * (list_length(reads) + 1));
	for (int i = 0; i < list_length(reads); i++)
		self->columns[i] = op_vector(self->query, list_nth_node(Var, reads, i)->varattno);
	self->columns[list_length(reads)] = op_vector(self->query, sign);
	self->op.input = op_create(executable, linitial(plan->inputs), needed);
	op_share_columns(&self->op, needed);
	return &self->op;
}

static void
with_reader_rewind(Op *op, int64 wanted)
{
	((WithReaderOp *) op)->is_done = false;
}

static int
with_reader_next(Op *op)
{
	WithReaderOp *self = (WithReaderOp *) op;
	int count = self->is_done ? 0 : with_rows_get(self->rows, op);

	self->is_done = count == 0;
	return count;
}

Op *
with_reader_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	WithReaderOp *self = op_make(sizeof(WithReaderOp), executable, plan);
	ListCell *cell;

	self->op.rewind = with_reader_rewind;
	self->op.next = with_reader_next;
	self->rows = with_rows_find(executable, as_with_reader(plan)->owner);
	foreach(cell, plan->columns)
		op_add_column(&self->op, lfirst_int(cell));
	op_add_column(&self->op, executable->flow->sign);
	return &self->op;
}

/* In a recursive term, what does not depend on the recursion has its changes only the first time.
 */
static void
once_rewind(Op *op, int64 wanted)
{
	WithReaderOp *self = (WithReaderOp *) op;

	if (!(self->is_done = self->rows->is_repeating))
		op_rewind(op->input, ALL_ROWS);
}

static int
once_next(Op *op)
{
	return ((WithReaderOp *) op)->is_done ? 0 : op_next(op->input);
}

Op *
once_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	WithReaderOp *self = op_make(sizeof(WithReaderOp), executable, plan);

	self->op.rewind = once_rewind;
	self->op.next = once_next;
	self->rows = with_rows_find(executable, as_with_reader(plan)->owner);
	self->op.input = op_create(executable, linitial(plan->inputs), needed);
	op_share_columns(&self->op, needed);
	return &self->op;
}
