/*
 * restore.c
 *	  Compares what a restore has brought of a query with what its dump had.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/label.h"
#include "compat/compat.h"
#include "continuous/running/restore.h"
#include "storage/journal.h"
#include "stream/dumped_rows.h"
#include "stream/stream_am.h"

/* Users' advisory locks have 1 or 2 in this field, and those of streams have higher numbers. */
#define SESSION_LOCK_FIELD 0x5600

#define SESSION_EXIT_MS "250"

static LOCKTAG
session_lock(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, InvalidOid, 0, SESSION_LOCK_FIELD);
	return tag;
}

void
restore_session_begin(void)
{
	LOCKTAG tag = session_lock();

	if (!lock_is_held(&tag, ShareLock))
		(void) LockAcquire(&tag, ShareLock, true, false);
}

void
restore_session_end(void)
{
	LOCKTAG tag = session_lock();

	if (lock_is_held(&tag, ShareLock))
		(void) LockRelease(&tag, ShareLock, true);
}

static void
limit_lock_waits(const char *milliseconds)
{
	(void) set_config_option("lock_timeout", milliseconds, PGC_SUSET, PGC_S_OVERRIDE,
							 GUC_ACTION_LOCAL, true, 0, false);
}

void
restore_sessions_await(void)
{
	LOCKTAG tag = session_lock();

	limit_lock_waits(SESSION_EXIT_MS);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
}

RestoredStream
restore_survey(Oid stream, const ContinuousQuery *query)
{
	Relation rel = stream_try_open(stream, AccessShareLock);
	RestoredStream found = {.result_rows = POSITION_UNKNOWN};
	Snapshot snapshot;
	StreamReader *reader;
	Position position;

	if (rel == NULL)
		return found;
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	reader = reader_begin(rel, snapshot);
	found.has_position =
		consumer_find(&reader->directory, snapshot, query->options.consumer, &position);
	found.has_rows = has_dumped_rows(reader, &position);
	found.had_lost_rows = reader->state.base + reader->state.first_offset > 0;
	found.position = position.offset;
	found.dumped_rows = reader->state.restored_rows;
	found.result_rows = position.result_rows;
	found.rows = stream_row_count(&reader->state) + reader_count_pending(reader, false);
	found.end = reader_end_offset(reader);
	reader_end(reader);
	UnregisterSnapshot(snapshot);
	table_close(rel, NoLock);
	return found;
}

static int64
count_rows(Oid relid, Snapshot snapshot, int64 limit)
{
	Relation rel = table_open(relid, AccessShareLock);
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan(rel, snapshot = RegisterSnapshot(snapshot), 0, NULL);
	int64 rows = 0;

	for (; rows < limit && table_scan_getnextslot(scan, ForwardScanDirection, slot); rows++)
		CHECK_FOR_INTERRUPTS();
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(rel, NoLock);
	return rows;
}

/* An anchor that was written by hand can name anything as its result. */
int64
restore_count_rows(Oid relid, Snapshot snapshot)
{
	char kind = get_rel_relkind(relid);

	return RELKIND_HAS_TABLE_AM(kind) ? count_rows(relid, snapshot, PG_INT64_MAX) : 0;
}

bool
restore_has_any_row(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return RELKIND_HAS_TABLE_AM(kind) && count_rows(relid, GetLatestSnapshot(), 1) > 0;
}

bool
restore_is_empty(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_MATVIEW || !restore_has_any_row(relid);
}

bool
restore_is_blank(const ContinuousQuery *query)
{
	return restore_survey(query->state_log, query).rows == 0 && restore_is_empty(query->result);
}

static char *
other_rows(Oid relid)
{
	return psprintf("\"%s\" does not hold the rows that were dumped", get_rel_name(relid));
}

/* Others may have added rows to an input since, and the query will read those as new. */
static char *
check_stream(Oid relid, const RestoredStream *stream, bool is_input)
{
	if (!stream->has_position)
		return psprintf("its position in \"%s\" has not been restored from weir.dumped_position",
						get_rel_name(relid));
	if (!stream->has_rows || (!is_input && stream->end != stream->dumped_rows))
		return other_rows(relid);
	return NULL;
}

/* A dump of 0.1.0 does not say how many rows a result table had. */
static char *
check_result(const ContinuousQuery *query, int64 dumped_rows)
{
	Oid result = query->result;
	bool fits;

	if (relation_is_stream(result))
	{
		RestoredStream stream = restore_survey(result, query);

		fits = stream.end == stream.dumped_rows;
	}
	else
		fits = (dumped_rows == POSITION_UNKNOWN && !query_keeps_matview(query)) ||
			   restore_count_rows(result, GetLatestSnapshot()) == dumped_rows;
	return fits ? NULL : other_rows(result);
}

