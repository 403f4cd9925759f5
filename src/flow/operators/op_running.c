/*
 * op_running.c
 *	  Keeps running aggregates and rankings current.
 *
 * After each group of peers there is a checkpoint, with the aggregates' states
 * and the counts so far.  A partition is computed on from the checkpoint before
 * its first change: as it was, and as it is.  A row that settles is needed no
 * more, and neither is a checkpoint that has a settled one after it.
 */
#include "postgres.h"

#include "flow/stored_call.h"

typedef struct RunningOp
{
	StatefulOp base; /* its second store holds no rows, and gives results their shape */
	const RunningPlan *plan;
	Store *checkpoints;
	int npassed; /* their first columns: the keys and the order */
	StoredCall *calls;
	StatefulOp *replay; /* shows the aggregators one row */
	MemoryContext states;

	MemoryContext results; /* of the rows that are queued */

	/* Of the partition being computed */
	Row *first;		 /* that is computed again */
	Row *checkpoint; /* a copy of the one before that, or NULL */
	int sign;		 /* -1 while it is computed as it was, 1 as it is, and 0 when it is done */
	Row *next;
	Row *given; /* the first row that is queued */
	int64 rows;
	int64 groups;

	Stretch *stretches;
	int next_stretch;
} RunningOp;

static void
put_count(const Store *store, int id, int64 count)
{
	vector_put(store->vectors[store_column(store, id)], 0, Int64GetDatum(count), false);
}

static void
show_place(const RunningOp *running, const Row *row)
{
	const Store *store = running->base.stores[0];

	for (int i = 0; i < running->npassed; i++)
	{
		int column = store_column(store, running->checkpoints->ids[i]);

		vector_put(running->checkpoints->vectors[i], 0, row->values[column],
				   row_nulls(store, row)[column]);
	}
}

static void
resume_from(RunningOp *running, const Row *checkpoint)
{
	const Store *store = running->checkpoints;

	context_empty(running->states);
	for (int i = 0; i < list_length(running->plan->calls); i++)
	{
		aggregator_reset(running->calls[i].aggregator);
		stored_call_load(&running->calls[i], 1, store, checkpoint);
	}
	running->rows =
		checkpoint ? (int64) checkpoint->values[store_column(store, running->plan->rows_before)] :
					 0;
	running->groups =
		checkpoint ? (int64) checkpoint->values[store_column(store, running->plan->groups_before)] :
					 0;
}

static void
add_row(const RunningOp *running, const Row *row)
{
	CHECK_FOR_INTERRUPTS();
	stateful_emit(running->replay, row, NULL, 1, 0);
	(void) stateful_drain(running->replay);
	for (int i = 0; i < list_length(running->plan->calls); i++)
	{
		(void) aggregator_evaluate(running->calls[i].aggregator, 1);
		aggregator_add(running->calls[i].aggregator, NULL, 1);
	}
}

static void
read_calls(const RunningOp *running)
{
	for (int i = 0; i < list_length(running->plan->calls); i++)
		stored_call_save(&running->calls[i], running->checkpoints, 0, 1);
}

static void
emit_result(RunningOp *running, const Row *row, int64 rank, int sign)
{
	const Store *results = running->base.stores[1];
	int64 numbers[RANKINGS] = {++running->rows, rank, running->groups};
	MemoryContext previous = MemoryContextSwitchTo(running->results);
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	for (int ranking = 0; ranking < RANKINGS; ranking++)
	{
		foreach(cell, running->plan->rankings[ranking])
			put_count(results, lfirst_int(cell), numbers[ranking]);
	}
	stateful_emit(&running->base, row, row_make(results, 0), sign, 0);
	MemoryContextSwitchTo(previous);
}

static int64
copies_of(const Row *row, int sign)
{
	return sign < 0 ? row->before : row->count;
}

/* The peers are the rows from "first" up to "end".  Returns one of them, if any is present. */
static const Row *
run_peers(RunningOp *running, const Row *first, const Row *end, int sign)
{
	bool by_rows = running->plan->by_rows;
	int64 rank = running->rows + 1;
	const Row *present = NULL;

	for (const Row *row = first; row != end; row = row_step(row, AFTER))
	{
		present = copies_of(row, sign) > 0 ? row : present;
		for (int64 copy = 0; !by_rows && copy < copies_of(row, sign); copy++)
			add_row(running, row);
	}
	running->groups += present != NULL;
	if (present != NULL && !by_rows)
		read_calls(running);
	for (const Row *row = first; row != end; row = row_step(row, AFTER))
	{
		for (int64 copy = 0; copy < copies_of(row, sign); copy++)
		{
			if (by_rows)
			{
				add_row(running, row);
				read_calls(running);
			}
			emit_result(running, row, rank, sign);
		}
	}
	return present;
}

static Row *
end_of_peers(const Store *store, Row *row, Side side)
{
	for (Row *next;
		 (next = row_step(row, side)) != NULL && store_compare_order(store, row, next) == 0;)
		row = next;
	return row;
}

static KeyRows *
partition_checkpoints(const RunningOp *running)
{
	return store_enter_like(running->checkpoints, running->base.stores[0], running->first);
}

static void
start_version(RunningOp *running, int sign)
{
	running->sign = sign;
	running->next = running->first;
	resume_from(running, running->checkpoint);
}

