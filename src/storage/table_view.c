/*
 * table_view.c
 *	  Takes views without a lock on the version.
 *
 * The loader changes rows, publishes a fold point, and only then takes the TIDs
 * from the journal.  A reader goes the other way: it picks its fold point,
 * copies the bitmaps of removed rows, reads the journal, and then reads the
 * later fold points.  So if its copy has a removal that is newer than its fold
 * point, it finds that TID in one of the two, and counts it as changed.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "compat/assertion.h"
#include "storage/journal.h"
#include "storage/table_view.h"

#define HASH_WORDS 4096

/* Past this fraction of the rows, fetching them one by one is slower than a scan of the heap. */
#define MAX_CHANGED_FRACTION 8
#define MAX_CHANGED_TIDS (1 << 22)

typedef struct TidList
{
	uint64 *tids;
	int count;
} TidList;

const TableVersion *
table_version_pin(Oid relid)
{
	BuildStatus status;
	const void *version = NULL;

	return table_entry_inspect(relid, &status, &version) ? version : NULL;
}

static const FoldPoint *
latest_fold_point(const TableVersion *version)
{
	const FoldPoint *point = version->latest;

	pg_read_barrier();
	return point;
}

static const FoldPoint *
fold_point_seen_by(const TableVersion *version, Snapshot snapshot)
{
	const FoldPoint *point = latest_fold_point(version);

	for (; point != NULL && !stamp_is_seen_by(&point->stamp, snapshot); point = point->earlier)
		CHECK_FOR_INTERRUPTS();
	return point;
}

/* An array with a copy, or NULL, for each block */
static uint64 **
copy_removed(const TableVersion *version, int64 nblocks, int64 *ncopies)
{
	uint64 **copies = palloc0(sizeof(uint64 *) * nblocks);

	*ncopies = 0;
	for (int64 block = 0; block < nblocks; block++)
	{
		const uint64 *bitmap = ((uint64 *volatile *) version->removed)[block];

		if (bitmap == NULL)
			continue;
		pg_read_barrier();
		copies[block] = memcpy(palloc(BLOCK_ROWS / 8), bitmap, BLOCK_ROWS / 8);
		++*ncopies;
	}
	pg_read_barrier();
	return copies;
}

static void
add_tids(TidList *list, const uint64 *tids, int count)
{
	if (count > 0)
		memcpy(list->tids + list->count, tids, sizeof(uint64) * count);
	list->count += count;
}

static FallbackReason
find_changed(const TableVersion *version, const FoldPoint *start, Snapshot snapshot,
			 TidList *changed)
{
	TableEntry *entry = start->stamp.entry;
	const FoldPoint *latest;
	const uint64 *own;
	int nown;
	int64 folded;

	if (!journal_own_tids(start->stamp.relid, &own, &nown))
		return FALLBACK_OWN_WRITES;
	changed->tids = changes_peek(&entry->changes, NULL, NULL, &changed->count);
	if (stamp_missed_writes(entry, snapshot))
		return FALLBACK_TABLE_WRITTEN;

	/* The journal and "lost" speak of this version only for as long as it is published. */
	pg_read_barrier();
	if (*(Region *volatile *) &entry->version.region != region_of_root(version))
		return FALLBACK_NOT_LOADED;

	latest = latest_fold_point(version);
	folded = latest->tids_so_far - start->tids_so_far;
	weir_assert(folded >= 0);
	if (folded >
		Min(MAX_JOURNALED_TIDS + version->rows.nrows / MAX_CHANGED_FRACTION, MAX_CHANGED_TIDS))
		return FALLBACK_OLD_SNAPSHOT;
	changed->tids = repalloc(changed->tids, sizeof(uint64) * (changed->count + nown + folded));
	add_tids(changed, own, nown);
	for (; latest != start; latest = latest->earlier)
		add_tids(changed, latest->tids, latest->ntids);
	changed->count = sort_tids(changed->tids, changed->count);
	return FALLBACK_NONE;
}

static const uint64 *
changed_hashes(const TableView *view)
{
	return (const uint64 *) ((const char *) view + view->size) - HASH_WORDS;
}

static uint32
tid_hash(uint64 tid)
{
	return (uint32) (tid * HASH_MULTIPLIER >> 40) % (HASH_WORDS * 64);
}

