/*
 * bitmap.h
 *	  Tests a block's packed codes against a bitmap, without unpacking them to
 *	  memory.
 */
#ifndef WEIR_BITMAP_H
#define WEIR_BITMAP_H

#include "column/block.h"

/* Picks the kernels that this CPU can run */
extern void bitmap_kernels_init(void);

/* How many of "count" rows from "first" have their code's bit set.  Bit 0 must be clear. */
extern int (*block_count_marked)(const BlockColumn *block, uint32 first, int count,
								 const uint32 *bitmap);

static inline bool
bitmap_holds(const uint32 *bitmap, uint64 code)
{
	return bitmap[code / 32] >> code % 32 & 1;
}

#endif
