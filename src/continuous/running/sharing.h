/*
 * sharing.h
 *	  Queries that have a subplan in common step together, and one runs it for
 *	  all.
 *
 * A follower empties its caches of that subplan's stores, and is given the leader's
 * rows.  It copies the leader's new runs to its own state, and keeps its own
 * positions.  So sharing is only in memory: a query that is unloaded goes on by
 * itself.  Two queries begin to share only at the same positions, with equal stores.
 */
#ifndef WEIR_SHARING_H
#define WEIR_SHARING_H

#include "continuous/running/running.h"

/* sharing_match.c.  Of loaded Runnings.  Returns true if some that could share cannot yet. */
extern bool sharing_match_queries(const List *queries);

/* sharing.c */
extern void sharing_follow(Running *follower, const Subplan *own, Running *leader,
						   const Subplan *subplan);

/* Before unloading.  It unloads the followers. */
extern void sharing_leave(Running *running);

/* Around the steps of a leader and then its followers, in one transaction */
extern void sharing_begin_step(Running *leader);
extern void sharing_end_step(Running *leader);

/* Is a leader computing a subplan for its followers too?  This is for signal handlers. */
extern bool sharing_runs_subplan(void);

#endif
