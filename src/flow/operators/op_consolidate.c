/*
 * op_consolidate.c
 *	  Consolidates a step's changes: rows that came and went again cancel out.
 *	  Those that go are first, which suits a unique index.
 */
#include "postgres.h"

#include "flow/consolidator.h"
#include "flow/nodes.h"

typedef struct ConsolidateOp
{
	Op op;
	Consolidator *consolidator;
	bool has_read; /* all its input */
} ConsolidateOp;

static void
consolidate_rewind(Op *self, int64 wanted)
{
	((ConsolidateOp *) self)->has_read = false;
	op_rewind(self->input, ALL_ROWS);
}

static int
consolidate_next(Op *self)
{
	ConsolidateOp *op = (ConsolidateOp *) self;
	int count;

	while (!op->has_read && (count = op_next_input(self)) > 0)
	{
		/* A whole table passes through, so that a fill holds only the changes that it undoes. */
		if (!source_is_in_table(self->input) || consolidator_has_spilled(op->consolidator))
			consolidator_add(op->consolidator, count);
		else if ((count = consolidator_cancel(op->consolidator, count)) > 0)
			return count;
	}
	op->has_read = true;
	return consolidator_next(op->consolidator);
}

Op *
consolidate_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	ConsolidateOp *op = op_make(sizeof(ConsolidateOp), executable, plan);
	Bitmapset *sign = bms_make_singleton(executable->flow->sign);
	int ncompared;

	op->op.rewind = consolidate_rewind;
	op->op.next = consolidate_next;
	(void) op_create_input(&op->op, bms_union(needed, sign));
	op_share_columns(&op->op, bms_difference(needed, sign));
	ncompared = op->op.ncolumns;
	op_share_columns(&op->op, sign);
	op->consolidator =
		consolidator_create(executable, op->op.vectors, ncompared, op->op.vectors[ncompared]);
	return &op->op;
}
