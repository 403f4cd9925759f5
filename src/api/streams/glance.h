/*
 * glance.h
 *	  How a view reads streams: without queueing behind another session's lock.
 */
#ifndef WEIR_GLANCE_H
#define WEIR_GLANCE_H

#include "stream/reader.h"

/* How long one reading of a view may wait in all: enough for VACUUM's lock, or a short command's */
#define GLANCE_PATIENCE_MS 200

/* The OIDs of those that the role may read, or of all with pg_read_all_stats */
extern List *visible_streams(void);

/* May a view show the current role values of the stream's rows? */
extern bool may_see_values(Oid stream);

/* Under the active snapshot.  Returns NULL if the stream is gone, or outlasts the patience. */
extern StreamReader *glance_begin(Oid relid, int *patience_ms);

/* Lets the stream go.  Takes NULL too. */
extern void glance_end(StreamReader *reader);

#endif
