/*
 * sync.c
 *	  weir.sync.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "catalog/settings.h"
#include "catalog/stream_options.h"
#include "continuous/moments/chains.h"
#include "continuous/moments/frontier.h"
#include "continuous/running/restore.h"
#include "shmem/queries.h"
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

static void
await_steps_and_tick(TimestampTz deadline, bool holds_lock)
{
	database_await_pass(ROLE_RUNNER, deadline, holds_lock || queries_locked());
	database_await_pass(ROLE_SEALER, deadline, holds_lock || stream_ticks_locked());
}

bool
query_is_stopped(const ContinuousQuery *query)
{
	QueryStatus status = query_status_get(query->anchor);
	bool stopped =
		query->options.is_paused || !query->is_restored || query_is_uncommitted(query) ||
		(status.failure.state == BUILD_INVALID && status.failed_epoch == query_epoch(query));
	ListCell *cell;

	foreach(cell, query->read)
		stopped |= !relation_is_stream(lfirst_oid(cell)) || stream_fault(lfirst_oid(cell)) != NULL;
	return stopped;
}

static bool
reads_only(const ContinuousQuery *query, const List *results)
{
	ListCell *cell;

	foreach(cell, query->inputs)
	{
		if (has_chain_role(lfirst_oid(cell), CHAIN_DERIVED) &&
			!list_member_oid(results, lfirst_oid(cell)))
			return false;
	}
	return true;
}

/* Is a query short of the moment, though neither it nor any upstream is stopped? */
static bool
any_query_lags(int64 moment, int links)
{
	Frontiers frontiers = {.snapshot = RegisterSnapshot(GetLatestSnapshot())};
	List *arrived = NIL;
	bool lags = false;
	ListCell *cell;

	for (; links > 0 && !lags; links--)
	{
		foreach(cell, continuous_queries())
		{
			const ContinuousQuery *query = lfirst(cell);

			CHECK_FOR_INTERRUPTS();
			if (list_member_oid(arrived, query->result) || !reads_only(query, arrived) ||
				query_is_stopped(query))
				continue;
			if ((lags = query_frontier(&frontiers, query) < moment))
				break;
			arrived = lappend_oid(arrived, query->result);
		}
	}
	UnregisterSnapshot(frontiers.snapshot);
	return lags;
}

static bool
any_query_may_wait(void)
{
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		if (list_length(query->inputs) > 1 || !equal(query->inputs, query->read) ||
			query_keeps_matview(query))
			return true;
	}
	return false;
}

/*
 * Each query's output must be sealed before the next in a chain can read it.  One that reads
 * several inputs may need more rounds, until they have a moment in common.  So may a fill.
 */
static void
await_queries(TimestampTz deadline, bool holds_lock)
{
	int64 moment = moment_now();
	int links = query_chain_length();

	for (int round = 0; round < links; round++)
		await_steps_and_tick(deadline, holds_lock);
	if (!any_query_may_wait())
		return;
	while (any_query_lags(moment, links))
		await_steps_and_tick(deadline, holds_lock);
	database_await_pass(ROLE_SEALER, deadline, holds_lock || stream_ticks_locked());
}

void
sync_queries(void)
{
	bool holds_lock = MyXactFlags & XACT_FLAGS_ACQUIREDACCESSEXCLUSIVELOCK;

	database_await_pass(ROLE_SEALER, 0, holds_lock || stream_ticks_locked());
	await_queries(0, holds_lock);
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
	await_queries(deadline, holds_lock);
	database_await_pass(ROLE_LOADER, deadline, holds_lock);
	warn_of_faults(streams);
	PG_RETURN_VOID();
}
