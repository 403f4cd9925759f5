/*
 * consumer.h
 *	  The positions of a stream's consumers.
 *
 * A position is the offset of the next row to read, as stream/format/state.h
 * counts them.  It is 0 until one is stored.  A consumer is lost if its position
 * is before the stream's first offset.
 */
#ifndef WEIR_CONSUMER_H
#define WEIR_CONSUMER_H

#include "stream/format/state.h"

#define POSITION_UNKNOWN (-1)

/* The data of RECORD_POSITION.  A record leaves off the last fields if they have no value. */
typedef struct Position
{
	int64 offset;

	/* From a restore until the next move */
	int64 checksum;	   /* of the dump's last row; see dumped_rows.h */
	int64 result_rows; /* in a query's state log: how many rows its result table had */

	/* In a query's input, from its first step on; else 0.  See format/marks.h. */
	int64 next_mark;
	int64 moment; /* the last in the marks that it has taken */
} Position;

static inline Position
position_at(int64 offset)
{
	return (Position){
		.offset = offset, .checksum = POSITION_UNKNOWN, .result_rows = POSITION_UNKNOWN};
}

/* Raises an error if a consumer or a query has a name of the same hash, and so the same record */
extern void consumer_require_unused(Oid stream, const char *name);

extern int64 consumer_position(const Directory *directory, Snapshot snapshot, const char *name);

/* Returns false if none is stored. */
extern bool consumer_find(const Directory *directory, Snapshot snapshot, const char *name,
						  Position *position);

/*
 * The least offset and the least next mark among the queries that read the stream and are not lost.
 * Both are PG_INT64_MAX if there is none.
 */
extern Position slowest_query(const Directory *directory, Snapshot snapshot,
							  const StreamState *state);

/* Waits for any transaction that is moving the position, and keeps others from doing so */
extern void consumer_lock(Relation stream, const char *name);
extern void consumer_move(const Directory *directory, const char *name, int64 position);
extern void consumer_store(const Directory *directory, const char *name, Position position);
extern void consumer_forget(const Directory *directory, const char *name);

#endif
