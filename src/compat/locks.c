/*
 * locks.c
 *	  Walks this process's entries in the lock table.
 */
#include "postgres.h"

#include "storage/proc.h"

#include "compat/locks.h"

PROCLOCK *
next_own_proclock(int partition, PROCLOCK *previous)
{
#if PG_VERSION_NUM >= 160000
	dlist_node *head = &MyProc->myProcLocks[partition].head;
	dlist_node *next = previous ? previous->procLink.next : head->next;

	return next == NULL || next == head ? NULL : dlist_container(PROCLOCK, procLink, next);
#else
	const SHM_QUEUE *head = &MyProc->myProcLocks[partition];

	return (PROCLOCK *) SHMQueueNext(head, previous ? &previous->procLink : head,
									 offsetof(PROCLOCK, procLink));
#endif
}
