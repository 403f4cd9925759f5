/*
 * op_select.c
 *	  Keeps the rows that pass all the quals.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "engine/operators/op.h"

typedef struct SelectOp
{
	Op op;
	Evaluator *qual;
} SelectOp;

static int
select_next(Op *self)
{
	int count;

	while ((count = op_next_input(self)) > 0)
	{
		RowIndex rows[BATCH_ROWS];
		int kept = evaluator_filter(((SelectOp *) self)->qual, first_rows(count), rows);

		if (kept > 0)
			return op_keep_rows(self, count, rows, kept);
	}
	return 0;
}

Op *
select_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	SelectOp *select = op_make(sizeof(SelectOp), executable, plan);

	select->op.next = select_next;
	select->qual = evaluator_compile(executable, op_create_input(&select->op, needed),
									 make_ands_explicit(as_select(plan)->quals));
	op_share_columns(&select->op, needed);
	return &select->op;
}
