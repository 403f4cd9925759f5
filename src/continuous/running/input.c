/*
 * input.c
 *	  Follows one stream for a continuous query.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/stream_options.h"
#include "continuous/running/input.h"
#include "stream/consumer.h"

static int64
backlog_end(const Input *input)
{
	return input->milestones[input->nmilestones - 1].offset;
}

static void
add_milestone(Input *input, int64 offset, TimestampTz earliest)
{
	if (input->nmilestones == (int) pg_prevpower2_32(Max(input->nmilestones, 1)))
		input->milestones = repalloc(input->milestones, sizeof(Milestone) * 2 * input->nmilestones);
	input->milestones[input->nmilestones++] = (Milestone){offset, earliest};
}

/* A backfill or a restore brings a watermark that holds only after all of its rows. */
static bool
awaits_old_rows(const Input *input, StreamReader *reader)
{
	const StreamState *state = &reader->state;

	return state->base + state->next_offset < input->backfill_end ||
		   (state->next_offset < state->restored_rows &&
			(state->next_offset == 0 || reader_count_pending(reader, false) > 0));
}

static void
survey(Input *input, StreamReader *reader)
{
	AttrNumber event_time = input->plan->is_timed ? stream_options(input->step->rel).event_time : 0;
	const StreamState *state = &reader->state;

	input->nmilestones = input->reached = 0;
	for (reader_seek(reader, input->step->from);
		 reader->end < state->next_offset && reader_next_batch(reader);)
	{
		const ColumnHeading *heading = event_time ? batch_heading(&reader->open, event_time) : NULL;

		add_milestone(input, reader->start,
					  heading == NULL				   ? DT_NOBEGIN :
					  heading->flags & COLUMN_ALL_NULL ? DT_NOEND :
														 heading->min);
	}
	add_milestone(input, Max(state->next_offset, input->step->from),
				  awaits_old_rows(input, reader) ? DT_NOBEGIN : state->watermark);
	for (int i = input->nmilestones - 2; i >= 0; i--)
		input->milestones[i].earliest =
			Min(input->milestones[i].earliest, input->milestones[i + 1].earliest);
}

bool
input_begin(Input *input, Relation rel, const char *consumer, MemoryContext context)
{
	FlowInput *step = input->step;
	Directory directory;
	StreamReader *reader;
	bool surveys;

	directory_open(&directory, rel, RowExclusiveLock);
	*step = (FlowInput){.rel = rel, .snapshot = snapshot_of_now(&directory)};
	step->from = step->to = consumer_position(&directory, step->snapshot, consumer);
	directory_close(&directory);
	reader = reader_begin(rel, step->snapshot);
	if (step->from < reader->state.first_offset)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("rows of stream \"%s\" were removed before the query had read them",
					   RelationGetRelationName(rel)),
				errhint("Start the query afresh with weir.replace."));
	input->base = reader->state.base;
	input->first_offset = reader->state.first_offset;
	input->erased = reader->state.erased;
	if (input->milestones == NULL)
		input->milestones = MemoryContextAlloc(context, sizeof(Milestone));
	if ((surveys = input->nmilestones == 0 || step->from >= backlog_end(input)))
		survey(input, reader);
	reader_end(reader);
	return surveys;
}

/* Rows of the step are the same in a later snapshot, unless some were erased or have expired. */
void
input_begin_like(Input *input, Relation rel)
{
	FlowInput *step = input->step;
	Directory directory;
	StreamState state;

	directory_open(&directory, step->rel = rel, AccessShareLock);
	state = state_read(&directory, step->snapshot = snapshot_of_now(&directory));
	directory_close(&directory);
	if (step->from < step->to &&
		(state.first_offset > step->from || state.erased != input->erased ||
		 (state.erased > 0 && state.first_offset != input->first_offset)))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("rows of stream \"%s\" were removed during the step",
					   RelationGetRelationName(rel)));
}

