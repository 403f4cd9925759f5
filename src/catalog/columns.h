/*
 * columns.h
 *	  The types of a relation's columns.
 */
#ifndef WEIR_COLUMNS_H
#define WEIR_COLUMNS_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* Leaves out the columns that have been dropped. */
extern List *column_types(Oid relid);

/* Do its first columns have these types, domains aside? */
extern bool has_column_types(Relation rel, const List *types);

#endif
