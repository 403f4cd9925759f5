/*
 * query_restart.c
 *	  Computes a restored query afresh from its inputs, when its result, its
 *	  state and its positions do not belong together.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/streams/stream_api.h"
#include "capture/family.h"
#include "catalog/columns.h"
#include "catalog/confine.h"
#include "catalog/label.h"
#include "continuous/planning/definition.h"
#include "continuous/running/restore.h"
#include "continuous/running/step.h"
#include "stream/format/state.h"
#include "stream/stream_am.h"

/* Adds the queries that have rows of this one's result in their state or their queue. */
static List *
add_followers(List *anchors, const ContinuousQuery *source)
{
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		if (list_member_oid(query->inputs, source->result) &&
			!restore_is_blank(query->is_restored ? source : query))
			anchors = list_append_unique_oid(anchors, query->anchor);
	}
	return anchors;
}

/* Adds the queries that this one follows, if their own restore is incomplete. */
static List *
add_faulty_sources(List *anchors, const ContinuousQuery *query)
{
	ListCell *cell;

	foreach(cell, query->inputs)
	{
		const ContinuousQuery *source = query_of_result(lfirst_oid(cell));

		if (source != NULL && !source->is_restored && restore_check(source) != NULL)
			anchors = list_append_unique_oid(anchors, source->anchor);
	}
	return anchors;
}

/* The anchors of the query, and of all that must start afresh with it */
static List *
restart_group(Oid anchor)
{
	List *anchors = list_make1_oid(anchor);

	for (int i = 0; i < list_length(anchors); i++)
	{
		const ContinuousQuery *query = query_of_anchor(list_nth_oid(anchors, i));

		CHECK_FOR_INTERRUPTS();
		if (query != NULL)
			anchors = add_faulty_sources(add_followers(anchors, query), query);
	}
	return anchors;
}

/*
 * Does the stream still have every row that the query has counted?  If the query's position was not
 * restored, we can be sure only when the stream never lets rows expire.
 */
static bool
is_whole_stream(Oid relid, const ContinuousQuery *query)
{
	RestoredStream stream = restore_survey(relid, query);
	Relation rel = table_open(relid, AccessShareLock);
	StreamOptions options = stream_options(rel);

	table_close(rel, NoLock);
	if (stream.has_position)
		return stream.has_rows && !stream.had_lost_rows;
	return !stream.had_lost_rows && options.values[OPTION_RETENTION] == OPTION_UNSET &&
		   options.values[OPTION_MAX_SIZE] == OPTION_UNSET;
}

static bool
has_whole_inputs(const ContinuousQuery *query, const List *restarting)
{
	ListCell *cell;

	foreach(cell, query->inputs)
	{
		const ContinuousQuery *source = query_of_result(lfirst_oid(cell));

		if (source != NULL && list_member_oid(restarting, source->anchor))
			continue;
		if (relation_is_stream(lfirst_oid(cell)) && !is_whole_stream(lfirst_oid(cell), query))
			return false;
	}
	return true;
}

/* A query for the number of rows and a hash of their first columns, whatever their order */
static char *
digest_query(Oid relid, int ncolumns)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT pg_catalog.count(*), "
								 "pg_catalog.sum(pg_catalog.hashtextextended(ROW(");
	for (int column = 1; column <= ncolumns; column++)
		appendStringInfo(&sql, "%s%s", column > 1 ? ", " : "",
						 quote_identifier(get_attname(relid, (AttrNumber) column, false)));
	appendStringInfo(&sql, ")::pg_catalog.text COLLATE pg_catalog.\"C\", 0)) FROM ONLY %s",
					 qualified_name(relid));
	return sql.data;
}

typedef struct Comparison
{
	const ContinuousQuery *query;
	bool is_equal;
} Comparison;

static void
compare_with_definition(void *arg)
{
	Comparison *comparison = arg;
	const ContinuousQuery *query = comparison->query;
	int ncolumns = list_length(column_types(query->definition));
	Caller caller = act_as_query_owner(query);

	SPI_connect();
	comparison->is_equal =
		SPI_execute(psprintf("%s INTERSECT %s", digest_query(query->result, ncolumns),
							 digest_query(query->definition, ncolumns)),
					false, 0) == SPI_OK_SELECT &&
		SPI_processed == 1;
	SPI_finish();
	return_to_caller(caller);
}

