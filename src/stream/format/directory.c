/*
 * directory.c
 *	  Keeps records in a TOAST table.
 *
 * A record's kind and number fill the 63 bits that chunk_id and chunk_seq have
 * in order, and chunk_data is a Seal followed by its data.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/toast_internals.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "catalog/query.h"
#include "column/block.h"
#include "compat/assertion.h"
#include "compat/compat.h"
#include "stream/format/directory.h"

#define KIND_SHIFT 60
#define LOW_BITS 31

/* Of a change log's directory.  They hold all that comes between two clean-ups. */
#define UNINDEXED_PAGES 256

/* Users' advisory locks have 1 or 2 in this field. */
#define FIRST_LOCK_FIELD 0x5700

typedef struct Seal
{
	pg_crc32c crc; /* of the key, the format and the data */
	uint32 format;
} Seal;

/* A row of the TOAST table, past its header */
typedef struct Chunk
{
	Oid id;
	int32 sequence;
	char varlena_header[VARHDRSZ];
	Seal seal;
	char data[FLEXIBLE_ARRAY_MEMBER];
} Chunk;

#define CHUNK_ATTRIBUTES 3

/* The start of the last transaction that took a tick lock */
static TimestampTz ticks_locked_in;

void
report_damage(Relation stream, const char *what)
{
	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		errmsg("stream \"%s\" is damaged", RelationGetRelationName(stream)),
		errdetail_internal("%s", what),
		errhint("Restore it from a backup. weir.slice can still read the rows that are whole."));
	pg_unreachable();
}

void
check_format(Relation stream, int format)
{
	if (format != STREAM_FORMAT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stream \"%s\" has format version %d, but this library reads version %d",
					   RelationGetRelationName(stream), format, STREAM_FORMAT),
				errhint("Install the release of weir that wrote it, or a later one."));
}

void
directory_open(Directory *directory, Relation stream, LOCKMODE mode)
{
	int valid;

	if (!OidIsValid(stream->rd_rel->reltoastrelid))
		report_damage(stream, "It has no directory.");
	directory->stream = stream;
	directory->mode = mode;
	directory->heap = table_open(stream->rd_rel->reltoastrelid, mode);
	valid = toast_open_indexes(directory->heap, mode, &directory->indexes, &directory->nindexes);
	directory->index = directory->indexes[valid];
}

/* A reader unlocks the directory: to keep it without the stream could deadlock with DROP. */
void
directory_close(Directory *directory)
{
	LOCKMODE released = directory->mode == AccessShareLock ? AccessShareLock : NoLock;

	toast_close_indexes(directory->indexes, directory->nindexes, released);
	table_close(directory->heap, released);
}

static uint64
record_key(RecordKind kind, int64 number)
{
	return (uint64) kind << KIND_SHIFT | (uint64) number;
}

static Datum
key_high(uint64 key)
{
	return ObjectIdGetDatum((Oid) (key >> LOW_BITS));
}

static Datum
key_low(uint64 key)
{
	return Int32GetDatum((int32) (key & PG_INT32_MAX));
}

static pg_crc32c
record_crc(const Record *record, uint32 format)
{
	uint64 key = record_key(record->kind, record->number);
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, &key, sizeof(key));
	COMP_CRC32C(crc, &format, sizeof(format));
	COMP_CRC32C(crc, record->data, record->size);
	FIN_CRC32C(crc);
	return crc;
}

/* Trusts nothing in the tuple until its checksum holds, so heap's own deforming will not do. */
void
directory_decode(const Directory *directory, HeapTuple tuple, Record *record)
{
	const Size before_data = MAXALIGN(SizeofHeapTupleHeader) + offsetof(Chunk, data);
	const Chunk *chunk = (const Chunk *) ((char *) tuple->t_data + MAXALIGN(SizeofHeapTupleHeader));
	uint64 key;

	if (tuple->t_len < before_data || tuple->t_len > MaxHeapTupleSize)
		report_damage(directory->stream, "A record of its directory has a wrong length.");
	key = (uint64) chunk->id << LOW_BITS | (uint32) chunk->sequence;
	record->kind = key >> KIND_SHIFT;
	record->number = (int64) (key & MAX_RECORD_NUMBER);
	record->tid = tuple->t_self;
	record->is_ours = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
	record->size = tuple->t_len - before_data;
	record->data = memcpy(palloc0(record->size + PACKED_SLACK), chunk->data, record->size);
	if (chunk->seal.crc != record_crc(record, chunk->seal.format))
		report_damage(directory->stream, "A record of its directory has a wrong checksum.");
	check_format(directory->stream, (int) chunk->seal.format);
}

