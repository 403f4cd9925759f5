/*
 * table_scan.h
 *	  Reads a followed table's rows into vectors, for a fill or a fetch.
 */
#ifndef WEIR_TABLE_SCAN_H
#define WEIR_TABLE_SCAN_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "column/vector.h"
#include "flow/index_probe.h"

typedef struct TableScan TableScan;

/*
 * The caller has the members of the table's family locked.  "attributes" are the table's, one for
 * each vector; a vector whose attribute is not positive gets 1 in every row.  With "keys", it may
 * leave out the rows that have none of them.
 */
extern TableScan *table_scan_begin(Oid table, const List *members, Snapshot snapshot,
								   const int *attributes, Vector *const *vectors, int count,
								   const TableKeys *keys);

/* By-reference values go in the current memory context.  Returns 0 at the end, and frees all. */
extern int table_scan_next(TableScan *scan);

#endif
