/*
 * fold.h
 *	  Brings a table's version up to a later snapshot, from the journal.
 *
 * For each TID that a finished transaction touched, the row that the version
 * holds there goes and the row that the snapshot sees there comes.  Aborts,
 * savepoints, HOT updates and reused TIDs then need no special care.
 */
#ifndef WEIR_FOLD_H
#define WEIR_FOLD_H

#include "storage/table_version.h"

/* An incremental message: a table's signed rows, as positions in its version */
typedef struct TableDelta
{
	const TableVersion *version;
	uint64 from_serial; /* the version's, before */
	int nremoved;
	int nadded;
	uint32 *removed;
	uint32 *added;
} TableDelta;

/*
 * "epoch" was read before the snapshot was taken.  After an error the version
 * is unfit for use, and "folding" says so.
 */
extern TableDelta *table_fold(TableVersion *version, Relation rel, uint64 epoch, Snapshot snapshot);

#endif
