/*
 * aggregator.h
 *	  One aggregate function, with a state for each group.  Groups are numbered
 *	  from 1, and a NULL list of groups puts every row in the first.
 *
 * Call aggregator_reset(); for each batch aggregator_evaluate(), aggregator_grow()
 * and aggregator_add(); then aggregator_finish(), and aggregator_read() once for
 * each group.
 *
 * A retracting aggregator takes signed rows instead, by aggregator_change(), and
 * can be read between any two batches.  A row may be taken only from a group
 * that holds it.  While a group is exact, its result is one that stock gives
 * for the rows that it holds: null without inputs, and with numeric's scale.
 * It can cease to be exact when its extreme goes, or the last of its numerics
 * of the greatest scale.  It then still takes rows, which may make it exact
 * again; otherwise the caller resets, and adds all the rows once more.
 */
#ifndef WEIR_AGGREGATOR_H
#define WEIR_AGGREGATOR_H

#include "lib/stringinfo.h"

#include "engine/op.h"

typedef struct Aggregator Aggregator;

/* The states live in "context", which the caller empties before each reset. */
extern Aggregator *aggregator_create(Executable *executable, const Op *input, Aggref *call,
									 MemoryContext context);
extern void aggregator_reset(Aggregator *aggregator);
extern void aggregator_grow(Aggregator *aggregator, uint32 ngroups);

/*
 * Computes the inputs, and returns for how many of the rows it has, which is one at least.  No more
 * than those may then be added or changed.
 */
extern int aggregator_evaluate(Aggregator *aggregator, int count);
extern void aggregator_add(Aggregator *aggregator, const Code *groups, int count);
extern void aggregator_finish(Aggregator *aggregator);

/* Reads groups first + 1 to first + count */
extern void aggregator_read(Aggregator *aggregator, uint32 first, int count, Vector *result);

/* Prepares a call of one of an aggregate's functions, whose states live in "context" */
extern FunctionCallInfo aggregate_support_call(MemoryContext context, Expr *expr, Oid collation);

/* For a call that aggregate_retraction() allows */
extern Aggregator *aggregator_create_retracting(Executable *executable, const Op *input,
												Aggref *call, MemoryContext context);

/* retraction.c.  The rows count in their order, each with sign 1 or -1; NULL makes all 1. */
extern void aggregator_change(Aggregator *aggregator, const Code *groups, const int8 *signs,
							  int count);
extern bool aggregator_is_exact(const Aggregator *aggregator, Code group);

/* A state as a value of aggregate_state_type(), and for a retracting one its count of inputs */
extern NullableDatum aggregator_export(const Aggregator *aggregator, Code group, int64 *inputs);
extern void aggregator_import(Aggregator *aggregator, Code group, NullableDatum state,
							  int64 inputs);

/*
 * A saved state holds no pointer, and suits any process of the same server
 * binary.  Restoring it into a new group moves the cursor past it.
 */
extern void aggregator_save(const Aggregator *aggregator, Code group, StringInfo bytes);
extern void aggregator_restore(Aggregator *aggregator, Code group, char **cursor);

#endif
