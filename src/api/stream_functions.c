/*
 * stream_functions.c
 *	  Opening a stream for a function; weir.advance, weir.watermark, and detaching.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "api/api.h"
#include "api/stream_api.h"
#include "catalog/settings.h"
#include "stream/stream_am.h"
#include "stream/writer.h"

Relation
open_stream(Oid relid, LOCKMODE mode)
{
	Relation rel;

	/* It may be dropped while we wait. */
	LockRelationOid(relid, mode);
	require_relation(relid);
	rel = relation_open(relid, NoLock);
	if (!is_stream(rel))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" is not a stream", RelationGetRelationName(rel)),
			errhint("A stream is a table USING weir_stream. Each partition is one of its own."));
	return rel;
}

Relation
open_stream_to_change(Oid relid, LOCKMODE mode, const char *command)
{
	require_preload();
	PreventCommandIfReadOnly(command);
	PreventCommandIfParallelMode(command);
	require_owner(relid);
	return open_stream(relid, mode);
}

bool
may_read_stream(Oid relid)
{
	bool is_missing = false;

	return pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK;
}

Relation
open_stream_to_read(Oid relid)
{
	require_relation(relid);
	if (!may_read_stream(relid))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));
	return open_stream(relid, AccessShareLock);
}

void
require_plain_rows(Relation rel, const char *function)
{
	if (check_enable_rls(RelationGetRelid(rel), InvalidOid, false) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("%s cannot apply the row security of stream \"%s\"", function,
					   RelationGetRelationName(rel)),
				errhint("Call it as a role that row security does not apply to."));
	for (int column = 1; column <= RelationGetNumberOfAttributes(rel); column++)
	{
		if (column_is_virtual(RelationGetRelid(rel), (AttrNumber) column))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s does not support virtual generated columns", function),
					errhint("Declare the column STORED."));
	}
}

WEIR_FUNCTION(weir_advance);
Datum
weir_advance(PG_FUNCTION_ARGS)
{
	Relation rel = open_stream_to_change(PG_GETARG_OID(0), RowExclusiveLock, "weir.advance()");

	stream_advance(rel, PG_GETARG_TIMESTAMPTZ(1));
	relation_close(rel, NoLock);
	PG_RETURN_VOID();
}

/* A condition calls the function for every row. */
typedef struct KnownWatermark
{
	Oid relid;
	Oid role;
	SnapshotData snapshot; /* only its own fields are looked at */
	TimestampTz watermark;
} KnownWatermark;

/* Between the same bounds, a later snapshot can only have fewer running transactions. */
static bool
is_same_snapshot(const SnapshotData *a, const SnapshotData *b)
{
	return a->xmin == b->xmin && a->xmax == b->xmax && a->xcnt == b->xcnt &&
		   a->subxcnt == b->subxcnt && a->curcid == b->curcid;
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
	{
		Relation rel = open_stream_to_read(relid);
		Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
		Directory directory;

		directory_open(&directory, rel, AccessShareLock);
		*known = (KnownWatermark){relid, GetUserId(), *snapshot,
								  watermark_foresee(&directory, snapshot).watermark};
		directory_close(&directory);
		UnregisterSnapshot(snapshot);
		relation_close(rel, NoLock);
	}
	PG_RETURN_TIMESTAMPTZ(known->watermark);
}

/* The caller has checked ownership and holds an exclusive lock, so the name stays its own. */
void
stream_detach(Oid relid)
{
	run_command(psprintf("ALTER TABLE ONLY %s SET ACCESS METHOD heap", qualified_name(relid)));
	stream_clear_labels(relid);
}
