/*
 * watermark.h
 *	  A stream's newest event time, and the watermark that trails it.
 */
#ifndef WEIR_WATERMARK_H
#define WEIR_WATERMARK_H

#include "stream/format/batch.h"
#include "stream/format/state.h"

/* An event time in the future counts as "now". */
extern void watermark_note_batch(StreamState *state, const StreamOptions *options, OpenBatch *open,
								 TimestampTz now);
extern void watermark_follow(StreamState *state, const StreamOptions *options, TimestampTz time);

/* The state, with the newest event and the watermark that a tick would now give it */
extern StreamState watermark_foresee(const Directory *directory, Snapshot snapshot);

/* Before the event time or its limit is changed: checks the rows, and finds the newest event. */
extern void watermark_adopt_column(Relation rel, AttrNumber column, int64 max_future);

/* Moves the watermark back.  Returns false if it was no later.  Ticks wait until we commit. */
extern bool watermark_rewind(Relation rel, TimestampTz watermark);

#endif
