/*
 * plan.h
 *	  Plans a continuous query: from the logical algebra to operators over
 *	  signed rows.  What cannot be maintained is refused, with its name.
 *
 * A plan depends on the definition alone, never on statistics, since its stores
 * must fit the state that an earlier run has logged.
 */
#ifndef WEIR_CONTINUOUS_PLAN_H
#define WEIR_CONTINUOUS_PLAN_H

#include "catalog/query.h"
#include "flow/flow.h"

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
	List *clocks; /* of ResultClock */
	bool can_split;
	bool splits_state; /* assistants keep rows, so every step needs them */
} QueryPlan;

/* In the current memory context */
extern QueryPlan *plan_continuous(Query *query, const QueryOptions *options, bool result_is_stream);

/* Has the node a store of its own? */
extern bool keeps_rows(const Physical *node);

/* Its operators, with their stores empty */
extern Executable *query_executable(const QueryPlan *plan);

/* Each line ends in a newline. */
extern char *query_plan_describe(const QueryPlan *plan);

#endif
