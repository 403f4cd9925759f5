/*
 * walks.c
 *	  Emits stretches of a key's rows a batch at a time, so that they need not fit in memory.
 */
#include "postgres.h"

#include "flow/stateful.h"

void
stateful_emit_walk(StatefulOp *self, Walk walk)
{
	MemoryContext previous;

	if (walk.first == NULL || walk.first == walk.past)
		return;

	/* An earlier walk over the same rows must not evict the ends of this one. */
	walk.first->is_pinned = true;
	if (walk.past != NULL)
		walk.past->is_pinned = true;
	previous = MemoryContextSwitchTo(self->transient);
	self->walks = lappend(self->walks, memcpy(palloc(sizeof(Walk)), &walk, sizeof(Walk)));
	MemoryContextSwitchTo(previous);
}

bool
stateful_go_on_walking(StatefulOp *self)
{
	int walked = 0;

	CHECK_FOR_INTERRUPTS();
	if (self->walked != NULL)
		store_evict(self->walked, ((Walk *) list_nth(self->walks, self->next_walk))->first);
	for (self->walked = NULL; self->next_walk < list_length(self->walks); self->next_walk++)
	{
		Walk *walk = list_nth(self->walks, self->next_walk);
		Row *start = walk->first;

		for (const Row *row; (row = walk->first) != walk->past && row != NULL;
			 walk->first = row_step(row, AFTER))
		{
			if (walked++ == BATCH_ROWS)
			{
				self->walked = start;
				return true;
			}
			stateful_emit(self, row, walk->partner,
						  walk->sign * (walk->as_it_was ? row->before : row->count), walk->number);
		}
	}
	self->walks = NIL;
	self->next_walk = 0;
	return walked > 0;
}
