/*
 * sampling.h
 *	  Takes a sample of a statement's parameter stream: about a thousand
 *	  requests a second, and the time from each to the next.
 */
#ifndef WEIR_SAMPLING_H
#define WEIR_SAMPLING_H

#include "engine/executable.h"
#include "shmem/statements.h"

/* For a request that has begun, once "hit" has come to the entry's "next_sample".  Never waits. */
extern void sample_request(StatementRef statement, const Executable *executable, uint64 hit);

#endif
