/*
 * plan.h
 *	  A continuous query's plan: operators over signed rows.
 *
 * The stores that are logged depend on the definition and its label, never on present
 * statistics or on choices.  So any plan of a query can load what another has logged.
 */
#ifndef WEIR_CONTINUOUS_PLAN_H
#define WEIR_CONTINUOUS_PLAN_H

#include "catalog/query.h"
#include "flow/nodes.h"
#include "plan/lowering/choices.h"

typedef struct InputPlan
{
	Oid relid;
	Oid parent; /* the partitioned stream that it is read as a part of, or InvalidOid */
	bool
		is_table; /* its rows can go: another query's result, read through a queue of its changes */
	bool is_followed;	 /* or an ordinary table, read through its change log */
	bool is_timed;		 /* its watermark holds back the query's */
	bool has_event_time; /* that its guards go by, and not the clocks of a result */
	bool is_punctual;	 /* going by its clocks would leave out none of its rows */
	bool keeps_rows;	 /* the horizon waits until its rows have expired: see time/horizon.c */
	AttrNumber judged_column; /* its event time, if an operator judges its late rows; else 0 */
	List *guards;			  /* a row is late if any of them says so */
} InputPlan;

/* A row is late if the time that this gives it, plus the lag, is not after the horizon. */
typedef struct Guard
{
	InputPlan *input;
	AttrNumber column; /* of the stream or the queue */
	Expr *value;	   /* in which a CaseTestExpr stands for that column */
	bool is_range;
	const TimeScale *scale;
	const WindowSpec
		*spec;	  /* if set, the time is the end of the first window that holds the value */
	HopPlan *hop; /* or of the last, since this leaves the row out of those that are closed */
	int64 lag;
	bool is_in_plan;   /* an operator applies it, and not the input */
	bool is_strictest; /* it rejects every row that another guard of the column would */
} Guard;

typedef struct QueryPlan
{
	Program *program; /* its outputs are the result's columns, then the sign */
	List *inputs;	  /* of InputPlan */
	int sign;
	bool only_adds;
	bool can_start_afresh; /* from its tables alone: see running/fill.h */
	bool has_windows;
	bool forgets_keys;
	bool changes_in_every_step;		 /* rows are joined to a time that is not rounded */
	bool fetches_rows;				 /* of a table, by its index */
	bool slides_by_watermark;		 /* the bound of a sliding window reads one */
	bool serializes_states;			 /* of an extension's aggregate: see QueryOptions */
	bool depends_on_processing_time; /* it reads tables or the clock as each row comes */
	List *clocks;					 /* of ResultClock */
	const char *settling;			 /* for weir.explain: how long rows with a clock are kept */
	List *decisions;				 /* for QueryOptions */
	bool can_split;
	bool splits_state; /* assistants keep rows, so every step needs them */
	List *heavy;	   /* partitions, each followed by its percentage of the rows */
	int64 step_rows;   /* that a step takes of a backlog, for each worker */
} QueryPlan;

/* time/source_clocks.c.  For QueryOptions.followed; NIL if the stream's event time is used. */
extern List *followed_clocks(Relation rel, int input);

/* time/guards.c.  Does a store keep rows of the inputs, and not only results, until they settle? */
extern bool plan_settles_input_rows(const Physical *node);

/* Are the same rows late for both? */
extern bool inputs_reject_alike(const InputPlan *a, const InputPlan *b);

/* query_executable.c.  The operators of one of its shares, with their stores empty */
extern Executable *query_executable(const QueryPlan *plan, int share, int nshares);

/* Each line ends in a newline. */
extern char *query_plan_describe(const QueryPlan *plan);

/* The node that each of those lines is about */
extern List *query_plan_lines(const QueryPlan *plan);

#endif
