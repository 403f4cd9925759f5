/*
 * changes.h
 *	  The shared journal: the TIDs that each committing transaction touched in
 *	  each table, until the loader folds them in.
 *
 * It is a fixed pool of small pages, under LOCK_CHANGES.  A writer that finds
 * no room neither waits nor fails: the table is loaded afresh instead.
 */
#ifndef WEIR_CHANGES_H
#define WEIR_CHANGES_H

#include "access/transam.h"

/* The most TIDs that one table can have waiting */
#define MAX_JOURNALED_TIDS 57344

typedef struct ChangeList
{
	int32 first; /* page number, from 1 */
	int32 npages;
} ChangeList;

extern void changes_shmem_init(void);

/* Returns false, adding nothing, if there is no room */
extern bool changes_add(ChangeList *list, FullTransactionId xid, const uint64 *tids, int count);

/* Removes the TIDs of the transactions that the function calls finished, and returns them */
typedef bool (*FinishedTest)(FullTransactionId xid, void *context);
extern uint64 *changes_take(ChangeList *list, FinishedTest is_finished, void *context, int *count);

/* The same, but leaves them there.  Without a function it returns all. */
extern uint64 *changes_peek(ChangeList *list, FinishedTest is_finished, void *context, int *count);

extern void changes_clear(ChangeList *list);

#endif
