/*
 * event_time.h
 *	  Which event times a stream accepts, and the watermark that they make.
 *
 * A timestamp without time zone counts as UTC.
 */
#ifndef WEIR_EVENT_TIME_H
#define WEIR_EVENT_TIME_H

#include "stream/format/batch.h"
#include "stream/format/state.h"

typedef struct EventTimeRule
{
	AttrNumber column; /* 0 if there is none */
	TimestampTz latest;
} EventTimeRule;

extern EventTimeRule event_time_rule(Relation rel);

/* Looks at the clock again, and raises an error if the value is still not allowed */
extern void event_time_recheck(Relation rel, EventTimeRule *rule, Datum value, bool is_null);

/* Checks the rows that are there against a column or a limit that is about to be set */
extern void event_time_adopt(Relation rel, AttrNumber column, int64 max_future);

extern void watermark_note_batch(StreamState *state, const StreamOptions *options, OpenBatch *open);
extern void watermark_follow(StreamState *state, const StreamOptions *options, TimestampTz time);

/* The state with the newest event and the watermark as a tick under this snapshot would make them
 */
extern StreamState watermark_foresee(const Directory *directory, Snapshot snapshot);

static inline void
event_time_check(Relation rel, EventTimeRule *rule, Datum value, bool is_null)
{
	if (unlikely(is_null || (int64) value > rule->latest || (int64) value == DT_NOBEGIN))
		event_time_recheck(rel, rule, value, is_null);
}

#endif
