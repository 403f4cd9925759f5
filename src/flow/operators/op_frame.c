/*
 * op_frame.c
 *	  Keeps window functions current, by running PostgreSQL's own over the
 *	  stretch of each partition that changed: as it was, and as it is.
 *
 * A stretch reaches as far as a frame can see, twice over.  The rows near its
 * ends get wrong results, from frames that are cut short, but the same ones in
 * both runs, so the operator above cancels them.
 */
#include "postgres.h"

#include "flow/stateful.h"

typedef struct FrameOp
{
	StatefulOp base;
	Op *inner;
	StatefulOp *replay;
	Stretch *stretches;
} FrameOp;

/* Null times are peers, and see nothing else. */
static bool
are_within(const Store *store, const Row *a, const Row *b, int64 span)
{
	int column = store->format.sorter.keys[0].column;
	TimestampTz earlier = Min(row_time(store, a), row_time(store, b));

	if (row_nulls(store, a)[column] || row_nulls(store, b)[column])
		return row_nulls(store, a)[column] == row_nulls(store, b)[column];
	return Max(row_time(store, a), row_time(store, b)) <= time_plus(earlier, span);
}

static Row *
reach_from(const FramePlan *plan, const Store *store, Row *changed, Side side)
{
	Row *end = changed;
	int64 rows = 0;

	if (plan->is_unbounded)
		return key_rows_end(changed->key_rows, side);
	for (Row *next; (next = row_step(end, side)) != NULL; end = next)
	{
		if (rows >= plan->rows &&
			(plan->span < 0 || !are_within(store, changed, next, plan->span)) &&
			(plan->gap == 0 || !are_within(store, end, next, plan->gap - 1)))
			break;
		rows += next->count;
	}
	return end;
}

static void
find_stretches(FrameOp *frame)
{
	const Store *store = frame->base.stores[0];

	frame->stretches = changed_stretches(&frame->base);
	for (int i = 0; i < 2 * list_length(store->touched); i++)
	{
		Row **end = &frame->stretches[i / 2].ends[i % 2];

		*end = reach_from(as_frame(frame->base.op.plan), store, *end, i % 2);
		(*end)->is_pinned = true;
	}
}

static void
start_run(FrameOp *frame, bool as_it_was)
{
	for (int i = 0; i < list_length(frame->base.stores[0]->touched); i++)
		stateful_emit_walk(frame->replay,
						   (Walk){frame->stretches[i].ends[BEFORE],
								  row_step(frame->stretches[i].ends[AFTER], AFTER),
								  .sign = as_it_was ? -1 : 1, .as_it_was = as_it_was});
	op_rewind(frame->inner, ALL_ROWS);
}

static int
next_in_round(FrameOp *frame)
{
	int count = 0;

	if (frame->base.phase == 0)
	{
		while (stateful_absorb(&frame->base))
			context_empty(frame->base.op.scratch);
		if (frame->base.stores[0]->touched == NIL)
			return 0;
		find_stretches(frame);
	}
	while ((frame->base.phase == 0 || (count = op_next(frame->inner)) == 0) &&
		   frame->base.phase < 2)
		start_run(frame, frame->base.phase++ == 0);
	return count;
}

static int
frame_next(Op *self)
{
	FrameOp *frame = (FrameOp *) self;
	int count;

	do
		count = next_in_round(frame);
	while (count == 0 && stateful_next_round(&frame->base));
	return count;
}

/* Drops the rows that no stretch can reach once this one has settled */
static void
trim_partition(Store *store, Row *settled)
{
	const FramePlan *plan = store->owner;
	const Row *next = row_present(row_step(settled, AFTER), AFTER);

	if (plan->gap > 0 && next != NULL && are_within(store, settled, next, plan->gap - 1))
		return;
	store_drop_beyond(store, plan->rows > 0 ? reach_from(plan, store, settled, BEFORE) : settled,
					  BEFORE);
	if (plan->rows == 0)
		store_drop(store, settled);
}

Op *
frame_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	FrameOp *frame = stateful_make(sizeof(FrameOp), executable, plan, needed, true);
	Store *store = frame->base.stores[0];

	frame->base.op.next = frame_next;
	store->owner = plan;
	if (as_frame(plan)->trims && (as_frame(plan)->rows > 0 || as_frame(plan)->gap > 0))
		store->on_settle = trim_partition;
	frame->inner = stateful_make_inner(&frame->base, store, needed, &frame->replay);
	frame->base.op.ncolumns = frame->inner->ncolumns;
	frame->base.op.ids = frame->inner->ids;
	frame->base.op.vectors = frame->inner->vectors;
	return &frame->base.op;
}
