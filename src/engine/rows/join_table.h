/*
 * join_table.h
 *	  A concise hash table, after Barber et al., "Memory-Efficient Hash Joins".
 *
 * A bitmap says which slots are taken, and the count of bits before a slot's is
 * its bucket, so no bucket is empty.  The caller keeps its rows in the buckets'
 * order.  Keys that lie close together are their own slots, less the minimum;
 * the bitmap is then exact.  Either way it can filter a scan of the other side.
 */
#ifndef WEIR_JOIN_TABLE_H
#define WEIR_JOIN_TABLE_H

#include "column/hash.h"
#include "column/vector.h"

typedef struct JoinTable
{
	bool is_ready; /* and has all the keys of the join */
	bool is_dense;
	int64 min;
	int64 max;
	uint64 nslots;
	int shift; /* from a hash to a slot */
	uint32 nbuckets;

	uint32 *bits;
	uint32 *ranks;	/* the bits set before each word of them */
	uint32 *starts; /* of each bucket's rows, then their end; NULL if each has one */
} JoinTable;

/* Returns the order for the rows, or NULL if they are in it.  Uses the current memory context. */
extern uint32 *join_table_build(JoinTable *table, const Datum *keys, uint32 nrows);

/* Lists the selected rows that have a bucket, and for each of them that bucket */
extern int join_table_probe(const JoinTable *shared, const uint64 *keys, Selection selection,
							RowIndex *rows, uint32 *buckets);

/* May be past the last slot if the table is dense */
static inline uint64
join_table_slot(const JoinTable *table, uint64 key)
{
	return table->is_dense ? key - (uint64) table->min : hash_word(key) >> table->shift;
}

#endif
