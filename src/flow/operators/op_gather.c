/*
 * op_gather.c
 *	  Gives the rows of the runner's own share, and then those of each assistant.
 */
#include "postgres.h"

#include "engine/rows/message.h"
#include "engine/rows/spool.h"
#include "flow/nodes.h"
#include "shmem/crew.h"

typedef struct GatherOp
{
	Op op;
	int number;
	int share;	  /* being read */
	Spool *early; /* batches that came while another gather was reading */
} GatherOp;

static void
gather_rewind(Op *self, int64 wanted)
{
	((GatherOp *) self)->share = 0;
	op_rewind(self->input, ALL_ROWS);
}

static void
keep_for_later(Executable *executable, const ReplyMessage *part)
{
	GatherOp *owner = list_nth(executable->flow->gathers, (int) part->tag);

	spool_put(owner->early, part->data, part->size, executable_work_memory(executable));
}

static const char *
next_batch(GatherOp *gather)
{
	Executable *executable = gather->op.executable;
	const char *early = spool_get(gather->early);
	ReplyMessage part;

	if (early != NULL)
		return early;
	spool_clear(gather->early);
	while (gather->share < executable->share.count && !executable->flow->is_simulated)
	{
		if (!crew_receive(gather->share - 1, REPLY_ROWS, &part))
			gather->share++;
		else if (part.tag == gather->number)
			return part.data;
		else
			keep_for_later(executable, &part);
	}
	return NULL;
}

static int
gather_next(Op *self)
{
	GatherOp *gather = (GatherOp *) self;
	int count = gather->share == 0 ? op_next(self->input) : 0;
	const char *batch;

	if (count > 0 || self->executable->share.number > 0)
		return count;
	gather->share = Max(gather->share, 1);
	batch = next_batch(gather);
	return batch ? message_get_rows(&batch, self->vectors, self->ncolumns) : 0;
}

void
gathers_send(const Flow *flow)
{
	StringInfoData batch;
	ListCell *cell;

	initStringInfo(&batch);
	foreach(cell, flow->gathers)
	{
		Op *op = lfirst(cell);
		int count;

		for (op_rewind(op, ALL_ROWS); (count = op_next(op)) > 0; resetStringInfo(&batch))
		{
			MemoryContext previous = MemoryContextSwitchTo(op->scratch);

			message_put_rows(&batch, op->vectors, op->ncolumns, count);
			MemoryContextSwitchTo(previous);
			if (flow->is_simulated)
				keep_for_later(flow->runner, &(ReplyMessage){.tag = foreach_current_index(cell),
															 .data = batch.data,
															 .size = batch.len});
			else
				crew_reply(REPLY_ROWS, foreach_current_index(cell), batch.data, batch.len);
		}
	}
}

Op *
gather_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	GatherOp *gather = op_make(sizeof(GatherOp), executable, plan);

	gather->op.rewind = gather_rewind;
	gather->op.next = gather_next;
	(void) op_create_input(&gather->op, needed);
	op_share_columns(&gather->op, needed);
	gather->early = spool_create();
	executable_claim_work_memory(executable);
	gather->number = list_length(executable->flow->gathers);
	executable->flow->gathers = lappend(executable->flow->gathers, gather);
	return &gather->op;
}
