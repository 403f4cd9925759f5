/*
 * assistants.c
 *	  Decides when a query is split, and sends its steps to the assistants.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "continuous/running/request.h"
#include "continuous/running/step.h"
#include "shmem/crew.h"

bool
assistants_would_pay(const Running *running)
{
	int64 backlog = 0;

	if (!running->plan->can_split || running->crew != 0 || running->search == SEARCH_TRIALS ||
		running->is_filling || running->followers != NIL || weir_max_workers_per_query == 1 ||
		GetCurrentTimestamp() < running->whole_until ||
		TransactionIdIsCurrentTransactionId(running->state.rebuilt_in))
		return false;
	for (int i = 0; i < list_length(running->plan->inputs); i++)
		backlog += input_backlog(&running->inputs[i]);
	return backlog >= weir_min_split_rows;
}

bool
assistants_are_intact(const Running *running)
{
	return running->crew == 0 || crew_is_intact(running->crew);
}

int
shares_count(const Running *running)
{
	return running->crew != 0 ? crew_size() + 1 : 1;
}

static void
append_input(StringInfo request, const Input *input)
{
	const FlowInput *step = input->step;
	StepInput head = {step->from, step->to, input->first_offset, input->erased, step->nrejected};

	appendBinaryStringInfo(request, (char *) &head, offsetof(StepInput, rejected));
	if (step->nrejected > 0)
		appendBinaryStringInfo(request, (char *) step->rejected,
							   (int) (sizeof(int64) * step->nrejected));
}

static void
send_request(const Running *running, RequestKind kind, bool sends_blocks)
{
	CrewRequest head = {.kind = kind,
						.anchor = running->anchor,
						.nshares = shares_count(running),
						.shuffle = running->shuffle,
						.memory_allowed = running->memory_allowed,
						.sends_blocks = sends_blocks};
	StringInfoData request;

	if (kind == REQUEST_STEP)
	{
		head.horizon = running->executable->flow->horizon;
		head.past_horizon = running->executable->flow->past_horizon;
	}
	initStringInfo(&request);
	appendBinaryStringInfo(&request, (char *) &head, sizeof(head));
	for (int i = 0; kind == REQUEST_STEP && i < list_length(running->plan->inputs); i++)
		append_input(&request, &running->inputs[i]);
	crew_request(&request, kind != REQUEST_FORGET);
	pfree(request.data);
}

/* Assistants that keep no rows are spared the small steps. */
void
assistants_begin_step(Running *running, bool takes_blocks)
{
	running->used_crew = running->crew != 0 &&
						 (running->plan->splits_state || running->rows_in >= weir_min_split_rows);
	running->executable->share.count = running->used_crew ? shares_count(running) : 1;
	if (running->used_crew)
		send_request(running, REQUEST_STEP,
					 takes_blocks && running->plan->program->root->kind == PHYSICAL_GATHER);
}

void
assistants_end_request(Running *running)
{
	running->assistants_bytes = 0;
	for (int member = 0; member < running->executable->share.count - 1; member++)
	{
		ReplyMessage end;

		(void) crew_receive(member, REPLY_END, &end);
		running->assistants_bytes += end.tag;
	}
}

void
assistants_forget(Running *running)
{
	if (running->crew == 0)
		return;
	crew_abandon_request();
	if (crew_is_intact(running->crew))
		send_request(running, REQUEST_FORGET, false);
	running->crew = 0;
}
