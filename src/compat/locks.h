/*
 * locks.h
 *	  Reads the lock manager's lists, whose type differs between versions.
 */
#ifndef WEIR_COMPAT_LOCKS_H
#define WEIR_COMPAT_LOCKS_H

#include "storage/lock.h"

/*
 * This process's next entry in a partition of the lock table, its first after NULL, or NULL.  The
 * caller holds the partition's lock.
 */
extern PROCLOCK *next_own_proclock(int partition, PROCLOCK *previous);

#endif
