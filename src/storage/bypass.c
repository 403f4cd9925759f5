/*
 * bypass.c
 *	  Counts the rows that a transaction writes through the access methods.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_am.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/invalidation.h"
#include "catalog/settings.h"
#include "compat/activity.h"
#include "storage/attachment.h"
#include "storage/bypass.h"

typedef struct RowCount
{
	Oid relid;
	int level;				/* of transaction nesting */
	int64 rows;				/* with those of the enclosing levels */
	struct RowCount *outer; /* the count that a rollback of this level returns to */
} RowCount;

/* In order of level, and in TopTransactionContext */
static List *counts;
static RowCount *last_used;

/* Relations that were last seen to be plain heaps, by a hash of the OID */
static struct
{
	uint64 generation;
	Oid relid;
} heaps[32];

static RowCount *
find_count(Oid relid)
{
	if (last_used != NULL && last_used->relid == relid)
		return last_used;
	for (int i = list_length(counts) - 1; i >= 0; i--)
	{
		if (((RowCount *) list_nth(counts, i))->relid == relid)
			return last_used = list_nth(counts, i);
	}
	return NULL;
}

static RowCount *
count_of_this_level(Oid relid)
{
	RowCount *outer = find_count(relid);
	int level = GetCurrentTransactionNestLevel();
	MemoryContext previous;

	if (outer != NULL && outer->level == level)
		return outer;
	previous = MemoryContextSwitchTo(TopTransactionContext);
	last_used = palloc(sizeof(RowCount));
	*last_used = (RowCount){relid, level, outer ? outer->rows : 0, outer};
	counts = lappend(counts, last_used);
	MemoryContextSwitchTo(previous);
	return last_used;
}

void
bypass_count_rows(Relation rel, int64 rows)
{
	if (pgstat_should_count_relation(rel))
		count_of_this_level(RelationGetRelid(rel))->rows += rows;
}

void
bypass_count_truncation(Relation rel)
{
	if (pgstat_should_count_relation(rel))
		count_of_this_level(RelationGetRelid(rel))->rows = 0;
}

void
bypass_count_rewrite(Oid relid)
{
	count_of_this_level(relid)->rows = pgstat_rows_written(relid);
}

static bool
count_differs(Oid relid, int64 rows)
{
	const RowCount *count = find_count(relid);

	return rows != (count ? count->rows : 0);
}

/* Every commit asks this of every heap that it wrote to, so the answer is remembered. */
static bool
is_heap(Oid relid)
{
	uint64 generation = relation_generation;
	int slot = (int) (relid % lengthof(heaps));

	if (weir_preloaded && heaps[slot].relid == relid && heaps[slot].generation == generation)
		return true;
	if (GetSysCacheOid1(RELOID, Anum_pg_class_relam, ObjectIdGetDatum(relid)) != HEAP_TABLE_AM_OID)
		return false;
	heaps[slot].relid = relid;
	heaps[slot].generation = generation;
	return true;
}

static bool
is_suspect(Oid relid, int64 rows)
{
	return count_differs(relid, rows) && !is_heap(relid);
}

bool
relation_may_be_bypassed(Oid relid)
{
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return false;
	return pgstat_track_counts ? count_differs(relid, pgstat_rows_written(relid)) :
								 relation_is_locked_for_writing(relid);
}

List *
bypassed_relations(const char *method)
{
	List *relids;
	ListCell *cell;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) || !OidIsValid(MyDatabaseId))
		return NIL;
	relids =
		pgstat_track_counts ? pgstat_relations_written(is_suspect) : relations_using_method(method);
	foreach(cell, relids)
	{
		if (!relation_may_be_bypassed(lfirst_oid(cell)) ||
			!relation_uses_method(lfirst_oid(cell), method))
			relids = foreach_delete_current(relids, cell);
	}
	return relids;
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		return;
	counts = NIL;
	last_used = NULL;
}

/* Returns false if the enclosing level has no count yet, so that this one becomes it. */
static bool
merge_into_outer(RowCount *count)
{
	if (count->outer == NULL || count->outer->level < count->level - 1)
	{
		count->level--;
		return false;
	}
	count->outer->rows = count->rows;
	return true;
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
						void *arg)
{
	if (event != SUBXACT_EVENT_COMMIT_SUB && event != SUBXACT_EVENT_ABORT_SUB)
		return;
	last_used = NULL;
	for (int i = list_length(counts) - 1; i >= 0; i--)
	{
		RowCount *count = list_nth(counts, i);

		if (count->level < GetCurrentTransactionNestLevel())
			break;
		if (event == SUBXACT_EVENT_ABORT_SUB || merge_into_outer(count))
		{
			counts = list_delete_nth_cell(counts, i);
			pfree(count);
		}
	}
}

void
bypass_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
