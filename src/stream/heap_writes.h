/*
 * heap_writes.h
 *	  Guards streams against C code that calls heap_insert() on them.
 *
 * Such rows land in the free space of a stream's pages, where no reader looks,
 * so the transaction must not commit.
 */
#ifndef WEIR_HEAP_WRITES_H
#define WEIR_HEAP_WRITES_H

extern void heap_writes_init(void);

/* Call when this process begins to write to a stream. */
extern void heap_writes_prevent(void);

#endif
