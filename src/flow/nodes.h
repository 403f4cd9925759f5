/*
 * nodes.h
 *	  The plan nodes of continuous queries, and what makes each one's operator.
 *
 * To add one, give it a kind in plan/lowering/physical.h, a struct here, a file in
 * flow/operators and a line in the table of continuous/running/query_executable.c.
 * Queries share it only once continuous/running/subplans.c can write its signature.
 */
#ifndef WEIR_NODES_H
#define WEIR_NODES_H

#include "flow/flow.h"
#include "flow/window.h"
#include "plan/algebra/aggregates.h"

/* Each kind of node begins with this.  A replay, consolidate, gather or memo has no more. */
typedef struct FlowPlan
{
	Physical physical;
	const char *name;	/* for weir.explain */
	List *reads;		/* expressions whose columns its inputs must give, and its stores keep */
	Shape shapes[2];	/* one for each input */
	Physical *inner;	/* run over stored rows, which a replay gives it */
	int number;			/* a column that the operator computes, or 0 */
	int places[2];		/* in a chain of joins, where each input's stores come in the log; else 0 */
	Bitmapset *spelled; /* columns whose equal values can differ: see spellings.h */
} FlowPlan;

/* Reads a stream.  "physical.columns" are its offset, then its attributes. */
typedef struct SourcePlan
{
	FlowPlan flow;
	int input;
	bool is_signed;		/* it is a queue of another query's changes, or a change log */
	bool is_divided;	/* each worker reads a stretch of the step's rows */
	Bitmapset *dropped; /* the table's dropped attributes, for which a queue has no columns */

	/* Of a followed table, or InvalidOid */
	Oid table;
	bool takes_children;
	bool is_fetched; /* a fill reads only the rows that source_seek_keys() asks for */

	/* Of a partitioned stream, whose first partition is "input" */
	Oid parent;
	List *parts; /* of SourcePart */
} SourcePlan;

typedef struct SourcePart
{
	int input;
	List *attributes; /* the partition's number for each of the parent's */
} SourcePart;

/* Repeats each row for the windows that hold its time.  "number" is a fixed one's start, or a
 * range. */
typedef struct HopPlan
{
	FlowPlan flow;
	Var *time;
	WindowSpec spec;
	bool skips_closed; /* those whose end, plus the lag, the horizon had reached before the step */
	int64 lag;
} HopPlan;

/* Leaves out the rows of a stream that are too late for their sessions */
typedef struct LateSessionsPlan
{
	FlowPlan flow;
	const Physical *owner; /* the node above that keeps the sessions */
	List *keys;
	Var *time;
	Var *offset;
	int input;
	int64 gap;
} LateSessionsPlan;

/* A leaf that gives a tee's rows.  "physical.columns" stand for the tee's "reads". */
typedef struct OuterRowsPlan
{
	FlowPlan flow;
	const Physical *tee;
	bool runs_once; /* the tee does */
} OuterRowsPlan;

typedef struct DistinctPlan
{
	FlowPlan flow;
	bool only_adds;
} DistinctPlan;

typedef enum CallMode
{
	CALL_KEEPS_STATE, /* an aggregator's, saved in the group's row */
	CALL_SORTS,	 /* min, its kin and percentiles: read off its inputs, which are stored in order */
	CALL_REPEATS /* computed again from the group's rows, by the inner plan */
} CallMode;

typedef struct GroupCall
{
	CallMode mode;
	Aggref *call;
	StatePlan plan; /* for CALL_KEEPS_STATE */
	int result;		/* columns; the last two are 0 where they are not needed */
	int state;
	int inputs;
	bool has_older_state; /* see compat/interval_sum.h */

	/* For CALL_SORTS */
	Shape shape;
	double fraction;
	bool interpolates;
	Var *
		value; /* of weir.first and weir.last: what the first row gives; NULL for its sort column */
} GroupCall;

/* The inner plan reads "repeated", with each group's place among those touched as "number". */
typedef struct GroupPlan
{
	FlowPlan flow;
	List *calls;
	Bitmapset *repeated;
	bool only_adds; /* its input does */
	bool is_final;	/* a group is given only once, when it settles */
} GroupPlan;

