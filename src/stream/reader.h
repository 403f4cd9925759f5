/*
 * reader.h
 *	  Reads a stream under one snapshot: its segments, then its inbox, then
 *	  this transaction's buffers, and last the stores of a query whose state it is.
 *
 * Rows that no tick has taken count on from the last offset, so under a given
 * snapshot every row has a number.  That is also its ctid.
 */
#ifndef WEIR_READER_H
#define WEIR_READER_H

#include "access/sdir.h"

#include "stream/format/log_rows.h"
#include "stream/format/state.h"

#define ROWS_PER_TID_BLOCK 1024

typedef struct StreamReader StreamReader;

/* May look at reader->open, whose columns are not open yet */
typedef bool (*BatchFilter)(StreamReader *reader, void *arg);

struct StreamReader
{
	/* The caller may set these before the first row. */
	TupleDesc desc; /* of the rows as they are stored, if ALTER TABLE has changed the relation's */
	bool *wanted;	/* by attribute, or NULL for all */
	BatchFilter filter;
	void *filter_arg;
	pg_atomic_uint64 *claims; /* shared by processes that split the batches among them */

	Directory directory;
	Snapshot snapshot;
	Snapshot own_snapshot; /* the same, if the reader took it; else NULL */
	StreamState state;
	List *buffered; /* of Batch */
	MemoryContext context;
	BufferAccessStrategy strategy;

	/* The walk */
	DirectoryScan scan;
	int next_buffered;
	bool has_sought_stores;
	LogRows *stores; /* or NULL */
	uint64 visited;
	uint64 claimed; /* the number of the next batch to read, plus one */

	/* The current batch, which holds the offsets from "start" to "end" */
	MemoryContext batch_context;
	Record record; /* its tid is invalid if the batch is buffered */
	OpenBatch open;
	int64 start;
	int64 end;

	int64 position; /* of the row last returned */
};

/* The caller keeps the snapshot registered.  NULL stands for snapshot_of_now(). */
extern StreamReader *reader_begin(Relation rel, Snapshot snapshot);

/* The same, but it also has the rows that TRUNCATE has kept for continuous queries. */
extern StreamReader *reader_begin_for_query(Relation rel, Snapshot snapshot);
extern void reader_end(StreamReader *reader);

/* The next row forward will be the first from this offset on, and the next batch will hold it. */
extern void reader_seek(StreamReader *reader, int64 offset);

/* By-reference values stay valid until the reader leaves their batch. */
extern bool reader_next(StreamReader *reader, ScanDirection direction, TupleTableSlot *slot);
extern bool reader_next_batch(StreamReader *reader);

/* Moves to the nearest batch that passes the filter and is claimed, and opens its columns */
extern bool reader_next_wanted_batch(StreamReader *reader, ScanDirection direction);

/* Moves to the next batch, which the caller knows to be there, and opens its columns */
extern void reader_open_next_batch(StreamReader *reader);

/* Counts the rows that no tick has taken, less the erased ones unless "with_erased" */
extern int64 reader_count_pending(StreamReader *reader, bool with_erased);

/* The offset that follows the last of those rows.  Both functions move the reader. */
extern int64 reader_end_offset(StreamReader *reader);

extern ItemPointerData reader_tid_of(const StreamReader *reader, int64 offset);
extern void reader_set_tid(const StreamReader *reader, TupleTableSlot *slot);
extern int64 reader_offset_of(const StreamReader *reader, const ItemPointerData *tid);

#endif
