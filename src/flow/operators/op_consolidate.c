/*
 * op_consolidate.c
 *	  Consolidates a step's changes: rows that came and went again cancel out.
 *	  Those that go are first, which suits a unique index.
 */
#include "postgres.h"

#include "flow/nodes.h"

typedef struct ConsolidateOp
{
	Op op;
	int ncompared; /* all but the sign */
	Vector **compared;
	KeyCodec codec;
	MemoryContext state;

	bool started;
	KeyTable rows;
	int64 *counts; /* by code less one */
	Code capacity;
	int sign; /* of the rows now going out */
	Code next;
} ConsolidateOp;

static void
consolidate_rewind(Op *self, int64 wanted)
{
	((ConsolidateOp *) self)->started = false;
	op_rewind(self->input, ALL_ROWS);
}

static void
count_input(ConsolidateOp *op)
{
	const Vector *signs = op_vector(op->op.input, op->op.executable->flow->sign);
	int count;

	context_empty(op->state);
	key_table_init(&op->rows, &op->codec, op->state);
	op->counts = MemoryContextAllocZero(op->state, sizeof(int64) * (op->capacity = BATCH_ROWS));
	while ((count = op_next_input(&op->op)) > 0)
	{
		Code codes[BATCH_ROWS];

		if (op->ncompared > 0)
			key_table_insert(&op->rows, &op->codec, op->compared, count, codes);
		else
			op->rows.ncodes = 1;
		if (op->rows.ncodes > op->capacity)
		{
			executable_check_memory(op->op.executable, op->op.executable->context);
			op->counts =
				grow_zeroed(op->state, op->counts, sizeof(int64), op->capacity, op->capacity * 2);
			op->capacity *= 2;
		}
		for (int row = 0; row < count; row++)
			op->counts[op->ncompared > 0 ? codes[row] - 1 : 0] += sign_at(signs, row);
	}
	op->started = true;
	op->sign = -1;
	op->next = 0;
}

static int
consolidate_next(Op *self)
{
	ConsolidateOp *op = (ConsolidateOp *) self;
	Vector *signs = self->vectors[op->ncompared];
	uint32 order[BATCH_ROWS];
	int count = 0;

	if (!op->started)
		count_input(op);
	while (count < BATCH_ROWS && (op->next < op->rows.ncodes || op->sign < 0))
	{
		if (op->next == op->rows.ncodes)
		{
			op->sign = 1;
			op->next = 0;
		}
		else if (op->counts[op->next] * op->sign <= 0)
			op->next++;
		else
		{
			op->counts[op->next] -= op->sign;
			signs->values[count] = Int32GetDatum(op->sign);
			order[count++] = op->next;
		}
	}
	signs->nulls = no_nulls;
	rows_read(&op->rows.keys, order, 0, count, self->vectors, op->ncompared);
	return count;
}

Op *
consolidate_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	ConsolidateOp *op = op_make(sizeof(ConsolidateOp), executable, plan);
	Op *input = op_create_input(&op->op, needed);

	op->op.rewind = consolidate_rewind;
	op->op.next = consolidate_next;
	op->state = executable_add_context(executable);
	op->compared =
		op_mirror_columns(&op->op, input, bms_del_member(bms_copy(needed), executable->flow->sign));
	op->ncompared = op->op.ncolumns;
	key_codec_init_for_images(&op->codec, op->compared, op->ncompared);
	op_add_column(&op->op, executable->flow->sign);
	return &op->op;
}