/* One end of the range of times in which a row of the other side can match: "time" plus "offset" */
typedef struct Band
{
	Var *time; /* NULL for no bound */
	int64 offset;
} Band;

/*
 * Joins on the shapes' keys.  See plan_symmetric_join.c, op_symmetric_join.c, op_asof.c and
 * op_threshold_join.c.  An anti join with a "number" is a mark join: it gives every left row, and
 * in that column whether it has a partner.
 */
typedef struct SymmetricJoinPlan
{
	FlowPlan flow;
	JoinType join_type;
	List *quals;
	Bitmapset *null_safe_keys; /* the places of those whose nulls match each other */
	Band bands[2][2];		   /* by the side that changed, then by BEFORE or AFTER */
	bool is_strict; /* of an as-of or a threshold join: the first sort columns may not be equal */
	bool derives_left; /* the left store is not logged, but made again by the join below */
} SymmetricJoinPlan;

/* Joins a table by equal keys.  See plan_statement_join.c and op_statement_join.c. */
typedef struct StatementJoinPlan
{
	FlowPlan flow;
	JoinType join_type;
	List *keys;	 /* the stream's values */
	List *quals; /* the other conditions */
	Oid relid;
	bool inherits;
	List *key_attributes;
	List *operators; /* for each key, and the collation that it uses */
	List *collations;
	List *attributes; /* that are read */
	List *columns;	  /* which they become */
} StatementJoinPlan;

/* Its input is the union of both sides. */
typedef struct SetOperationPlan
{
	FlowPlan flow;
	bool is_except; /* else INTERSECT */
	Var *side;		/* LEFT or RIGHT, in each row */
} SetOperationPlan;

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
	int64 limit;		 /* the last number that is kept */
	bool gives_the_rest; /* all rows but those, for an OFFSET without a LIMIT */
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
	bool keeps_ended; /* a final one, for one more gap: see op_late_sessions.c */
} SessionPlan;

/*
 * A leaf that gives the rows which a With "reads" of its second input, or a recursion's own.  A
 * Once has this struct too: see op_with.c.
 */
typedef struct WithReaderPlan
{
	FlowPlan flow;
	const Physical *owner;
} WithReaderPlan;

/* Its inputs are the base and the recursive term.  "physical.columns" end with the depth. */
typedef struct RecursionPlan
{
	FlowPlan flow;
	const char *query_name;
	bool is_all;	  /* UNION ALL */
	List *derived[2]; /* each input's Vars for those columns; the base has no depth */
	List *in_rounds;  /* the nodes that run repeatedly, and whose stores need rounds */
	Shape agenda;
	Shape derivations;
} RecursionPlan;

/* One row, with a column for each of the values, which move with the clock or a watermark */
typedef struct SingletonPlan
{
	FlowPlan flow;
	List *values;
	bool follows_clock;
} SingletonPlan;

/*
 * Rows are due when "bound", or without one the horizon, settles them.  With a "number" it gives
 * every row, and in that column whether the row would pass.
 */
typedef struct TemporalFilterPlan
{
	FlowPlan flow;
	Expr *bound;
	bool expires; /* rows pass at once and go when due; else they come when due */
	bool follows_clock;
	bool input_is_consolidated; /* no row of it comes and goes within a step */
	int64 setback;				/* how far the bound can fall behind a value that it has had */
} TemporalFilterPlan;

#define UNBOUNDED_SETBACK PG_INT64_MAX

