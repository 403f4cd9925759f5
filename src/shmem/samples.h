/*
 * samples.h
 *	  Recent rows of each stream and parameter stream, and how they arrived.
 *
 * Only this is kept as rows go by.  Models are fitted to it when one is needed.
 * The rows are in a few segments, of which the oldest is emptied to make room.
 *
 * LOCK_SAMPLES guards all of it.
 */
#ifndef WEIR_SAMPLES_H
#define WEIR_SAMPLES_H

#include "shmem/statements.h"

#define SAMPLE_SEGMENTS 4
#define SEGMENT_ROWS 1024
#define SEGMENT_BYTES (48 * 1024)
#define SAMPLE_ROWS (SAMPLE_SEGMENTS * SEGMENT_ROWS)
#define SAMPLE_GAPS 1024
#define BASELINE_BYTES 8448
#define HOURS 24

/* A stream, or else a statement */
typedef struct Source
{
	Oid dbid; /* InvalidOid when unused */
	Oid relid;
	StatementRef statement;
} Source;

typedef struct SampleSegment
{
	int rows;
	int bytes;
	char data[SEGMENT_BYTES]; /* values as datumSerialize() writes them */
} SampleSegment;

/* Times are event times if the source has them. */
typedef struct Arrivals
{
	TimestampTz newest; /* DT_NOBEGIN before any */
	double recent_rows;
	double recent_seconds;
	double hour_rows[HOURS]; /* by the hour of the day in UTC */
	double hour_seconds[HOURS];
	int64 ngaps;
	float4 gaps[SAMPLE_GAPS]; /* in seconds; a ring */
} Arrivals;

typedef struct SharedSample
{
	uint64 layout; /* of the rows; the sample is emptied when it changes */
	int64 seen;	   /* the stream offset, or the count of hits, reached so far */
	int64 next_row;
	TimestampTz touched;
	Arrivals arrivals;

	/* For the tuner */
	int64 fresh_rows; /* since it was last called */
	TimestampTz called;
	TimestampTz drifted;
	bool has_baseline;
	double baseline[BASELINE_BYTES / sizeof(double)];

	int newest_segment;
	SampleSegment segments[SAMPLE_SEGMENTS];
} SharedSample;

extern void samples_shmem_init(void);

/*
 * Returns the sample with LOCK_SAMPLES held.  Returns NULL, without the lock, if there is no room
 * or if the lock is busy and "waits" is false.
 */
extern SharedSample *sample_open(Source source, uint64 layout, bool waits);

/* Releases the lock.  With "is_tuned", it wakes the tuner if enough new rows have come. */
extern void sample_close(SharedSample *sample, bool is_tuned);

/* In the current memory context, or NULL */
extern SharedSample *sample_copy(Source source, uint64 layout);

/* InvalidOid stands for all of the database's sources. */
extern void samples_forget(Oid dbid, Oid relid);

/* Adds a row that is already serialized.  A row of over a quarter of a segment is left out. */
extern void sample_add_row(SharedSample *sample, const char *row, int bytes);
extern void sample_add_gap(SharedSample *sample, int64 microseconds);

/* Counts "rows" arrivals since the newest and up to "until", of which "sampled" were added. */
extern void sample_add_arrivals(SharedSample *sample, int64 rows, int64 sampled, TimestampTz until);

static inline int
hour_of_day(TimestampTz time)
{
	return (int) ((time % USECS_PER_DAY + USECS_PER_DAY) % USECS_PER_DAY / USECS_PER_HOUR);
}

#endif
