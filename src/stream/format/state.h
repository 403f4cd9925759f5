/*
 * state.h
 *	  Where a stream stands after its last tick.
 *
 * Offsets here count from the stream's first row in this database.  Users see
 * them with "base" added, so that a restore may bring the rows and the numbers
 * in either order.
 */
#ifndef WEIR_STATE_H
#define WEIR_STATE_H

#include "datatype/timestamp.h"

#include "catalog/stream_options.h"
#include "stream/format/directory.h"

/* The data of RECORD_STATE */
typedef struct StreamState
{
	int64 base;
	int64 first_offset; /* the stream has exactly the offsets from here to the next */
	int64 next_offset;
	int64 open_offset; /* segments from here on may yet be merged */
	int64 erased;	   /* rows in the segments */
	int64 bytes;	   /* of the segments */
	int64 ticks;
	int64 inbox_start;		  /* no record that arrived before this is left, or can yet commit */
	int64 restored_rows;	  /* this many first rows came from a dump, which does not keep ticks */
	TimestampTz newest_event; /* DT_NOBEGIN until there is one, as is the watermark */
	TimestampTz watermark;
	TimestampTz last_arrival;

	/* The rest are 0 in a record that weir 0.1.0 wrote.  See marks.h. */
	int64 marks;		   /* the number of the last */
	int64 first_mark;	   /* those before it have expired */
	int64 merged_marks;	   /* the last that has been considered for merging */
	int64 marked_offset;   /* where the last ends */
	int64 last_moment;	   /* of the tick that made it */
	int64 before_unmarked; /* a moment without the rows from "marked_offset" on, if there are any */
	int64 truncated_rows;  /* before "first_offset", but kept in segments until queries read them */
} StreamState;

/* A stream that has had no tick is empty. */
extern StreamState state_read(const Directory *directory, Snapshot snapshot);

/* The caller holds STREAM_LOCK_TICK, or an exclusive lock on the stream. */
extern void state_write(const Directory *directory, const StreamState *state);

/* A registered snapshot that sees all commits, at any isolation level and in parallel mode too */
extern Snapshot snapshot_of_now(const Directory *directory);

/*
 * Finds the latest version of a record that the caller has locked.  Raises a serialization failure
 * if the transaction's snapshot sees another, as it would then see the replacement too.
 */
extern bool find_to_replace(const Directory *directory, RecordKind kind, int64 number,
							Record *record);

/* Makes arrival_next() return more than the directory has seen */
extern void state_raise_arrival(const Directory *directory);

/* The oldest offset that a continuous query can still read */
static inline int64
stream_first_kept(const StreamState *state)
{
	return state->first_offset - state->truncated_rows;
}

static inline int64
stream_row_count(const StreamState *state)
{
	return state->next_offset - state->first_offset - state->erased;
}

#endif
