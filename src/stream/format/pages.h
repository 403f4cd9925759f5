/*
 * pages.h
 *	  The pages of a stream's main fork, which hold the images of its blocks.
 *
 * A page is written once, WAL-logged whole, and stamped with its block, its
 * place in it and a checksum.  It is in use while a record that some snapshot
 * can see names it, or its writer is running; sweep.c frees the rest.
 */
#ifndef WEIR_PAGES_H
#define WEIR_PAGES_H

#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "shmem/streams.h"

#define PAGE_STAMP_BYTES 24
#define PAGE_PAYLOAD (BLCKSZ - SizeOfPageHeaderData - PAGE_STAMP_BYTES)
#define MAX_PAGE_RUNS 100

typedef struct PageRun
{
	BlockNumber first;
	uint32 count;
} PageRun;

/* Returns the number of runs. */
extern int pages_write(Relation rel, BatchId id, const char *image, Size size, PageRun *runs);

/* Fills in the part of the image that its page number "index" holds. */
extern void page_read(Relation rel, BatchId id, const PageRun *runs, uint32 index, char *image,
					  Size size, BufferAccessStrategy strategy);

/* Copies some bytes of the image.  The caller must have a checksum of its own for them. */
extern void pages_read_part(Relation rel, BatchId id, const PageRun *runs, Size start, Size size,
							char *target);

/* ANALYZE samples nothing from a relation without pages. */
extern void pages_ensure_one(Relation rel);

/* Wipes a page that no record names, unless its writer is not older than "horizon" */
extern bool page_try_free(Relation rel, BlockNumber block, FullTransactionId horizon,
						  BufferAccessStrategy strategy);
extern bool page_is_free(Relation rel, BlockNumber block, BufferAccessStrategy strategy);

static inline uint32
pages_for(Size size)
{
	return (uint32) ((size + PAGE_PAYLOAD - 1) / PAGE_PAYLOAD);
}

#endif
