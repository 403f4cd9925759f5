/*
 * pages.c
 *	  Writes, checks and frees the pages of a stream.
 *
 * The free space map is only a hint: a page is free if, under its lock, it has
 * no stamp.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "storage/indexfsm.h"
#include "storage/lmgr.h"

#include "compat/assertion.h"
#include "compat/compat.h"
#include "stream/format/directory.h"
#include "stream/format/pages.h"

/* The WAL of a block this large is flushed while the next block is made, to shorten the commit. */
#define EARLY_FLUSH_PAGES 16

/* In the page's special space */
typedef struct PageStamp
{
	FullTransactionId writer;
	uint32 serial;
	uint32 index;
	uint32 format;
	pg_crc32c crc; /* of the fields above and the payload */
} PageStamp;

StaticAssertDecl(sizeof(PageStamp) == PAGE_STAMP_BYTES, "the stamp is part of the format");

static PageStamp *
stamp_of(Page page)
{
	return (PageStamp *) ((char *) page + BLCKSZ - sizeof(PageStamp));
}

static bool
has_stamp(Page page)
{
	return !PageIsNew(page) && PageGetSpecialSize(page) != 0;
}

static Size
payload_bytes(Size image_size, uint32 index)
{
	return Min(image_size - (Size) index * PAGE_PAYLOAD, PAGE_PAYLOAD);
}

static pg_crc32c
page_crc(const PageStamp *stamp, const char *payload, Size size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, stamp, offsetof(PageStamp, crc));
	COMP_CRC32C(crc, payload, size);
	FIN_CRC32C(crc);
	return crc;
}

/* Replaces the locked page, and releases it.  Without a stamp it is left free. */
static void
overwrite_page(Relation rel, Buffer buffer, const PageStamp *stamp, const char *payload, Size size)
{
	Page page = BufferGetPage(buffer);

	weir_assert(size <= PAGE_PAYLOAD && (stamp == NULL || !has_stamp(page)));
	START_CRIT_SECTION();
	PageInit(page, BLCKSZ, stamp ? sizeof(PageStamp) : 0);
	if (stamp != NULL)
	{
		*stamp_of(page) = *stamp;
		memcpy(PageGetContents(page), payload, size);
		((PageHeader) page)->pd_lower += size;
	}
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(rel))
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
}

static Buffer
lock_page(Relation rel, BlockNumber block, int mode, BufferAccessStrategy strategy)
{
	Buffer buffer = ReadBufferExtended(rel, MAIN_FORKNUM, block, RBM_NORMAL, strategy);

	LockBuffer(buffer, mode);
	return buffer;
}

static Buffer
lock_free_page(Relation rel)
{
	BlockNumber block;

	while ((block = GetFreeIndexPage(rel)) != InvalidBlockNumber)
	{
		Buffer buffer;

		CHECK_FOR_INTERRUPTS();
		if (block >= RelationGetNumberOfBlocks(rel))
			continue;
		buffer = lock_page(rel, block, BUFFER_LOCK_EXCLUSIVE, NULL);
		if (!has_stamp(BufferGetPage(buffer)))
			return buffer;
		UnlockReleaseBuffer(buffer);
	}
	return InvalidBuffer;
}

static Buffer
lock_new_page(Relation rel)
{
	return ReadBufferExtended(rel, MAIN_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, NULL);
}

int
pages_write(Relation rel, BatchId id, const char *image, Size size, PageRun *runs)
{
	bool extending = false;
	int nruns = 0;

	/* Until a record names them, only their writer's being in progress keeps them from a sweep. */
	weir_assert(FullTransactionIdEquals(id.writer, GetTopFullTransactionIdIfAny()));
	for (uint32 index = 0; index < pages_for(size); index++)
	{
		PageStamp stamp = {id.writer, id.serial, index, STREAM_FORMAT, 0};
		const char *payload = image + (Size) index * PAGE_PAYLOAD;
		Buffer buffer = InvalidBuffer;

		CHECK_FOR_INTERRUPTS();
		stamp.crc = page_crc(&stamp, payload, payload_bytes(size, index));
		if (!extending && nruns < MAX_PAGE_RUNS - 1)
			buffer = lock_free_page(rel);

		/* The lock is kept, so that all the rest is one run. */
		if (!extending && !BufferIsValid(buffer))
		{
			LockRelationForExtension(rel, ExclusiveLock);
			extending = true;
		}
		if (extending)
			buffer = lock_new_page(rel);

		if (nruns == 0 ||
			runs[nruns - 1].first + runs[nruns - 1].count != BufferGetBlockNumber(buffer))
			runs[nruns++] = (PageRun){BufferGetBlockNumber(buffer), 0};
		weir_assert(nruns <= MAX_PAGE_RUNS);
		runs[nruns - 1].count++;
		overwrite_page(rel, buffer, &stamp, payload, payload_bytes(size, index));
	}
	if (extending)
		UnlockRelationForExtension(rel, ExclusiveLock);
	if (pages_for(size) >= EARLY_FLUSH_PAGES && RelationNeedsWAL(rel))
		wal_writer_wake();
	return nruns;
}

