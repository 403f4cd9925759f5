/*
 * partial.h
 *	  The first half of an aggregate: for each group, the state that PostgreSQL's
 *	  Finalize Aggregate takes from a Partial Aggregate.
 *
 * Counts, sums and averages have kernels; an aggregator does the rest.  The
 * calls and the numbering of groups are an aggregator's.
 */
#ifndef WEIR_PARTIAL_H
#define WEIR_PARTIAL_H

#include "engine/aggregator.h"
#include "engine/eval_decimal.h"

typedef struct Partial Partial;

/* "call" is the whole aggregate, which must be built in and have a combine function. */
extern Partial *partial_create(Executable *executable, const Op *input, Aggref *call,
							   MemoryContext context, DecodedColumns *shared);
extern void partial_reset(Partial *partial);
extern void partial_grow(Partial *partial, uint32 ngroups);
extern int partial_evaluate(Partial *partial, int count);
extern void partial_add(Partial *partial, const Code *groups, int count);
extern void partial_read(Partial *partial, uint32 first, int count, Vector *result);

/*
 * op_partial.c.  An operator like PHYSICAL_AGGREGATE whose results are such states.  When it
 * outgrows hash_mem it gives its groups and starts again, so a group may come more than once.
 * For no rows it gives none.
 */
extern Op *partial_aggregate_create(Executable *executable, const Physical *plan,
									const Bitmapset *needed);

#endif
