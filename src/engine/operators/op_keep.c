/*
 * op_keep.c
 *	  Holds rows that are the same for the whole request, below an operator
 *	  that would otherwise compute them again for each of its rows.
 */
#include "postgres.h"

#include "engine/operators/op.h"

typedef struct KeepOp
{
	Op op;
	Vector **inputs;
	MemoryContext state;
	uint64 tick; /* of the rows */
	RowBuffer rows;
	uint32 emitted;
} KeepOp;

static void
keep_rewind(Op *self, int64 wanted)
{
	((KeepOp *) self)->emitted = 0;
}

static void
consume_input(KeepOp *keep)
{
	int count;

	context_empty(keep->state);
	rows_init(&keep->rows, keep->state, keep->inputs, keep->op.ncolumns);
	op_rewind(keep->op.input, ALL_ROWS);
	while ((count = op_next_input(&keep->op)) > 0)
	{
		rows_append(&keep->rows, keep->inputs, first_rows(count));
		executable_check_memory(keep->op.executable, keep->state);
	}
	keep->tick = keep->op.executable->tick;
}

static int
keep_next(Op *self)
{
	KeepOp *keep = (KeepOp *) self;

	if (keep->tick != self->executable->tick)
		consume_input(keep);
	return rows_next_batch(&keep->rows, NULL, keep->rows.nrows, &keep->emitted, self->vectors,
						   self->ncolumns);
}

Op *
keep_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	KeepOp *keep = op_make(sizeof(KeepOp), executable, plan);

	keep->op.rewind = keep_rewind;
	keep->op.next = keep_next;
	keep->inputs = op_mirror_columns(&keep->op, op_create_input(&keep->op, needed), needed);
	keep->state = executable_add_context(executable);
	return &keep->op;
}
