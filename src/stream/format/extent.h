/*
 * extent.h
 *	  The records in which a continuous query's state stream keeps its stores.
 *
 * A store is kept as sorted runs of entries, which never change.  A run is cut
 * into extents, each of which is one record.  An extent's body is a filter of its
 * keys' hashes and then small blocks, so that finding a key reads a page or two.
 * flow/runs writes and searches them.  docs/format.md gives the layout.
 */
#ifndef WEIR_EXTENT_H
#define WEIR_EXTENT_H

#include "datatype/timestamp.h"
#include "port/pg_crc32c.h"

#include "column/image.h"
#include "stream/format/directory.h"
#include "stream/format/pages.h"

#define MAX_EXTENT_BLOCKS 128

/* The columns of a block */
enum
{
	ENTRY_HASH,
	ENTRY_COUNT, /* 0 if the row has gone */
	ENTRY_EXTRA,
	ENTRY_IS_NEW, /* the older runs do not have the row */
	ENTRY_SETTLES,
	ENTRY_VALUES
};

typedef struct ExtentBlock
{
	uint32 first_hash;
	uint32 end; /* in the body.  It starts where the last block, or the filter, ends. */
	pg_crc32c crc;
	uint16 entries;
	uint16 removals; /* those of them whose count is 0 */
} ExtentBlock;

/* The data of RECORD_EXTENT.  The runs of its pages follow the blocks, or else the body does. */
typedef struct Extent
{
	FullTransactionId writer;
	uint32 serial;
	int32 store;

	/* Its store's number and first column in the stream's rows, or zeros if it is in no dump */
	int32 log_store;
	int32 log_column;

	/* The run is named by its first record's number.  It stands for the runs of these ages. */
	int64 run;
	int64 first_age;
	int64 last_age;

	int64 net_rows; /* those that it adds to the store, less those that it removes */
	TimestampTz first_settles;
	TimestampTz last_settles;
	uint32 filter_bytes;
	uint16 nblocks; /* only a run's last extent can have none */
	uint8 nruns;
	bool is_last; /* a run without one is the start of a merge, and does not count yet */
	ExtentBlock blocks[FLEXIBLE_ARRAY_MEMBER];
} Extent;

/* The record with this number is no extent.  A query has it from its first step on. */
#define STORES_HEAD_NUMBER 0

typedef struct StoresHead
{
	uint64 layout; /* a hash of all that decides the order of entries */
	TimestampTz watermark;
	TimestampTz horizon;
	int64 result_file; /* to which the stored TIDs of the result's rows belong */
} StoresHead;

/* "whole" has its body in place.  Returns the record, whose data is a copy that may lack that. */
extern Record extent_insert(const Directory *directory, int64 number, const Extent *whole);

/* Copies a part of the body from its pages.  Only a whole body is checked against checksums. */
extern void extent_read(Relation rel, const Extent *extent, Size start, Size size, char *target);

/* Raises an error unless the bytes are those of the block */
extern void extent_check_block(Relation rel, const Extent *extent, int block, const char *bytes);

/* Of Record: by store, then with the oldest run first, and then in their run's order */
extern List *extents_list(const Directory *directory, Snapshot snapshot);

extern pg_crc32c checksum_of(const void *bytes, Size size);

static inline Size
extent_head_bytes(const Extent *extent)
{
	return offsetof(Extent, blocks) + extent->nblocks * sizeof(ExtentBlock);
}

static inline Size
extent_block_start(const Extent *extent, int block)
{
	return block == 0 ? extent->filter_bytes : extent->blocks[block - 1].end;
}

static inline Size
extent_body_bytes(const Extent *extent)
{
	return extent_block_start(extent, extent->nblocks);
}

/* Its runs of pages, or its body if it has none */
static inline const void *
extent_tail(const Extent *extent)
{
	return (const char *) extent + extent_head_bytes(extent);
}

static inline int64
extent_entries(const Extent *extent)
{
	int64 entries = 0;

	for (int block = 0; block < extent->nblocks; block++)
		entries += extent->blocks[block].entries;
	return entries;
}

static inline uint32
extent_pages(const Extent *extent)
{
	return extent->nruns > 0 ? pages_for(extent_body_bytes(extent)) : 0;
}

#endif