static TableView *
assemble(const TableView *head, const TidList *changed, uint64 **copies, int64 ncopies)
{
	int64 next = changed->count + head->nblocks;
	int64 nwords = next + ncopies * MASK_WORDS + (changed->count > 0 ? HASH_WORDS : 0);
	Size size = offsetof(TableView, words) + sizeof(uint64) * nwords;
	TableView *view = palloc0(size);

	*view = *head;
	view->size = size;
	view->nchanged = changed->count;
	for (int i = 0; i < changed->count; i++)
	{
		uint32 hash = tid_hash(view->words[i] = changed->tids[i]);

		unconstify(uint64 *, changed_hashes(view))[hash / 64] |= UINT64CONST(1) << hash % 64;
	}
	for (int64 block = 0; block < head->nblocks; block++)
	{
		if (copies[block] == NULL)
			continue;
		view->words[changed->count + block] = next;
		memcpy(&view->words[next], copies[block], BLOCK_ROWS / 8);
		pfree(copies[block]);
		next += MASK_WORDS;
	}
	return view;
}

TableView *
table_view_take(Relation rel, Snapshot snapshot, FallbackReason *refusal)
{
	TableView head = {0};
	const FoldPoint *start = NULL;
	TidList changed;
	uint64 **copies;
	int64 ncopies;

	if ((*refusal = snapshot_refusal(snapshot)) != FALLBACK_NONE)
		return NULL;

	/* A parallel worker does not know where its leader has written, only whether. */
	if (IsParallelWorker() && TransactionIdIsValid(GetTopTransactionIdIfAny()))
		*refusal = FALLBACK_OWN_WRITES;
	else if ((head.version = table_version_pin(RelationGetRelid(rel))) == NULL)
		*refusal = FALLBACK_NOT_LOADED;
	else if ((start = fold_point_seen_by(head.version, snapshot)) == NULL)
		*refusal = FALLBACK_OLD_SNAPSHOT;
	else if (start->stamp.layout != relation_layout(rel))
		*refusal = FALLBACK_TABLE_ALTERED;
	if (*refusal != FALLBACK_NONE)
		return NULL;

	head.tail_rows = start->tail_rows;
	head.nblocks = blocks_for(head.version->rows.nrows) + blocks_for(head.tail_rows);
	copies = copy_removed(head.version, head.nblocks, &ncopies);
	*refusal = find_changed(head.version, start, snapshot, &changed);
	return *refusal == FALLBACK_NONE ? assemble(&head, &changed, copies, ncopies) : NULL;
}

int
table_view_block_rows(const TableView *view, int64 block)
{
	const BlockSet *rows = &view->version->rows;
	int64 end =
		block < blocks_for(rows->nrows) ? rows->nrows : blockset_tail_start(rows) + view->tail_rows;

	return (int) Min(end - block * BLOCK_ROWS, BLOCK_ROWS);
}

static bool
is_changed(const TableView *view, uint64 tid, int *at)
{
	int high = view->nchanged;

	for (*at = 0; *at < high;)
	{
		int middle = *at + (high - *at) / 2;

		if (view->words[middle] < tid)
			*at = middle + 1;
		else
			high = middle;
	}
	return *at < view->nchanged && view->words[*at] == tid;
}

/* Loaded rows are in TID order. */
static void
remove_changed_loaded(const TableView *view, const BlockColumn *tids, int nrows, uint64 *mask)
{
	int low = 0;
	int next;

	(void) is_changed(view, tids->min, &next);
	for (; next < view->nchanged && view->words[next] <= (uint64) tids->max; next++)
	{
		for (int high = nrows - 1; low < high;)
		{
			int middle = low + (high - low) / 2;

			if ((uint64) block_word(tids, middle) < view->words[next])
				low = middle + 1;
			else
				high = middle;
		}
		if ((uint64) block_word(tids, low) == view->words[next])
			mask_clear(mask, low);
	}
}

static void
remove_changed_in_tail(const TableView *view, const BlockColumn *tids, int nrows, uint64 *mask)
{
	const uint64 *hashes = changed_hashes(view);

	for (int row = 0; row < nrows; row++)
	{
		uint64 tid = block_word(tids, row);
		uint32 hash = tid_hash(tid);
		int at;

		if ((hashes[hash / 64] >> hash % 64 & 1) && is_changed(view, tid, &at))
			mask_clear(mask, row);
	}
}

void
table_view_mask(const TableView *view, int64 block, uint64 *mask)
{
	const BlockSet *rows = &view->version->rows;
	int nrows = table_view_block_rows(view, block);
	uint64 copy = view->words[view->nchanged + block];

	mask_fill(mask, nrows);
	mask_remove(mask, nrows, copy ? &view->words[copy] : NULL);
	if (view->nchanged == 0)
		return;
	if (block < blocks_for(rows->nrows))
		remove_changed_loaded(view, &rows->columns[0].blocks[block], nrows, mask);
	else
		remove_changed_in_tail(view, &rows->columns[0].blocks[block], nrows, mask);
}
