/*
 * table_version.h
 *	  A table's rows as one snapshot saw them, in columnar blocks.  The
 *	  loader folds changes into them in place; others read through table_view.h.
 */
#ifndef WEIR_TABLE_VERSION_H
#define WEIR_TABLE_VERSION_H

#include "column/block.h"
#include "storage/journal.h"
#include "storage/stamp.h"

/* How a version stood after its load, or after a fold.  It never changes. */
typedef struct FoldPoint
{
	const struct FoldPoint *earlier;
	TableStamp stamp;
	int64 tail_rows;
	int64 tids_so_far; /* in this fold and all earlier ones */
	int ntids;
	uint64 tids[FLEXIBLE_ARRAY_MEMBER]; /* where the fold changed rows */
} FoldPoint;

typedef struct TableVersion
{
	TableStamp stamp;
	bool folding; /* still set if a fold was cut short */
	uint64 round; /* the loader's last round in which it was up to date */

	/* Column 0 holds each row's TID, and column n holds attribute n, detoasted. */
	BlockSet rows;
	double *distinct; /* an estimate for each column */

	int64 live_rows;
	uint64 **removed;	/* for each block, NULL or a bit for each row */
	uint32 *tail_index; /* the tail's positions, hashed by TID */
	int64 tail_index_slots;

	const FoldPoint *volatile latest;
} TableVersion;

/*
 * Loads the table into a new region, pinned by the current memory context.
 * Raises ERRCODE_LOCK_NOT_AVAILABLE to give way to DDL or an unlisted writer.
 */
extern const TableVersion *table_version_load(TableEntry *entry, Relation rel);

/* Publishes the version as it now stands */
extern void table_version_add_fold_point(TableVersion *version, const uint64 *tids, int count);

/* Sorts the TIDs and removes repeats.  Returns how many are left. */
extern int sort_tids(uint64 *tids, int count);

/*
 * The tables that hold the rows of "relid" and, with "inherit", of its
 * descendants; all locked.  Sets *unsettled if a partition is half detached,
 * which makes the answer depend on the snapshot.
 */
extern List *relation_leaves(Oid relid, bool inherit, bool *unsettled);

static inline bool
table_row_is_removed(const TableVersion *version, uint64 position)
{
	const uint64 *bitmap = version->removed[position >> BLOCK_SHIFT];

	return bitmap != NULL && (bitmap[(position & BLOCK_MASK) / 64] >> position % 64 & 1);
}

#endif
