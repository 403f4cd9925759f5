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

#include "engine/aggregator.h"
#include "flow/store.h"
#include "flow/window.h"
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

	/* In a simulation, in place of the relation: arrays by attribute, indexed by offset */
	Datum **values;
	bool **nulls;
} FlowInput;

typedef struct Flow
{
	int sign;		/* the column */
	List *stores;	/* those that are logged */
	List *derived;	/* and those that are not */
	List *deriving; /* their operators */
	bool has_gates; /* that the clock or a watermark moves */
	FlowInput *inputs;
	List *gathers; /* of Op */
	Oid anchor;
	int nprobes;

	MemoryContext step_context;
	TimestampTz watermark; /* as it will be after this step */
	double operators_us;   /* that this step has spent in the operators, so not on writing */
	TimestampTz due;	   /* when the clock will change the result, or 0 */

	/* In a simulation, one process runs every share, and time passes faster than the clock. */
	bool is_simulated;
	struct Executable *runner;
	int64 elapsed_us;

	/* While an inner plan is being made: its leaf, and the store that it reads */
	const Store *replayed;
	struct StatefulOp *replay;
} Flow;

/* Each kind of plan node begins with this.  physical.create makes its operator. */
typedef struct FlowPlan
{
	Physical physical;
	const char *name; /* for weir.explain */
	Shape shapes[2];  /* one for each input */
	Physical *inner;  /* run over stored rows, which a replay gives it */
	int number;		  /* a column that the operator computes, or 0 */
	int places[2];	  /* in a chain of joins, where each input's stores come in the log; else 0 */
} FlowPlan;

/* One row of a store, or a pair from two, so many times; a NULL row gives nulls. */
typedef struct Emission
{
	const Row *rows[2];
	int64 times; /* negative to take it away */
	int64 number;
} Emission;

/* An operator whose output is stored rows.  It queues them, and they become batches. */
typedef struct StatefulOp
{
	Op op;
	Flow *flow;
	const FlowPlan *plan;
	Store *stores[2];

	/* Does some work, such as a batch of input.  Returns false at the step's end. */
	bool (*advance)(struct StatefulOp *self);
	int phase; /* 0 when a step begins */
	Op *inputs[2];

	int *sides; /* for each column, the store that has it, or below 0 for its own */
	int *places;
	Emission *queue;
	int64 nqueued;
	int64 nsent;
	int64 capacity;
} StatefulOp;

/* stateful.c.  Makes the inputs too, and a store for each unless "with_stores" is false. */
extern void *stateful_make(Size size, Executable *executable, const Physical *plan,
						   const Bitmapset *needed, bool with_stores);
extern Store *flow_add_store(Flow *flow, const Op *source, const Bitmapset *columns,
							 const Shape *shape);

/* Gives the operator those of the needed columns that its stores have */
extern void stateful_show(StatefulOp *self, const Bitmapset *needed);
extern void stateful_emit(StatefulOp *self, const Row *first, const Row *second, int64 times,
						  int64 number);

/* Fills the vectors from rows that are queued, and returns how many */
extern int stateful_drain(StatefulOp *self);

/* Emits with this sign, and removes, the rows of the first store that have settled by then */
extern void stateful_release(StatefulOp *self, TimestampTz time, int sign);

/* Emits the net change of each row of a store, which is that of the given side */
extern void stateful_emit_changes(StatefulOp *self, int side);

/* For each partition touched, the first and the last row that changed; in the step's memory */
typedef struct Stretch
{
	Row *ends[2];
} Stretch;

extern Stretch *changed_stretches(const StatefulOp *self);

/* Applies the next batch of an input to its store.  Returns false at the input's end. */
extern bool stateful_absorb(StatefulOp *self);
extern Row *stateful_change(Store *store, Partition *partition, int row, int sign);

/* For a join, whose rows may go after they have settled.  A NULL partition leaves it unstored. */
extern Row *stateful_change_side(const StatefulOp *self, int side, Partition *partition, int row,
								 int sign);

/* Makes the inner plan, and sets *replay to the operator on which to emit its input */
extern Op *stateful_make_inner(StatefulOp *self, const Store *store, const Bitmapset *needed,
							   StatefulOp **replay);

/* An operator on which to emit and drain stored rows, to have those columns of theirs in vectors */
extern StatefulOp *stateful_make_viewer(const StatefulOp *self, const Bitmapset *columns);
extern Op *replay_create(Executable *executable, const Physical *plan, const Bitmapset *needed);

/* Reads a stream.  "physical.columns" are its offset, then its attributes. */
typedef struct SourcePlan
{
	FlowPlan flow;
	int input;
	bool is_signed;	 /* it is a queue of another query's changes */
	bool is_divided; /* each worker reads a stretch of the step's rows */
} SourcePlan;

/* Repeats each row for the fixed windows that hold its time, with their starts as "number" */
typedef struct HopPlan
{
	FlowPlan flow;
	Var *time;
	WindowSpec spec;
} HopPlan;

typedef struct MarkPlan
{
	FlowPlan flow;
	bool only_adds;
} MarkPlan;

