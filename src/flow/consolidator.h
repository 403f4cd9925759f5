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
extern void consolidator_add(Consolidator *self, int count);

/*
 * In place of that, for rows that all come, when no more will go: takes out of the batch those that
 * cancel an earlier row, and returns how many are left.  Those are net rows already, and are not
 * kept.  It cannot be used once rows have been spilled.
 */
extern int consolidator_cancel(Consolidator *self, int count);
extern bool consolidator_has_spilled(const Consolidator *self);

/* Once all rows are added: is the next batch of rows that go?  No batch has both kinds. */
extern bool consolidator_has_removals(Consolidator *self);

/*
 * Puts a batch of the net rows in the same vectors, where it is valid until the next call.  Returns
 * 0 at the end, when the consolidator is empty and ready again.
 */
extern int consolidator_next(Consolidator *self);

#endif
