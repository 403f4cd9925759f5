/*
 * held_rows.c
 *	  The rest of a batch that its reader could not take at once.
 *
 * Only the vectors are copied.  What they point at stays valid, because the
 * operator is not run again until all of these rows have been given.
 */
#include "postgres.h"

#include "compat/assertion.h"
#include "engine/operators/op.h"

typedef struct HeldRows
{
	int count;
	int next;	 /* the first row that has not been given */
	int offered; /* rows in the latest batch */
	int used;	 /* of those */
	Vector *vectors[FLEXIBLE_ARRAY_MEMBER];
} HeldRows;

static HeldRows *
make_held_rows(const Op *op)
{
	MemoryContext previous = MemoryContextSwitchTo(op->executable->context);
	HeldRows *held = palloc(offsetof(HeldRows, vectors) + sizeof(Vector *) * op->ncolumns);

	for (int i = 0; i < op->ncolumns; i++)
		held->vectors[i] = vector_allow_codes(vector_create(op->vectors[i]->type));
	MemoryContextSwitchTo(previous);
	return held;
}

/* The caller has used the first rows of its batch, and has not changed the others. */
void
op_hold_rows(Op *op, int used, int count)
{
	HeldRows *held = op->held ? op->held : (op->held = make_held_rows(op));

	weir_assert(used > 0 && used < count);
	if (!op->is_holding)
	{
		for (int i = 0; i < op->ncolumns; i++)
			vector_gather(held->vectors[i], op->vectors[i], every_row, count);
		held->count = held->next = held->offered = count;
		op->is_holding = true;
	}
	held->next -= count - used;
	held->used = used;
}

int
op_give_held_rows(Op *op)
{
	HeldRows *held = op->held;
	int count = Min(held->count - held->next, next_portion_size(held->offered, held->used));

	op->is_holding = count > 0;
	for (int i = 0; i < op->ncolumns && count > 0; i++)
		vector_gather(op->vectors[i], held->vectors[i], every_row + held->next, count);
	held->next += count;
	held->offered = held->used = count;
	return count;
}
