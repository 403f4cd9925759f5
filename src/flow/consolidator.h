/*
 * consolidator.h
 *	  Nets signed rows, in bounded memory: a row that came and went again cancels out.
 *
 * Add any number of batches, then read to the end.  All rows that go are given
 * before any that come.  Rows are the same only if their bytes are.  They keep
 * the order in which they were first added, unless they had to be spilled.
 */
#ifndef WEIR_CONSOLIDATOR_H
#define WEIR_CONSOLIDATOR_H

#include "engine/executable.h"

typedef struct Consolidator Consolidator;

/* It claims a part of the executable's work memory.  "columns" do not include the signs. */
extern Consolidator *consolidator_create(Executable *executable, Vector *const *columns,
										 int ncolumns, Vector *signs);

/* Takes rows 0 to count - 1 of the vectors, and leaves them as they are */
extern void consolidator_add(Consolidator *consolidator, int count);

/*
 * Puts a batch of the net rows in the same vectors, where it is valid until the next call.  Returns
 * 0 at the end, when the consolidator is empty and ready again.
 */
extern int consolidator_next(Consolidator *consolidator);

#endif
