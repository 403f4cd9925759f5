/*
 * stream_am.h
 *	  The "weir_stream" table access method.
 */
#ifndef WEIR_STREAM_AM_H
#define WEIR_STREAM_AM_H

#include "access/tableam.h"

#define STREAM_METHOD "weir_stream"

extern const TableAmRoutine *stream_routine(void);

/* A partitioned table that names the method is none. */
extern bool relation_is_stream(Oid relid);
extern bool is_stream(Relation rel);

/* The OIDs of this database's streams, ascending */
extern List *stream_relations(void);

/* Returns NULL if it has been dropped or detached. */
extern Relation stream_try_open(Oid relid, LOCKMODE mode);

/* stream_access.c fills in the callbacks that read. */
extern void stream_set_scan_callbacks(TableAmRoutine *routine);

#endif
