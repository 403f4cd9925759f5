/*
 * stream_open.c
 *	  Opens a stream for a function, with the checks that it needs.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "api/api.h"
#include "api/streams/stream_api.h"
#include "catalog/query.h"
#include "catalog/settings.h"
#include "compat/compat.h"
#include "stream/stream_am.h"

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
	query_check_reader(RelationGetRelid(rel));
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
