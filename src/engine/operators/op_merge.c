/*
 * op_merge.c
 *	  The union of the partitions, where placement is decided.  In a fused plan it
 *	  passes its input's rows on.  Otherwise workers run that input, for this
 *	  request or for the whole batch of parameters at once, and it shows their
 *	  rows.
 */
#include "postgres.h"

#include "catalog/settings.h"
#include "engine/dispatch.h"
#include "engine/operators/op.h"
#include "engine/placement.h"
#include "engine/rows/message.h"
#include "engine/synopses/version.h"

/* A request whose first step gives fewer rows goes to one worker. */
#define SPLIT_ROWS 256

typedef enum MergeMode
{
	MODE_UNDECIDED,
	MODE_FUSED,
	MODE_REPLIES
} MergeMode;

typedef struct MergeOp
{
	Op op;
	Op *first_step; /* below the split; NULL if there is none */
	Evaluator **arguments;
	Vector **hoisted;
	Vector **shipped;
	bool takes_batches; /* it needs no scalar but parameters */

	MergeMode mode;
	int64 wanted;
	MemoryContext state;
	const char *cursor;		 /* in a reply */
	const char *section_end; /* where the next section's header is */
	const char *end;

	/* Where the time of a fused run is to be recorded, if anywhere */
	PlacementTimes *times;
	double elapsed_us;

	uint64 batch_serial;
	MemoryContext batch_state;
	const char **sections; /* for each row of the batch; NULL if it runs fused */
} MergeOp;

static void
merge_rewind(Op *self, int64 wanted)
{
	((MergeOp *) self)->mode = MODE_UNDECIDED;
	((MergeOp *) self)->wanted = wanted;
}

static void
compute_hoisted(const MergeOp *merge)
{
	int narguments = list_length(as_merge(merge->op.plan)->hoisted);

	evaluate_all(merge->arguments, narguments, first_rows(1));
	set_scalars(merge->hoisted, merge->arguments, narguments, 0);
}

static void
write_request(const MergeOp *merge, int nrows, StringInfo request)
{
	const Op *op = &merge->op;

	message_put_word(request, as_merge(op->plan)->id);
	message_put_word(request, op->ncolumns);
	for (int i = 0; i < op->ncolumns; i++)
		message_put_word(request, op->ids[i]);
	message_put_word(request, nrows);
	for (int row = 0; row < nrows; row++)
	{
		if (nrows > 1)
			executable_load_row(op->executable, row);
		message_put_rows(request, merge->shipped, list_length(as_merge(op->plan)->shipped), 1);
	}
	if (nrows > 1)
		executable_load_row(op->executable, op->executable->batch_row);
}

/* Leaves the reply between "cursor" and "end". */
static bool
ask_workers(MergeOp *merge, int nrows, bool split)
{
	bool forced = weir_placement == PLACEMENT_WORKER;
	StringInfoData request;
	StringInfoData reply;
	instr_time start;

	if (!forced && (merge->times == NULL || !workers_look_faster(merge->times)))
		return false;
	INSTR_TIME_SET_CURRENT(start);
	initStringInfo(&request);
	initStringInfo(&reply);
	write_request(merge, nrows, &request);
	if (!dispatch_request(region_of_root(merge->op.executable->statement->version), &request, split,
						  forced, &reply))
		return false;
	if (merge->times != NULL)
		record_time(&merge->times->worker_us, microseconds_since(start));
	merge->times = NULL;
	merge->cursor = reply.data;
	merge->end = reply.data + reply.len;
	return true;
}

static void
place_batch(MergeOp *merge)
{
	const Executable *executable = merge->op.executable;
	MemoryContext previous = MemoryContextSwitchTo(merge->batch_state);

	context_empty(merge->batch_state);
	merge->batch_serial = executable->batch_serial;
	merge->sections = NULL;
	merge->elapsed_us = 0;
	merge->times = weir_placement != PLACEMENT_FUSED && executable->batch_rows == BATCH_ROWS ?
					   placement_batch_times(executable->statement->version->build->number) :
					   NULL;
	if (ask_workers(merge, executable->batch_rows, true))
		merge->sections = palloc(sizeof(char *) * executable->batch_rows);
	while (merge->sections != NULL && merge->cursor < merge->end)
	{
		const char *header = merge->cursor;
		int64 length;

		merge->sections[message_get_word(&merge->cursor)] = header;
		length = message_get_word(&merge->cursor);
		merge->cursor += length;
	}
	MemoryContextSwitchTo(previous);
}

