/*
 * grouper.h
 *	  Numbers the groups of rows, from 1, in the order of their first rows.
 *
 * While every key is a dictionary's code or an integer of a narrow range, the
 * keys are digits of an index into an array that remembers the groups.  Only a
 * combination's first row is then hashed, whatever the keys' types.
 */
#ifndef WEIR_GROUPER_H
#define WEIR_GROUPER_H

#include "engine/rows/key_table.h"

typedef struct Grouper Grouper;

/* The groups live in "context", which the caller empties before each reset. */
extern Grouper *grouper_create(const KeyCodec *codec, Vector **keys, MemoryContext context);
extern void grouper_reset(Grouper *grouper);

/* Returns how many groups there are now. */
extern Code grouper_assign(Grouper *grouper, int count, Code *groups);

#endif
