/*
 * dispatch.h
 *	  Sends a request to this database's serving workers, and waits for them.
 *
 * A request is the merge's number, the columns wanted, and one or more rows of
 * scalars.  Workers divide the work of a single row by hash partition, and several
 * rows by row.  A reply has a section for each row run: its number, its length,
 * its batches.
 */
#ifndef WEIR_DISPATCH_H
#define WEIR_DISPATCH_H

#include "lib/stringinfo.h"

#include "shmem/arena.h"

/* A longer reply would be better streamed, so the backend runs the plan itself. */
#define MAX_REPLY_BYTES (8 * 1024 * 1024)

/* How long either side polls before it sleeps.  A sleep and a wake-up cost about this much. */
#define SPIN_MICROSECONDS 30

/* How many serving workers a database can use */
extern int servers_per_database(void);

/*
 * Appends the workers' replies to "reply".  With "split" all workers take a
 * share; with "patient" it waits for workers to start.  Returns false if none
 * was free, or one failed or died: the caller then runs the plan itself, and
 * meets any error there.
 */
extern bool dispatch_request(Region *version, const StringInfoData *request, bool split,
							 bool patient, StringInfo reply);

/* Polls until the function returns true, for at most SPIN_MICROSECONDS */
extern bool spin_until(bool (*ready)(void *context), void *context);

#endif
