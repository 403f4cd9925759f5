/*
 * progress.h
 *	  How far in event time a query has come, as another session finds it, and as its result tells.
 */
#ifndef WEIR_PROGRESS_H
#define WEIR_PROGRESS_H

#include "catalog/query.h"
#include "datatype/timestamp.h"
#include "utils/relcache.h"

/* As of its last step.  The caller keeps it from another. */
extern TimestampTz query_horizon(const ContinuousQuery *query);

/* The same for its watermark, but no later than where its next step will leave that */
extern TimestampTz query_watermark(const ContinuousQuery *query);

/* Can that input's watermark hold back the query's? */
extern bool input_may_be_timed(const ContinuousQuery *query, int input);

/* Moves the watermark of a stream that the query writes, either way */
extern void watermark_pass_on(Relation stream, TimestampTz old, TimestampTz new);

/* Gives a result stream the watermark that follows from its query's */
extern void result_pass_watermark_on(Relation result, const List *clocks, TimestampTz old,
									 TimestampTz new);

#endif
