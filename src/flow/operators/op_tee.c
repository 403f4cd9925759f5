/*
 * op_tee.c
 *	  Gives a step's rows to the left side of a dependent join, and before that to
 *	  the leaves of its right side that stand for the outer rows.
 *
 * Whichever is read first spools all the input.  Every operator reads one input to
 * its end before the next, so the readers can take turns at one spool.  The tee
 * itself comes last, since a join reads its right side first.
 */
#include "postgres.h"

#include "engine/rows/message.h"
#include "engine/rows/spool.h"
#include "flow/nodes.h"

typedef struct TeeOp
{
	Op op;
	Spool *spool;
	bool is_filled;
	const Op *reader; /* whose turn it is */
} TeeOp;

typedef struct OuterRowsOp
{
	Op op;
	TeeOp *tee;
	Vector **all; /* one for each of the tee's columns */
	bool is_done;
} OuterRowsOp;

static void
fill_spool(TeeOp *tee)
{
	Op *self = &tee->op;
	int count;

	while ((count = op_next_input(self)) > 0)
	{
		MemoryContext previous = MemoryContextSwitchTo(self->scratch);
		StringInfoData batch;

		initStringInfo(&batch);
		message_put_rows(&batch, self->vectors, self->ncolumns, count);
		spool_put(tee->spool, batch.data, batch.len, executable_work_memory(self->executable));
		MemoryContextSwitchTo(previous);
	}
	tee->is_filled = true;
}

static int
read_spool(TeeOp *tee, const Op *reader, Vector *const *vectors)
{
	const char *batch;

	if (!tee->is_filled)
		fill_spool(tee);
	if (tee->reader == NULL)
		spool_rewind(tee->spool);
	else if (tee->reader != reader)
		elog(ERROR, "two operators read the outer rows at once");
	batch = spool_get(tee->spool);
	tee->reader = batch ? reader : NULL;
	return batch ? message_get_rows(&batch, vectors, tee->op.ncolumns) : 0;
}

static void
tee_rewind(Op *self, int64 wanted)
{
	((TeeOp *) self)->is_filled = false;
	((TeeOp *) self)->reader = NULL;
	op_rewind(self->input, ALL_ROWS);
}

static int
tee_next(Op *self)
{
	int count = read_spool((TeeOp *) self, self, self->vectors);

	if (count == 0)
		spool_clear(((TeeOp *) self)->spool);
	return count;
}

Op *
tee_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	TeeOp *tee = op_make(sizeof(TeeOp), executable, plan);
	Bitmapset *columns = bms_union(needed, vectors_used(executable->program, flow_exprs(plan)));

	tee->op.rewind = tee_rewind;
	tee->op.next = tee_next;
	columns = bms_add_member(columns, executable->flow->sign);
	(void) op_create_input(&tee->op, columns);
	op_share_columns(&tee->op, columns);
	tee->spool = spool_create();
	executable_claim_work_memory(executable);
	return &tee->op;
}

static void
outer_rows_rewind(Op *self, int64 wanted)
{
	((OuterRowsOp *) self)->is_done = false;
}

static int
outer_rows_next(Op *self)
{
	OuterRowsOp *op = (OuterRowsOp *) self;
	int count = op->is_done ? 0 : read_spool(op->tee, self, op->all);

	op->is_done = count == 0;
	return count;
}

/* A join makes its left side first. */
static TeeOp *
find_tee(const Executable *executable, const Physical *plan)
{
	ListCell *cell;

	foreach(cell, executable->ops)
	{
		if (((Op *) lfirst(cell))->plan == plan)
			return lfirst(cell);
	}
	elog(ERROR, "could not find the outer rows of a dependent join");
	pg_unreachable();
}

Op *
outer_rows_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	OuterRowsOp *op = op_make(sizeof(OuterRowsOp), executable, plan);
	const Op *tee = &(op->tee = find_tee(executable, as_outer_rows(plan)->tee))->op;

	op->op.rewind = outer_rows_rewind;
	op->op.next = outer_rows_next;
	op->all = palloc(sizeof(Vector *) * tee->ncolumns);
	for (int i = 0; i < tee->ncolumns; i++)
	{
		int id = tee->ids[i] == executable->flow->sign ? tee->ids[i] : 0;
		ListCell *cell;

		foreach(cell, as_flow(tee->plan)->reads)
		{
			if (lfirst_node(Var, cell)->varattno == tee->ids[i])
				id = list_nth_int(plan->columns, foreach_current_index(cell));
		}
		op->all[i] = id != 0 ? op_add_column(&op->op, id) : vector_create(tee->vectors[i]->type);
	}
	return &op->op;
}
