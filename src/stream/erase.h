/*
 * erase.h
 *	  Removes rows from a stream, by writing their blocks again without them.
 *	  The other rows keep their offsets.
 */
#ifndef WEIR_ERASE_H
#define WEIR_ERASE_H

#include "nodes/execnodes.h"

/* Erases the rows for which the condition holds as context's scan tuple.  Returns how many. */
extern int64 stream_erase(Relation rel, ExprState *condition, ExprContext *context);

#endif
