/*
 * stream_am.h
 *	  The "weir_stream" table access method.
 */
#ifndef WEIR_STREAM_AM_H
#define WEIR_STREAM_AM_H

#include "access/tableam.h"

#include "storage/attachment.h"

extern const TableAmRoutine *stream_routine(void);
extern bool is_stream(Relation rel);

/* Returns NULL if it has been dropped or detached. */
extern Relation stream_try_open(Oid relid, LOCKMODE mode);

/* stream_access.c fills in the callbacks that read. */
extern void stream_set_scan_callbacks(TableAmRoutine *routine);

#endif
