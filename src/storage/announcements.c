/*
 * announcements.c
 *	  Writes and reads the ring of announcements, under generic WAL.
 *
 * Pages are numbered from 1 for ever, and the head names the last.  Its buffer
 * lock is held to turn a page, which is done only when no TID fits.  A reader
 * holds one buffer lock at a time, and knows by its number a page that was used
 * again.
 *
 * Entries fill a page downwards from its special space, each a header above its
 * TIDs.  With no line pointers, the pages look empty to whatever reads a heap.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/invalidation.h"
#include "catalog/settings.h"
#include "compat/compat.h"
#include "storage/announcements.h"
#include "storage/xids.h"

#define HEAD_BLOCK 1
#define RING_PAGES 256
#define UNKNOWN_TIDS (-1)

/* In the special space of the head and of each page */
typedef struct PageLabel
{
	uint64 page;
	FullTransactionId horizon; /* only in the head; see announcements_rewind() */
} PageLabel;

typedef struct EntryHeader
{
	FullTransactionId xid;
	Oid relid;
	int32 count;
} EntryHeader;

#define FIRST_OFFSET (BLCKSZ - sizeof(PageLabel))

/* The page on which this process last wrote, and the buffer that had it */
static struct
{
	uint64 generation; /* while it lasts, the ring has that file */
	Buffer buffer;
	RelFileLocator file;
	BlockNumber block;
} last_used;

static PageLabel *
label_of(Page page)
{
	return (PageLabel *) ((char *) page + FIRST_OFFSET);
}

static BlockNumber
block_of(uint64 page)
{
	return HEAD_BLOCK + 1 + (page - 1) % RING_PAGES;
}

static Size
entry_bytes(int count)
{
	return sizeof(EntryHeader) + sizeof(uint64) * Max(count, 0);
}

/* The entry that ends at the offset, or NULL if it is past the last */
static const EntryHeader *
entry_at(Page page, Size offset)
{
	Size lowest = ((PageHeader) page)->pd_upper;
	const EntryHeader *header = (const EntryHeader *) ((char *) page + offset) - 1;

	if (PageIsNew(page) || offset <= lowest)
		return NULL;
	if (offset < lowest + sizeof(EntryHeader) || offset < lowest + entry_bytes(header->count))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a page of weir.announcements is damaged"),
				errhint("Empty it with ALTER SEQUENCE weir.announcements RESTART."));
	return header;
}

/* Found through the access method's handler, as a server without weir can rename the schema. */
static Oid
find_ring(void)
{
	HeapTuple method = SearchSysCache1(AMNAME, CStringGetDatum("weir"));
	Oid handler;
	Oid relid;

	if (!HeapTupleIsValid(method))
		return InvalidOid;
	handler = ((Form_pg_am) GETSTRUCT(method))->amhandler;
	ReleaseSysCache(method);
	relid = get_relname_relid("announcements", get_func_namespace(handler));
	if (get_rel_relkind(relid) != RELKIND_SEQUENCE ||
		get_rel_persistence(relid) != RELPERSISTENCE_PERMANENT)
		return InvalidOid;
	return relid;
}

/* Every commit that wrote to an attached table comes here. */
static Oid
ring_oid(void)
{
	static uint64 found_in;
	static Oid relid;
	uint64 generation = relation_generation;

	if (found_in != generation || !weir_preloaded || !OidIsValid(relid))
		relid = find_ring();
	found_in = generation;
	return relid;
}

Relation
announcements_open(void)
{
	Oid relid = ring_oid();

	return OidIsValid(relid) ? try_relation_open(relid, AccessShareLock) : NULL;
}

static RingFile
file_of(Relation ring)
{
	return (RingFile){MyDatabaseId, RelationGetRelid(ring), relation_file_number(ring)};
}

/* The file never shrinks, so its length is seldom asked for. */
static bool
has_block(Relation ring, BlockNumber block)
{
	static RingFile measured;
	static BlockNumber nblocks = 0;
	RingFile file = file_of(ring);

	if (block >= nblocks || memcmp(&file, &measured, sizeof(file)) != 0)
	{
		nblocks = RelationGetNumberOfBlocks(ring);
		measured = file;
	}
	return block < nblocks;
}