/* A scan has two index ranges: the rest of the first record's chunk_id, then all later ones. */
static void
begin_range(DirectoryScan *scan, bool is_last)
{
	uint64 first = record_key(scan->kind, scan->from);
	ScanKeyData keys[2];

	if (is_last)
	{
		ScanKeyInit(&keys[0], 1, BTGreaterStrategyNumber, F_OIDGT, key_high(first));
		ScanKeyInit(&keys[1], 1, BTLessEqualStrategyNumber, F_OIDLE,
					key_high(record_key(scan->kind, MAX_RECORD_NUMBER)));
	}
	else
	{
		ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ, key_high(first));
		ScanKeyInit(&keys[1], 2, BTGreaterEqualStrategyNumber, F_INT4GE, key_low(first));
	}
	scan->is_last_range = is_last;
	scan->range = systable_beginscan_ordered(scan->directory->heap, scan->directory->index,
											 scan->snapshot, lengthof(keys), keys);
}

static bool
may_be_unindexed(Relation stream, RecordKind kind)
{
	return kind == RECORD_INBOX && relation_is_change_log(stream);
}

static void
begin_first_pages(DirectoryScan *scan)
{
	TableScanDesc pages =
		table_beginscan_strat(scan->directory->heap, scan->snapshot, 0, NULL, false, false);

	if (((HeapScanDesc) pages)->rs_nblocks > UNINDEXED_PAGES)
		heap_setscanlimits(pages, 0, UNINDEXED_PAGES);
	scan->first_pages = pages;
	scan->skips_first_pages = true;
}

static HeapTuple
next_in_first_pages(DirectoryScan *scan)
{
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan->first_pages, ForwardScanDirection)) != NULL)
	{
		const Chunk *chunk = (Chunk *) ((char *) tuple->t_data + MAXALIGN(SizeofHeapTupleHeader));

		/* One that is too short is left for directory_decode() to report. */
		if (tuple->t_len < MAXALIGN(SizeofHeapTupleHeader) + offsetof(Chunk, data) ||
			chunk->id >> (KIND_SHIFT - LOW_BITS) == RECORD_INBOX)
			return tuple;
	}
	table_endscan(scan->first_pages);
	scan->first_pages = NULL;
	return NULL;
}

void
directory_scan_begin(DirectoryScan *scan, const Directory *directory, Snapshot snapshot,
					 RecordKind kind, int64 from)
{
	*scan = (DirectoryScan){.directory = directory,
							.snapshot = snapshot,
							.kind = kind,
							.from = from,
							.context = CurrentMemoryContext};
	if (may_be_unindexed(directory->stream, kind))
		begin_first_pages(scan);
	begin_range(scan, false);
}

void
directory_scan_end(DirectoryScan *scan)
{
	if (scan->first_pages != NULL)
		table_endscan(scan->first_pages);
	scan->first_pages = NULL;
	if (scan->range != NULL)
		systable_endscan_ordered(scan->range);
	scan->range = NULL;
}

/* Heap takes a zeroed page for an empty one.  An index entry that points there shows damage. */
static HeapTuple
next_in_range(DirectoryScan *scan, ScanDirection direction)
{
	IndexScanDesc index_scan = scan->range->iscan;

	while (index_scan->xs_heap_continue || index_getnext_tid(index_scan, direction) != NULL)
	{
		CHECK_FOR_INTERRUPTS();

		/* REINDEX gives those an entry too. */
		if (scan->skips_first_pages &&
			ItemPointerGetBlockNumber(&index_scan->xs_heaptid) < UNINDEXED_PAGES)
			continue;
		if (index_fetch_heap(index_scan, scan->range->slot))
			return ExecFetchSlotHeapTuple(scan->range->slot, false, NULL);
		if (PageIsNew(BufferGetPage(((IndexFetchHeapData *) index_scan->xs_heapfetch)->xs_cbuf)))
			report_damage(scan->directory->stream, "A page of its directory is zeroed.");
	}
	return NULL;
}

