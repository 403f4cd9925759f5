/*
 * spill.h
 *	  Rows in a temporary file: all are written, and then they are read once.
 */
#ifndef WEIR_SPILL_H
#define WEIR_SPILL_H

#include "storage/buffile.h"

#include "column/vector.h"

/* Zeroed, it is empty. */
typedef struct Spill
{
	BufFile *file;
	int64 nrows; /* that are yet to be read */
	bool is_reading;
} Spill;

/* The file's buffer lives in "context". */
extern void spill_write(Spill *spill, MemoryContext context, Vector *const *vectors, int nvectors,
						Selection selection);

/* Reads a batch into the current memory context, and returns its size. */
extern int spill_read(Spill *spill, Vector *const *vectors, int nvectors);
extern void spill_close(Spill *spill);

#endif
