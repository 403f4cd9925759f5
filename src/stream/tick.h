/*
 * tick.h
 *	  A stream's part in a tick, which gives offsets to all that has been
 *	  committed to it, moves its watermark, and expires rows.
 */
#ifndef WEIR_TICK_H
#define WEIR_TICK_H

#include "storage/lock.h"

#include "stream/format/batch.h"
#include "stream/format/marks.h"

#define MOST_WRITERS_AWAITED 16

/* What all the streams of a tick have in common.  See format/marks.h. */
typedef struct TickMoment
{
	Snapshot snapshot; /* taken once they were all locked */
	int64 number;
	int64 previous; /* the number of the database's last tick, or LAST_MOMENT if that is unknown */
} TickMoment;

/* What the sealer remembers of a stream between ticks.  It may start at zero. */
typedef struct TickMemory
{
	/* No record that arrived before "arrival" can commit once "xid" is the oldest running. */
	uint64 arrival;
	FullTransactionId xid;

	/* Nor once these have ended, which are noted if some old transaction keeps "xid" waiting */
	int ticks_waited;
	int nwriters;
	VirtualTransactionId writers[MOST_WRITERS_AWAITED];
	bool writers_have_ended;

	int64 last_moment; /* at which the inbox was looked at */

	/* The number of the oldest segment, as last seen when the stream began at "oldest_offset" */
	int64 oldest_offset;
	int64 oldest_segment;

	TimestampTz watermark; /* after the last tick; its owner may have moved it back since */

	/* Since the last clean-up */
	int64 dead_records;
	int64 dead_pages;

	/* Results of the last tick */
	int64 batches;	 /* taken from the inbox */
	bool has_moved;	 /* the stream's marks, or its watermark */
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
	const TickMoment *moment;
	bool is_derived; /* a query writes the stream */
	int64 arrivals;	 /* records taken, of any kind */

	/* For marking.c */
	List *receipts; /* of Record */
	int receipts_taken;
	int64 before_rows; /* a moment with none of the rows that it has sealed */
} Tick;

/* The caller holds STREAM_LOCK_TICK. */
extern void stream_tick(Relation rel, const TickMoment *moment, bool is_derived,
						TickMemory *memory);

extern void tick_due_at(Tick *tick, TimestampTz time);

/* Deletes an inbox or segment record, and accounts for its pages unless they pass to another */
extern void tick_delete(Tick *tick, const Record *record, bool keeps_pages);

/* segments.c.  Turns the inbox into segments. */
extern void tick_seal(Tick *tick);

/*
 * marking.c.  The first three go before, during and after the sealing.  "offset" is the one that
 * the inbox record's first row gets, and "before" is the state as the tick found it.
 */
extern void tick_begin_marks(Tick *tick);
extern void tick_mark_batch(Tick *tick, const Record *record, int64 offset);
extern void tick_end_marks(Tick *tick, const StreamState *before);
extern void tick_clear_marks(Tick *tick, const StreamState *before);

/* retention.c */
extern void tick_expire(Tick *tick);

#endif
