/*
 * observe.h
 *	  Brings a stream's sample up to its last tick.  The sealer does it, so
 *	  writers pay nothing.
 */
#ifndef WEIR_OBSERVE_H
#define WEIR_OBSERVE_H

#include "stream/reader.h"

extern void stream_observe(Relation rel, bool is_tuned);

/* Changes with its columns, and when rows are erased or truncated */
extern uint64 stream_sample_layout(const StreamReader *reader);

#endif
