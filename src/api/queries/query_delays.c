/*
 * query_delays.c
 *	  How far behind a continuous query is, and what holds it up, for weir.queries.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "api/queries/query_api.h"
#include "api/streams/glance.h"
#include "continuous/time/progress.h"
#include "shmem/queries.h"
#include "stream/consumer.h"
#include "stream/format/marks.h"

/* A stream that has had a row this recently is idle only if another has had one since. */
#define IDLE_US USECS_PER_SEC

List *
query_with_sources(const ContinuousQuery *query)
{
	List *queries = list_make1(unconstify(ContinuousQuery *, query));
	ListCell *cell;

	for (int i = 0; i < list_length(queries); i++)
	{
		foreach(cell, ((const ContinuousQuery *) list_nth(queries, i))->inputs)
		{
			ContinuousQuery *source = query_of_result(lfirst_oid(cell));

			if (source != NULL)
				queries = list_append_unique_ptr(queries, source);
		}
	}
	return queries;
}

/* When the oldest row that the query has yet to read had its tick, or DT_NOEND */
static TimestampTz
oldest_unread(StreamReader *reader, const char *consumer)
{
	TimestampTz oldest = DT_NOEND;
	Position position;
	MarkScan scan;

	(void) consumer_find(&reader->directory, reader->snapshot, consumer, &position);
	if (position.offset >= reader->state.next_offset)
		return oldest;
	mark_scan_begin(&scan, &reader->directory, reader->snapshot, &reader->state,
					position.next_mark);
	while (oldest == DT_NOEND && mark_scan_next(&scan))
	{
		if (scan.mark.end > position.offset)
			oldest = scan.mark.sealed;
	}
	mark_scan_end(&scan);

	/* A block is older than its rows' mark if they came before anything followed the stream. */
	reader_seek(reader, Max(position.offset, reader->state.first_offset));
	if (reader_next_batch(reader) && reader->start < reader->state.next_offset)
		oldest = Min(oldest, reader->open.batch->last_sealed);
	return oldest;
}

double
query_lag_seconds(const ContinuousQuery *query, int *patience_ms)
{
	TimestampTz oldest = DT_NOEND;
	ListCell *each;
	ListCell *cell;

	foreach(each, query_with_sources(query))
	{
		const ContinuousQuery *link = lfirst(each);

		foreach(cell, link->read)
		{
			StreamReader *reader = glance_begin(lfirst_oid(cell), patience_ms);
			TimestampTz sealed;

			if (reader == NULL)
				return -1;
			sealed = oldest_unread(reader, link->options.consumer);
			oldest = Min(oldest, sealed);
			glance_end(reader);
		}
	}
	return oldest == DT_NOEND ? 0 : (double) Max(GetCurrentTimestamp() - oldest, 0) / USECS_PER_SEC;
}

bool
query_has_failed(const ContinuousQuery *query, const QueryStatus *status)
{
	return status->failure.state == BUILD_INVALID && status->failed_epoch == query_epoch(query);
}

typedef struct Timing
{
	Oid relid;
	TimestampTz watermark;
	TimestampTz last_arrival;
} Timing;

typedef struct Race
{
	Timing slowest;
	Timing fastest;
	List *seen;
	int *patience_ms;
} Race;

/* Among the streams whose watermarks make up the query's, through other queries too */
static void
compare_streams(Race *race, const ContinuousQuery *query)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, query->inputs)
	{
		Oid relid = lfirst_oid(cell);
		const ContinuousQuery *source = query_of_result(relid);
		StreamReader *reader;
		Timing timing;

		if (!input_may_be_timed(query, foreach_current_index(cell)) ||
			list_member_oid(race->seen, relid))
			continue;
		race->seen = lappend_oid(race->seen, relid);
		if (source != NULL && source->options.clocks != NIL)
			compare_streams(race, source);
		else if ((reader = glance_begin(relid, race->patience_ms)) != NULL)
		{
			timing = (Timing){relid, reader->state.watermark, reader->state.last_arrival};

			/* An idle partition does not hold back its stream's watermark. */
			if (timing.watermark < race->slowest.watermark && !get_rel_relispartition(relid))
				race->slowest = timing;
			race->fastest = timing.watermark > race->fastest.watermark ? timing : race->fastest;
			glance_end(reader);
		}
	}
}

Oid
query_waits_for(const ContinuousQuery *query, int *patience_ms)
{
	Race race = {{.watermark = DT_NOEND}, {.watermark = DT_NOBEGIN}, NIL, patience_ms};
	ListCell *cell;

	for_each_from(cell, query_with_sources(query), 1)
	{
		const ContinuousQuery *source = lfirst(cell);
		QueryStatus status = query_status_get(source->anchor);

		if (!source->is_restored || source->options.is_paused || query_has_failed(source, &status))
			return source->result;
	}
	compare_streams(&race, query);
	if (race.slowest.watermark < race.fastest.watermark &&
		race.slowest.last_arrival < Max(race.fastest.last_arrival, GetCurrentTimestamp() - IDLE_US))
		return race.slowest.relid;
	return InvalidOid;
}