bool
restore_has_result(const ContinuousQuery *query)
{
	return check_result(query, restore_survey(query->state_log, query).result_rows) == NULL;
}

static char *
check_own_companions(const ContinuousQuery *query, bool spares_read_rows)
{
	RestoredStream log;
	char *problem;
	ListCell *cell;

	foreach(cell, query->read)
	{
		RestoredStream input = restore_survey(lfirst_oid(cell), query);

		if (list_member_oid(query->tables,
							list_nth_oid(query->inputs, foreach_current_index(cell))) ||
			(spares_read_rows && restore_lacks_read_rows(&input)))
			continue;
		if ((problem = check_stream(lfirst_oid(cell), &input, true)) != NULL)
			return problem;
	}
	log = restore_survey(query->state_log, query);
	if ((problem = check_stream(query->state_log, &log, false)) != NULL)
		return problem;
	return check_result(query, log.result_rows);
}

/* Adds those that it follows directly, and that have not started */
static List *
add_waiting_sources(List *queries, const ContinuousQuery *query)
{
	ListCell *cell;

	foreach(cell, query->inputs)
	{
		const ContinuousQuery *source = query_of_result(lfirst_oid(cell));

		if (source != NULL && !source->is_restored)
			queries = list_append_unique_oid(queries, source->anchor);
	}
	return queries;
}

static char *
source_waits(Oid anchor)
{
	return psprintf("it follows \"%s\", which has not started",
					get_rel_name(query_of_anchor(anchor)->result));
}

static char *
check_with_sources(const ContinuousQuery *query, bool spares_read_rows)
{
	char *problem = check_own_companions(query, spares_read_rows);
	List *sources = problem == NULL ? add_waiting_sources(NIL, query) : NIL;

	for (int i = 0; i < list_length(sources); i++)
	{
		const ContinuousQuery *source = query_of_anchor(list_nth_oid(sources, i));

		if (source == NULL)
			continue;

		/* Another session of a parallel restore may just have started it. */
		if (check_own_companions(source, spares_read_rows) != NULL &&
			(source = query_of_anchor(source->anchor)) != NULL && !source->is_restored)
			return source_waits(source->anchor);
		sources = source ? add_waiting_sources(sources, source) : sources;
	}
	return problem;
}

char *
restore_check(const ContinuousQuery *query)
{
	return check_with_sources(query, false);
}

char *
restore_check_resumed(const ContinuousQuery *query)
{
	return check_with_sources(query, true);
}

/* The query's changes must go into a follower's queue after the rows that were dumped from it. */
static char *
check_queues(Oid result)
{
	ListCell *each;
	ListCell *input;
	ListCell *read;

	foreach(each, continuous_queries())
	{
		const ContinuousQuery *follower = lfirst(each);

		forboth(input, follower->inputs, read, follower->read)
		{
			RestoredStream queue;
			char *problem;

			if (follower->is_restored || lfirst_oid(input) != result || lfirst_oid(read) == result)
				continue;
			queue = restore_survey(lfirst_oid(read), follower);
			if ((problem = check_stream(lfirst_oid(read), &queue, true)) != NULL)
				return problem;
		}
	}
	return NULL;
}

static char *
check_unattended(const ContinuousQuery *query)
{
	Oid result = query->result;
	List *sources = add_waiting_sources(NIL, query);
	char *problem;

	if ((problem = check_own_companions(query, false)) != NULL)
		return problem;
	if (sources != NIL)
		return source_waits(linitial_oid(sources));
	if (!relation_is_stream(result) && restore_is_empty(result) &&
		restore_survey(query->state_log, query).result_rows == POSITION_UNKNOWN)
		return psprintf("\"%s\" is empty, and its rows may be yet to come", get_rel_name(result));
	return check_queues(result);
}

char *
restore_check_unattended(const ContinuousQuery *query)
{
	LOCKTAG sessions = session_lock();

	limit_lock_waits("1");
	if (LockAcquire(&sessions, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return pstrdup("a session that restores data is still connected");
	LockRelationOid(query->result, ShareLock);
	LockRelationOid(query->state_log, ShareLock);
	return check_unattended(query);
}

void
restore_set_waiting(const ContinuousQuery *query, const char *problem)
{
	const char *before = query->options.waiting;

	if (problem == NULL ? before == NULL : before != NULL && strcmp(problem, before) == 0)
		return;
	label_set(query->anchor, 0,
			  label_format(fields_with(label_parse(label_get(query->anchor, 0)), "waiting",
									   problem ? (Node *) makeString(pstrdup(problem)) : NULL)));
	journal_note_ddl();
}
