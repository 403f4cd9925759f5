/*
 * activity.h
 *	  What PostgreSQL knows of this transaction's writes: the rows that the
 *	  statistics system has counted, and the locks that it holds.
 */
#ifndef WEIR_COMPAT_ACTIVITY_H
#define WEIR_COMPAT_ACTIVITY_H

#include "nodes/pg_list.h"

/* Rows inserted, updated or deleted since the last TRUNCATE, less those that were rolled back */
extern int64 pgstat_rows_written(Oid relid);

/* The OIDs of the relations whose count is wanted.  Call it outside any subtransaction. */
extern List *pgstat_relations_written(bool (*is_wanted)(Oid relid, int64 rows));

extern bool relation_is_locked_for_writing(Oid relid);

#endif
