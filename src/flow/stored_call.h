/*
 * stored_call.h
 *	  An aggregate call whose state, or whose sorted inputs, are stored rows.
 */
#ifndef WEIR_STORED_CALL_H
#define WEIR_STORED_CALL_H

#include "engine/aggregates/aggregator.h"
#include "flow/stateful.h"

/* A call in an operator.  The last three are columns of a store, or -1 where there is none. */
typedef struct StoredCall
{
	const GroupCall *plan;
	Aggregator *aggregator; /* or NULL */
	Store *sorted;			/* or NULL */
	int result;
	int state;
	int inputs;
} StoredCall;

/* Adds the call's columns to the layout of a store, and to "columns". */
extern StoredCall stored_call_make(const GroupCall *plan, const Op *input, MemoryContext context,
								   Op *layout, Bitmapset **columns);
extern void stored_call_load(const StoredCall *call, Code group, const Store *store,
							 const Row *row);

/* Puts the results and states of groups first + 1 to first + count in the store's vectors */
extern void stored_call_save(const StoredCall *call, const Store *store, int first, int count);

/* For weir.first and weir.last over rows that only come: stores the row only in place of a loser */
extern void stored_call_offer(const StoredCall *call, KeyRows *inputs, int row);

/* The result of a sorting call over one group's inputs, which may be NULL */
extern NullableDatum stored_call_pick(const StoredCall *call, KeyRows *inputs);

#endif
