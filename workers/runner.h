/*
 * runner.h
 *	  What a runner knows of each of its database's continuous queries.
 */
#ifndef WEIR_RUNNER_H
#define WEIR_RUNNER_H

#include "continuous/running/step.h"
#include "shmem/queries.h"
#include "workers/worker.h"

#define BLOCKED_RETRY_MS 50

typedef struct RunQuery
{
	Running running; /* first, so that a Running can be cast to a RunQuery */
	QueryStatus status;

	/* From the catalog */
	uint64 generation;
	Oid owner;
	uint64 mask; /* of the streams that it may be woken by */
	Oid payer;
	int64 latency;
	uint64 epoch;
	bool is_held;	 /* paused, or not restored yet */
	bool is_waiting; /* for the rest of its restore */
	bool skips_errors;

	bool is_elsewhere; /* another runner has it */
	bool is_wanted;
	bool is_heavy; /* its last step with rows was too long to share a transaction */
	TimestampTz last_start;
	TimestampTz apart_until; /* it has failed, and shares no transaction before this */
	TimestampTz aside_until; /* a side runner keeps it for so long */
	int timeouts;			 /* that its next step may take, if it cannot be shortened; or 0 */
	int give_ways;			 /* in a row */
	TimestampTz blocked_since;
	TimestampTz screens_until; /* it has had bad rows, and looks out for more */

	/*
	 * Serial numbers of passes.  The query has read all that was sealed before pass "caught_up",
	 * and is working through what was sealed before pass "chasing".
	 */
	uint64 caught_up;
	uint64 chasing;
	uint64 stepped_in;

	TimestampTz rate_since;
	int64 rate_rows;
} RunQuery;

static inline bool
query_is_stopped(const RunQuery *query)
{
	return query->is_held || (query->status.failure.state == BUILD_INVALID &&
							  query->status.failed_epoch == query->epoch);
}

static inline bool
query_is_ours_to_step(const RunQuery *query)
{
	return !query->is_elsewhere && !query_is_stopped(query);
}

/* runner_queries.c.  Brings the list up to date with the catalogs. */
extern void list_queries(List **queries);
extern void follow_catalog(RunQuery *query, const ContinuousQuery *known);

/* When the next step of the query and its followers may begin, or 0 if nothing calls for one */
extern TimestampTz next_group_step(const RunQuery *query, bool is_awaited);

/* runner_steps.c.  It may reorder the list. */
extern void step_due_queries(List *queries, const Assignment *pass);

/* runner_watch.c */
typedef struct Watched
{
	bool is_heavy;
	bool is_cancelled;
	bool gave_way;	   /* to a command that waited for one of its locks */
	RunQuery *laggard; /* whose own work held up a shared step, or NULL */
	int laggard_looks;
} Watched;

/* Runs query_step(), and fills in the outcome even if that fails */
extern void step_watched(const List *queries, RunQuery *query, const ContinuousQuery *known,
						 Watched *outcome);

/* runner_claims.c.  Before a step: returns false if these queries have gone to another runner. */
extern bool claims_add(const List *group);

/* After the transaction.  A side runner keeps only the one query, with its followers. */
extern void claims_end(const List *queries, const RunQuery *kept);

/* Sets "is_elsewhere" */
extern void claims_follow(const List *queries);

/* runner_outcome.c.  "now" is when the step began. */
extern void note_success(RunQuery *query, uint64 serial, TimestampTz now);
extern void note_error(RunQuery *query, const ErrorData *error);
extern void note_heavy_step(RunQuery *query, TimestampTz start, TimestampTz end);

/* Has the next step take fewer rows.  Returns false if the last could not be shorter. */
extern bool shorten_steps(Running *running);

/* For turn_start() */
extern void pause_for_overrun(void *query);

/* runner_memory.c.  Before a step, and after its transaction. */
extern void allot_memory(RunQuery *query, const List *queries);
extern void keep_within_quota(Oid payer, const List *queries);

/* runner_groups.c.  Before a pass's steps: lets the queries share what they can. */
extern void form_groups(const List *queries);

/* Locks the anchors of the query's followers, and unloads those whose anchors it cannot */
extern void lock_followers(RunQuery *leader);

/* After an error in a step that several shared, each tries it alone. */
extern void dissolve_group(RunQuery *leader, const List *followers, const ErrorData *error);

/* Keeps a slow query from sharing subplans for a while */
extern void part_from_group(RunQuery *query);

/* runner_restores.c.  Returns when to call it again, or 0. */
extern TimestampTz start_restored_queries(const List *queries, bool is_awaited);

#endif
