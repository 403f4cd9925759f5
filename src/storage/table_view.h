/*
 * table_view.h
 *	  A table's blocks as one snapshot must read them, while the loader folds.
 *
 * A view starts from the latest fold point whose writers the snapshot all sees.
 * A TID is "changed" if a later fold, a journaled transaction or this one has
 * written there.  The snapshot's rows are then the fold point's, less those at
 * changed TIDs, plus what it sees in the heap at those TIDs.  To call too many
 * TIDs changed does no harm.
 *
 * A view holds no private pointer, so it can be copied to a parallel worker for
 * as long as its maker's pin lasts.
 */
#ifndef WEIR_TABLE_VIEW_H
#define WEIR_TABLE_VIEW_H

#include "column/packed.h"
#include "storage/table_version.h"

typedef struct TableView
{
	Size size;
	const TableVersion *version;
	int64 tail_rows;
	int64 nblocks; /* those of the tail included */
	int nchanged;

	/*
	 * The changed TIDs, ascending; for each block, where in this array its copy of the removed
	 * rows starts, or 0; those copies; and a bitmap of the changed TIDs' hashes.
	 */
	uint64 words[FLEXIBLE_ARRAY_MEMBER];
} TableView;

/* The version in memory, pinned by the current memory context, or NULL */
extern const TableVersion *table_version_pin(Oid relid);

/* In the current memory context, which pins it.  Returns NULL if only the heap will do. */
extern TableView *table_view_take(Relation rel, Snapshot snapshot, FallbackReason *refusal);

extern int table_view_block_rows(const TableView *view, int64 block);

/* Lists the block's rows that the view has */
extern void table_view_mask(const TableView *view, int64 block, uint64 *mask);

static inline const uint64 *
table_view_changed(const TableView *view)
{
	return view->words;
}

#endif
