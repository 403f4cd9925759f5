/*
 * sweep.h
 *	  Gives back the room of what no snapshot can see any more.
 */
#ifndef WEIR_SWEEP_H
#define WEIR_SWEEP_H

#include "storage/buf.h"
#include "utils/relcache.h"

/*
 * Frees the pages that no record names.  Returns how many are kept only for old snapshots, or -1 if
 * the stream's ticks are held up and "wait" is false.
 */
extern int64 sweep_pages(Relation rel, bool wait, BufferAccessStrategy strategy);

/* Cuts free pages off the end of the file, unless anyone else is using the stream */
extern void sweep_shorten_file(Relation rel, BufferAccessStrategy strategy);

/* Autovacuum comes too seldom for an inbox.  Does nothing if it is at work there now. */
extern void sweep_directory(Relation rel);

#endif
