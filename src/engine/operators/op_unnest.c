/*
 * op_unnest.c
 *	  Turns the list of "key = ANY (list)" into rows to probe with: each value
 *	  once, and no null.  The input has at most one row.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/arrayaccess.h"

#include "engine/operators/op.h"

typedef struct UnnestOp
{
	Op op;
	Evaluator *list;
	KeyCodec codec;
	MemoryContext state;

	bool started;
	int length;
	int taken;
	array_iter iterator;
	KeyTable seen;
} UnnestOp;

static void
unnest_rewind(Op *self, int64 wanted)
{
	((UnnestOp *) self)->started = false;
}

static void
start_list(UnnestOp *unnest)
{
	MemoryContext previous;
	const Vector *list;
	AnyArrayType *array;

	unnest->started = true;
	unnest->length = unnest->taken = 0;
	op_rewind(unnest->op.input, 1);
	if (op_next(unnest->op.input) == 0)
		return;

	context_empty(unnest->state);
	previous = MemoryContextSwitchTo(unnest->state);
	list = evaluate(unnest->list, first_rows(1));
	if (!vector_is_null(list, 0))
	{
		array = (AnyArrayType *) DatumGetArrayTypeP(vector_value(list, 0));
		unnest->length = ArrayGetNItems(AARR_NDIM(array), AARR_DIMS(array));
		array_iter_setup(&unnest->iterator, array);
		key_table_init(&unnest->seen, &unnest->codec, unnest->state);
	}
	MemoryContextSwitchTo(previous);
}

static int64
unnest_weight(Op *self)
{
	start_list((UnnestOp *) self);
	return ((UnnestOp *) self)->length;
}

static int
unnest_next(Op *self)
{
	UnnestOp *unnest = (UnnestOp *) self;
	Vector *elements = self->vectors[0];
	ValueType type = elements->type;

	if (!unnest->started)
		start_list(unnest);
	while (unnest->taken < unnest->length)
	{
		Code codes[BATCH_ROWS];
		RowIndex rows[BATCH_ROWS];
		Code known = unnest->seen.ncodes;
		int count = 0;

		CHECK_FOR_INTERRUPTS();
		for (; count < BATCH_ROWS && unnest->taken < unnest->length; unnest->taken++)
		{
			bool is_null;

			elements->values[count] = array_iter_next(&unnest->iterator, &is_null, unnest->taken,
													  type.length, type.by_value, type.align);
			count += !is_null;
		}
		elements->nulls = no_nulls;
		key_table_insert(&unnest->seen, &unnest->codec, &elements, count, codes);
		count = op_keep_rows(self, count, rows, first_sightings(codes, count, known, rows));
		if (count > 0)
			return count;
	}
	return 0;
}

Op *
unnest_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const UnnestPlan *node = as_unnest(plan);
	UnnestOp *unnest = op_make(sizeof(UnnestOp), executable, plan);

	unnest->op.rewind = unnest_rewind;
	unnest->op.next = unnest_next;
	unnest->op.weight = unnest_weight;
	unnest->list = evaluator_compile(executable, op_create_input(&unnest->op, NULL), node->array);
	unnest->state = executable_add_context(executable);
	key_codec_init_for_group(&unnest->codec, node->keys, node->clauses, false);
	op_add_column(&unnest->op, linitial_int(plan->columns));
	return &unnest->op;
}
