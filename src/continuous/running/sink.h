/*
 * sink.h
 *	  Writes a step's changes to the result, and to the queues of the queries
 *	  that read it.
 */
#ifndef WEIR_SINK_H
#define WEIR_SINK_H

#include "continuous/running/difference.h"

#include "catalog/columns.h"
#include "continuous/planning/plan.h"
#include "continuous/running/queue.h"
#include "continuous/state/result_rows.h"

#define DIFF_COLUMN "weir_diff"

/* What lasts from step to step */
typedef struct Sink
{
	const QueryPlan *plan;
	Executable *executable;
	ResultRows *rows;		/* NULL unless rows are taken out of a table */
	Difference *difference; /* NULL until it is needed */
	TimestampTz expired_at; /* the watermark when windows last expired */
} Sink;

/* Before the state is loaded, since it may add a store.  See result_rows_create() for the file. */
extern Sink sink_make(const QueryPlan *plan, Executable *executable, const ContinuousQuery *query,
					  int64 *result_file);

/* The types of the result's first columns */
extern List *sink_column_types(const QueryPlan *plan, bool with_diff);

/*
 * Runs the operators, whose inputs are set.  Returns how many changes they gave.  With "is_whole"
 * they give the whole result, and only its difference from what the table holds is written.
 */
extern int64 sink_step(Sink *sink, const ContinuousQuery *query, Relation result,
					   TimestampTz old_watermark, bool is_whole);

/* If the result is a stream that needs no row checked, assistants can encode its blocks too. */
extern bool sink_takes_blocks(Relation result);
extern int64 sink_write_blocks(Executable *executable, const ContinuousQuery *query,
							   Relation result);

#endif
