/*
 * fill.h
 *	  Steps that read a followed table itself, and not only its change log.
 *
 * Under any snapshot, a table holds exactly what its log has told up to its last visible row,
 *sealed or not.  So the table as of a cut is its rows less the changes after the cut, and a fill
 *needs no lock against writers and waits for none.  The cut must lie after the row with which the
 *query was placed in the log, after the last reset, and within what the log still has.  Until a
 *tick has made such a cut, the query waits.
 *
 * A query that reads only tables, and whose result is a table, then starts afresh: it drops its
 * state, fills from all its tables, and writes the difference to its result (sink.h).  Any other
 * keeps a mirror of each table (flow/operators/op_mirror.c), and fills only from the one concerned.
 */
#ifndef WEIR_FILL_H
#define WEIR_FILL_H

#include "continuous/running/running.h"

/* Before the inputs begin: has all tables fill, since other policies now apply to them. */
extern void fills_follow_policies(const Running *running, const ContinuousQuery *query);

/*
 * After input_begin() of all inputs: finds those that need a fill, and what their cut must reach.
 * Returns false if no cut can reach that yet.
 */
extern bool fills_find(Running *running);

/*
 * Resets can come faster than ticks, as when each commit goes past the access method.  Once a fill
 * has waited long for that reason, the first locks the logs against writers and returns true.  The
 * caller then begins its inputs until a tick has come, for a short time, and calls the second.
 */
extern bool fills_hold_writers(Running *running, const ContinuousQuery *query);
extern void fills_release_writers(const ContinuousQuery *query);

/* Then: should the query drop its state?  It may also be that computing again is just cheaper. */
extern bool fills_start_afresh(const Running *running);

/* Drops the state, and has all inputs fill.  The query must then be loaded again. */
extern void fills_forget_state(Running *running, const ContinuousQuery *query);

/* Once there is a cut: locks the tables.  Returns about how many rows they have. */
extern int64 fills_begin(Running *running);

/* After the step, puts the true number in "rows_in" */
extern void fills_count_rows(Running *running);

#endif
