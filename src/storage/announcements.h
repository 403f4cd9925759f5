/*
 * announcements.h
 *	  What committing writers announce, on pages that WAL takes to standbys.
 *
 * An announcement is logged before its transaction's commit record.  So if a
 * snapshot on a standby sees a write, the pages there already tell of it, or
 * have been used again since: they are a ring, one for each database.
 *
 * The ring follows the first page of the sequence weir.announcements.  A
 * sequence's file is backed up and replayed like any other, but never vacuumed,
 * dumped or published.
 */
#ifndef WEIR_ANNOUNCEMENTS_H
#define WEIR_ANNOUNCEMENTS_H

#include "access/transam.h"
#include "utils/relcache.h"

#include "shmem/registry.h"

typedef struct Announcement
{
	Oid relid;
	FullTransactionId xid;
	const uint64 *tids; /* NULL if they are not known */
	int count;
} Announcement;

typedef void (*AnnouncementReader)(const Announcement *announcement, void *context);

/* Returns NULL if the database has no ring.  Close it with AccessShareLock. */
extern Relation announcements_open(void);

/* Does nothing unless the WAL could feed a standby. */
extern void announcements_append(const Announcement *announcement);

/*
 * Reads all that follow the position, and moves it.  Returns false, perhaps
 * after reading some, if the ring does not have them all.
 */
extern bool announcements_read(Relation ring, RingPosition *position, AnnouncementReader reader,
							   void *context);

/*
 * Moves the position to the oldest announcement.  Of the transactions that made
 * earlier ones, any that may still be running precedes the xid that is returned.
 */
extern FullTransactionId announcements_rewind(Relation ring, RingPosition *position);

#endif
