/*
 * message.h
 *	  Batches as bytes, between a backend and a worker.  A value in the arena
 *	  travels as its address.
 */
#ifndef WEIR_MESSAGE_H
#define WEIR_MESSAGE_H

#include "lib/stringinfo.h"

#include "column/vector.h"

extern void message_put_word(StringInfo message, int64 word);
extern int64 message_get_word(const char **cursor);

extern void message_put_rows(StringInfo message, Vector *const *vectors, int nvectors, int count);

/* Returns the number of rows.  Their values may point into the message, which must be aligned. */
extern int message_get_rows(const char **cursor, Vector *const *vectors, int nvectors);

#endif
