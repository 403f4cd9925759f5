/*
 * marks.h
 *	  Where a stream's ticks ended, so that a step can end there too.
 *
 * A tick's number is the next transaction id just after its snapshot was taken.
 * So numbers grow across restarts and failover, and no tick sees a transaction
 * whose id is not below its number.  The moment X is the database as the last
 * tick up to X saw it.
 *
 * A mark gives a stretch of offsets and the span of moments in which those rows
 * came to be.  Before the span, the stream ends at the stretch's start.  From its
 * last moment on, the stream has the whole stretch.  In between nobody knows.  A
 * span is longer than one moment if the stream missed a tick, if a query made the
 * rows from several ticks, or if old marks have been merged.
 */
#ifndef WEIR_MARKS_H
#define WEIR_MARKS_H

#include "stream/format/state.h"

/* Before every tick.  Rows of unknown age, as from a dump, have a span that starts here. */
#define FIRST_MOMENT 1
#define LAST_MOMENT (PG_INT64_MAX - 1)

/*
 * The data of RECORD_RECEIPT.  Both are 0 for rows that the clock or a watermark brought about,
 * which belong to the moment of the rows before them.
 */
typedef struct MomentSpan
{
	int64 first;
	int64 last;
} MomentSpan;

/* The data of RECORD_MARK */
typedef struct Mark
{
	MomentSpan span;
	int64 start;
	int64 end;
	TimestampTz sealed;
} Mark;

typedef struct MarkScan
{
	DirectoryScan records;
	int64 restored_rows;
	int64 number; /* of the current mark */
	Mark mark;
} MarkScan;

/* The number that a tick gets if it took its snapshot before this call */
extern int64 moment_now(void);

extern void mark_scan_begin(MarkScan *scan, const Directory *directory, Snapshot snapshot,
							const StreamState *state, int64 from);
extern bool mark_scan_next(MarkScan *scan);
extern void mark_scan_end(MarkScan *scan);
extern void mark_insert(const Directory *directory, int64 number, Mark mark);

/* A moment that does not have the rows of this inbox record yet.  Nor does any before it. */
extern int64 moment_before_batch(const Record *record);

/* The same for all the rows that have an offset but no mark, or LAST_MOMENT if there are none */
extern int64 moment_before_unmarked(const StreamState *state);

extern MomentSpan span_union(MomentSpan a, MomentSpan b);

/*
 * Ranks a gap between two spans by the roundest number in it.  Whoever may choose where to cut
 * prefers the highest, so that those who choose apart still have cuts in common.
 */
extern int gap_rank(int64 last, int64 next_first);

#endif
