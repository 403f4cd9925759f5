/*
 * matviews.c
 *	  Shims for materialized views.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/namespace.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"

#include "compat/matviews.h"

void
matview_insert(ResultRelInfo *target, EState *executor, TupleTableSlot *row)
{
	simple_table_tuple_insert(target->ri_RelationDesc, row);
	if (target->ri_NumIndices == 0)
		return;
#if PG_VERSION_NUM >= 160000
	(void) ExecInsertIndexTuples(target, row, executor, false, false, NULL, NIL, false);
#else
	(void) ExecInsertIndexTuples(target, row, executor, false, false, NULL, NIL);
#endif
}

Oid
matview_find_to_refresh(const RangeVar *name, LOCKMODE mode)
{
#if PG_VERSION_NUM >= 170000
	return RangeVarGetRelidExtended(name, mode, 0, RangeVarCallbackMaintainsTable, NULL);
#else
	return RangeVarGetRelidExtended(name, mode, 0, RangeVarCallbackOwnsTable, NULL);
#endif
}
