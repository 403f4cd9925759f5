/*
 * log_rows.h
 *	  Shows the extents of a state stream as rows, which is how pg_dump carries them.
 *
 * The rows are a log: each gives a stored row's count, and overrides the earlier
 * ones for that row.  They hold nothing that depends on hashes or on sort orders,
 * so any server can load them.  weir 0.1.0 kept its state as such a log.
 */
#ifndef WEIR_LOG_ROWS_H
#define WEIR_LOG_ROWS_H

#include "stream/format/batch.h"

/* The columns of the stream.  Those of all stores follow each other from LOG_VALUES on. */
enum
{
	LOG_STORE,
	LOG_COUNT,
	LOG_EXTRA,
	LOG_VALUES
};

/*
 * Stores count from 1, and an annex has the negative of its store's number.  A row for store 0 has
 * the watermark as its count.  Its extra is that XOR the horizon, so 0 where they are the same.
 */
#define WATERMARK_STORE 0

typedef struct LogRows LogRows;

/* Returns NULL if the stream holds no stores. */
extern LogRows *log_rows_begin(const Directory *directory, Snapshot snapshot);
extern void log_rows_rewind(LogRows *rows);

/* Opens the next batch, whose image is made only if it is read.  Returns false after the last. */
extern bool log_rows_next(LogRows *rows, OpenBatch *open);

#endif
