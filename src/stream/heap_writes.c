/*
 * heap_writes.c
 *	  Refuses to commit rows that were written to a stream as if it were a heap.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "pgstat.h"
#include "replication/origin.h"
#include "storage/smgr.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "storage/attachment.h"
#include "storage/bypass.h"
#include "stream/heap_writes.h"

/*
 * pglogical applies the first few rows of a run through the access method, and may then turn to
 * heap_multi_insert().  Refusing that would stop the subscription, and a stream batches rows
 * anyway.
 */
void
heap_writes_prevent(void)
{
	const char *setting = "pglogical.batch_inserts";

	if (replorigin_session_origin != InvalidRepOriginId &&
		GetConfigOption(setting, true, false) != NULL)
		SetConfigOption(setting, "off", PGC_POSTMASTER, PGC_S_OVERRIDE);
}

/* Without track_counts, the only evidence is the target block, which heap alone sets. */
static void
check_stream(Oid relid)
{
	Relation rel = relation_open(relid, NoLock);

	if (pgstat_track_counts || RelationGetTargetBlock(rel) != InvalidBlockNumber)
	{
		RelationSetTargetBlock(rel, InvalidBlockNumber);
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stream \"%s\" was written to as if it were a heap table",
					   RelationGetRelationName(rel)),
				errdetail("An extension bypassed the access method, so its rows would be lost."),
				errhint("Have it write to an ordinary table, or by INSERT or COPY."));
	}
	relation_close(rel, NoLock);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	ListCell *cell;

	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		return;
	foreach(cell, bypassed_relations(STREAM_METHOD))
	{
		if (relation_is_stream(lfirst_oid(cell)))
			check_stream(lfirst_oid(cell));
	}
}

void
heap_writes_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
}
