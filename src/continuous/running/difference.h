/*
 * difference.h
 *	  What a result table must gain and lose to hold a result that was computed afresh.
 *
 * Rows that stay are not touched, so triggers, followers and readers see only a change like any
 * other.  Call the functions in their order here; the last may be followed by the second again.
 */
#ifndef WEIR_DIFFERENCE_H
#define WEIR_DIFFERENCE_H

#include "utils/relcache.h"

#include "engine/executable.h"

typedef struct Difference Difference;

extern Difference *difference_create(Executable *executable);

/* Takes a batch of the executable's outputs */
extern void difference_add(Difference *self, int count);

/* Reads the table under the active snapshot.  Returns the vectors of the changes, and their signs.
 */
extern Vector *const *difference_subtract(Difference *self, Relation result);

/* The next batch of those, or 0 at the end.  The rows that go come first. */
extern int difference_next(Difference *self);

#endif
