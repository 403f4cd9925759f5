/*
 * op_now.c
 *	  CQL's Now window over the parameter stream: at each tick, the one row of
 *	  parameters that arrived.  Its values are the executable's scalars.
 */
#include "postgres.h"

#include "engine/operators/op.h"

typedef struct NowOp
{
	Op op;
	int remaining;
} NowOp;

static void
now_rewind(Op *self, int64 wanted)
{
	((NowOp *) self)->remaining = 1;
}

static int
now_next(Op *self)
{
	NowOp *now = (NowOp *) self;
	int count = now->remaining;

	now->remaining = 0;
	return count;
}

Op *
now_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	Op *op = op_make(sizeof(NowOp), executable, plan);

	op->rewind = now_rewind;
	op->next = now_next;
	return op;
}
