/*
 * difference.c
 *	  Consolidates the new result with the negative of the old.
 */
#include "postgres.h"

#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "continuous/running/difference.h"
#include "flow/consolidator.h"
#include "flow/flow.h"
#include "flow/table_scan.h"

/* It has its own vectors, since one output vector can stand for two columns, or for a constant. */
struct Difference
{
	const Executable *executable;
	int count; /* of the vectors, of which the last has the signs */
	Vector **vectors;
	int *attributes;
	Consolidator *consolidator;
	MemoryContext scratch;
};

Difference *
difference_create(Executable *executable)
{
	MemoryContext previous = MemoryContextSwitchTo(executable->context);
	Difference *self = palloc(sizeof(Difference));
	int count = executable->noutputs;

	*self = (Difference){executable, count, palloc(sizeof(Vector *) * count),
						 .attributes = palloc(sizeof(int) * count)};
	for (int i = 0; i < count; i++)
	{
		self->vectors[i] = vector_create(executable->outputs[i]->type);
		self->attributes[i] = i + 1;
	}
	self->consolidator =
		consolidator_create(executable, self->vectors, count - 1, self->vectors[count - 1]);
	self->scratch = executable_add_context(executable);
	MemoryContextSwitchTo(previous);
	return self;
}

static void
add_batch(Difference *self, int count)
{
	consolidator_add(self->consolidator, count);
	context_empty(self->scratch);
}

void
difference_add(Difference *self, int count)
{
	MemoryContext previous = MemoryContextSwitchTo(self->scratch);

	for (int i = 0; i < self->count; i++)
	{
		const Vector *output = self->executable->outputs[i];

		for (int row = 0; row < count; row++)
			vector_put(self->vectors[i], row, vector_value(output, row),
					   vector_is_null(output, row));
	}
	add_batch(self, count);
	MemoryContextSwitchTo(previous);
}

Vector *const *
difference_subtract(Difference *self, Relation result)
{
	TableScan *scan = table_scan_begin(
		RelationGetRelid(result), list_make1_oid(RelationGetRelid(result)), GetActiveSnapshot(),
		self->attributes, self->vectors, self->count - 1, NULL);
	MemoryContext previous = MemoryContextSwitchTo(self->scratch);
	int count;

	for (int row = 0; row < BATCH_ROWS; row++)
		vector_put(self->vectors[self->count - 1], row, Int32GetDatum(-1), false);
	while ((count = table_scan_next(scan)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		add_batch(self, count);
	}
	MemoryContextSwitchTo(previous);
	return self->vectors;
}

int
difference_next(Difference *self)
{
	MemoryContext previous = MemoryContextSwitchTo(self->scratch);
	int count;

	context_empty(self->scratch);
	count = consolidator_next(self->consolidator);
	MemoryContextSwitchTo(previous);
	return count;
}
