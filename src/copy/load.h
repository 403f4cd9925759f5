/*
 * load.h
 *	  The loop that takes the place of CopyFrom() for a stream.
 */
#ifndef WEIR_COPY_LOAD_H
#define WEIR_COPY_LOAD_H

#include "commands/copy.h"

/* Loads all the input, and returns the number of rows.  handover_reason() must have found none. */
extern uint64 load_stream(CopyFromState stock);

#endif
