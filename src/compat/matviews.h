/*
 * matviews.h
 *	  Writes and refreshes materialized views, as each version has it done.
 */
#ifndef WEIR_COMPAT_MATVIEWS_H
#define WEIR_COMPAT_MATVIEWS_H

#include "nodes/execnodes.h"

/* ExecSimpleRelationInsert() is only for tables.  The target's indexes must be open. */
extern void matview_insert(ResultRelInfo *target, EState *executor, TupleTableSlot *row);

/* Finds and locks it, if the current role may refresh it.  Otherwise raises REFRESH's error. */
extern Oid matview_find_to_refresh(const RangeVar *name, LOCKMODE mode);

#endif
