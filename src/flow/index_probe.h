/*
 * index_probe.h
 *	  Finds the rows that have some keys, by a table's own B-tree.
 */
#ifndef WEIR_INDEX_PROBE_H
#define WEIR_INDEX_PROBE_H

#include "executor/tuptable.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct TableKeys
{
	List *attributes;  /* of the table */
	List *specs;	   /* a KeySpec for each */
	List *value_specs; /* the same for the values, which may be integers of another width */
	int64 count;
	Datum *values; /* key after key; none is null, and no two keys are equal */
} TableKeys;

typedef struct IndexProbe IndexProbe;

/* Has a member of the table's family an index that begins with just those attributes? */
extern bool index_serves_keys(Relation member, Oid table, const TableKeys *keys);

/* NULL if there is no such index, or if reading the whole member costs less */
extern IndexProbe *index_probe_begin(Relation member, Oid table, const TableKeys *keys,
									 Snapshot snapshot);
extern bool index_probe_next(IndexProbe *probe, TupleTableSlot *slot);
extern void index_probe_end(IndexProbe *probe);

#endif
