/*
 * flow.h
 *	  The operators of continuous queries, which turn changes of their inputs
 *	  into changes of their output.
 *
 * They are engine operators, and mix with the stateless ones.  A step is one
 * request: rewind, then read to the end.  Every batch has the sign column, 1
 * for a row that comes and -1 for one that goes, and a row goes only after it
 * came.  What outlasts a step is in stores, and nowhere else.
 */
#ifndef WEIR_FLOW_H
#define WEIR_FLOW_H

#include "engine/expressions/evaluator.h"
#include "flow/store.h"
#include "stream/reader.h"

#define LEFT 0
#define RIGHT 1

/* A stream's rows for this step */
typedef struct FlowInput
{
	Relation rel;
	Snapshot snapshot;
	int64 from;
	int64 to;
	int64 *rejected; /* offsets, ascending */
	int64 nrejected;
	List *left_out; /* the offsets of those that operators have found to be late, as pointers */

	/*
	 * In a fill, the step's rows are instead those of the table's members, less the log's changes
	 * from "to" until its end.  See continuous/running/fill.h.
	 */
	bool is_filling;
	List *members;
	int64 log_end;
	int64 filled_rows; /* counted by a source that has read them all */

	/* In a simulation, in place of the relation: arrays by attribute, indexed by offset */
	Datum **values;
	bool **nulls;
} FlowInput;

typedef struct Flow
{
	int sign; /* the column */
	StoreSpace space;
	List *stores;			/* those that a dump carries, in the order of their columns there */
	List *derived;			/* those that are made again from them */
	List *deriving;			/* their operators */
	bool has_moving_bounds; /* temporal filters that need steps without input */
	bool starts_afresh;		/* this step began with every store empty */
	FlowInput *inputs;
	Bitmapset **attributes; /* for each input that is a followed table, those that are read */
	List *gathers;			/* of Op */
	List *with_rows;		/* of WithRows */
	Oid anchor;
	int nlookups;

	MemoryContext step_context;

	/*
	 * As they will be after this step.  The watermark is how far event time has come, and its owner
	 * can move it back.  The horizon is what settles stored rows, and never moves back: no change
	 * can come that is behind it.  They are the same unless late rows count.
	 */
	TimestampTz watermark;
	TimestampTz horizon;
	TimestampTz past_horizon; /* before this step: a window that it has reached takes no row */

	double operators_us; /* that this step has spent in the operators, so not on writing */
	TimestampTz due;	 /* when the clock will change the result, or 0 */

	/* For weir.state_ttl */
	List *forgetting; /* the operators whose inputs note when each key was last seen */
	int64 state_ttl;
	TimestampTz now;

	/* In a simulation, one process runs every share, and time passes faster than the clock. */
	bool is_simulated;
	struct Executable *runner;
	int64 elapsed_us;

	/* While an inner plan is being made: its leaf, and the store that it reads */
	const Store *replayed;
	struct StatefulOp *replay;
} Flow;

/* Refuses a query whose stores have more columns than its log can hold */
extern void flow_check_state_columns(const Flow *flow);

/* Fills the derived stores, once the others are loaded from a log */
extern void flow_derive_stores(const Flow *flow);

/* Once all its operators are made */
extern void flow_attach_stores(Executable *executable);

/* Divides the executable's memory limit among the caches of this process */
extern void flow_limit_memory(Executable *executable);
extern int64 flow_stored_rows(const Flow *flow, bool is_split);

/* At the end of a step that has read all rows which came before "reached" */
extern void flow_forget_idle_keys(Executable *executable, TimestampTz reached);

/* In an assistant: runs what is below each gather, and replies with its rows */
extern void gathers_send(const Flow *flow);

/* A value need not move evenly with the clock, so it is looked at this often. */
#define CLOCK_POLL_US USECS_PER_SEC

/* Asks for a step by then, even without input */
static inline void
flow_wake_at(Flow *flow, TimestampTz time)
{
	flow->due = flow->due ? Min(flow->due, time) : time;
}

static inline int
sign_at(const Vector *signs, int row)
{
	return DatumGetInt32(signs->values[row]);
}

#endif
