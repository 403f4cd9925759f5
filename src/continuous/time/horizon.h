/*
 * horizon.h
 *	  Moves a query's watermark and its horizon, and tells of the rows that come behind them.
 */
#ifndef WEIR_HORIZON_H
#define WEIR_HORIZON_H

#include "continuous/running/running.h"

/* For the step that has begun.  No unread row, except a late one, is before "reached". */
extern void horizon_move(Running *running, const ContinuousQuery *query, TimestampTz reached);

/* Logs "unlogged_late_rows", unless that was done lately */
extern void log_late_rows(Running *running, const ContinuousQuery *query);

/*
 * A row may be missing from hopping windows that closed by this time without being rejected: the
 * query skips late rows, or the result no longer shows those windows.
 */
extern TimestampTz horizon_excused(const Running *running, const ContinuousQuery *query);

#endif
