/*
 * assistant.c
 *	  Holds one share of each query that its runner has split, and runs that
 *	  share in each step.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/guc.h"

#include "catalog/confine.h"
#include "continuous/planning/definition.h"
#include "continuous/running/request.h"
#include "continuous/running/step.h"
#include "shmem/crew.h"
#include "engine/driver.h"
#include "engine/monitor.h"
#include "workers/worker.h"

#define IDLE_EXIT_MS (60 * 1000)

static int share;
static List *held; /* of Running, in TopMemoryContext */

static Running *
find_held(Oid anchor)
{
	MemoryContext previous;
	ListCell *cell;

	foreach(cell, held)
	{
		if (((Running *) lfirst(cell))->anchor == anchor)
			return lfirst(cell);
	}
	previous = MemoryContextSwitchTo(TopMemoryContext);
	held = lappend(held, palloc0(sizeof(Running)));
	MemoryContextSwitchTo(previous);
	((Running *) llast(held))->anchor = anchor;
	return llast(held);
}

static void
forget(Running *running)
{
	query_unload(running);
	held = list_delete_ptr(held, running);
	pfree(running);
}

static void
begin_inputs(Running *running, const ContinuousQuery *query, const CrewRequest *request)
{
	const StepInput *given = (const StepInput *) (request + 1);

	for (int i = 0; i < list_length(query->read); i++)
	{
		Input *input = &running->inputs[i];

		*input->step = (FlowInput){.from = given->from,
								   .to = given->to,
								   .rejected = unconstify(int64 *, &given->rejected[0]),
								   .nrejected = given->nrejected};
		input->first_offset = given->first_offset;
		input->erased = given->erased;
		input_begin_like(input, table_open(list_nth_oid(query->read, i), NoLock));
		given = (const StepInput *) &given->rejected[given->nrejected];
	}
}

static void
run_share(Running *running, const ContinuousQuery *query, const CrewRequest *request)
{
	Executable *executable = running->executable;

	begin_inputs(running, query, request);
	executable->flow->horizon = request->horizon;
	executable->flow->past_horizon = request->past_horizon;
	crew_limit_held(executable_work_memory(executable));
	if (request->sends_blocks)
	{
		Relation result = table_open(query->result, AccessShareLock);

		(void) sink_write_blocks(executable, query, result);
		table_close(result, NoLock);
	}
	else
	{
		executable->tick++;
		monitor_begin(executable);
		gathers_send(executable->flow);
	}
	query_end_inputs(running, query, false);
}

/* The runner holds the query's locks. */
static void
serve(void *arg)
{
	const CrewRequest *request = arg;
	Running *running = find_held(request->anchor);
	const ContinuousQuery *query = query_of_anchor(request->anchor);
	int level;
	ListCell *cell;

	if (query == NULL)
		elog(ERROR, "continuous query %u has gone", request->anchor);
	XactReadOnly = true;
	turn_start(payer_for(query->owner), NULL, NULL);
	restrict_to_role(query->owner);
	level = definition_apply_settings(&query->options);
	foreach(cell, lappend_oid(list_copy(query->read), query->state_log))
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
	running->shuffle = request->shuffle;
	running->memory_allowed = request->memory_allowed;
	if (running->context == NULL)
		query_load(running, query, share, request->nshares);
	query_open_state(running, query, AccessShareLock);
	run_share(running, query, request);
	state_save(&running->state);
	state_close(&running->state);
	executable_end(running->executable);
	AtEOXact_GUC(false, level);
}

static void
answer(const CrewRequest *request, WorkerSlot *slot)
{
	Running *running = find_held(request->anchor);
	ErrorData *error = NULL;

	if (request->kind == REQUEST_FORGET ||
		(error = worker_attempt(serve, unconstify(CrewRequest *, request))) != NULL)
		forget(running);
	else
	{
		pg_atomic_fetch_add_u64(&slot->requests, 1);
		crew_reply(REPLY_END, (int64) MemoryContextMemAllocated(running->context, true), "", 0);
	}
	if (error != NULL)
		crew_reply(REPLY_FAILED, 0, error->message, strlen(error->message) + 1);
}

static bool
holds_rows(void)
{
	ListCell *cell;

	foreach(cell, held)
	{
		if (((Running *) lfirst(cell))->plan->splits_state)
			return true;
	}
	return false;
}

void
weir_assistant_main(Datum arg)
{
	WorkerSlot *slot = worker_attach(arg);
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "weir request", ALLOCSET_DEFAULT_SIZES);

	if ((share = crew_join() + 1) == 0)
		proc_exit(0);
	MemoryContextSwitchTo(context);
	while (!slot->dismissed)
	{
		const char *request;

		ResetLatch(MyLatch);
		worker_handle_interrupts();
		if ((request = crew_take_request()) != NULL)
			answer((const CrewRequest *) request, slot);
		else if (!slot->dismissed && !worker_sleep_until(0, IDLE_EXIT_MS) && !holds_rows())
			break;
		MemoryContextReset(context);
	}
	proc_exit(0);
}
