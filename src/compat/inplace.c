/*
 * inplace.c
 *	  Updates pg_class in place.  PostgreSQL 15.9, 16.5 and 17.1 replaced the way to do so.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/multixact.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "compat/inplace.h"

#if PG_VERSION_NUM >= 170001 || (PG_VERSION_NUM >= 160005 && PG_VERSION_NUM < 170000) ||           \
	(PG_VERSION_NUM >= 150009 && PG_VERSION_NUM < 160000)
#define LOCKS_FOR_INPLACE_UPDATE
#endif

void
relation_clear_frozen_xids(Oid relid)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple;

#ifdef LOCKS_FOR_INPLACE_UPDATE
	ScanKeyData key;
	void *update;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	systable_inplace_update_begin(catalog, ClassOidIndexId, true, NULL, 1, &key, &tuple, &update);
#else
	tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
#endif
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	((Form_pg_class) GETSTRUCT(tuple))->relfrozenxid = InvalidTransactionId;
	((Form_pg_class) GETSTRUCT(tuple))->relminmxid = InvalidMultiXactId;
#ifdef LOCKS_FOR_INPLACE_UPDATE
	systable_inplace_update_finish(update, tuple);
#else
	heap_inplace_update(catalog, tuple);
#endif
	table_close(catalog, RowExclusiveLock);
}
