/*
 * sync.c
 *	  weir.sync.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "catalog/settings.h"
#include "catalog/stream_options.h"
#include "continuous/running/restore.h"
#include "shmem/registry.h"
#include "shmem/streams.h"
#include "stream/format/directory.h"
#include "stream/stream_am.h"

static TimestampTz
deadline_after(Datum timeout)
{
	int64 microseconds = interval_microseconds(timeout);

	if (microseconds < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the timeout cannot be negative"),
				errhint("Leave it out to wait without a limit."));
	return GetCurrentTimestamp() + microseconds;
}

static void
warn_of_faults(const List *streams)
{
	ListCell *cell;

	foreach(cell, streams)
	{
		if (stream_fault(lfirst_oid(cell)) != NULL)
			ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("stream \"%s\" could not be sealed", get_rel_name(lfirst_oid(cell))),
					errhint("The view weir.streams shows the error."));
	}
}

WEIR_FUNCTION(weir_sync);
Datum
weir_sync(PG_FUNCTION_ARGS)
{
	TimestampTz deadline = PG_ARGISNULL(0) ? 0 : deadline_after(PG_GETARG_DATUM(0));
	bool holds_lock = MyXactFlags & XACT_FLAGS_ACQUIREDACCESSEXCLUSIVELOCK;
	List *streams;

	require_preload();

	/* Ticks and steps are the primary's work. */
	if (RecoveryInProgress())
	{
		database_await_pass(ROLE_LOADER, deadline, false);
		PG_RETURN_VOID();
	}
	restore_session_end();
	if ((streams = stream_relations()) != NIL)
		database_await_pass(ROLE_SEALER, deadline, holds_lock || stream_ticks_locked());

	/* Each query's output must be sealed before the next in a chain can read it. */
	for (int links = query_chain_length(); links > 0; links--)
	{
		database_await_pass(ROLE_RUNNER, deadline, holds_lock || queries_locked());
		database_await_pass(ROLE_SEALER, deadline, holds_lock || stream_ticks_locked());
	}
	database_await_pass(ROLE_LOADER, deadline, holds_lock);
	warn_of_faults(streams);
	PG_RETURN_VOID();
}