static Buffer
lock_for_writing(Relation ring, BlockNumber block)
{
	Buffer buffer;

	while (!has_block(ring, block))
	{
		LockRelationForExtension(ring, ExclusiveLock);
		if (!has_block(ring, block))
			ReleaseBuffer(ReadBuffer(ring, P_NEW));
		UnlockRelationForExtension(ring, ExclusiveLock);
	}
	buffer = ReadBuffer(ring, block);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	return buffer;
}

/* Only a prepared transaction is likely to outlast a turn of the ring. */
static void
cover_running_writers(Page page, FullTransactionId *horizon)
{
	const EntryHeader *header;

	for (Size offset = FIRST_OFFSET; (header = entry_at(page, offset)) != NULL;
		 offset -= entry_bytes(header->count))
	{
		if (!FullTransactionIdPrecedes(header->xid, *horizon) && xid_is_running(header->xid))
		{
			*horizon = header->xid;
			FullTransactionIdAdvance(horizon);
		}
	}
}

static void
clear_page(GenericXLogState *record, Buffer buffer, PageLabel label)
{
	Page page = GenericXLogRegisterBuffer(record, buffer, GENERIC_XLOG_FULL_IMAGE);

	PageInit(page, BLCKSZ, sizeof(PageLabel));
	*label_of(page) = label;
}

/* Returns the new last page, locked. */
static Buffer
turn_page(Relation ring, Buffer head)
{
	PageLabel label = *label_of(BufferGetPage(head));
	Buffer buffer = lock_for_writing(ring, block_of(++label.page));
	GenericXLogState *record;

	/* This file may have replaced one in which a prepared transaction is announced. */
	if (label.page == 1)
		label.horizon = ReadNextFullTransactionId();
	cover_running_writers(BufferGetPage(buffer), &label.horizon);

	record = GenericXLogStart(ring);
	clear_page(record, head, label);
	clear_page(record, buffer, (PageLabel){.page = label.page});
	GenericXLogFinish(record);
	return buffer;
}

/* Returns the last page, locked, with room for at least one TID. */
static Buffer
lock_last_page(Relation ring, Buffer head)
{
	uint64 last = label_of(BufferGetPage(head))->page;
	Buffer buffer;

	if (last == 0)
		return turn_page(ring, head);
	buffer = lock_for_writing(ring, block_of(last));
	if (PageGetExactFreeSpace(BufferGetPage(buffer)) >= entry_bytes(1))
		return buffer;
	UnlockReleaseBuffer(buffer);
	return turn_page(ring, head);
}

/* Writes as many of the TIDs as fit, and takes them off the announcement. */
static void
add_entry(Buffer buffer, Announcement *rest)
{
	Size room = PageGetExactFreeSpace(BufferGetPage(buffer)) - sizeof(EntryHeader);
	int count = rest->tids ? Min(rest->count, (int) (room / sizeof(uint64))) : 0;
	EntryHeader header = {rest->xid, rest->relid, rest->tids ? count : UNKNOWN_TIDS};

	page_extend_logged(buffer, rest->tids, sizeof(uint64) * count, &header, sizeof(header));
	if (count > 0)
	{
		rest->tids += count;
		rest->count -= count;
	}
}

/* Only the last page has room, so neither the head nor the relation is needed to find it again. */
static bool
append_to_last_used(Announcement *whole)
{
	Buffer buffer = last_used.buffer;
	bool fits;

	if (!weir_preloaded || last_used.generation != relation_generation ||
		!ReadRecentBuffer(last_used.file, MAIN_FORKNUM, last_used.block, buffer))
		return false;
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	fits = PageGetExactFreeSpace(BufferGetPage(buffer)) >=
		   entry_bytes(whole->tids ? Max(whole->count, 1) : 1);
	if (fits)
		add_entry(buffer, whole);
	UnlockReleaseBuffer(buffer);
	return fits;
}

