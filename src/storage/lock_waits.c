/*
 * lock_waits.c
 *	  Looks for processes that wait for a relation.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"

#include "compat/locks.h"
#include "storage/lock_waits.h"

/*
 * LockHasWaitersRelation() cannot be used on a fast-path lock.  Reading other
 * processes' waits unlocked may miss one, which the next call will see.
 */
bool
relation_is_awaited(Oid relid, LOCKMODE mode)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *proc = &ProcGlobal->allProcs[i];
		const LOCK *lock = proc->waitLock;

		if (lock != NULL && proc->waitLockMode >= mode &&
			lock->tag.locktag_type == LOCKTAG_RELATION &&
			lock->tag.locktag_field1 == MyDatabaseId && lock->tag.locktag_field2 == relid)
			return true;
	}
	return false;
}

static bool
blocks_a_waiter(const PROCLOCK *held)
{
	const LOCK *lock = held->tag.myLock;
	const LOCKMASK *conflicts = GetLocksMethodTable(lock)->conflictTab;

	for (LOCKMODE mode = 1; lock->tag.locktag_type == LOCKTAG_RELATION && mode <= MaxLockMode;
		 mode++)
	{
		if ((held->holdMask & LOCKBIT_ON(mode)) && (conflicts[mode] & lock->waitMask))
			return true;
	}
	return false;
}

/*
 * A waiter has moved our fast-path lock to the lock table, so that is the only place to look.
 *
 * A lightweight lock may be tried in a signal handler if the interrupted code is not busy with one.
 * Such code holds off interrupts, and the caller of a timeout's handler has done so only once.
 */
bool
own_locks_are_awaited(void)
{
	bool is_awaited = false;

	if (InterruptHoldoffCount > 1 || CritSectionCount > 0)
		return false;
	for (int partition = 0; !is_awaited && partition < NUM_LOCK_PARTITIONS; partition++)
	{
		PROCLOCK *held = NULL;

		if (!LWLockConditionalAcquire(LockHashPartitionLockByIndex(partition), LW_SHARED))
			continue;
		while (!is_awaited && (held = next_own_proclock(partition, held)) != NULL)
			is_awaited = blocks_a_waiter(held);
		LWLockRelease(LockHashPartitionLockByIndex(partition));
	}
	return is_awaited;
}