/* Would computing it again give back every row that its result has now? */
static bool
is_reproducible(const ContinuousQuery *query)
{
	Comparison comparison = {.query = query};

	if (restore_is_empty(query->result))
		return true;
	return !relation_is_stream(query->result) &&
		   attempt_and_undo(compare_with_definition, &comparison) == NULL && comparison.is_equal;
}

/* The old watermark would make the rows late that are about to come again. */
static void
forget_time(Oid stream)
{
	Relation rel = table_open(stream, AccessExclusiveLock);
	Directory directory;
	Snapshot snapshot;
	StreamState state;

	directory_open(&directory, rel, RowExclusiveLock);
	snapshot = snapshot_of_now(&directory);
	state = state_read(&directory, snapshot);
	UnregisterSnapshot(snapshot);
	state.watermark = state.newest_event = DT_NOBEGIN;
	state.restored_rows = 0;
	state_write(&directory, &state);
	directory_close(&directory);
	table_close(rel, NoLock);
}

static void
empty_companions(const ContinuousQuery *query)
{
	ListCell *cell;

	foreach(cell, lappend_oid(query_own_streams(query), query->result))
	{
		if (!relation_is_stream(lfirst_oid(cell)))
			continue;
		if (!restore_is_empty(lfirst_oid(cell)))
			query_empty_companion(query, lfirst_oid(cell));
		forget_time(lfirst_oid(cell));
	}
	query_give_up_rows(query);
}

static void
fill_queue(Oid queue_id, Oid table_id)
{
	Relation table = table_open(table_id, ShareLock);
	Relation queue = table_open(queue_id, RowExclusiveLock);

	queue_fill(queue, table);
	table_close(queue, NoLock);
	table_close(table, NoLock);
}

static void
rewind_inputs(const ContinuousQuery *query)
{
	List *fields = fields_with(query_fields(query), "emitted", NULL);
	List *starts = NIL;
	List *backfill = NIL;
	ListCell *input;
	ListCell *read;

	forboth(input, query->inputs, read, query->read)
	{
		StreamSpan span = {0};

		if (list_member_oid(query_own_streams(query), lfirst_oid(read)))
			fill_queue(lfirst_oid(read), lfirst_oid(input));
		if (!list_member_oid(query->tables, lfirst_oid(input)))
			span = query_place(lfirst_oid(read), query->options.consumer);
		starts = lappend(starts, number_text(span.first));
		backfill = lappend(backfill, number_text(span.end));
	}
	(void) query_place(query->state_log, query->options.consumer);
	fields = fields_with(fields, "starts", (Node *) starts);
	fields = fields_with(fields, "backfill", (Node *) backfill);
	label_set(query->anchor, 0, label_format(fields));
}

/*
 * Its owner can alter a query's relations, and write its anchor by hand.  Nothing may be copied
 * into a queue that has other columns, or from a table that the owner may not read.
 */
static void
check_restartable(const ContinuousQuery *query)
{
	Caller caller = act_as_owner(query->owner, "pg_catalog");
	ListCell *input;
	ListCell *read;

	query_check_inputs(query);
	return_to_caller(caller);
	table_close(open_stream(query->state_log, AccessShareLock), NoLock);
	forboth(input, query->inputs, read, query->read)
	{
		if (list_member_oid(query->tables, lfirst_oid(input)))
			continue;
		table_close(open_stream(lfirst_oid(read), AccessShareLock), NoLock);
		if (lfirst_oid(read) == lfirst_oid(input))
			continue;
		LockRelationOid(lfirst_oid(input), ShareLock);
		table_close(query_open_companion(query, lfirst_oid(input), NIL, false), NoLock);
		table_close(query_open_companion(query, lfirst_oid(read),
										 lcons_oid(INT4OID, column_types(lfirst_oid(input))), true),
					NoLock);
	}
}

