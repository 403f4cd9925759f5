/*
 * op_hop.c
 *	  Repeats each row for the hopping windows that hold it.
 */
#include "postgres.h"

#include "flow/nodes.h"

typedef struct HopOp
{
	Op op;
	Vector **passed;
	const Vector *times;

	/* The input's batch, and the windows that its current row has left */
	int count;
	int row;
	int64 next;
	int64 last;
} HopOp;

static void
hop_rewind(Op *self, int64 wanted)
{
	HopOp *hop = (HopOp *) self;

	hop->count = hop->row = 0;
	hop->next = hop->last + 1;
	op_rewind(self->input, ALL_ROWS);
}

static void
enter_row(HopOp *hop, int row)
{
	const HopPlan *plan = as_hop(hop->op.plan);
	TimestampTz time = (TimestampTz) vector_value(hop->times, row);
	TimestampTz closed = time_plus(hop->op.executable->flow->past_horizon, -plan->lag);

	hop->row = row;
	if (vector_is_null(hop->times, row) || TIMESTAMP_NOT_FINITE(time))
		return;
	windows_holding(&plan->spec, time, &hop->next, &hop->last);
	while (plan->skips_closed && time < closed && hop->next <= hop->last &&
		   window_end(&plan->spec, hop->next) <= closed)
		hop->next++;
}

static inline Datum
window_value(const WindowSpec *spec, int64 number)
{
	if (window_is_fixed(spec))
		return (Datum) (spec->origin + number * spec->slide);
	return window_range(window_start(spec, number), window_end(spec, number));
}

static int
hop_next(Op *self)
{
	HopOp *hop = (HopOp *) self;
	const WindowSpec *spec = &as_hop(self->plan)->spec;
	Vector *starts = self->vectors[self->ncolumns - 1];
	RowIndex rows[BATCH_ROWS];
	int count = 0;

	while (count < BATCH_ROWS)
	{
		if (hop->next <= hop->last)
		{
			starts->values[count] = window_value(spec, hop->next++);
			rows[count++] = (RowIndex) hop->row;
		}
		else if (hop->row + 1 < hop->count)
			enter_row(hop, hop->row + 1);
		else if (count == 0 && (hop->count = op_next(self->input)) > 0)
			enter_row(hop, 0);
		else
			break;
	}
	starts->nulls = no_nulls;
	for (int i = 0; i < self->ncolumns - 1; i++)
		vector_gather(self->vectors[i], hop->passed[i], rows, count);
	return count;
}

Op *
hop_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const HopPlan *details = as_hop(plan);
	HopOp *hop = op_make(sizeof(HopOp), executable, plan);
	Op *input =
		op_create_input(&hop->op, bms_add_member(bms_copy(needed), details->time->varattno));

	hop->op.rewind = hop_rewind;
	hop->op.next = hop_next;
	hop->times = op_vector(input, details->time->varattno);
	hop->passed = op_mirror_columns(&hop->op, input, needed);
	op_add_column(&hop->op, details->flow.number);
	return &hop->op;
}