static void
append_under_head(Relation ring, Announcement *rest)
{
	Buffer head = lock_for_writing(ring, HEAD_BLOCK);

	do
	{
		Buffer buffer = lock_last_page(ring, head);
		ForkNumber fork;

		add_entry(buffer, rest);
		BufferGetTag(buffer, &last_used.file, &fork, &last_used.block);
		last_used.buffer = buffer;
		UnlockReleaseBuffer(buffer);
	} while (rest->tids != NULL && rest->count > 0);
	UnlockReleaseBuffer(head);
}

/* The lock conflicts with RESTART, after which a record for the old file could not be replayed. */
void
announcements_append(const Announcement *announcement)
{
	Announcement rest = *announcement;
	uint64 generation = relation_generation;
	Oid relid = XLogStandbyInfoActive() ? ring_oid() : InvalidOid;
	Relation ring;

	if (!OidIsValid(relid))
		return;
	LockRelationOid(relid, RowExclusiveLock);
	if (!append_to_last_used(&rest) && (ring = try_relation_open(relid, NoLock)) != NULL)
	{
		append_under_head(ring, &rest);
		last_used.generation = generation;
		relation_close(ring, NoLock);
	}
	UnlockRelationOid(relid, RowExclusiveLock);
}

/* A block that has not been written reads as zeros. */
static Page
copy_block(Relation ring, BlockNumber block, PGAlignedBlock *copy)
{
	Buffer buffer;

	if (!has_block(ring, block))
		return memset(copy->data, 0, BLCKSZ);
	buffer = ReadBuffer(ring, block);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	memcpy(copy->data, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);
	return copy->data;
}

/* A transaction's entries for one table, put together again */
typedef struct Gathered
{
	AnnouncementReader reader;
	void *context;
	Announcement announcement;
	StringInfoData tids;
} Gathered;

static void
deliver(Gathered *gathered)
{
	if (OidIsValid(gathered->announcement.relid))
		gathered->reader(&gathered->announcement, gathered->context);
	gathered->announcement.relid = InvalidOid;
	resetStringInfo(&gathered->tids);
}

static void
gather(Gathered *gathered, const EntryHeader *header)
{
	Announcement *announcement = &gathered->announcement;

	if (announcement->relid != header->relid || announcement->tids == NULL ||
		!FullTransactionIdEquals(announcement->xid, header->xid))
		deliver(gathered);
	if (header->count > 0)
		appendBinaryStringInfo(&gathered->tids,
							   (const char *) ((const uint64 *) header - header->count),
							   (int) sizeof(uint64) * header->count);
	*announcement = (Announcement){header->relid, header->xid,
								   header->count < 0 ? NULL : (const uint64 *) gathered->tids.data,
								   gathered->tids.len / (int) sizeof(uint64)};
}

bool
announcements_read(Relation ring, RingPosition *position, AnnouncementReader reader, void *context)
{
	RingFile file = file_of(ring);
	Gathered gathered = {.reader = reader, .context = context};
	PGAlignedBlock copy;
	uint64 last = label_of(copy_block(ring, HEAD_BLOCK, &copy))->page;

	if (memcmp(&file, &position->file, sizeof(file)) != 0)
		return false;
	initStringInfo(&gathered.tids);
	while (position->page <= last)
	{
		Page page = copy_block(ring, block_of(position->page), &copy);
		const EntryHeader *header;

		if (label_of(page)->page != position->page)
			return false;
		for (; (header = entry_at(page, position->offset)) != NULL;
			 position->offset -= entry_bytes(header->count))
			gather(&gathered, header);
		if (position->page == last)
			break;
		*position = (RingPosition){file, position->page + 1, FIRST_OFFSET};
	}
	deliver(&gathered);
	pfree(gathered.tids.data);
	return true;
}

FullTransactionId
announcements_rewind(Relation ring, RingPosition *position)
{
	PGAlignedBlock copy;
	const PageLabel *head = label_of(copy_block(ring, HEAD_BLOCK, &copy));

	*position =
		(RingPosition){file_of(ring), Max(head->page, RING_PAGES) - RING_PAGES + 1, FIRST_OFFSET};
	return head->page == 0 ? ReadNextFullTransactionId() : head->horizon;
}
