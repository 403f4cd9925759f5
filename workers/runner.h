/*
 * runner.h
 *	  What a runner knows of each of its database's continuous queries.
 */
#ifndef WEIR_RUNNER_H
#define WEIR_RUNNER_H

#include "continuous/running/step.h"
#include "shmem/queries.h"

typedef struct RunQuery
{
	Running running; /* first, so that a Running can be cast to a RunQuery */
	QueryStatus status;

	/* From the catalog */
	uint64 mask; /* of the streams that it may be woken by */
	Oid payer;
	int64 latency;
	uint64 epoch;
	bool is_held;	 /* paused, or not restored yet */
	bool is_waiting; /* for the rest of its restore */
	bool skips_errors;

	bool is_wanted;
	bool has_grown; /* in memory, by its last step */
	TimestampTz last_start;
	TimestampTz alone_until; /* it shares nothing before this */
	TimestampTz blocked_since;
	TimestampTz screens_until; /* it has had bad rows, and looks out for more */

	/*
	 * Serial numbers of passes.  The query has read all that was sealed before pass "caught_up",
	 * and is working through what was sealed before pass "chasing".
	 */
	uint64 caught_up;
	uint64 chasing;

	TimestampTz rate_since;
	int64 rate_rows;
} RunQuery;

static inline bool
query_is_stopped(const RunQuery *query)
{
	return query->is_held || (query->status.failure.state == BUILD_INVALID &&
							  query->status.failed_epoch == query->epoch);
}

/* runner_outcome.c.  "now" is when the step began. */
extern void note_success(RunQuery *query, uint64 serial, TimestampTz now);
extern void note_error(RunQuery *query, const ErrorData *error);

/* Has the next step take fewer rows.  Returns false if the last took only one. */
extern bool shorten_steps(Running *running);

/* For turn_start() */
extern void pause_for_overrun(void *query);

/* Pauses the query if its growth has taken its owner past weir.max_state_per_role */
extern void keep_within_quota(RunQuery *query, const List *queries);

/* runner_groups.c.  Before a pass's steps: lets the queries share what they can. */
extern void form_groups(const List *queries);

/* Locks the anchors of the query's followers, and unloads those whose anchors it cannot */
extern void lock_followers(RunQuery *leader);

/* After an error in a step that several shared, each tries it alone. */
extern void dissolve_group(RunQuery *leader, const List *followers, const ErrorData *error);

/* runner_restores.c.  Returns when to call it again, or 0. */
extern TimestampTz start_restored_queries(const List *queries, bool is_awaited);

#endif
