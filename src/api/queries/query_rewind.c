/*
 * query_rewind.c
 *	  weir.rewind, which moves a stream's watermark back, and what that means for its queries.
 *
 * A query's watermark follows by itself.  Its horizon cannot, since the state behind it is gone. So
 * a query whose horizon is past the new watermark is computed again, where that loses nothing and
 * repeats nothing that was final.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/streams/stream_api.h"
#include "continuous/planning/plan.h"
#include "continuous/state/result_rows.h"
#include "continuous/time/progress.h"
#include "stream/stream_am.h"
#include "stream/watermark.h"

/* The results of the queries that read the stream, directly or not, with the nearest first */
static List *
lock_readers(Oid stream)
{
	List *relations = list_make1_oid(stream);
	ListCell *cell;

	for (int i = 0; i < list_length(relations); i++)
	{
		foreach(cell, continuous_queries())
		{
			const ContinuousQuery *query = lfirst(cell);

			if (list_member_oid(query->inputs, list_nth_oid(relations, i)))
				relations = list_append_unique_oid(relations, query->result);
		}
	}
	foreach(cell, relations = list_delete_first(relations))
		(void) query_lock_anchor(lfirst_oid(cell));
	return relations;
}

static bool
has_lost_rows(Relation rel)
{
	StreamReader *reader = reader_begin(rel, NULL);
	bool has_lost = reader->state.base + reader->state.first_offset > 0 || reader->state.erased > 0;

	reader_end(reader);
	return has_lost;
}

/* When the last window that the query has given closed, or its horizon if that cannot be told */
static TimestampTz
last_final(const ContinuousQuery *query, const ResultClock *clock, TimestampTz horizon)
{
	Relation rel = table_open(query->result, AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TupleTableSlot *row = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	TimestampTz last =
		is_stream(rel) && has_lost_rows(rel)	 ? horizon :
		query->options.retention != OPTION_UNSET ? time_plus(horizon, -query->options.retention) :
												   DT_NOBEGIN;

	while (last < horizon && table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		TimestampTz closed;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		closed = result_row_settles(clock, row);
		last = Max(last, closed);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	UnregisterSnapshot(snapshot);
	table_close(rel, NoLock);
	return Min(last, horizon);
}

static void
note_horizon(const ContinuousQuery *query, TimestampTz horizon, const char *obstacle)
{
	ereport(NOTICE,
			errmsg("continuous query \"%s\" will still reject rows for windows that closed by %s",
				   get_rel_name(query->result), timestamptz_to_str(horizon)),
			errdetail_internal("%s", obstacle));
}

/* The windows after the last one that it has given were closed with nothing to give, and can open.
 */
static void
reopen_final(const ContinuousQuery *query, const QueryPlan *plan, TimestampTz watermark,
			 TimestampTz horizon)
{
	const char *obstacle = query_state_obstacle(query);
	TimestampTz last = horizon;

	if (obstacle == NULL && plan->clocks != NIL && !plan->slides_by_watermark &&
		equal(query->inputs, query->read))
		last = last_final(query, linitial(plan->clocks), horizon);
	if (last > watermark)
		note_horizon(query, last, obstacle ? obstacle : "It may have given them as final.");
	if (last < horizon)
		query_rebuild_state(query, Max(last, watermark));
}

static void
follow_rewind(const ContinuousQuery *query, TimestampTz watermark, const char *cause)
{
	const QueryPlan *plan = query_plan_as_owner(query);
	TimestampTz horizon = query_horizon(query);
	List *changes = list_make1(query_change(query, cause));
	const char *obstacle;

	if (horizon <= watermark && (query->options.emits_final || !plan->slides_by_watermark))
		return;
	if (query->options.emits_final)
		reopen_final(query, plan, watermark, horizon);
	else if ((obstacle = queries_recompute_obstacle(changes)) == NULL)
		queries_recompute(changes);
	else if (!plan->slides_by_watermark)
		note_horizon(query, horizon, psprintf("The result cannot be computed again. %s", obstacle));
	else
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg(
				"cannot move %s back, because the sliding window of continuous query \"%s\" has let rows go",
				cause, get_rel_name(query->result)),
			errdetail("The result cannot be computed again. %s", obstacle),
			errhint(
				"Call weir.replace first, in the same transaction, to start the query afresh."));
}

WEIR_FUNCTION(weir_rewind);
Datum
weir_rewind(PG_FUNCTION_ARGS)
{
	Oid stream = PG_GETARG_OID(0);
	TimestampTz watermark = PG_GETARG_TIMESTAMPTZ(1);
	Relation rel = open_stream_to_change(stream, ShareUpdateExclusiveLock, "weir.rewind()");
	char *cause = psprintf("the watermark of \"%s\"", RelationGetRelationName(rel));
	List *results;
	bool has_moved;
	ListCell *cell;

	if (query_that_writes(stream) != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot move %s back, because a continuous query writes that stream", cause),
				errhint("Call weir.rewind for the streams that the query reads."));
	results = lock_readers(stream);
	has_moved = watermark_rewind(rel, watermark);
	relation_close(rel, NoLock);
	foreach(cell, has_moved ? results : NIL)
	{
		const ContinuousQuery *query = query_of_result(lfirst_oid(cell));

		if (query != NULL && query->is_restored)
			follow_rewind(query, watermark, cause);
	}
	PG_RETURN_VOID();
}
