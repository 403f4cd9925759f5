/*
 * activity.c
 *	  Reads the pending statistics in place.  Since 17, find_tabstat_entry() returns
 *	  a copy that mixes this transaction's counts with those of earlier ones.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/pgstat_internal.h"

#include "compat/activity.h"

int64
pgstat_rows_written(Oid relid)
{
	PgStat_EntryRef *entry = pgstat_fetch_pending_entry(PGSTAT_KIND_RELATION, MyDatabaseId, relid);
	const PgStat_TableStatus *table = entry ? entry->pending : NULL;
	int64 rows = 0;

	for (const PgStat_TableXactStatus *level = table ? table->trans : NULL; level != NULL;
		 level = level->truncdropped ? NULL : level->upper)
		rows += level->tuples_inserted + level->tuples_updated + level->tuples_deleted;
	return rows;
}

List *
pgstat_relations_written(bool (*is_wanted)(Oid relid, int64 rows))
{
	List *relids = NIL;

	for (const PgStat_TableXactStatus *level = pgstat_get_xact_stack_level(1)->first; level != NULL;
		 level = level->next)
	{
#if PG_VERSION_NUM >= 160000
		Oid relid = level->parent->id;
#else
		Oid relid = level->parent->t_id;
#endif

		if (is_wanted(relid,
					  level->tuples_inserted + level->tuples_updated + level->tuples_deleted))
			relids = lappend_oid(relids, relid);
	}
	return relids;
}

bool
relation_is_locked_for_writing(Oid relid)
{
	static const LOCKMODE modes[] = {RowExclusiveLock, ShareRowExclusiveLock, ExclusiveLock,
									 AccessExclusiveLock};
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (size_t i = 0; i < lengthof(modes); i++)
	{
#if PG_VERSION_NUM >= 170000
		if (LockHeldByMe(&tag, modes[i], false))
#else
		if (LockHeldByMe(&tag, modes[i]))
#endif
			return true;
	}
	return false;
}