/* Goes on until a batch is queued, or the version is done */
static void
run_version(RunningOp *running)
{
	KeyRows *checkpoints = partition_checkpoints(running);
	Row *start = running->next;

	for (int walked = 0; running->next != NULL && walked < BATCH_ROWS; walked++)
	{
		Row *end = row_step(end_of_peers(running->base.stores[0], running->next, AFTER), AFTER);
		const Row *present = run_peers(running, running->next, end, running->sign);

		if (present != NULL && running->sign > 0)
		{
			show_place(running, present);
			put_count(running->checkpoints, running->plan->rows_before, running->rows);
			put_count(running->checkpoints, running->plan->groups_before, running->groups);
			(void) store_change(running->checkpoints, checkpoints, 0, 1);
		}
		context_empty(running->base.op.scratch);
		running->next = end;
	}
	if (running->next != NULL)
		running->given = start;
	else if (running->sign < 0)
		start_version(running, 1);
	else
		running->sign = 0;
}

static void
remove_checkpoints(const RunningOp *running, Row *stale)
{
	Store *store = running->checkpoints;

	for (int removed = 1; stale != NULL; removed++)
	{
		CHECK_FOR_INTERRUPTS();
		store_set_count(store, stale, 0);
		stale = row_step(stale, AFTER);
		if (stale != NULL && removed % BATCH_ROWS == 0 && store_is_full(store, 0))
			stale = store_spill_at(stale);
	}
}

static void
start_partition(RunningOp *running, Row *changed)
{
	Store *store = running->checkpoints;
	KeyRows *checkpoints;
	const Row *checkpoint;

	running->first = end_of_peers(running->base.stores[0], changed, BEFORE);
	running->first->is_pinned = true;
	checkpoints = partition_checkpoints(running);
	show_place(running, running->first);
	checkpoint = store_seek_before_input(store, checkpoints);
	running->checkpoint =
		checkpoint ? row_of_values(store, checkpoint->values, running->base.transient) : NULL;
	remove_checkpoints(running, checkpoint ? row_step(checkpoint, AFTER) :
											 key_rows_end(checkpoints, BEFORE));
	start_version(running, -1);
}

static bool
has_more_to_run(const RunningOp *running)
{
	return running->sign != 0 ||
		   running->next_stretch < list_length(running->base.stores[0]->touched);
}

/* No queued row is a checkpoint, so those can be spilled in the middle of a round. */
static bool
running_advance(StatefulOp *self)
{
	RunningOp *running = (RunningOp *) self;

	if (self->phase == 0 && stateful_absorb(self))
		return true;
	if (self->phase == 0)
	{
		running->stretches = changed_stretches(self);
		running->next_stretch = 0;
		self->phase++;
	}
	context_empty(running->results);
	if (running->given != NULL)
		store_evict(running->given, running->next);
	running->given = NULL;
	if (store_is_full(running->checkpoints, 0))
		store_spill(running->checkpoints);
	while (has_more_to_run(running) && running->given == NULL && self->nqueued < BATCH_ROWS)
	{
		if (running->sign == 0)
			start_partition(running, running->stretches[running->next_stretch++].ends[BEFORE]);
		run_version(running);
	}
	return has_more_to_run(running);
}

static void
drop_earlier(Store *store, Row *settled)
{
	store_drop_beyond(store, settled, BEFORE);
}

static void
add_columns(Op *layout, List *ids, Bitmapset **columns)
{
	ListCell *cell;

	foreach(cell, ids)
	{
		op_add_column(layout, lfirst_int(cell));
		*columns = bms_add_member(*columns, lfirst_int(cell));
	}
}

Op *
running_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	RunningOp *running = stateful_make(sizeof(RunningOp), executable, plan, needed, true);
	const RunningPlan *details = running->plan = as_running(plan);
	const Shape *shape = &details->flow.shapes[0];
	Op *layout = op_make(sizeof(Op), executable, plan);
	Bitmapset *columns = shape_columns(shape);
	Bitmapset *results = NULL;
	ListCell *cell;

	running->base.advance = running_advance;
	running->states = executable_add_context(executable);
	running->results = executable_add_context(executable);
	running->replay = stateful_make_viewer(&running->base,
										   vectors_used(executable->program, as_flow(plan)->reads));
	(void) op_mirror_columns(layout, running->base.op.input, columns);
	running->npassed = layout->ncolumns;
	running->calls = palloc(sizeof(StoredCall) * list_length(details->calls));
	foreach(cell, details->calls)
	{
		running->calls[foreach_current_index(cell)] =
			stored_call_make(lfirst(cell), &running->replay->op, running->states, layout, &columns);
		results = bms_add_member(results, ((GroupCall *) lfirst(cell))->result);
	}
	add_columns(layout, list_make2_int(details->rows_before, details->groups_before), &columns);
	running->checkpoints = flow_add_store(executable->flow, layout, columns, shape);
	running->checkpoints->on_settle = drop_earlier;
	for (int ranking = 0; ranking < RANKINGS; ranking++)
		add_columns(layout, details->rankings[ranking], &results);
	running->base.stores[1] = store_create(layout, results, &(Shape){0});
	stateful_show(&running->base, needed);
	return &running->base.op;
}
