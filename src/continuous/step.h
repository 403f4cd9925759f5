/*
 * step.h
 *	  Runs a continuous query, a step at a time.
 *
 * A step is one transaction: it reads rows past the query's positions, writes
 * the result and the state log, and moves the positions.  If it fails, the
 * operators are thrown away, and the next step loads them from the log.
 */
#ifndef WEIR_STEP_H
#define WEIR_STEP_H

#include "continuous/input.h"
#include "continuous/sink.h"
#include "continuous/state_log.h"

typedef struct Running
{
	Oid anchor;

	/* The caller may set these to find a row that fails. */
	int64 limit;   /* of rows in a step, or 0 */
	char *failure; /* the error with which the next row is to be rejected */

	/* Of the last step, even one that failed */
	int last_read;	   /* the last of the inputs that gave it rows */
	bool is_blocked;   /* by a lock, so it did nothing */
	bool has_surveyed; /* it looked for new rows in every input */
	bool is_behind;	   /* of what it has seen in its inputs */
	bool may_skip;	   /* its rows are a stream's own, and no one else's changes */
	int64 rows_in;
	int64 rows_out;
	TimestampTz due; /* when the clock calls for another, or 0 */

	/* NULL until it is loaded, and the rest is in it */
	MemoryContext context;
	uint64 checked_generation;
	Query *definition;
	List *event_times; /* the inputs' columns, on which the plan depends */
	List *relations;
	QueryPlan *plan;
	Executable *executable;
	Input *inputs;
	StateLog log;
	Sink sink;
	bool is_replaying; /* in this step, to rebuild the state without output */
	bool ends_replay;
} Running;

/* In a transaction, in which it becomes the query's owner */
extern void query_step(Running *running, const ContinuousQuery *query);
extern void query_unload(Running *running);

/* Takes what a step needs of the anchor, so that the query is as its catalog says while it runs */
extern bool query_try_lock(Oid anchor);

#endif
