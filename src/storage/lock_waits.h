/*
 * lock_waits.h
 *	  Lets a worker see that it holds up a command.
 */
#ifndef WEIR_LOCK_WAITS_H
#define WEIR_LOCK_WAITS_H

#include "storage/lockdefs.h"

/* Does a process wait for this mode or a stronger one?  A signal handler may ask. */
extern bool relation_is_awaited(Oid relid, LOCKMODE mode);

/*
 * Does a process wait for any relation that this one has locked against it?  For a timeout's
 * handler.  It may miss a wait, which a later call will see.
 */
extern bool own_locks_are_awaited(void);

#endif