PHYSICAL_CAST(as_flow, FlowPlan, plan->kind >= FIRST_FLOW_KIND);
PHYSICAL_CAST(as_source, SourcePlan, plan->kind == PHYSICAL_SOURCE);
PHYSICAL_CAST(as_outer_rows, OuterRowsPlan, plan->kind == PHYSICAL_OUTER_ROWS);
PHYSICAL_CAST(as_hop, HopPlan, plan->kind == PHYSICAL_HOP);
PHYSICAL_CAST(as_late_sessions, LateSessionsPlan, plan->kind == PHYSICAL_LATE_SESSIONS);
PHYSICAL_CAST(as_statement_join, StatementJoinPlan, plan->kind == PHYSICAL_STATEMENT_JOIN);
PHYSICAL_CAST(as_distinct, DistinctPlan, plan->kind == PHYSICAL_DISTINCT);
PHYSICAL_CAST(as_group, GroupPlan, plan->kind == PHYSICAL_GROUP);
PHYSICAL_CAST(as_symmetric_join, SymmetricJoinPlan,
			  plan->kind == PHYSICAL_SYMMETRIC_JOIN || plan->kind == PHYSICAL_ASOF_JOIN ||
				  plan->kind == PHYSICAL_THRESHOLD_JOIN);
PHYSICAL_CAST(as_top, TopPlan, plan->kind == PHYSICAL_TOP);
PHYSICAL_CAST(as_frame, FramePlan, plan->kind == PHYSICAL_FRAME);
PHYSICAL_CAST(as_running, RunningPlan, plan->kind == PHYSICAL_RUNNING);
PHYSICAL_CAST(as_session, SessionPlan, plan->kind == PHYSICAL_SESSION);
PHYSICAL_CAST(as_set_operation, SetOperationPlan, plan->kind == PHYSICAL_SET_OPERATION);
PHYSICAL_CAST(as_with_reader, WithReaderPlan,
			  plan->kind == PHYSICAL_WITH_READER || plan->kind == PHYSICAL_ONCE);
PHYSICAL_CAST(as_recursion, RecursionPlan, plan->kind == PHYSICAL_RECURSION);
PHYSICAL_CAST(as_singleton, SingletonPlan, plan->kind == PHYSICAL_SINGLETON);
PHYSICAL_CAST(as_temporal_filter, TemporalFilterPlan, plan->kind == PHYSICAL_TEMPORAL_FILTER);

/* Has the node a store of its own? */
static inline bool
keeps_rows(const Physical *plan)
{
	return plan->kind >= FIRST_STATEFUL_KIND;
}

/* stateful.c.  Like physical_exprs(), for any node of a continuous query. */
extern Node *flow_exprs(const Physical *plan);

extern Op *replay_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *source_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *tee_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *outer_rows_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *hop_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *late_sessions_create(Executable *executable, const Physical *plan,
								const Bitmapset *needed);
extern Op *consolidate_create(Executable *executable, const Physical *plan,
							  const Bitmapset *needed);
extern Op *distinct_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *group_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *symmetric_join_create(Executable *executable, const Physical *plan,
								 const Bitmapset *needed);
extern Op *asof_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *threshold_join_create(Executable *executable, const Physical *plan,
								 const Bitmapset *needed);
extern Op *top_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *frame_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *running_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *session_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *setop_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *singleton_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *with_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *with_reader_create(Executable *executable, const Physical *plan,
							  const Bitmapset *needed);
extern Op *once_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *recursion_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *fetch_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *memo_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *last_seen_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *mirror_create(Executable *executable, const Physical *plan, const Bitmapset *needed);
extern Op *temporal_filter_create(Executable *executable, const Physical *plan,
								  const Bitmapset *needed);
extern Op *gather_create(Executable *executable, const Physical *plan, const Bitmapset *needed);

/* The attribute of its stream that a source shows as that column, or 0 */
extern bool source_reads(const Physical *source, int input);
extern int source_attribute(const Physical *source, int id);

/*
 * Has a followed table's source, which has been read to its end, give the table's rows as of the
 * step's cut: at least those with these keys.  Rows that came later are given and taken back.
 */
struct TableKeys;
extern void source_seek_keys(Op *op, const struct TableKeys *keys);

/* op_consolidate.c.  False if it reads a WITH query, and so may be run again and again in a step.
 */
extern bool plan_runs_once(const Physical *plan);

/* Is it a source, or a split of one, that has come to a table's own rows?  They are its last. */
extern bool source_is_in_table(const Op *op);

/* Does the operator consolidate, with rows that go as its next batch?  It reads all its input. */
extern bool consolidate_has_removals(Op *self);

#endif
