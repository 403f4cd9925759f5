/*
 * stream_watermark.c
 *	  weir.advance and weir.watermark.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "api/api.h"
#include "api/streams/stream_api.h"
#include "stream/partitions.h"
#include "stream/watermark.h"
#include "stream/writer.h"

WEIR_FUNCTION(weir_advance);
Datum
weir_advance(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	ListCell *cell;

	foreach(cell,
			relation_is_partitioned_stream(relid) ? leaf_partitions(relid) : list_make1_oid(relid))
	{
		Relation rel = open_stream_to_change(lfirst_oid(cell), RowExclusiveLock, "weir.advance()");

		stream_advance(rel, PG_GETARG_TIMESTAMPTZ(1));
		relation_close(rel, NoLock);
	}
	PG_RETURN_VOID();
}

/* The last answer is cached, because a condition calls the function for every row. */
typedef struct KnownWatermark
{
	Oid relid;
	Oid role;
	SnapshotData snapshot; /* only its own fields are looked at */
	TimestampTz watermark;
} KnownWatermark;

/*
 * A later snapshot with the same xmin and xmax can differ only by having fewer running
 * transactions.
 */
static bool
is_same_snapshot(const SnapshotData *a, const SnapshotData *b)
{
	return a->xmin == b->xmin && a->xmax == b->xmax && a->xcnt == b->xcnt &&
		   a->subxcnt == b->subxcnt && a->curcid == b->curcid;
}

/* Closes the stream. */
static TimestampTz
watermark_of_stream(Relation rel)
{
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	Directory directory;
	TimestampTz watermark;

	directory_open(&directory, rel, AccessShareLock);
	watermark = watermark_foresee(&directory, snapshot).watermark;
	directory_close(&directory);
	UnregisterSnapshot(snapshot);
	relation_close(rel, NoLock);
	return watermark;
}

static TimestampTz
find_watermark(Oid relid)
{
	TimestampTz latest = DT_NOBEGIN;
	ListCell *cell;

	if (!relation_is_partitioned_stream(relid) || !may_read_stream(relid))
		return watermark_of_stream(open_stream_to_read(relid));
	foreach(cell, leaf_partitions(relid))
	{
		TimestampTz watermark = watermark_of_stream(open_stream(lfirst_oid(cell), AccessShareLock));

		latest = Max(latest, watermark);
	}
	return latest;
}

WEIR_FUNCTION(weir_watermark);
Datum
weir_watermark(PG_FUNCTION_ARGS)
{
	KnownWatermark *known = fcinfo->flinfo->fn_extra;
	Oid relid = PG_GETARG_OID(0);

	if (known == NULL)
		known = fcinfo->flinfo->fn_extra =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(KnownWatermark));
	if (known->relid != relid || known->role != GetUserId() ||
		!is_same_snapshot(&known->snapshot, GetActiveSnapshot()))
		*known = (KnownWatermark){relid, GetUserId(), *GetActiveSnapshot(), find_watermark(relid)};
	PG_RETURN_TIMESTAMPTZ(known->watermark);
}
