/*
 * sharing.c
 *	  Records what a leader's shared subplans give, and replays it to the
 *	  followers.
 */
#include "postgres.h"

#include "continuous/running/sharing.h"
#include "engine/rows/message.h"
#include "engine/rows/spool.h"

/*
 * Replaces an operator's next(): in the leader to record its rows, and in a follower to replay them
 */
typedef struct Tap
{
	/* In the leader */
	const Subplan *subplan;
	int (*next)(Op *self);
	int followers;
	Spool *batches; /* of this step.  The followers read them one after another. */
	bool is_open;	/* it has given rows in this step, and not yet their end */

	/* In a follower */
	struct Tap *source;
} Tap;

/* How deep the leader is in subplans that have followers */
static volatile sig_atomic_t shared_depth;

bool
sharing_runs_subplan(void)
{
	return shared_depth > 0;
}

static int
record_next(Op *op)
{
	Tap *tap = op->tap;
	int count;
	StringInfoData batch;

	shared_depth += tap->followers > 0;
	count = tap->next(op);
	shared_depth -= tap->followers > 0;
	if (!(tap->is_open = count > 0) || tap->followers == 0)
		return count;
	initStringInfo(&batch);
	message_put_rows(&batch, op->vectors, op->ncolumns, count);
	spool_put(tap->batches, batch.data, batch.len, executable_work_memory(op->executable));
	return count;
}

static void
replay_rewind(Op *op, int64 wanted)
{
	if (op->tap->source->is_open)
		elog(ERROR, "the shared subplan of a continuous query was not read to its end");
	spool_rewind(op->tap->source->batches);
}

static int
replay_next(Op *op)
{
	const char *batch = spool_get(op->tap->source->batches);

	return batch ? message_get_rows(&batch, op->vectors, op->ncolumns) : 0;
}

static Tap *
tap_leader(Running *leader, const Subplan *subplan)
{
	MemoryContext previous = MemoryContextSwitchTo(leader->context);
	Tap *tap = subplan->op->tap;

	if (tap == NULL)
	{
		tap = subplan->op->tap = palloc(sizeof(Tap));
		*tap = (Tap){.subplan = subplan, .next = subplan->op->next, .batches = spool_create()};
		executable_claim_work_memory(leader->executable);
		subplan->op->next = record_next;
		leader->taps = lappend(leader->taps, tap);
	}
	MemoryContextSwitchTo(previous);
	return tap;
}

static void
borrow_store(Store *own, Store *original)
{
	own->original = original;
	store_forget(own);
	if (own->schedule != NULL && own->schedule != own)
		borrow_store(own->schedule, original->schedule);
}

void
sharing_follow(Running *follower, const Subplan *own, Running *leader, const Subplan *subplan)
{
	Tap *source = tap_leader(leader, subplan);
	Tap *tap = MemoryContextAllocZero(follower->context, sizeof(Tap));
	MemoryContext previous = MemoryContextSwitchTo(leader->context);

	leader->followers = lappend(leader->followers, follower);
	MemoryContextSwitchTo(previous);
	follower->leader = leader;
	follower->followed = tap->source = source;
	source->followers++;
	own->op->tap = tap;
	own->op->rewind = replay_rewind;
	own->op->next = replay_next;
	for (int i = 0; i < list_length(own->stores); i++)
		borrow_store(list_nth(own->stores, i), list_nth(subplan->stores, i));
}

void
sharing_leave(Running *running)
{
	while (running->followers != NIL)
		query_unload(llast(running->followers));
	if (running->leader != NULL)
	{
		running->followed->followers--;
		running->leader->followers = list_delete_ptr(running->leader->followers, running);
	}
	running->leader = NULL;
	running->taps = NIL;
}

void
sharing_begin_step(Running *leader)
{
	shared_depth = 0;
}

void
sharing_end_step(Running *leader)
{
	ListCell *cell;

	foreach(cell, leader->taps)
		spool_clear(((Tap *) lfirst(cell))->batches);
}
