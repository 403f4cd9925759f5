/*
 * step.h
 *	  Runs a continuous query, a step at a time.
 *
 * A step is within one transaction: it reads rows past the query's positions, writes
 * the result and the state, and moves the positions.  If it fails, the
 * operators are thrown away, and the next step makes them again.
 *
 * Behind a backlog the query is split into shares.  The runner has the first,
 * and writes for all.  The state does not depend on their number, so a step that
 * fails in any share is simply done again by the runner alone.
 */
#ifndef WEIR_STEP_H
#define WEIR_STEP_H

#include "continuous/running/running.h"

/* The query whose operators are running, or NULL.  It is for signal handlers. */
extern Running *volatile running_now;

/*
 * In a transaction, in which it becomes the query's owner.  Its followers step too, but any that
 * cannot is unloaded.  The caller has the anchors of all of them locked.
 */
extern void query_step(Running *running, const ContinuousQuery *query);

/* Only loads it, unless a lock is in the way */
extern void query_prepare(Running *running, const ContinuousQuery *query);
extern void query_end_inputs(Running *running, const ContinuousQuery *query, bool has_read);

/* Takes what a step needs of the anchor, so that the query is as its catalog says while it runs */
extern bool query_try_lock(Oid anchor);

#endif
