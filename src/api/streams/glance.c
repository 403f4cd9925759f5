/*
 * glance.c
 *	  Opens and closes the streams that a view shows.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "api/api.h"
#include "api/streams/glance.h"
#include "api/streams/stream_api.h"
#include "catalog/privileges.h"
#include "catalog/query.h"
#include "stream/stream_am.h"

#define RETRY_MS 10

List *
visible_streams(void)
{
	List *streams = stream_relations();
	ListCell *cell;

	foreach(cell, streams)
	{
		if (!may_see_all() && !may_read_stream(lfirst_oid(cell)))
			streams = foreach_delete_current(streams, cell);
	}
	return streams;
}

bool
may_see_values(Oid stream)
{
	return may_read_rows(stream) && !query_hides_stream(stream);
}

StreamReader *
glance_begin(Oid relid, int *patience_ms)
{
	Relation rel;

	for (; !ConditionalLockRelationOid(relid, AccessShareLock); *patience_ms -= RETRY_MS)
	{
		if (*patience_ms <= 0)
			return NULL;
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, RETRY_MS, PG_WAIT_EXTENSION);
		CHECK_FOR_INTERRUPTS();
	}
	if ((rel = stream_try_open(relid, NoLock)) != NULL)
		return reader_begin(rel, RegisterSnapshot(GetActiveSnapshot()));
	UnlockRelationOid(relid, AccessShareLock);
	return NULL;
}

void
glance_end(StreamReader *reader)
{
	Relation rel;
	Snapshot snapshot;

	if (reader == NULL)
		return;
	rel = reader->directory.stream;
	snapshot = reader->snapshot;
	reader_end(reader);
	UnregisterSnapshot(snapshot);
	relation_close(rel, AccessShareLock);
}
