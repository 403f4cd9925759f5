/*
 * heap_writer.c
 *	  A server module that writes to any relation with heap's own functions, as
 *	  some extensions do.  It maintains no indexes.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

/* Takes a relation with two columns, and their values */
PG_FUNCTION_INFO_V1(raw_insert);
Datum
raw_insert(PG_FUNCTION_ARGS)
{
	Relation rel = table_open(PG_GETARG_OID(0), RowExclusiveLock);
	Datum values[] = {PG_GETARG_DATUM(1), PG_GETARG_DATUM(2)};
	bool nulls[] = {false, false};

	simple_heap_insert(rel, heap_form_tuple(RelationGetDescr(rel), values, nulls));
	table_close(rel, NoLock);
	PG_RETURN_VOID();
}

/* Takes a relation and a TID */
PG_FUNCTION_INFO_V1(raw_delete);
Datum
raw_delete(PG_FUNCTION_ARGS)
{
	Relation rel = table_open(PG_GETARG_OID(0), RowExclusiveLock);

	simple_heap_delete(rel, (ItemPointer) PG_GETARG_POINTER(1));
	table_close(rel, NoLock);
	PG_RETURN_VOID();
}
