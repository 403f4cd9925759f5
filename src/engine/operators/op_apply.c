/*
 * op_apply.c
 *	  A lateral join: feeds each input row, as parameters, to a plan of its own.
 */
#include "postgres.h"

#include "engine/operators/op.h"

typedef struct ApplyOp
{
	Op op;
	Op *inner;
	JoinType type;
	int narguments;
	Evaluator **arguments;
	Vector **scalars;
	int ncarried;
	Vector **carried; /* the input's vectors that become our first ones */
	Vector **joined;  /* the inner plan's, which become the rest */
	MemoryContext argument_values;

	int64 wanted;
	int ninput;
	int cursor;	  /* the input row being joined */
	bool running; /* the inner plan has been started on it */
	bool matched;
	int ninner; /* rows in the inner plan's batch, and how many of them are used */
	int used;
} ApplyOp;

static void
apply_rewind(Op *self, int64 wanted)
{
	ApplyOp *apply = (ApplyOp *) self;

	apply->wanted = wanted;
	apply->ninput = apply->cursor = 0;
	apply->running = false;
	op_rewind(self->input, wanted);
}

static bool
take_input(ApplyOp *apply)
{
	MemoryContext previous;

	apply->cursor = 0;
	apply->ninput = op_next(apply->op.input);
	if (apply->ninput == 0)
		return false;
	context_empty(apply->argument_values);
	previous = MemoryContextSwitchTo(apply->argument_values);
	apply->ninput =
		op_evaluate(apply->op.input, apply->arguments, apply->narguments, apply->ninput);
	MemoryContextSwitchTo(previous);
	return true;
}

static bool
tests_existence(const ApplyOp *apply)
{
	return apply->type == JOIN_SEMI || apply->type == JOIN_ANTI;
}

/* Copies a row of the inner batch, or nulls for a negative one. */
static void
copy_inner_row(const ApplyOp *apply, int inner_row, int row)
{
	for (int i = apply->ncarried; i < apply->op.ncolumns; i++)
	{
		const Vector *source = apply->joined[i - apply->ncarried];
		Vector *target = apply->op.vectors[i];
		bool is_null = inner_row < 0 || vector_is_null(source, inner_row);

		target->values[row] = is_null ? 0 : value_retain(source->values[inner_row], source->type);
		target->null_buffer[row] = is_null;
		if (row == 0 || is_null)
			target->nulls = is_null ? target->null_buffer : no_nulls;
	}
}

/* Takes one step with the current input row.  Returns true if it made an output row. */
static bool
advance(ApplyOp *apply, int row)
{
	if (!apply->running)
	{
		set_scalars(apply->scalars, apply->arguments, apply->narguments, apply->cursor);
		op_rewind(apply->inner, tests_existence(apply) ? 1 : apply->wanted);
		apply->running = true;
		apply->matched = false;
		apply->ninner = apply->used = 0;
	}
	if (apply->used == apply->ninner)
	{
		apply->ninner = op_next(apply->inner);
		apply->used = 0;
	}
	if (apply->ninner > 0 && !tests_existence(apply))
	{
		apply->matched = true;
		copy_inner_row(apply, apply->used++, row);
		return true;
	}

	apply->running = false;
	apply->cursor++;
	if (tests_existence(apply))
		return (apply->ninner > 0) == (apply->type == JOIN_SEMI);
	if (apply->type != JOIN_LEFT || apply->matched)
		return false;
	copy_inner_row(apply, -1, row);
	return true;
}

static int
apply_next(Op *self)
{
	ApplyOp *apply = (ApplyOp *) self;
	RowIndex owners[BATCH_ROWS];
	int capacity = (int) Min(Max(apply->wanted, 1), BATCH_ROWS);
	MemoryGauge gauge = gauge_start();
	int count = 0;

	while (count == 0 && (apply->cursor < apply->ninput || take_input(apply)))
	{
		while (count < capacity && apply->cursor < apply->ninput)
		{
			owners[count] = (RowIndex) apply->cursor;
			count += advance(apply, count);
			if (gauge_is_full(&gauge))
				break;
		}
	}
	for (int i = 0; i < apply->ncarried; i++)
		vector_gather(self->vectors[i], apply->carried[i], owners, count);
	return count;
}

Op *
apply_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const ApplyPlan *node = as_apply(plan);
	ApplyOp *apply = op_make(sizeof(ApplyOp), executable, plan);
	Op *input = op_create_input(&apply->op, needed);

	apply->op.rewind = apply_rewind;
	apply->op.next = apply_next;
	apply->type = node->join_type;
	apply->narguments = list_length(node->arguments);
	apply->arguments = evaluators_compile(executable, input, node->arguments);
	apply->scalars = op_scalars(executable, node->argument_columns);
	apply->argument_values = executable_add_context(executable);
	apply->inner = op_create(executable, lsecond(plan->inputs), needed);

	apply->carried = op_mirror_columns(&apply->op, input, needed);
	apply->ncarried = apply->op.ncolumns;
	apply->joined = op_mirror_columns(&apply->op, apply->inner, needed);
	return &apply->op;
}