static bool
decode_in_order(DirectoryScan *scan, HeapTuple tuple, Record *record)
{
	if (tuple == NULL)
		return false;
	directory_decode(scan->directory, tuple, record);
	if (record->kind != scan->kind || record->number < scan->from)
		report_damage(scan->directory->stream, "The records of its directory are out of order.");
	return true;
}

bool
directory_scan_next(DirectoryScan *scan, Record *record)
{
	/* An index scan allocates as it goes. */
	MemoryContext previous = MemoryContextSwitchTo(scan->context);
	HeapTuple tuple = scan->first_pages ? next_in_first_pages(scan) : NULL;

	if (tuple == NULL && scan->range != NULL)
		tuple = next_in_range(scan, ForwardScanDirection);
	if (tuple == NULL && !scan->is_last_range)
	{
		directory_scan_end(scan);
		begin_range(scan, true);
		tuple = next_in_range(scan, ForwardScanDirection);
	}
	if (tuple == NULL)
		directory_scan_end(scan);
	MemoryContextSwitchTo(previous);
	return decode_in_order(scan, tuple, record);
}

/* The index has a record's versions in order of their places, and new ones go at the heap's end. */
bool
directory_find(const Directory *directory, Snapshot snapshot, RecordKind kind, int64 number,
			   Record *record)
{
	DirectoryScan scan = {.directory = directory, .kind = kind, .from = number};
	uint64 key = record_key(kind, number);
	ScanKeyData keys[2];
	bool found;

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ, key_high(key));
	ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_INT4EQ, key_low(key));
	scan.range = systable_beginscan_ordered(directory->heap, directory->index, snapshot,
											lengthof(keys), keys);
	found = decode_in_order(&scan, next_in_range(&scan, BackwardScanDirection), record) &&
			record->number == number;
	directory_scan_end(&scan);
	if (!found)
		*record = (Record){.kind = kind, .number = number};
	return found;
}

int64
directory_last_number(const Directory *directory, RecordKind kind)
{
	DirectoryScan scan = {.directory = directory, .snapshot = SnapshotAny, .kind = kind};
	Record record = {0};
	int64 last;

	for (int is_last = 1; is_last >= 0 && record.data == NULL; is_last--)
	{
		begin_range(&scan, is_last);
		(void) decode_in_order(&scan, next_in_range(&scan, BackwardScanDirection), &record);
		directory_scan_end(&scan);
	}
	last = record.number;
	if (may_be_unindexed(directory->stream, kind))
		begin_first_pages(&scan);
	while (scan.first_pages != NULL && decode_in_order(&scan, next_in_first_pages(&scan), &record))
	{
		last = Max(last, record.number);
		pfree(record.data);
	}
	return last;
}

/* The tuple that heap_form_tuple() would make, with one allocation and one copy */
static HeapTuple
encode_record(const Record *record)
{
	const Size header = MAXALIGN(SizeofHeapTupleHeader);
	uint64 key = record_key(record->kind, record->number);
	Size length = header + offsetof(Chunk, data) + record->size;
	HeapTuple tuple = memset(palloc(HEAPTUPLESIZE + length), 0, HEAPTUPLESIZE + header);
	Chunk *chunk = (Chunk *) ((char *) tuple + HEAPTUPLESIZE + header);

	tuple->t_len = length;
	tuple->t_data = (HeapTupleHeader) ((char *) tuple + HEAPTUPLESIZE);
	tuple->t_data->t_hoff = header;
	tuple->t_data->t_infomask = HEAP_HASVARWIDTH;
	HeapTupleHeaderSetNatts(tuple->t_data, CHUNK_ATTRIBUTES);
	ItemPointerSetInvalid(&tuple->t_self);
	ItemPointerSetInvalid(&tuple->t_data->t_ctid);

	chunk->id = DatumGetObjectId(key_high(key));
	chunk->sequence = DatumGetInt32(key_low(key));
	SET_VARSIZE(chunk->varlena_header, VARHDRSZ + sizeof(Seal) + record->size);
	chunk->seal = (Seal){record_crc(record, STREAM_FORMAT), STREAM_FORMAT};
	memcpy(chunk->data, record->data, record->size);
	return tuple;
}

