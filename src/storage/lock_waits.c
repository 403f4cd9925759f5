/*
 * lock_waits.c
 *	  Looks for processes that wait for a relation.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"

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