void
input_begin_after(Input *input, const Input *leader, Relation rel, const char *consumer)
{
	FlowInput *step = input->step;
	Directory directory;

	directory_open(&directory, rel, RowExclusiveLock);
	*step = (FlowInput){
		.rel = rel, .snapshot = RegisterSnapshot(leader->step->snapshot), .to = leader->step->to};
	step->from = consumer_position(&directory, step->snapshot, consumer);
	directory_close(&directory);
	if (step->from != leader->step->from)
		elog(ERROR, "continuous queries that share a subplan are at different positions");
	input->base = leader->base;
	input->nmilestones = 0;
}

void
input_find_position(Input *input, Relation rel, const char *consumer)
{
	Directory directory;
	Snapshot snapshot;

	directory_open(&directory, rel, AccessShareLock);
	snapshot = snapshot_of_now(&directory);
	input->step->to = consumer_position(&directory, snapshot, consumer);
	input->base = state_read(&directory, snapshot).base;
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
}

bool
inputs_are_level(const Input *a, const Input *b)
{
	int64 position = a->base + a->step->to;

	return a->step->to == b->step->to &&
		   Max(a->backfill_end, position) == Max(b->backfill_end, position) &&
		   Max(a->emitted_end, b->emitted_end) <= position;
}

void
input_end(Input *input, const char *consumer)
{
	Directory directory;

	UnregisterSnapshot(input->step->snapshot);
	if (consumer == NULL || input->step->to == input->step->from)
		return;
	directory_open(&directory, input->step->rel, RowExclusiveLock);
	consumer_move(&directory, consumer, input->step->to);
	directory_close(&directory);
}

int64
input_backlog(const Input *input)
{
	return backlog_end(input) - input->step->from;
}

bool
input_is_behind(const Input *input)
{
	return input->step->to < backlog_end(input);
}

/* Offsets are only asked for in order. */
static TimestampTz
earliest_from(Input *input, int64 offset)
{
	while (input->reached + 1 < input->nmilestones &&
		   input->milestones[input->reached + 1].offset <= offset)
		input->reached++;
	return input->milestones[input->reached].earliest;
}

/* Takes blocks while they reach back to "horizon", up to a step's worth */
static void
take_blocks(Input *input, TimestampTz horizon, int64 step_rows, bool may_cut)
{
	FlowInput *step = input->step;

	while (input_is_behind(input) && step->to - step->from < step_rows &&
		   earliest_from(input, step->to) <= horizon)
		step->to = input->milestones[input->reached + 1].offset;
	if (may_cut && !input->plan->is_table)
		step->to = Min(step->to, step->from + step_rows);
}

/* The input that is furthest back in time leads, lest a join keep the others' rows waiting for it.
 */
void
inputs_choose_rows(Input *inputs, int count, int64 step_rows, bool may_cut)
{
	Input *leader = NULL;
	TimestampTz horizon;

	for (Input *input = inputs; input < inputs + count; input++)
	{
		if (input_is_behind(input) &&
			(leader == NULL ||
			 earliest_from(input, input->step->to) < earliest_from(leader, leader->step->to)))
			leader = input;
	}
	if (leader == NULL)
		return;
	take_blocks(leader, DT_NOEND, step_rows, may_cut);
	horizon = input_is_behind(leader) && leader->plan->is_timed ?
				  earliest_from(leader, leader->step->to) :
				  DT_NOEND;
	for (Input *input = inputs; input < inputs + count; input++)
		take_blocks(input, horizon == DT_NOBEGIN ? DT_NOEND : horizon, step_rows, may_cut);
}

int64
input_choose_replay(Input *input, int64 step_rows)
{
	int64 end = Max(Min(input->emitted_end - input->base, backlog_end(input)), input->step->from);

	input->step->to = Min(end, input->step->from + step_rows);
	return end - input->step->to;
}

TimestampTz
inputs_watermark(Input *inputs, int count)
{
	TimestampTz watermark = DT_NOEND;
	bool is_timed = false;

	for (Input *input = inputs; input < inputs + count; input++)
	{
		if (input->plan->is_timed)
			watermark = Min(watermark, earliest_from(input, input->step->to));
		is_timed |= input->plan->is_timed;
	}
	return is_timed ? watermark : DT_NOBEGIN;
}