void
pages_ensure_one(Relation rel)
{
	if (RelationGetNumberOfBlocks(rel) > 0)
		return;
	LockRelationForExtension(rel, ExclusiveLock);
	if (RelationGetNumberOfBlocks(rel) == 0)
		overwrite_page(rel, lock_new_page(rel), NULL, NULL, 0);
	UnlockRelationForExtension(rel, ExclusiveLock);
}

/* Replay frees pages with no regard for a standby's snapshots. */
static void
report_wrong_page(Relation rel, BlockNumber block)
{
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("canceling statement due to conflict with recovery"),
				errdetail("Page %u of stream \"%s\" no longer holds the rows that were needed.",
						  block, RelationGetRelationName(rel)),
				errhint("Try again, or turn on hot_standby_feedback."));
	report_damage(rel, psprintf("Page %u does not hold the block that it should.", block));
}

static BlockNumber
block_of_page(const PageRun *runs, uint32 index)
{
	for (; index >= runs->count; runs++)
		index -= runs->count;
	return runs->first + index;
}

/* Copies bytes of the image's page number "index", and returns its stamp */
static PageStamp
copy_payload(Relation rel, BatchId id, const PageRun *runs, uint32 index, Size start, Size size,
			 char *target, BufferAccessStrategy strategy)
{
	BlockNumber block = block_of_page(runs, index);
	PageStamp stamp;
	Buffer buffer;

	if (RecoveryInProgress() && block >= RelationGetNumberOfBlocks(rel))
		report_wrong_page(rel, block);

	buffer = lock_page(rel, block, BUFFER_LOCK_SHARE, strategy);
	stamp = *stamp_of(BufferGetPage(buffer));
	memcpy(target, PageGetContents(BufferGetPage(buffer)) + start, size);
	UnlockReleaseBuffer(buffer);

	if (!batch_id_equals((BatchId){stamp.writer, stamp.serial}, id) || stamp.index != index)
		report_wrong_page(rel, block);
	return stamp;
}

void
page_read(Relation rel, BatchId id, const PageRun *runs, uint32 index, char *image, Size size,
		  BufferAccessStrategy strategy)
{
	char *payload = image + (Size) index * PAGE_PAYLOAD;
	PageStamp stamp =
		copy_payload(rel, id, runs, index, 0, payload_bytes(size, index), payload, strategy);

	if (stamp.crc != page_crc(&stamp, payload, payload_bytes(size, index)))
		report_damage(rel, psprintf("Page %u has a wrong checksum.", block_of_page(runs, index)));
	check_format(rel, (int) stamp.format);
}

void
pages_read_part(Relation rel, BatchId id, const PageRun *runs, Size start, Size size, char *target)
{
	for (Size done = 0, length; done < size; done += length)
	{
		Size within = (start + done) % PAGE_PAYLOAD;

		CHECK_FOR_INTERRUPTS();
		length = Min(size - done, PAGE_PAYLOAD - within);
		(void) copy_payload(rel, id, runs, (start + done) / PAGE_PAYLOAD, within, length,
							target + done, NULL);
	}
}

bool
page_try_free(Relation rel, BlockNumber block, FullTransactionId horizon,
			  BufferAccessStrategy strategy)
{
	Buffer buffer = lock_page(rel, block, BUFFER_LOCK_EXCLUSIVE, strategy);
	Page page = BufferGetPage(buffer);
	bool stamped = has_stamp(page);
	bool is_free = !stamped || FullTransactionIdPrecedes(stamp_of(page)->writer, horizon);

	if (stamped && is_free)
		overwrite_page(rel, buffer, NULL, NULL, 0);
	else
		UnlockReleaseBuffer(buffer);
	if (is_free)
		RecordFreeIndexPage(rel, block);
	return is_free;
}

bool
page_is_free(Relation rel, BlockNumber block, BufferAccessStrategy strategy)
{
	Buffer buffer = lock_page(rel, block, BUFFER_LOCK_SHARE, strategy);
	bool is_free = !has_stamp(BufferGetPage(buffer));

	UnlockReleaseBuffer(buffer);
	return is_free;
}
