/*
 * tick.h
 *	  A tick: one transaction of the sealer, which gives offsets to all that
 *	  has been committed to a stream, moves its watermark, and expires rows.
 */
#ifndef WEIR_TICK_H
#define WEIR_TICK_H

#include "stream/format/batch.h"
#include "stream/format/state.h"

/* What the sealer remembers of a stream between ticks.  It may start at zero. */
typedef struct TickMemory
{
	/* No record that arrived before "arrival" can commit once "xid" is the oldest running. */
	uint64 arrival;
	FullTransactionId xid;

	/* Since the last clean-up */
	int64 dead_records;
	int64 dead_pages;

	/* Results of the last tick */
	int64 batches;	 /* taken from the inbox */
	bool has_moved;	 /* the end of the stream, or its watermark */
	TimestampTz due; /* when time alone calls for the next; 0 for never */
} TickMemory;

typedef struct Tick
{
	Directory directory;
	Snapshot snapshot;
	StreamOptions options;
	StreamState state;
	TimestampTz now;
	TickMemory *memory;
} Tick;

/* Returns false, having done nothing, if another transaction holds up the stream's ticks. */
extern bool stream_tick(Relation rel, TickMemory *memory);

extern void tick_due_at(Tick *tick, TimestampTz time);

/* Deletes an inbox or segment record, and accounts for its pages unless they pass to another */
extern void tick_delete(Tick *tick, const Record *record, bool keeps_pages);

/* segments.c.  Turns the inbox into segments. */
extern void tick_seal(Tick *tick);

/* retention.c */
extern void tick_expire(Tick *tick);

#endif
