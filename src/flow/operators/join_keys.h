/*
 * join_keys.h
 *	  What the joins that keep both sides have in common: which keys can match.
 */
#ifndef WEIR_JOIN_KEYS_H
#define WEIR_JOIN_KEYS_H

#include "flow/stateful.h"

/* If not, the row of the side's batch is not stored. */
static inline bool
join_key_can_match(const StatefulOp *self, int side, int row)
{
	const Store *store = self->stores[side];

	for (int k = 0; k < store->nkeys; k++)
	{
		if (vector_is_null(store->key_vectors[k], row) &&
			!bms_is_member(k, as_symmetric_join(self->op.plan)->null_safe_keys))
			return false;
	}
	return true;
}

/* Finds what the other side has for each key of this side's batch */
static inline void
join_find_keys(const StatefulOp *self, int side, int count, KeyRows **others)
{
	if (as_symmetric_join(self->op.plan)->null_safe_keys != NULL)
		store_enter(self->stores[!side], self->stores[side]->key_vectors, count, others);
	else
		store_find(self->stores[!side], self->stores[side]->key_vectors, count, others);
}

#endif
