/*
 * progress.c
 *	  Reads a query's watermark from outside its runner, and passes it on to its readers.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "continuous/state/state_log.h"
#include "continuous/time/clock.h"
#include "continuous/time/progress.h"
#include "stream/stream_am.h"
#include "stream/watermark.h"
#include "stream/writer.h"

static TimestampTz
logged_watermark(const ContinuousQuery *query, TimestampTz *horizon)
{
	Relation log = stream_try_open(query->state_log, AccessShareLock);
	TimestampTz watermark = *horizon = DT_NOBEGIN;

	if (log != NULL)
	{
		watermark = state_log_watermark(log, horizon);
		relation_close(log, NoLock);
	}
	return watermark;
}

TimestampTz
query_horizon(const ContinuousQuery *query)
{
	TimestampTz horizon;

	(void) logged_watermark(query, &horizon);
	return horizon;
}

bool
input_may_be_timed(const ContinuousQuery *query, int input)
{
	const ContinuousQuery *source = query_of_result(list_nth_oid(query->inputs, input));

	if (!query_uses_clocks(&query->options) || list_member_int(query->options.untimed, input))
		return false;
	return list_nth_oid(query->inputs, input) == list_nth_oid(query->read, input) ||
		   (source != NULL && source->options.clocks != NIL);
}

static TimestampTz
stream_watermark(Oid relid)
{
	Relation rel = stream_try_open(relid, AccessShareLock);
	TimestampTz watermark = DT_NOBEGIN;
	Directory directory;
	Snapshot snapshot;

	if (rel == NULL)
		return watermark;
	directory_open(&directory, rel, AccessShareLock);
	watermark = state_read(&directory, snapshot = snapshot_of_now(&directory)).watermark;
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
	relation_close(rel, NoLock);
	return watermark;
}

static Oid
partition_root(Oid relid)
{
	return get_rel_relispartition(relid) ? llast_oid(get_partition_ancestors(relid)) : relid;
}

/* The partitions of a stream count as one, with the latest of their watermarks. */
static TimestampTz
input_watermark(const ContinuousQuery *query, Oid input, List **seen)
{
	Oid root = partition_root(input);
	TimestampTz latest = DT_NOBEGIN;
	ListCell *cell;

	foreach(cell, query->inputs)
	{
		TimestampTz watermark;

		if (partition_root(lfirst_oid(cell)) != root)
			continue;
		watermark = stream_watermark(lfirst_oid(cell));
		latest = Max(latest, watermark);
		*seen = lappend_oid(*seen, lfirst_oid(cell));
	}
	return latest;
}

/* A stream far upstream may have been moved back, which the queries have yet to follow. */
static TimestampTz
least_source_watermark(const ContinuousQuery *query, List **seen)
{
	TimestampTz least = DT_NOEND;
	ListCell *cell;

	check_stack_depth();
	*seen = lappend_oid(*seen, query->result);
	foreach(cell, query->inputs)
	{
		const ContinuousQuery *source = query_of_result(lfirst_oid(cell));
		TimestampTz watermark;

		if (!input_may_be_timed(query, foreach_current_index(cell)) ||
			list_member_oid(*seen, lfirst_oid(cell)))
			continue;
		watermark = source != NULL && source->options.clocks != NIL ?
						least_source_watermark(source, seen) :
						input_watermark(query, lfirst_oid(cell), seen);
		least = Min(least, watermark);
	}
	return least;
}

TimestampTz
query_watermark(const ContinuousQuery *query)
{
	List *seen = NIL;
	TimestampTz horizon;
	TimestampTz logged = logged_watermark(query, &horizon);
	TimestampTz least = least_source_watermark(query, &seen);

	return Min(logged, least);
}

void
watermark_pass_on(Relation stream, TimestampTz old, TimestampTz new)
{
	if (new < old)
		(void) watermark_rewind(stream, new);
	else if (new > old)
		stream_advance(stream, new);
}

/* The earliest value that the column can have in a later change */
static TimestampTz
earliest_value(const ResultClock *result, TimestampTz watermark)
{
	Clock clock = {.lag = result->lag, .grid = result->grid, .origin = result->origin};
	TimestampTz time;

	clock.scale = result->scale ? *result->scale : (TimeScale){0};
	clock_forget_period(&clock);
	time = time_plus(watermark, 1 - clock.lag);
	if (clock_scale(&clock) != NULL || (!IS_VALID_TIMESTAMP(time) && time != DT_NOEND))
		return DT_NOBEGIN;
	if (clock.grid == 0 || time == DT_NOEND)
		return time;
	return clock.origin - floor_quotient(clock.origin - time, clock.grid) * clock.grid;
}

/* Without an event time, its readers go by its clocks, as they would by a table's. */
void
result_pass_watermark_on(Relation result, const List *clocks, TimestampTz old, TimestampTz new)
{
	AttrNumber event_time = stream_options(result).event_time;
	ListCell *cell;

	if (event_time == 0 && clocks != NIL)
		watermark_pass_on(result, old, new);
	foreach(cell, clocks)
	{
		const ResultClock *clock = lfirst(cell);

		if (clock->column == event_time)
			watermark_pass_on(result, earliest_value(clock, old), earliest_value(clock, new));
	}
}
