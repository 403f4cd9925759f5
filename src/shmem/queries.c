/*
 * queries.c
 *	  The shared status of continuous queries.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/ledger.h"
#include "shmem/queries.h"

typedef struct QueryKey
{
	Oid dbid; /* InvalidOid when unused */
	Oid anchor;
	Account *account;
} QueryKey;

static struct SharedQueries
{
	Ledger ledger;
	QueryKey keys[MAX_QUERIES];
	QueryStatus statuses[MAX_QUERIES];
} * shared;

void
queries_shmem_init(void)
{
	bool is_new;

	shared = segment_allocate("weir queries", sizeof(*shared), &is_new);
	if (is_new)
		memset(shared, 0, offsetof(struct SharedQueries, statuses));
}

static int
find_query(Oid dbid, Oid anchor)
{
	for (int i = 0; i < MAX_QUERIES; i++)
	{
		if (shared->keys[i].dbid == dbid && shared->keys[i].anchor == anchor)
			return i;
	}
	return -1;
}

QueryStatus
query_status_get(Oid anchor)
{
	QueryStatus status = {.watermark = DT_NOBEGIN, .last_step = DT_NOBEGIN};
	int number;

	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_SHARED);
	if ((number = find_query(MyDatabaseId, anchor)) >= 0)
		status = shared->statuses[number];
	LWLockRelease(segment_lock(LOCK_STREAMS));
	return status;
}

static int
add_query(Oid anchor, Oid payer)
{
	int number = find_query(InvalidOid, InvalidOid);
	Account *account;

	if (number < 0 || !ledger_take(&shared->ledger, payer, MAX_QUERIES, &account))
		return -1;
	shared->keys[number] = (QueryKey){MyDatabaseId, anchor, account};
	return number;
}

void
query_status_set(Oid anchor, Oid payer, const QueryStatus *status)
{
	int number;

	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_EXCLUSIVE);
	if ((number = find_query(MyDatabaseId, anchor)) >= 0 ||
		(number = add_query(anchor, payer)) >= 0)
		shared->statuses[number] = *status;
	LWLockRelease(segment_lock(LOCK_STREAMS));
}

void
query_status_forget(Oid dbid, Oid anchor)
{
	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_EXCLUSIVE);
	for (int i = 0; i < MAX_QUERIES; i++)
	{
		if (shared->keys[i].dbid != dbid ||
			(OidIsValid(anchor) && shared->keys[i].anchor != anchor))
			continue;
		account_give_back(&shared->keys[i].account);
		shared->keys[i].dbid = shared->keys[i].anchor = InvalidOid;
	}
	LWLockRelease(segment_lock(LOCK_STREAMS));
}
