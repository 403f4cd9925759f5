/*
 * sorted.c
 *	  Holds an aggregate's rows back until a result is wanted, and then adds them a
 *	  group at a time: in the call's order, and for DISTINCT each value once.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "engine/aggregates/states.h"
#include "engine/rows/sorter.h"

typedef struct SortedStates
{
	States base;
	States *inner;
	bool is_distinct;
	Sorter sorter;
	int nargs;
	int ninputs;
	Vector **incoming; /* the inputs, then their groups */
	Vector **outgoing; /* the arguments */
	RowBuffer waiting;
} SortedStates;

static void
sorted_reset(States *base)
{
	SortedStates *states = (SortedStates *) base;

	rows_init(&states->waiting, base->context, states->incoming, states->ninputs + 1);
	states_reset(states->inner);
}

static void
sorted_add(States *base, const Arguments *arguments, const Code *groups, Selection rows)
{
	SortedStates *states = (SortedStates *) base;

	for (int k = 0; k < rows.count; k++)
		states->incoming[states->ninputs]->values[rows.rows[k]] =
			group_index(groups, rows.rows[k]) + 1;
	rows_append(&states->waiting, states->incoming, rows);
}

static void
add_waiting(SortedStates *states)
{
	RowBuffer *waiting = &states->waiting;
	uint32 *order = sorter_order(&states->sorter, waiting, waiting->nrows);

	for (uint32 first = 0; first < waiting->nrows; first += BATCH_ROWS)
	{
		int count = (int) Min(waiting->nrows - first, BATCH_ROWS);
		Code groups[BATCH_ROWS];
		RowIndex rows[BATCH_ROWS];
		int kept = 0;

		CHECK_FOR_INTERRUPTS();
		rows_read(waiting, order, first, count, states->outgoing, states->nargs);
		for (int row = 0; row < count; row++)
		{
			const uint32 *at = &order[first + row];

			groups[row] = (Code) waiting->columns[states->ninputs].values[*at];
			rows[kept] = (RowIndex) row;
			kept += !states->is_distinct || at == order ||
					sorter_compare(&states->sorter, waiting, at[-1], *at) != 0;
		}
		states->inner->methods->add(states->inner, &(Arguments){.vectors = states->outgoing},
									groups, (Selection){kept, rows});
	}
	pfree(order);
	waiting->nrows = 0;
}

static States *
inner_states(States *base, bool wants_all_rows)
{
	SortedStates *states = (SortedStates *) base;

	states_grow(states->inner, base->capacity);
	if (wants_all_rows && states->waiting.nrows > 0)
		add_waiting(states);
	return states->inner;
}

static SavedState
sorted_save(States *base, uint32 index)
{
	States *inner = inner_states(base, true);

	return inner->methods->save(inner, index);
}

static void
sorted_load(States *base, uint32 index, SavedState saved)
{
	States *inner = inner_states(base, false);

	inner->methods->load(inner, index, saved);
}

static NullableDatum
sorted_finish(States *base, uint32 index)
{
	States *inner = inner_states(base, true);

	return inner->methods->finish(inner, index);
}

States *
sorted_states(const StateSetup *setup, States *inner)
{
	static const StateMethods methods = {.reset = sorted_reset,
										 .add = sorted_add,
										 .save = sorted_save,
										 .load = sorted_load,
										 .finish = sorted_finish};
	SortedStates *states = states_make(sizeof(SortedStates), &methods, setup);
	const Aggref *call = setup->call;
	ListCell *cell;

	states->inner = inner;
	states->is_distinct = call->aggdistinct != NIL;
	states->nargs = setup->nargs;
	states->ninputs = setup->nvectors;
	states->incoming = palloc(sizeof(Vector *) * (setup->nvectors + 1));
	states->outgoing = palloc(sizeof(Vector *) * setup->nvectors);
	for (int i = 0; i < setup->nvectors; i++)
		states->outgoing[i] = vector_create((states->incoming[i] = setup->vectors[i])->type);
	states->incoming[setup->nvectors] = vector_create(value_type(INT8OID));
	sorter_add_key(&states->sorter, setup->nvectors, InvalidOid, InvalidOid, false);
	foreach(cell, call->aggdistinct ? call->aggdistinct : call->aggorder)
	{
		SortGroupClause *clause = lfirst(cell);
		const TargetEntry *target = get_sortgroupclause_tle(clause, call->args);

		sorter_add_key(&states->sorter, target->resno - 1, clause->sortop,
					   exprCollation((Node *) target->expr), clause->nulls_first);
	}
	return &states->base;
}