static void
restart(const List *anchors)
{
	ListCell *cell;

	foreach(cell, anchors)
	{
		check_restartable(query_of_anchor(lfirst_oid(cell)));
		query_follow_tables_again(query_of_anchor(lfirst_oid(cell)));
	}

	/* All results are empty before any queue is filled from one. */
	foreach(cell, anchors)
		empty_companions(query_of_anchor(lfirst_oid(cell)));
	foreach(cell, anchors)
		rewind_inputs(query_of_anchor(lfirst_oid(cell)));
	foreach(cell, anchors)
		query_mark_restored(lfirst_oid(cell));
}

static bool
family_has_rows(Oid table)
{
	ListCell *cell;

	foreach(cell, family_members(table, NULL))
	{
		if (restore_has_any_row(lfirst_oid(cell)))
			return true;
	}
	return false;
}

/* If nothing of it has been restored yet, its data may still come. */
static bool
may_get_data(const ContinuousQuery *query)
{
	ListCell *cell;

	/* A materialized view is expected to be computed from whatever its inputs hold. */
	foreach(cell, query_keeps_matview(query) ? query->inputs : NIL)
	{
		const ContinuousQuery *source = query_of_result(lfirst_oid(cell));

		if (source != NULL ? source->is_restored : family_has_rows(lfirst_oid(cell)))
			return false;
	}
	return restore_is_blank(query);
}

static bool
loses_nothing(const ContinuousQuery *query, const List *restarting)
{
	if (query_keeps_matview(query) && !restore_has_result(query))
		return true;
	return has_whole_inputs(query, restarting) && is_reproducible(query);
}

bool
query_restart_if_unchanged(Oid anchor)
{
	List *anchors = restart_group(anchor);
	ListCell *cell;

	foreach(cell, anchors)
	{
		const ContinuousQuery *query;

		if (!object_ownercheck(RelationRelationId, lfirst_oid(cell), GetUserId()))
			return false;
		query = query_lock_companions(lfirst_oid(cell));

		if (query->is_restored || may_get_data(query) || !loses_nothing(query, anchors))
			return false;
	}
	restart(anchors);
	return true;
}

/*
 * Refuses to start afresh if that does harm.  The consumers of a result stream would get its rows
 * again, and a result table would lose what was computed from rows that have expired.
 */
static void
check_may_lose_result(const ContinuousQuery *query, const List *anchors, const char *problem)
{
	Oid result = query->result;
	const char *own_problem = query->is_restored ? NULL : restore_check(query);

	if (query->is_restored)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot start a continuous query afresh while \"%s\" follows it",
					   get_rel_name(result)),
				errdetail("It cannot go on as it is, because %s.", problem),
				errhint("Drop that query first."));
	if (query_keeps_matview(query) && !loses_nothing(query, anchors))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot start a continuous query that was restored in part"),
			errdetail(
				"It cannot go on as it is, because %s, and starting afresh could lose rows of \"%s\".",
				own_problem ? own_problem : problem, get_rel_name(result)),
			errhint(
				"Restore the rest of the dump. Or RESET weir.continuous and SET it again, to have the view computed from the rows that its inputs hold now."));
	if (!restore_is_empty(result) &&
		(relation_is_stream(result) || !has_whole_inputs(query, anchors)))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot start a continuous query that was restored in part"),
			errdetail(
				"It cannot go on as it is, because %s, and starting afresh could lose or repeat rows of \"%s\".",
				own_problem ? own_problem : problem, get_rel_name(result)),
			errhint(
				"Restore the rest of the dump. Or TRUNCATE %s, to have it computed from the rows that its inputs hold now.",
				qualified_name(result)));
}

void
query_restart(Oid anchor, const char *problem)
{
	List *anchors = restart_group(anchor);
	ListCell *cell;

	foreach(cell, anchors)
	{
		require_owner(lfirst_oid(cell));
		check_may_lose_result(query_lock_companions(lfirst_oid(cell)), anchors, problem);
	}
	restart(anchors);
}
