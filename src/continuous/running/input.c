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
survey(Input *input, StreamReader *reader, TimestampTz watermark)
{
	AttrNumber event_time = input->plan->is_timed ? stream_options(input->step->rel).event_time : 0;
	const StreamState *state = &reader->state;

	input->nmilestones = input->reached = 0;
	for (reader_seek(reader, input->step->to);
		 reader->end < state->next_offset && reader_next_batch(reader);)
	{
		const ColumnHeading *heading = event_time ? batch_heading(&reader->open, event_time) : NULL;

		add_milestone(input, reader->start,
					  heading == NULL				   ? DT_NOBEGIN :
					  heading->flags & COLUMN_ALL_NULL ? DT_NOEND :
														 heading->min);
	}
	add_milestone(input, Max(state->next_offset, input->step->to),
				  awaits_old_rows(input, reader) ? DT_NOBEGIN : watermark);
	for (int i = input->nmilestones - 2; i >= 0; i--)
		input->milestones[i].earliest =
			Min(input->milestones[i].earliest, input->milestones[i + 1].earliest);
}

/* A partition that has missed a tick may have earlier rows to come than its siblings know of. */
void
input_survey(Input *input, const Cut *cut, MemoryContext context)
{
	StreamReader *reader;

	if (input->milestones == NULL)
		input->milestones = MemoryContextAlloc(context, sizeof(Milestone));
	if (input->nmilestones > 0 && input->step->to < backlog_end(input))
		return;
	reader = reader_begin_for_query(input->step->rel, input->step->snapshot);
	survey(input, reader, cut->must_wait ? reader->state.watermark : input->cut.state.watermark);
	reader_end(reader);
}

void
input_begin(Input *input, Relation rel, Snapshot snapshot, const char *consumer)
{
	CutInput *cut = &input->cut;
	Directory directory;
	bool is_lost;

	*cut = (CutInput){.rel = rel, .source = input->plan->relid};
	directory_open(&directory, rel, RowExclusiveLock);
	(void) consumer_find(&directory, snapshot, consumer, &cut->from);
	cut->state = state_read(&directory, snapshot);
	directory_close(&directory);
	if ((is_lost = cut->from.offset < stream_first_kept(&cut->state)) && !input->plan->is_followed)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("rows of stream \"%s\" were removed before the query had read them",
					   RelationGetRelationName(rel)),
				errhint("Start the query afresh with weir.replace."));
	if (is_lost)
		cut->from.offset = stream_first_kept(&cut->state);
	cut->to = cut->from;
	*input->step = (FlowInput){.rel = rel,
							   .is_filling = is_lost,
							   .snapshot = RegisterSnapshot(snapshot),
							   .from = cut->from.offset,
							   .to = cut->from.offset};
	input->base = cut->state.base;
	input->first_offset = cut->state.first_offset;
	input->erased = cut->state.erased;
	if (!input->is_behind)
		input->goal_mark = cut->state.marks;
	input->is_behind = false;
}

void
inputs_share_watermarks(Input *inputs, int count)
{
	for (Input *input = inputs; input < inputs + count; input++)
	{
		for (const Input *other = inputs; OidIsValid(input->plan->parent) && other < inputs + count;
			 other++)
		{
			if (other->plan->parent == input->plan->parent)
				input->cut.state.watermark =
					Max(input->cut.state.watermark, other->cut.state.watermark);
		}
	}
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
		(stream_first_kept(&state) > step->from || state.erased != input->erased ||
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
	input->cut = leader->cut;
	(void) consumer_find(&directory, step->snapshot, consumer, &input->cut.from);
	step->from = input->cut.from.offset;
	directory_close(&directory);
	if (step->from != leader->step->from || input->cut.from.next_mark != leader->cut.from.next_mark)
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
	(void) consumer_find(&directory, snapshot, consumer, &input->cut.to);
	input->step->to = input->cut.to.offset;
	input->base = state_read(&directory, snapshot).base;
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
}

bool
inputs_are_level(const Input *a, const Input *b)
{
	int64 position = a->base + a->step->to;

	return a->step->to == b->step->to && a->cut.to.next_mark == b->cut.to.next_mark &&
		   Max(a->backfill_end, position) == Max(b->backfill_end, position) &&
		   Max(a->emitted_end, b->emitted_end) <= position;
}

void
input_end(Input *input, const char *consumer)
{
	CutInput *cut = &input->cut;
	Directory directory;

	UnregisterSnapshot(input->step->snapshot);
	if (consumer == NULL)
	{
		cut->to = cut->from;
		input->step->to = input->step->from;
	}
	if (cut->to.offset == cut->from.offset && cut->to.next_mark == cut->from.next_mark)
		return;
	directory_open(&directory, input->step->rel, RowExclusiveLock);
	consumer_store(&directory, consumer, cut->to);
	directory_close(&directory);
}

int64
input_backlog(const Input *input)
{
	return input->step->to > input->step->from ? input->cut.state.next_offset - input->step->from :
												 0;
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

Cut
inputs_choose_rows(Input *inputs, int count, int64 step_rows, bool is_aligned)
{
	CutInput *cuts = palloc(sizeof(CutInput) * count);
	bool is_short_of_goal = false;
	Cut cut;

	for (int i = 0; i < count; i++)
		cuts[i] = inputs[i].cut;
	cut = cut_choose(cuts, count, inputs->step->snapshot, step_rows, is_aligned);
	for (int i = 0; i < count; i++)
	{
		inputs[i].cut.to = cuts[i].to;
		inputs[i].step->to = cuts[i].to.offset;
		is_short_of_goal |= cuts[i].to.next_mark <= inputs[i].goal_mark;
	}
	for (int i = 0; i < count; i++)
		inputs[i].is_behind = cut.has_later && is_short_of_goal;
	pfree(cuts);
	return cut;
}

/* These rows give no output, so the step may end anywhere among them. */
int64
input_choose_replay(Input *input, int64 step_rows)
{
	FlowInput *step = input->step;
	int64 end =
		Max(Min(input->emitted_end - input->base, input->cut.state.next_offset), step->from);

	step->to = Min(end, step->from + step_rows);
	input->cut.to = (Position){step->to, POSITION_UNKNOWN, POSITION_UNKNOWN,
							   input->cut.from.next_mark, input->cut.from.moment};
	input->is_behind = step->to < input->cut.state.next_offset;
	return end - step->to;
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
