/*
 * portion.c
 *	  The rarer paths of portions and memory gauges.
 */
#include "postgres.h"

#include "engine/expressions/portion.h"

Portion *
portion_create(void)
{
	Portion *portion = palloc(sizeof(Portion));

	*portion = (Portion){.end = BATCH_ROWS, .parent = CurrentMemoryContext};
	return portion;
}

MemoryContext
portion_context(Portion *portion)
{
	if (portion->context == NULL)
		portion->context =
			AllocSetContextCreate(portion->parent, "weir portion", ALLOCSET_DEFAULT_SIZES);
	return portion->context;
}

/* An expanded value, such as array_append() returns, has a context of its own. */
void
gauge_count_children(MemoryGauge *gauge)
{
	for (MemoryContext child = gauge->context->firstchild;
		 child != NULL && child != gauge->newest_child; child = child->nextchild)
		gauge->limit -= Min(MemoryContextMemAllocated(child, true), gauge->limit);
	gauge->newest_child = gauge->context->firstchild;
}
