/*
 * staging.h
 *	  The rows that a COPY has parsed and not yet written, column by column.
 *
 * The caller fills row "count" of each column, and then counts it.  A column
 * that it never fills is null.
 */
#ifndef WEIR_STAGING_H
#define WEIR_STAGING_H

#include "utils/rel.h"

#include "stream/format/builder.h"

typedef struct Staging
{
	Relation rel;
	int count;
	int capacity;
	Datum **values; /* by attribute, then by row */
	bool **nulls;

	/* By-reference values lie end to end in "space", which is reused to spare page faults. */
	char *space; /* BLOCK_BYTES of it, unless no column needs any */
	Size used_bytes;
	MemoryContext overflow; /* for the row that fills it */
} Staging;

extern void staging_init(Staging *staging, Relation rel);

/* Copies the value if it is by reference, and flattens it. */
extern void staging_store(Staging *staging, int attribute, Datum value, bool is_null);

/* Writes the rows to the stream, if there are any, and forgets them. */
extern void staging_write(Staging *staging, CommandId cid);

/* Aligned for any type, and good until the rows are written */
static inline void *
staging_allocate(Staging *staging, Size size)
{
	Size start = staging->used_bytes;

	staging->used_bytes += MAXALIGN(size);
	if (unlikely(staging->used_bytes > BLOCK_BYTES))
		return MemoryContextAlloc(staging->overflow, size);
	return staging->space + start;
}

static inline bool
staging_is_full(const Staging *staging)
{
	return staging->count == staging->capacity || staging->used_bytes >= BLOCK_BYTES;
}

#endif
