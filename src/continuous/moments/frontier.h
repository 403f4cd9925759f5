/*
 * frontier.h
 *	  Up to which moment a stream's marks tell everything.
 *
 * That moment is its frontier.  Rows in the inbox hold it back, and so does all
 * that the query which writes the stream has yet to read.  It is worked out from
 * what one snapshot sees, so an idle query need not say that it is idle, and
 * nothing is lost in a crash.
 */
#ifndef WEIR_FRONTIER_H
#define WEIR_FRONTIER_H

#include "catalog/query.h"
#include "stream/format/marks.h"

/* Set the snapshot, which must be registered, and leave the rest zero. */
typedef struct Frontiers
{
	Snapshot snapshot;
	List *known; /* of the queries seen so far */
} Frontiers;

/* "input" is the stream itself, or the table whose queue it is. */
extern int64 stream_frontier(Frontiers *frontiers, const Directory *directory,
							 const StreamState *state, Oid input);

/* The query has read all of this moment.  It is 0 while a lock is in the way. */
extern int64 query_frontier(Frontiers *frontiers, const ContinuousQuery *query);

/* The moment of its last step, or 0 if it has taken none since it was made or restored */
extern int64 query_moment(const ContinuousQuery *query);

/* Is a part of a restore's rows still in the inbox? */
extern bool stream_awaits_restored_rows(const Directory *directory, Snapshot snapshot,
										const StreamState *state);

#endif
