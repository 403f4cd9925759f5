/*
 * op_union.c
 *	  UNION ALL: the rows of each input in turn.
 */
#include "postgres.h"

#include "engine/operators/op.h"

typedef struct Branch
{
	Op *plan;
	Evaluator **outputs;
} Branch;

typedef struct UnionOp
{
	Op op;
	int nbranches;
	Branch *branches;
	int current;
	int64 wanted;
} UnionOp;

static void
union_rewind(Op *self, int64 wanted)
{
	UnionOp *both = (UnionOp *) self;

	both->current = 0;
	both->wanted = wanted;
	op_rewind(both->branches[0].plan, wanted);
}

static int
union_next(Op *self)
{
	UnionOp *both = (UnionOp *) self;
	const Branch *branch;
	int count;

	while ((count = op_next(both->branches[both->current].plan)) == 0)
	{
		if (both->current + 1 == both->nbranches)
			return 0;
		op_rewind(both->branches[++both->current].plan, both->wanted);
	}
	branch = &both->branches[both->current];
	count = op_evaluate(branch->plan, branch->outputs, self->ncolumns, count);
	for (int i = 0; i < self->ncolumns; i++)
		vector_gather(self->vectors[i], branch->outputs[i]->result, every_row, count);
	return count;
}

Op *
union_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	UnionOp *both = op_make(sizeof(UnionOp), executable, plan);
	ListCell *input;
	ListCell *exprs;

	both->op.rewind = union_rewind;
	both->op.next = union_next;
	both->branches = palloc(sizeof(Branch) * list_length(plan->inputs));
	forboth(input, plan->inputs, exprs, as_union(plan)->input_exprs)
	{
		Branch *branch = &both->branches[both->nbranches++];

		branch->plan =
			op_create(executable, lfirst(input), vectors_used(executable->program, lfirst(exprs)));
		branch->outputs = evaluators_compile(executable, branch->plan, lfirst(exprs));
	}
	foreach(input, plan->columns)
		op_add_column(&both->op, lfirst_int(input));
	return &both->op;
}
