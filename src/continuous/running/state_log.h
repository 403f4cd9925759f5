/*
 * state_log.h
 *	  Keeps the stores of a continuous query in a stream of its own.
 *
 * Each step appends the rows that it changed, in the transaction that writes
 * its output and moves its positions.  So the state is always that of the
 * positions, no input is ever read twice, and pg_dump carries it as ordinary
 * values.  When the log is twice the state, all the state is appended and the
 * query's position in the log moves there, which lets the rest expire.
 */
#ifndef WEIR_STATE_LOG_H
#define WEIR_STATE_LOG_H

#include "flow/flow.h"

typedef struct StateLog
{
	bool has_begun; /* a step has been committed */
	TimestampTz watermark;
	TimestampTz horizon;
	int64 length;

	/*
	 * While queries that share all their stores step together, the first one's log blocks are
	 * copied for the others.
	 */
	bool keeps_blocks;
	List *blocks;
	const struct StateLog *original;
} StateLog;

/* The OIDs of its columns' types: a store's number, a count, an extra, then all stores' columns */
extern List *state_log_types(const Executable *executable);

/* Only the rows of the executable's share */
extern void state_log_load(StateLog *log, Executable *executable, Relation rel,
						   const char *consumer);

/* Ends the step of every store and appends what it changed, or with "whole" appends all they hold
 */
extern void state_log_append(StateLog *log, const Executable *executable, Relation rel, bool whole);

/* If the log is long for so much state, leaves it behind; the caller must then append the whole. */
extern bool state_log_start_over(StateLog *log, Relation rel, const char *consumer,
								 int64 stored_rows);

extern int64 flow_stored_rows(const Flow *flow);

/* Reads only those, without the operators */
extern TimestampTz state_log_watermark(Relation rel, TimestampTz *horizon);

#endif
