/*
 * batch.h
 *	  One block of a stream: its record, and the reading of its rows.
 *
 * A batch is the data of an inbox or segment record.  It is followed by the
 * runs of pages that hold its image, and then by the start of that image, so
 * that a scan can skip it unread.  A small image is all there, with no pages.
 */
#ifndef WEIR_BATCH_H
#define WEIR_BATCH_H

#include "datatype/timestamp.h"
#include "executor/tuptable.h"

#include "column/image.h"
#include "stream/format/directory.h"
#include "stream/format/pages.h"

#define ERASED_NOTE DT_NOEND

typedef struct Batch
{
	FullTransactionId writer;
	uint32 serial;
	int32 rows; /* erased ones included: each keeps its offset */
	int32 erased;
	uint32 image_bytes;
	uint32 value_bytes; /* by-reference values, before encoding */
	uint16 nruns;
	uint16 prefix_bytes; /* 0 in a batch that is not stored, whose image follows whole */

	/*
	 * Does the image have an extra last column, of notes?  A row's note is ERASED_NOTE if it is
	 * erased.  If the row arrived late, its note is the watermark before its tick.  Otherwise the
	 * note is null, and "watermark" stands in for it.
	 */
	int64 has_notes;
	TimestampTz watermark;

	/* When its first and last rows got their offsets */
	TimestampTz first_sealed;
	TimestampTz last_sealed;
	PageRun runs[FLEXIBLE_ARRAY_MEMBER];
} Batch;

/* A batch being read.  All of it is in the memory context where it was opened. */
typedef struct OpenBatch
{
	Relation rel;
	TupleDesc desc; /* by which its columns are decoded; the relation's, unless it is changed */
	const Batch *batch;
	BufferAccessStrategy strategy;
	const BlockImage *image; /* NULL until more than the prefix is needed */

	/* The cached image, or NULL.  We copy from it, as operators take arena values to be lasting. */
	const char *recent;
	bool *has_page;		  /* NULL if the image is whole */
	BlockColumn *columns; /* by attribute; null where not opened */
	BlockColumn notes;

	/* If set, "batch" only counts its rows, and this makes the real one when that is needed. */
	const Batch *(*make)(const struct OpenBatch *open);
	const void *maker;
} OpenBatch;

extern BatchId batch_new_id(void);

/*
 * These encode the columns, overwriting their values.  "notes" is NULL, or the column after them.
 * The first writes pages; the second keeps all in private memory.
 */
extern Batch *batch_write(Relation rel, BatchId id, const ColumnValues *columns, int natts,
						  int rows, const ColumnValues *notes);
extern Batch *batch_in_memory(BatchId id, const ColumnValues *columns, int natts, int rows);

/* Writes what image_encode() gave, with its slack */
extern Batch *batch_write_image(Relation rel, BatchId id, const BlockImage *image,
								Size value_bytes);

extern Record batch_record(RecordKind kind, int64 number, Batch *batch);

/* What it takes on disk */
extern int64 batch_bytes(const Batch *batch);

extern void batch_open(OpenBatch *open, Relation rel, const Batch *batch,
					   BufferAccessStrategy strategy);

/* All of its image, with the slack */
extern const BlockImage *batch_read_image(OpenBatch *open);

/* NULL if the column was added later */
extern const ColumnHeading *batch_heading(OpenBatch *open, AttrNumber column);

/* "wanted" has a flag for each attribute, or is NULL for all. */
extern void batch_open_columns(OpenBatch *open, const bool *wanted);
extern void batch_read_row(const OpenBatch *open, int row, TupleTableSlot *slot);

static inline BatchId
batch_id(const Batch *batch)
{
	return (BatchId){batch->writer, batch->serial};
}

static inline uint32
batch_pages(const Batch *batch)
{
	return batch->nruns > 0 ? pages_for(batch->image_bytes) : 0;
}

static inline bool
batch_row_is_erased(const OpenBatch *open, int row)
{
	return open->batch->erased > 0 && !block_is_null(&open->notes, row) &&
		   (int64) block_value(&open->notes, row) == ERASED_NOTE;
}

/* The watermark as it stood before the row's tick, if the row was behind that */
static inline TimestampTz
batch_row_watermark(const OpenBatch *open, int row)
{
	return open->batch->has_notes && !block_is_null(&open->notes, row) ?
			   (int64) block_value(&open->notes, row) :
			   open->batch->watermark;
}

#endif
