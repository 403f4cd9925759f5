/*
 * query_state.h
 *	  Keeps the stores of a continuous query in a stream of its own.
 *
 * Each step adds runs with the rows that it changed, in the transaction that writes
 * its output and moves its positions.  So the state is always that of the positions,
 * and no input is ever read twice.  Loading a query reads only the list of its runs.
 */
#ifndef WEIR_QUERY_STATE_H
#define WEIR_QUERY_STATE_H

#include "flow/flow.h"

typedef struct QueryState
{
	bool has_begun; /* a step has been saved */
	TimestampTz watermark;
	TimestampTz horizon;
	int64 result_file; /* see StoresHead; a step may change it */

	Executable *executable;
	Oid relid;
	Oid file; /* of its directory.  A command that replaces that leaves what we know of it stale. */
	StoresHead head;		  /* as it was last written */
	TransactionId rebuilt_in; /* if its runs were made from a log; assistants cannot see them yet */

	Directory directory; /* from state_open() to state_close() */
	int64 entries;		 /* that this step has written */
	bool is_merging;	 /* so it needs steps even without input */
} QueryState;

/* Finds the runs, or makes them from the stream's rows.  An assistant can only find them. */
extern void state_load(QueryState *state, Executable *executable, Relation rel,
					   const char *consumer);

/* The caller has the stream locked.  The mode is that of directory_open(). */
extern void state_open(QueryState *state, LOCKMODE mode);
extern void state_close(QueryState *state);

/* Deletes all that has been saved.  The operators must then be made again. */
extern void state_discard(QueryState *state);

/* Ends the step of every store, and writes what it changed, also in the assistants */
extern void state_save(QueryState *state);

/* In the runner, after that.  "is_idle" says that no rows are waiting for the next step. */
extern void state_merge(QueryState *state, bool is_idle);

static inline bool
state_is_open(const QueryState *state)
{
	return state->executable->flow->space.runs.directory != NULL;
}

#endif
