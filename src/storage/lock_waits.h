/*
 * lock_waits.h
 *	  Lets a worker see that it holds up a command.
 */
#ifndef WEIR_LOCK_WAITS_H
#define WEIR_LOCK_WAITS_H

#include "storage/lockdefs.h"

/* Does a process wait for this mode or a stronger one?  A signal handler may ask. */
extern bool relation_is_awaited(Oid relid, LOCKMODE mode);

#endif