static MergeMode
place_row_of_batch(MergeOp *merge)
{
	const Executable *executable = merge->op.executable;

	if (merge->batch_serial != executable->batch_serial)
		place_batch(merge);
	if (merge->sections == NULL)
	{
		op_rewind(merge->op.input, merge->wanted);
		return MODE_FUSED;
	}
	merge->cursor = merge->sections[executable->batch_row];
	merge->end = merge->cursor + 2 * sizeof(int64) + ((const int64 *) merge->cursor)[1];
	return MODE_REPLIES;
}

static MergeMode
place_request(MergeOp *merge)
{
	int64 weight = 0;

	/* weight() does the work of the first call of next(), so that is not done twice. */
	compute_hoisted(merge);
	op_rewind(merge->op.input, merge->wanted);
	if (weir_placement != PLACEMENT_FUSED && merge->first_step != NULL)
		weight = merge->first_step->weight(merge->first_step);
	merge->elapsed_us = 0;
	merge->times =
		weight >= SPLIT_ROWS ?
			placement_times(merge->op.executable->statement->version->build->number, weight) :
			NULL;
	return ask_workers(merge, 1, weight >= SPLIT_ROWS) ? MODE_REPLIES : MODE_FUSED;
}

static bool
runs_batch(const MergeOp *merge)
{
	return merge->takes_batches && merge->op.executable->batch_rows > 1;
}

static void
start(MergeOp *merge)
{
	MemoryContext previous = MemoryContextSwitchTo(merge->state);

	context_empty(merge->state);
	merge->mode = runs_batch(merge) ? place_row_of_batch(merge) : place_request(merge);
	merge->section_end = merge->cursor;
	if (merge->mode == MODE_REPLIES)
		merge->op.executable->statement->worker_requests++;
	MemoryContextSwitchTo(previous);
}

static int
timed_next(MergeOp *merge)
{
	const Executable *executable = merge->op.executable;
	instr_time start;
	int count;

	INSTR_TIME_SET_CURRENT(start);
	count = op_next(merge->op.input);
	merge->elapsed_us += microseconds_since(start);
	if (count == 0 && (!runs_batch(merge) || executable->batch_row + 1 == executable->batch_rows))
		record_time(&merge->times->fused_us, merge->elapsed_us);
	return count;
}

static int
merge_next(Op *self)
{
	MergeOp *merge = (MergeOp *) self;

	if (merge->mode == MODE_UNDECIDED)
		start(merge);
	if (merge->mode == MODE_FUSED)
		return merge->times ? timed_next(merge) : op_next(self->input);

	while (merge->cursor == merge->section_end && merge->cursor < merge->end)
	{
		int64 length;

		(void) message_get_word(&merge->cursor);
		length = message_get_word(&merge->cursor);
		merge->section_end = merge->cursor + length;
	}
	return merge->cursor == merge->end ?
			   0 :
			   message_get_rows(&merge->cursor, self->vectors, self->ncolumns);
}

/* Hoisted values are left out: computing them for rows to come could raise their errors early. */
static bool
depends_on_parameters_only(const Program *program, const MergePlan *plan)
{
	return plan->shipped == NIL || llast_int(plan->shipped) <= program->nparameters;
}

Op *
merge_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const MergePlan *node = as_merge(plan);
	MergeOp *merge = op_make(sizeof(MergeOp), executable, plan);

	merge->op.rewind = merge_rewind;
	merge->op.next = merge_next;
	for (Op *op = op_create_input(&merge->op, needed); op != NULL; op = op->input)
	{
		if (op->plan->kind == PHYSICAL_SPLIT && op->input->weight != NULL)
			merge->first_step = op->input;
	}
	op_share_columns(&merge->op, needed);
	merge->arguments = evaluators_compile(executable, NULL, node->hoisted);
	merge->hoisted = op_scalars(executable, node->hoisted_columns);
	merge->shipped = op_scalars(executable, node->shipped);
	merge->takes_batches = depends_on_parameters_only(executable->program, node);
	merge->state = executable_add_context(executable);
	merge->batch_state =
		AllocSetContextCreate(executable->context, "weir replies", ALLOCSET_SMALL_SIZES);
	return &merge->op;
}
