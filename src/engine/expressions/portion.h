/*
 * portion.h
 *	  Keeps the values that are computed for one batch to a few megabytes.
 *
 * How large a function's results are is known only once it has been called.  So a
 * caller may open the Portion of its evaluators, which allows them to stop early.
 * A call that has used up its allowance of memory then moves the portion's end to
 * the next row.  From there on no function is called, no branch is taken and the
 * results mean nothing, though they are safe to read.  The caller uses the rows
 * before the end, which include the first, and comes back for the rest.
 */
#ifndef WEIR_PORTION_H
#define WEIR_PORTION_H

#include "nodes/memnodes.h"
#include "utils/memutils.h"

#include "column/vector.h"

/* A loop may allocate this much, and more for as long as its context is below the second size. */
#define LOOP_BYTES ((Size) 512 * 1024)
#define BATCH_CONTEXT_BYTES ((Size) 4 * 1024 * 1024)

typedef struct Portion
{
	bool allocates; /* some evaluator takes or makes by-reference values */
	bool is_open;
	int end; /* BATCH_ROWS unless it is open and has been cut short */

	/* For values that are of no use after a portion; made when first needed */
	MemoryContext parent;
	MemoryContext context;
} Portion;

/* Watches what a loop over rows allocates in the current memory context */
typedef struct MemoryGauge
{
	MemoryContext context;
	MemoryContext newest_child;
	Size limit;
} MemoryGauge;

extern Portion *portion_create(void);
extern MemoryContext portion_context(Portion *portion);
extern void gauge_count_children(MemoryGauge *gauge);

static inline void
portion_open(Portion *portion)
{
	portion->is_open = true;
	portion->end = BATCH_ROWS;
}

/* Returns the first row that was left out, or BATCH_ROWS. */
static inline int
portion_close(Portion *portion)
{
	int end = portion->end;

	portion->is_open = false;
	portion->end = BATCH_ROWS;
	return end;
}

/*
 * How many rows to offer next, when so many were done of those offered.  What was computed for the
 * rows that are left out is lost, so the offers follow what fits.
 */
static inline int
next_portion_size(int offered, int done)
{
	return done < offered ? Max(done, offered / 2) : Min(offered + offered / 4 + 1, BATCH_ROWS);
}

static inline MemoryGauge
gauge_start(void)
{
	MemoryContext context = CurrentMemoryContext;

	return (MemoryGauge){context, context->firstchild,
						 Max(context->mem_allocated + LOOP_BYTES, BATCH_CONTEXT_BYTES)};
}

static inline bool
gauge_is_full(MemoryGauge *gauge)
{
	if (unlikely(gauge->context->firstchild != gauge->newest_child))
		gauge_count_children(gauge);
	return unlikely(gauge->context->mem_allocated > gauge->limit);
}

#endif
