/*
 * sampling.h
 *	  Takes a sample of a statement's parameter stream: about a thousand
 *	  requests a second, and the time from each to the next.
 */
#ifndef WEIR_SAMPLING_H
#define WEIR_SAMPLING_H

#include "engine/executable.h"
#include "shmem/statements.h"

/* Appends to a row for sample_add_row(). */
extern void sample_write_value(StringInfo row, Datum value, bool is_null, ValueType type);

/* For a request that has begun, once "hit" has come to the entry's "next_sample".  Never waits. */
extern void sample_request(StatementRef statement, const Executable *executable, uint64 hit);

#endif
