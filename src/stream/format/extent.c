/*
 * extent.c
 *	  Stores extents, and reads their bytes.
 */
#include "postgres.h"

#include "access/xact.h"

#include "stream/format/batch.h"
#include "stream/format/extent.h"

/* A larger body gets pages.  The record must fit a page of the directory. */
#define MAX_INLINE_BYTES (BLCKSZ / 2 - 256)

StaticAssertDecl(offsetof(Extent, blocks) == 80, "an extent is part of the format");

pg_crc32c
checksum_of(const void *bytes, Size size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, bytes, size);
	FIN_CRC32C(crc);
	return crc;
}

Record
extent_insert(const Directory *directory, int64 number, const Extent *whole)
{
	Size head_bytes = extent_head_bytes(whole);
	Size tail_bytes = extent_body_bytes(whole);
	const void *tail = extent_tail(whole);
	BatchId id = batch_new_id();
	PageRun runs[MAX_PAGE_RUNS];
	int nruns = 0;
	Extent *stored;
	Record record;

	if (tail_bytes > MAX_INLINE_BYTES)
	{
		nruns = pages_write(directory->stream, id, tail, tail_bytes, runs);
		tail = runs;
		tail_bytes = nruns * sizeof(PageRun);
	}
	stored = memcpy(palloc0(head_bytes + tail_bytes + PACKED_SLACK), whole, head_bytes);
	memcpy((char *) stored + head_bytes, tail, tail_bytes);
	stored->writer = id.writer;
	stored->serial = id.serial;
	stored->nruns = (uint8) nruns;
	record = (Record){
		.kind = RECORD_EXTENT, .number = number, .size = head_bytes + tail_bytes, .data = stored};
	directory_insert(directory, &record, GetCurrentCommandId(true));
	return record;
}

void
extent_read(Relation rel, const Extent *extent, Size start, Size size, char *target)
{
	BatchId id = {extent->writer, extent->serial};

	if (extent->nruns == 0)
		memcpy(target, (const char *) extent_tail(extent) + start, size);
	else if (size < extent_body_bytes(extent))
		pages_read_part(rel, id, extent_tail(extent), start, size, target);
	else
	{
		for (uint32 index = 0; index < pages_for(size); index++)
			page_read(rel, id, extent_tail(extent), index, target, size, NULL);
	}
}

void
extent_check_block(Relation rel, const Extent *extent, int block, const char *bytes)
{
	if (checksum_of(bytes, extent->blocks[block].end - extent_block_start(extent, block)) !=
		extent->blocks[block].crc)
		report_damage(rel, "A block of its query's state has a wrong checksum.");
}

static int
compare_numbers(int64 a, int64 b)
{
	return (a > b) - (a < b);
}

static int
compare_extents(const ListCell *a, const ListCell *b)
{
	const Record *first = lfirst(a);
	const Record *second = lfirst(b);
	const Extent *left = first->data;
	const Extent *right = second->data;

	if (left->store != right->store)
		return compare_numbers(left->store, right->store);
	if (left->last_age != right->last_age)
		return compare_numbers(left->last_age, right->last_age);
	if (left->run != right->run)
		return compare_numbers(left->run, right->run);
	return compare_numbers(first->number, second->number);
}

List *
extents_list(const Directory *directory, Snapshot snapshot)
{
	List *records = NIL;
	DirectoryScan scan;
	Record record;

	directory_scan_begin(&scan, directory, snapshot, RECORD_EXTENT, STORES_HEAD_NUMBER + 1);
	while (directory_scan_next(&scan, &record))
		records = lappend(records, memcpy(palloc(sizeof(Record)), &record, sizeof(Record)));
	list_sort(records, compare_extents);
	return records;
}
