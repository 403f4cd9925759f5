/*
 * journal.h
 *	  Tells readers and the loader what this transaction changes.
 *
 * Writes are noted in private memory and announced just before commit.  So a
 * writer touches nothing shared for each row, a rollback costs no reload, and
 * the loader need not wait for open transactions.
 */
#ifndef WEIR_JOURNAL_H
#define WEIR_JOURNAL_H

#include "executor/tuptable.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"

/* Hears of each change to an attached table, once heap has made it.  See capture/capture.h. */
typedef struct WriteObserver
{
	void (*rows_inserted)(Relation rel, TupleTableSlot **rows, int count);
	void (*row_replaced)(Relation rel, const ItemPointerData *old,
						 TupleTableSlot *new); /* or NULL */
	void (*rows_unknown)(Oid relid);		   /* any may have changed */
} WriteObserver;

extern const WriteObserver *write_observer;

extern void journal_init(void);

/* Call before changing rows, and then for each TID where a row came or went. */
extern void journal_note_write(Relation rel);
extern void journal_note_tid(Relation rel, const ItemPointerData *tid);

/* For a change whose TIDs are not known */
extern void journal_note_untracked_write(Relation rel);

extern bool journal_has_written(Oid relid);

/* Where this transaction has written, perhaps with repeats.  Returns false if that is not known. */
extern bool journal_own_tids(Oid relid, const uint64 **tids, int *count);

/*
 * Just before commit: may this transaction have applied a publisher's COMMIT PREPARED or ROLLBACK
 * PREPARED?  A replication worker runs no utility command for those, so no hook sees them.
 */
extern bool applied_prepared_outcome(void);

/* Has the loader look at the catalogs again after this transaction commits */
extern void journal_note_ddl(void);

/* Also stops the named statement from matching at commit */
extern void journal_note_declaration(const char *name);

/* Keeps workers out of a database until this transaction ends */
extern void journal_suspend_database(Oid dbid);

/* Frees what memory holds for a database, if this transaction commits */
extern void journal_note_dropped_database(Oid dbid);

/* The journal keeps a TID as one word, which sorts as the TID does. */
static inline uint64
tid_to_word(const ItemPointerData *tid)
{
	return (uint64) ItemPointerGetBlockNumberNoCheck(tid) << 16 |
		   ItemPointerGetOffsetNumberNoCheck(tid);
}

static inline ItemPointerData
tid_from_word(uint64 word)
{
	ItemPointerData tid;

	ItemPointerSet(&tid, (BlockNumber) (word >> 16), (OffsetNumber) word);
	return tid;
}

#endif
