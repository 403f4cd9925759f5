/*
 * consumer.h
 *	  The positions of a stream's consumers.
 *
 * A position is the offset of the next row to read, as stream/state.h counts
 * them.  It is 0 until one is stored, and lost while before the first offset.
 */
#ifndef WEIR_CONSUMER_H
#define WEIR_CONSUMER_H

#include "stream/directory.h"

/* Raises an error if a consumer or a query has a name of the same hash, and so the same record */
extern void consumer_require_unused(Oid stream, const char *name);

extern int64 consumer_position(const Directory *directory, Snapshot snapshot, const char *name);

/* Waits for any transaction that is moving the position.  The two below need this. */
extern void consumer_lock(Relation stream, const char *name);
extern void consumer_move(const Directory *directory, const char *name, int64 position);
extern void consumer_forget(const Directory *directory, const char *name);

#endif
