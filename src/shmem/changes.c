/*
 * changes.c
 *	  The pool of journal pages.
 */
#include "postgres.h"

#include "compat/assertion.h"
#include "shmem/changes.h"
#include "shmem/segment.h"

#define PAGE_TIDS 14
#define TABLE_PAGES (MAX_JOURNALED_TIDS / PAGE_TIDS)
#define POOL_PAGES (4 * TABLE_PAGES)

typedef struct ChangePage
{
	int32 next;
	int32 count;
	FullTransactionId xid;
	uint64 tids[PAGE_TIDS];
} ChangePage;

typedef struct ChangePool
{
	ChangeList free;
	ChangePage pages[POOL_PAGES + 1];
} ChangePool;

static ChangePool *pool;

static void
push_page(ChangeList *list, int32 number)
{
	pool->pages[number].next = list->first;
	list->first = number;
	list->npages++;
}

/* Moves the page that "link" points at to the front of another list. */
static ChangePage *
move_page(ChangeList *from, int32 *link, ChangeList *to)
{
	int32 number = *link;

	weir_assert(LWLockHeldByMeInMode(segment_lock(LOCK_CHANGES), LW_EXCLUSIVE));
	weir_assert(number != 0 && from->npages > 0);
	*link = pool->pages[number].next;
	from->npages--;
	push_page(to, number);
	return &pool->pages[number];
}

void
changes_shmem_init(void)
{
	bool is_new;

	pool = segment_allocate("weir changes", sizeof(ChangePool), &is_new);
	if (!is_new)
		return;
	pool->free = (ChangeList){0, 0};
	for (int32 number = POOL_PAGES; number > 0; number--)
		push_page(&pool->free, number);
}

bool
changes_add(ChangeList *list, FullTransactionId xid, const uint64 *tids, int count)
{
	int npages = (count + PAGE_TIDS - 1) / PAGE_TIDS;
	bool fits;

	LWLockAcquire(segment_lock(LOCK_CHANGES), LW_EXCLUSIVE);
	fits = npages <= pool->free.npages && list->npages + npages <= TABLE_PAGES;
	for (int first = 0; fits && first < count; first += PAGE_TIDS)
	{
		ChangePage *page = move_page(&pool->free, &pool->free.first, list);

		page->xid = xid;
		page->count = Min(count - first, PAGE_TIDS);
		memcpy(page->tids, tids + first, sizeof(uint64) * page->count);
	}
	LWLockRelease(segment_lock(LOCK_CHANGES));
	return fits;
}

static uint64 *
collect_tids(ChangeList *list, FinishedTest is_finished, void *context, bool removes, int *count)
{
	uint64 *tids;

	*count = 0;
	LWLockAcquire(segment_lock(LOCK_CHANGES), removes ? LW_EXCLUSIVE : LW_SHARED);
	tids = palloc(sizeof(uint64) * PAGE_TIDS * list->npages);
	for (int32 *link = &list->first; *link != 0;)
	{
		const ChangePage *page = &pool->pages[*link];
		bool wanted = is_finished == NULL || is_finished(page->xid, context);

		if (wanted)
		{
			memcpy(tids + *count, page->tids, sizeof(uint64) * page->count);
			*count += page->count;
		}
		if (wanted && removes)
			(void) move_page(list, link, &pool->free);
		else
			link = &pool->pages[*link].next;
	}
	LWLockRelease(segment_lock(LOCK_CHANGES));
	return tids;
}

uint64 *
changes_take(ChangeList *list, FinishedTest is_finished, void *context, int *count)
{
	return collect_tids(list, is_finished, context, true, count);
}

uint64 *
changes_peek(ChangeList *list, FinishedTest is_finished, void *context, int *count)
{
	return collect_tids(list, is_finished, context, false, count);
}

void
changes_clear(ChangeList *list)
{
	LWLockAcquire(segment_lock(LOCK_CHANGES), LW_EXCLUSIVE);
	while (list->first != 0)
		(void) move_page(list, &list->first, &pool->free);
	LWLockRelease(segment_lock(LOCK_CHANGES));
}
