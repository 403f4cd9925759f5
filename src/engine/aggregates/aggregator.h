/*
 * aggregator.h
 *	  One aggregate call, with a state for each group.  Every operator that
 *	  aggregates does so through this interface.
 *
 * Groups are numbered from 1, and a NULL list of groups puts every row in the
 * first.  Call aggregator_reset().  Then for each batch call aggregator_evaluate(),
 * aggregator_grow() and aggregator_add().  States can be finished, saved and loaded
 * between any two batches.
 *
 * The planner picks the kind of state (plan/algebra/aggregates.h), and states.h says what a
 * kind must provide.
 */
#ifndef WEIR_AGGREGATOR_H
#define WEIR_AGGREGATOR_H

#include "engine/aggregates/states.h"
#include "engine/operators/op.h"

typedef struct Aggregator Aggregator;

/*
 * The states live in "context", which the caller empties before each reset.  Calls that are always
 * given the same rows can share the columns that they decode; else "decoded" is NULL.
 */
extern Aggregator *aggregator_create(const Op *input, Aggref *call, StatePlan plan,
									 MemoryContext context, DecodedColumns *decoded);
extern void aggregator_reset(Aggregator *aggregator);
extern void aggregator_grow(Aggregator *aggregator, uint32 ngroups);

/*
 * Computes the inputs, and returns for how many of the rows it has, which is one at least.  No more
 * than those may then be added.
 */
extern int aggregator_evaluate(Aggregator *aggregator, int count);

/* Adds the rows.  For a call that aggregate_combining() made, it combines their partial results. */
extern void aggregator_add(Aggregator *aggregator, const Code *groups, int count);

/*
 * Adds the rows whose sign is 1 and retracts those whose sign is -1, in order.  A row may be
 * retracted only from a group that holds it.
 */
extern void aggregator_change(Aggregator *aggregator, const Code *groups, const int8 *signs,
							  int count);

/*
 * Would finishing the group give a result that stock gives for the rows that it holds?  Retraction
 * can end that.  The caller must then reset, and add all the rows again.
 */
extern bool aggregator_is_exact(const Aggregator *aggregator, Code group);

/* The results of groups first + 1 to first + count.  That may use a state up, so save it first. */
extern void aggregator_finish(Aggregator *aggregator, uint32 first, int count, Vector *result);

/* Likewise their states, as PostgreSQL's Finalize Aggregate takes them */
extern void aggregator_export(Aggregator *aggregator, uint32 first, int count, Vector *result);

/* The group that is loaded must be empty. */
extern SavedState aggregator_save(Aggregator *aggregator, Code group);
extern void aggregator_load(Aggregator *aggregator, Code group, SavedState saved);

/*
 * The same as bytes, which suit any process of this server.  They may point into "space", and a
 * change to a group that was read from them then alters it in place.  Writing returns false if the
 * space has no room.  Reading moves the cursor on.
 */
extern bool aggregator_write(Aggregator *aggregator, Code group, StateSpace *space,
							 StringInfo bytes);
extern void aggregator_read(Aggregator *aggregator, Code group, char **cursor);

#endif
