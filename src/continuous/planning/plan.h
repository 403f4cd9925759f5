/*
 * plan.h
 *	  A continuous query's plan: operators over signed rows.
 *
 * The stores that are logged depend on the definition alone, never on statistics
 * or on choices.  So any plan of a query can load what any other has logged.
 */
#ifndef WEIR_CONTINUOUS_PLAN_H
#define WEIR_CONTINUOUS_PLAN_H

#include "catalog/query.h"
#include "flow/nodes.h"
#include "plan/lowering/choices.h"

typedef struct InputPlan
{
	Oid relid;
	bool is_table; /* another query's result, read through a queue of its changes */
	bool is_timed; /* its watermark holds back the query's */

	/* A row is late if one of these has closed a window of its.  NULL stands for its own time. */
	List *guards; /* of WindowSpec */
} InputPlan;

typedef struct QueryPlan
{
	Program *program; /* its outputs are the result's columns, then the sign */
	List *inputs;	  /* of InputPlan */
	int sign;
	bool only_adds;
	bool has_windows;
	bool serializes_states;			 /* of an extension's aggregate: see QueryOptions */
	bool depends_on_processing_time; /* it reads tables or the clock as each row comes */
	List *clocks;					 /* of ResultClock */
	bool can_split;
	bool splits_state; /* assistants keep rows, so every step needs them */
	List *heavy;	   /* partitions, each followed by its percentage of the rows */
	int64 step_rows;   /* that a step takes of a backlog, for each worker */
} QueryPlan;

/* plan_clock.c.  Are the same rows late for both? */
extern bool inputs_reject_alike(const InputPlan *a, const InputPlan *b);

/* query_executable.c.  The operators of one of its shares, with their stores empty */
extern Executable *query_executable(const QueryPlan *plan, int share, int nshares);

/* Each line ends in a newline. */
extern char *query_plan_describe(const QueryPlan *plan);

/* The node that each of those lines is about */
extern List *query_plan_lines(const QueryPlan *plan);

#endif