static LOCKTAG
lock_tag(Relation stream, StreamLock lock, uint32 which)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, RelationGetRelid(stream), which,
						 FIRST_LOCK_FIELD + lock);
	return tag;
}

/* Only a transaction that keeps all ticks away may change a record.  Positions have other locks. */
static bool
may_change(const Directory *directory, const Record *record)
{
	LOCKTAG tag = lock_tag(directory->stream, STREAM_LOCK_TICK, 0);

	return record->kind == RECORD_POSITION || record->kind == RECORD_EXTENT ||
		   lock_is_held(&tag, ExclusiveLock) ||
		   CheckRelationLockedByMe(directory->stream, ExclusiveLock, true);
}

/* Locks keep records unique.  The index's own check would visit every dead version. */
static void
index_record(const Directory *directory, Record *record)
{
	uint64 key = record_key(record->kind, record->number);
	Datum values[] = {key_high(key), key_low(key)};
	bool nulls[lengthof(values)] = {false};

	for (int i = 0; i < directory->nindexes; i++)
	{
		if (directory->indexes[i]->rd_index->indisready)
			(void) index_insert(directory->indexes[i], values, nulls, &record->tid, directory->heap,
								UNIQUE_CHECK_NO, false, NULL);
	}
}

static void
insert_unindexed(Relation heap, Record *record, CommandId cid)
{
	HeapTuple tuple = encode_record(record);

	/* Logical decoding would try to assemble it into a value. */
	heap_insert(heap, tuple, cid, HEAP_INSERT_NO_LOGICAL, NULL);
	record->tid = tuple->t_self;
	heap_freetuple(tuple);
}

void
directory_insert(const Directory *directory, Record *record, CommandId cid)
{
	weir_assert(record->kind == RECORD_INBOX || record->kind == RECORD_ADVANCE ||
				record->kind == RECORD_RECEIPT || may_change(directory, record));
	insert_unindexed(directory->heap, record, cid);
	index_record(directory, record);
}

void
directory_append(Relation stream, Record record, CommandId cid)
{
	Directory directory;
	Relation heap;

	if (!OidIsValid(stream->rd_rel->reltoastrelid))
		report_damage(stream, "It has no directory.");
	heap = table_open(stream->rd_rel->reltoastrelid, NoLock);
	weir_assert(CheckRelationLockedByMe(heap, RowExclusiveLock, false));
	insert_unindexed(heap, &record, cid);
	table_close(heap, NoLock);
	if (may_be_unindexed(stream, record.kind) &&
		ItemPointerGetBlockNumber(&record.tid) < UNINDEXED_PAGES)
		return;
	directory_open(&directory, stream, RowExclusiveLock);
	index_record(&directory, &record);
	directory_close(&directory);
}

void
directory_delete(const Directory *directory, const Record *record)
{
	ItemPointerData tid = record->tid;

	weir_assert(may_change(directory, record));
	simple_heap_delete(directory->heap, &tid);
}

void
directory_store(const Directory *directory, Record *record)
{
	HeapTuple tuple;

	if (!ItemPointerIsValid(&record->tid))
	{
		directory_insert(directory, record, GetCurrentCommandId(true));
		return;
	}
	weir_assert(may_change(directory, record));
	tuple = encode_record(record);
	heap_update_unindexed(directory->heap, &record->tid, tuple);
	record->tid = tuple->t_self;
	if (!HeapTupleIsHeapOnly(tuple))
		index_record(directory, record);
	heap_freetuple(tuple);
}

bool
stream_lock(Relation stream, StreamLock lock, uint32 which, LOCKMODE mode, bool wait)
{
	LOCKTAG tag = lock_tag(stream, lock, which);

	if (LockAcquire(&tag, mode, false, !wait) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	if (lock == STREAM_LOCK_TICK)
		ticks_locked_in = GetCurrentTransactionStartTimestamp();
	return true;
}

void
stream_unlock(Relation stream, StreamLock lock, LOCKMODE mode)
{
	LOCKTAG tag = lock_tag(stream, lock, 0);

	(void) LockRelease(&tag, mode, false);
}

bool
stream_ticks_locked(void)
{
	return ticks_locked_in == GetCurrentTransactionStartTimestamp();
}
