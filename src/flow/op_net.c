/*
 * op_net.c
 *	  Gives a step's net changes: rows that came and went again cancel out.
 *	  Those that go are first, which suits a unique index.
 */
#include "postgres.h"

#include "flow/nodes.h"

typedef struct NetOp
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
} NetOp;

static void
net_rewind(Op *self, int64 wanted)
{
	((NetOp *) self)->started = false;
	op_rewind(self->input, ALL_ROWS);
}

static void
count_input(NetOp *net)
{
	const Vector *signs = op_vector(net->op.input, net->op.executable->flow->sign);
	int count;

	context_empty(net->state);
	key_table_init(&net->rows, &net->codec, net->state);
	net->counts = MemoryContextAllocZero(net->state, sizeof(int64) * (net->capacity = BATCH_ROWS));
	while ((count = op_next_input(&net->op)) > 0)
	{
		Code codes[BATCH_ROWS];

		if (net->ncompared > 0)
			key_table_insert(&net->rows, &net->codec, net->compared, count, codes);
		else
			net->rows.ncodes = 1;
		if (net->rows.ncodes > net->capacity)
		{
			executable_check_memory(net->op.executable, net->op.executable->context);
			net->counts = grow_zeroed(net->state, net->counts, sizeof(int64), net->capacity,
									  net->capacity * 2);
			net->capacity *= 2;
		}
		for (int row = 0; row < count; row++)
			net->counts[net->ncompared > 0 ? codes[row] - 1 : 0] += sign_at(signs, row);
	}
	net->started = true;
	net->sign = -1;
	net->next = 0;
}

static int
net_next(Op *self)
{
	NetOp *net = (NetOp *) self;
	Vector *signs = self->vectors[net->ncompared];
	uint32 order[BATCH_ROWS];
	int count = 0;

	if (!net->started)
		count_input(net);
	while (count < BATCH_ROWS && (net->next < net->rows.ncodes || net->sign < 0))
	{
		if (net->next == net->rows.ncodes)
		{
			net->sign = 1;
			net->next = 0;
		}
		else if (net->counts[net->next] * net->sign <= 0)
			net->next++;
		else
		{
			net->counts[net->next] -= net->sign;
			signs->values[count] = Int32GetDatum(net->sign);
			order[count++] = net->next;
		}
	}
	signs->nulls = no_nulls;
	rows_read(&net->rows.keys, order, 0, count, self->vectors, net->ncompared);
	return count;
}

Op *
net_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	NetOp *net = op_make(sizeof(NetOp), executable, plan);
	Op *input = op_create_input(&net->op, needed);

	net->op.rewind = net_rewind;
	net->op.next = net_next;
	net->state = executable_add_context(executable);
	net->compared = op_mirror_columns(&net->op, input,
									  bms_del_member(bms_copy(needed), executable->flow->sign));
	net->ncompared = net->op.ncolumns;
	key_codec_init_for_images(&net->codec, net->compared, net->ncompared);
	op_add_column(&net->op, executable->flow->sign);
	return &net->op;
}
