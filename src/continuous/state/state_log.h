/*
 * state_log.h
 *	  Fills a continuous query's stores from a log of their rows.
 *
 * That is the form in which a dump has them, and in which weir 0.1.0 kept them:
 * see stream/format/log_rows.h.  Runs that another plan wrote are read as one too.
 */
#ifndef WEIR_STATE_LOG_H
#define WEIR_STATE_LOG_H

#include "flow/flow.h"

/* The OIDs of its columns' types: a store's number, a count, an extra, then all stores' columns */
extern List *state_log_types(const Executable *executable);

/* Tells each store where its rows go in the log */
extern void state_log_place_stores(const Flow *flow);

/*
 * Applies the reader's rows from an offset on, and sets the flow's times.  Returns false if the log
 * has none, because no step has been committed.
 */
extern bool state_log_replay(Flow *flow, StreamReader *reader, int64 position);

/* Reads only those, without the operators */
extern TimestampTz state_log_watermark(Relation rel, TimestampTz *horizon);

#endif