typedef enum CallMode
{
	CALL_ADDS,	   /* its state is stored; no row ever goes, or the sign is an argument */
	CALL_RETRACTS, /* likewise, with an exact inverse */
	CALL_SORTS,	 /* min, its kin and percentiles: read off its inputs, which are stored in order */
	CALL_REPEATS /* computed again from the group's rows, by the inner plan */
} CallMode;

typedef struct GroupCall
{
	CallMode mode;
	Aggref *call;
	int result; /* columns; the last two are 0 where they are not needed */
	int state;
	int inputs;

	/* For CALL_SORTS */
	Shape shape;
	double fraction;
	bool interpolates;
} GroupCall;

/* A call in an operator.  The last three are columns of a store, or -1 where there is none. */
typedef struct StoredCall
{
	const GroupCall *plan;
	Aggregator *aggregator; /* or NULL */
	Store *sorted;			/* or NULL */
	int result;
	int state;
	int inputs;
} StoredCall;

/* stored_call.c.  Adds the call's columns to the layout of a store, and to "columns". */
extern StoredCall stored_call_make(const GroupCall *plan, const Op *input, MemoryContext context,
								   Op *layout, Bitmapset **columns);
extern void stored_call_import(const StoredCall *call, Code group, const Store *store,
							   const Row *row);

/* Puts the results and states of groups first + 1 to first + count in the store's vectors */
extern void stored_call_export(const StoredCall *call, const Store *store, int first, int count);

/* The result of a sorting call over a partition of its inputs, which may be NULL */
extern NullableDatum stored_call_pick(const StoredCall *call, const Partition *inputs);

/* The inner plan reads "repeated", with each group's place among those touched as "number". */
typedef struct GroupPlan
{
	FlowPlan flow;
	List *calls;
	Bitmapset *repeated;
	bool only_adds; /* its input does */
	bool is_final;	/* a group is given only once, when it settles */
} GroupPlan;

/* The other side's rows that can match have times from or to a column of ours, plus an offset. */
typedef struct Band
{
	Var *time; /* NULL for no bound */
	int64 offset;
} Band;

/* Joins on the shapes' keys and "physical.quals", as "physical.join_type" says */
typedef struct PairPlan
{
	FlowPlan flow;
	Band bands[2][2];  /* by the side that probes, then by BEFORE or AFTER */
	bool is_strict;	   /* of an as-of join: the times may not be equal */
	bool derives_left; /* the left store is not logged, but made again by the join below */
} PairPlan;

typedef enum Ranking
{
	RANKING_ROW_NUMBER,
	RANKING_RANK,
	RANKING_DENSE_RANK,
	RANKINGS
} Ranking;

typedef struct TopPlan
{
	FlowPlan flow;
	Ranking ranking;
	int64 skipped;
	int64 limit; /* the last number that is kept */
	bool only_adds;
} TopPlan;

/* How far a row's window functions can see, in both directions together */
typedef struct FramePlan
{
	FlowPlan flow;
	bool is_unbounded;
	int64 rows;
	int64 span; /* microseconds, or -1 */
	int64 gap;	/* of a session, or 0 */
	bool trims; /* the clock is the first sort column, not a key */
} FramePlan;

/* Window functions that depend only on the rows before, and on their peers */
typedef struct RunningPlan
{
	FlowPlan flow;
	List *calls;			  /* of GroupCall, whose states can be stored */
	List *rankings[RANKINGS]; /* the columns that show each */
	bool by_rows;			  /* the frame ends at the row, not at its last peer */
	int rows_before;		  /* columns of a checkpoint */
	int groups_before;
} RunningPlan;

/*
 * Its input and its output are both stretches of a key's time, with partial aggregates.  The inner
 * plan combines those that have the same "number".
 */
typedef struct SessionPlan
{
	FlowPlan flow;
	int64 gap;
	List *partials; /* columns: the first time, the last, and the calls' results */
	bool is_final;
} SessionPlan;

/* Rows are due when "bound", or without one the watermark, settles them. */
typedef struct GatePlan
{
	FlowPlan flow;
	Expr *bound;
	bool expires; /* rows pass at once and go when due; else they come when due */
	bool follows_clock;
	bool input_is_net; /* no row of it comes and goes within a step */
} GatePlan;

extern Op *source_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *hop_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *net_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *mark_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *group_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *pair_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *asof_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *top_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *frame_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *running_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *session_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *setop_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *memo_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *gate_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *gather_create(Executable *executable, const Physical *plan, const Bitmapset *needed);

/* Fills the derived stores, once the others are loaded */
extern void pairs_derive(const Flow *flow);

/* In an assistant: runs what is below each gather, and replies with its rows */
extern void gathers_send(const Flow *flow);

/* The attribute of its stream that a source shows as that column, or 0 */
extern int source_attribute(const Physical *source, int id);

static inline int
sign_at(const Vector *signs, int row)
{
	return DatumGetInt32(signs->values[row]);
}

static inline bool
any_is_null(Vector *const *vectors, int count, int row)
{
	for (int i = 0; i < count; i++)
	{
		if (vector_is_null(vectors[i], row))
			return true;
	}
	return false;
}

#endif
