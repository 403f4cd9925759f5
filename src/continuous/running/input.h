/*
 * input.h
 *	  Which rows of its streams a step takes, which of them are late, and how
 *	  far the watermark may move.
 *
 * A step takes the rows up to one moment: see moments/cut.h.  A run that is rolled
 * back may narrow FlowInput's range as it likes, if it puts the range back.
 *
 * Behind a backlog, the watermark moves up to the earliest event time still
 * unread.  That makes no row late, and keeps the state as small as it would have
 * been had the query kept up.
 */
#ifndef WEIR_INPUT_H
#define WEIR_INPUT_H

#include "continuous/moments/cut.h"
#include "continuous/planning/plan.h"

/* The columns of a query's stream of rejects */
enum
{
	REJECT_STREAM,
	REJECT_OFFSET,
	REJECT_REASON,
	REJECT_ERROR,
	REJECT_ROW,
	REJECT_TIME,
	REJECT_COLUMNS
};

extern List *reject_column_types(void);

/* The unread rows from here on have no earlier event time. */
typedef struct Milestone
{
	int64 offset;
	TimestampTz earliest;
} Milestone;

typedef struct Input
{
	const InputPlan *plan;
	FlowInput *step;
	int64 backfill_end; /* as users count */
	int64 emitted_end;	/* likewise: a query that this one replaced has given the output of rows
						   before it */

	/* Of the stream, in the step's snapshot */
	int64 base;
	int64 first_offset;
	int64 erased;

	CutInput cut;

	/* The stream's last mark when the query last had no backlog, and whether it has one now */
	int64 goal_mark;
	bool is_behind;

	/* The backlog as last surveyed.  Its last milestone is its end, with the stream's watermark. */
	Milestone *milestones;
	int nmilestones;
	int reached;
} Input;

/* Starts the step at the query's position.  All its inputs have one snapshot. */
extern void input_begin(Input *input, Relation rel, Snapshot snapshot, const char *consumer);

/* Then gives the partitions of a stream the latest of their watermarks */
extern void inputs_share_watermarks(Input *inputs, int count);

/* In an assistant, whose input has the runner's offsets and counts */
extern void input_begin_like(Input *input, Relation rel);

/* In a query that follows another, takes the rows that the other has just taken */
extern void input_begin_after(Input *input, const Input *leader, Relation rel,
							  const char *consumer);

/* Before the first step, for inputs_are_level() */
extern void input_find_position(Input *input, Relation rel, const char *consumer);

/* Between steps: are they at one position, with the same rows ahead exempt from being late? */
extern bool inputs_are_level(const Input *a, const Input *b);

/* Moves the consumer's position, unless that is NULL */
extern void input_end(Input *input, const char *consumer);

/* Sets how far each goes */
extern Cut inputs_choose_rows(Input *inputs, int count, int64 step_rows, bool is_aligned);

/* In place of that, takes rows before "emitted_end".  Returns how many are left of them after. */
extern int64 input_choose_replay(Input *input, int64 step_rows);
extern int64 input_backlog(const Input *input);

/* After the rows are chosen, looks at what is left if it is not known yet */
extern void input_survey(Input *input, const Cut *cut, MemoryContext context);

/* After the survey */
extern TimestampTz inputs_watermark(Input *inputs, int count);

/* Has the step a row behind the horizon, which an operator must judge by the whole state? */
extern bool input_has_rows_to_judge(const Input *input, TimestampTz horizon);

/* Rejects those that the operators have then left out.  Returns how many. */
extern int64 input_reject_left_out(Input *input, Relation rejects);

/* Rejects the rows that are late by the horizon, or with "by_ticks" by their own tick's watermark
 */
extern void input_reject_late(Input *input, TimestampTz horizon, TimestampTz excused, bool by_ticks,
							  Relation rejects);

/* Rejects one row.  The step's list of rejected offsets must have room for it. */
extern void input_reject_failed(Input *input, int64 offset, const char *error, Relation rejects);

#endif
