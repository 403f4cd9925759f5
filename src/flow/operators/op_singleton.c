/*
 * op_singleton.c
 *	  Gives one row, as a SELECT without FROM does, and replaces it whenever its values
 *	  change.  So constants and the current time can be joined like any other input.
 */
#include "postgres.h"

#include "access/xact.h"

#include "flow/stateful.h"

typedef struct SingletonOp
{
	StatefulOp base;
	Evaluator **values; /* one for each of the store's columns */
} SingletonOp;

static bool
singleton_advance(StatefulOp *self)
{
	Store *store = self->stores[0];
	KeyRows *key_rows;
	Row *old;

	if (self->phase > 0)
		return false;
	self->phase++;
	if (as_singleton(self->op.plan)->follows_clock)
		flow_wake_at(self->flow, GetCurrentTransactionStartTimestamp() + CLOCK_POLL_US);
	for (int i = 0; i < store->ncolumns; i++)
	{
		const Vector *value = evaluate(((SingletonOp *) self)->values[i], first_rows(1));

		vector_put(store->vectors[i], 0, vector_value(value, 0), vector_is_null(value, 0));
	}
	store_enter(store, NULL, 1, &key_rows);
	old = row_present(key_rows_end(key_rows, BEFORE), AFTER);
	if (old != NULL && store_compare(store, old, row_make(store, 0)) == 0)
		return false;
	if (old != NULL)
	{
		store_set_count(store, old, 0);
		stateful_emit(self, old, NULL, -1, 0);
	}
	stateful_emit(self, stateful_change(store, key_rows, 0, 1), NULL, 1, 0);
	return true;
}

Op *
singleton_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	SingletonOp *self = stateful_make(sizeof(SingletonOp), executable, plan, needed, false);
	Op *layout = op_make(sizeof(Op), executable, plan);
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, plan->columns)
	{
		op_add_column(layout, lfirst_int(cell));
		columns = bms_add_member(columns, lfirst_int(cell));
	}
	self->base.advance = singleton_advance;
	self->base.stores[0] = flow_add_store(executable->flow, layout, columns, &(Shape){0});
	self->values = evaluators_compile(executable, NULL, as_singleton(plan)->values);
	executable->flow->has_moving_bounds |= plan->columns != NIL;
	stateful_show(&self->base, needed);
	return &self->base.op;
}
