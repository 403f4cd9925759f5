/*
 * block_source.h
 *	  Where a scan gets its blocks: a stream, or a table's version and its heap.
 */
#ifndef WEIR_BLOCK_SOURCE_H
#define WEIR_BLOCK_SOURCE_H

#include "access/relscan.h"
#include "access/sdir.h"

#include "column/image.h"
#include "storage/table_view.h"

typedef struct BlockSource BlockSource;

/* The caller fills this in. */
typedef struct SourceRequest
{
	Relation rel;
	Snapshot snapshot;
	bool *wanted; /* by attribute */

	/* Asked of each block before it is opened.  It may look at "nrows" and the headings. */
	bool (*admit)(BlockSource *source, void *arg);
	void *arg;

	pg_atomic_uint64 *claims; /* NULL unless processes share the blocks */
} SourceRequest;

struct BlockSource
{
	/* Only a stream goes backward.  By-reference values last until the next call. */
	bool (*next)(BlockSource *self, ScanDirection direction);
	void (*rewind)(BlockSource *self);
	void (*end)(BlockSource *self);

	/* Returns false if the block's column has none. */
	bool (*heading)(BlockSource *self, AttrNumber column, ColumnHeading *heading);
	ItemPointerData (*tid)(BlockSource *self, int row);

	/* The sum of the blocks' "nrows", or near it.  Call it before the first block. */
	int64 (*size)(BlockSource *self);

	const SourceRequest *request;

	/* The current block */
	int nrows;
	BlockColumn *columns; /* by attribute; only the wanted ones */
	uint64 mask[MASK_WORDS];
};

extern BlockSource *stream_source_open(const SourceRequest *request);

/* Without a view it reads the heap, sharing that through "parallel" if it is not NULL. */
extern BlockSource *table_source_open(const SourceRequest *request, const TableView *view,
									  ParallelTableScanDesc parallel);

#endif
