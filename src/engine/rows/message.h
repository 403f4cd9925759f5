/*
 * message.h
 *	  Batches as bytes: for another process, for a query that shares a subplan,
 *	  or for a spill file.
 *
 * A value in the arena travels as its address, as an operator would keep it (see
 * value_retain()).  So the bytes must be read while the version that the rows
 * came from is still pinned, and this is no format for anything that is stored.
 */
#ifndef WEIR_MESSAGE_H
#define WEIR_MESSAGE_H

#include "lib/stringinfo.h"

#include "column/vector.h"

extern void message_put_word(StringInfo message, int64 word);
extern int64 message_get_word(const char **cursor);

extern void message_put_rows(StringInfo message, Vector *const *vectors, int nvectors, int count);

/* For this process alone to read, since values stay toasted */
extern void message_put_spilled(StringInfo message, Vector *const *vectors, int nvectors,
								Selection selection);

/*
 * Reads rows into the vectors, after the "first" that they have, and returns their number.  The
 * values may point into the message, which must be aligned.
 */
extern int message_get_rows_at(const char **cursor, Vector *const *vectors, int nvectors,
							   int first);

static inline int
message_get_rows(const char **cursor, Vector *const *vectors, int nvectors)
{
	return message_get_rows_at(cursor, vectors, nvectors, 0);
}

#endif
