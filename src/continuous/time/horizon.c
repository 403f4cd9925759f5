/*
 * horizon.c
 *	  Decides how far back a query still takes rows.
 *
 * Under weir.on_late = 'skip' the horizon is the furthest that the watermark has been.  Where late
 * rows count, only a retention moves it:
 *
 * - A summary lives as long as its row of the result, so the result's retention does.
 * - A join or a frame keeps copies of its input's rows.  They live as long as the stream keeps the
 *	 originals, so the horizon follows the earliest event time that the streams still hold.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/stream_options.h"
#include "continuous/time/horizon.h"

/* A search through more blocks than this is not repeated until so long for each has passed. */
#define FEW_BLOCKS 16
#define REST_PER_BLOCK_US 1000

#define LOG_INTERVAL_US USECS_PER_MINUTE

/* The rows that are behind the horizon were rejected, and must not hold it back. */
static TimestampTz
earliest_in_block(StreamReader *reader, AttrNumber event_time, TimestampTz horizon)
{
	OpenBatch *open = &reader->open;
	const ColumnHeading *heading = batch_heading(open, event_time);
	TimestampTz earliest = DT_NOEND;
	MemoryContext previous;

	if (heading == NULL || (heading->flags & COLUMN_ALL_NULL) || heading->max < horizon)
		return DT_NOEND;
	if (heading->min >= horizon)
		return heading->min;
	previous = MemoryContextSwitchTo(reader->batch_context);
	batch_open_columns(open, reader->wanted);
	MemoryContextSwitchTo(previous);
	for (int row = 0; row < open->batch->rows; row++)
	{
		const BlockColumn *times = &open->columns[event_time - 1];

		if (!block_is_null(times, row) && (TimestampTz) block_value(times, row) >= horizon)
			earliest = Min(earliest, (TimestampTz) block_value(times, row));
	}
	return earliest;
}

typedef struct Search
{
	TimestampTz horizon;
	TimestampTz earliest; /* that any input still needs */
	TimestampTz
		newest; /* that rows have brought a watermark to, as the clock and commands do not */
	int64 blocks;
} Search;

static void
search_stream(Search *search, const FlowInput *step)
{
	StreamOptions options = stream_options(step->rel);
	StreamReader *reader = reader_begin(step->rel, step->snapshot);
	const StreamState *state = &reader->state;
	bool has_expired = state->base + state->first_offset > 0 &&
					   (options.values[OPTION_RETENTION] != OPTION_UNSET ||
						options.values[OPTION_MAX_SIZE] != OPTION_UNSET);

	search->newest = Max(search->newest,
						 time_plus(state->newest_event, -Max(options.values[OPTION_LATENESS], 0)));
	if (options.event_time == 0 || (!has_expired && state->next_offset > state->first_offset))
		search->earliest = DT_NOBEGIN;
	else
	{
		reader->wanted = palloc0(RelationGetNumberOfAttributes(step->rel));
		reader->wanted[options.event_time - 1] = true;
	}
	for (; search->earliest > search->horizon && reader_next_batch(reader); search->blocks++)
	{
		TimestampTz earliest = earliest_in_block(reader, options.event_time, search->horizon);

		search->earliest = Min(search->earliest, earliest);
	}
	reader_end(reader);
}

/* Another query's result changes no further back than that query's own horizon. */
static void
search_result(Search *search, Oid result, TimestampTz watermark)
{
	const ContinuousQuery *source = query_of_result(result);

	if (source == NULL || source->options.updates_late)
		watermark = source == NULL || source->options.retention == OPTION_UNSET ?
						DT_NOBEGIN :
						time_plus(watermark, -source->options.retention);
	search->earliest = Min(search->earliest, watermark);
	search->newest = Max(search->newest, watermark);
}

/*
 * When the producers are down, every row expires and an idle watermark goes on.  Their backlog must
 * still count, so the horizon stops at the newest row that there was.
 */
static TimestampTz
earliest_kept(Running *running)
{
	const Flow *flow = running->executable->flow;
	Search search = {flow->horizon, flow->watermark, DT_NOBEGIN, 0};
	TimestampTz now = GetCurrentTimestamp();

	for (int i = 0; now >= running->next_search && i < list_length(running->plan->inputs); i++)
	{
		const Input *input = &running->inputs[i];

		if (!input->plan->keeps_rows || search.earliest <= search.horizon)
			continue;
		if (input->plan->has_event_time)
			search_stream(&search, input->step);
		else
			search_result(&search, input->plan->relid, flow->watermark);
	}
	if (search.blocks > FEW_BLOCKS)
		running->next_search = now + search.blocks * REST_PER_BLOCK_US;
	return Min(search.earliest, search.newest);
}

/* A query's watermark is never past one of these, unless that has been moved back. */
static TimestampTz
least_stream_watermark(const Running *running)
{
	TimestampTz least = DT_NOEND;

	for (int i = 0; i < list_length(running->plan->inputs); i++)
	{
		if (running->inputs[i].plan->is_timed)
			least = Min(least, running->inputs[i].cut.state.watermark);
	}
	return least;
}

void
horizon_move(Running *running, const ContinuousQuery *query, TimestampTz reached)
{
	const QueryOptions *options = &query->options;
	Flow *flow = running->executable->flow;
	TimestampTz least = running->is_replaying ? DT_NOEND : least_stream_watermark(running);
	TimestampTz kept;

	flow->watermark = Min(Max(flow->watermark, reached), least);
	if (!options->updates_late)
	{
		flow->horizon = Max(flow->horizon, flow->watermark);
		return;
	}
	if (options->retention != OPTION_UNSET)
		flow->horizon = Max(flow->horizon, time_plus(flow->watermark, -options->retention));
	kept = earliest_kept(running);
	flow->horizon = Max(flow->horizon, kept);
}

TimestampTz
horizon_excused(const Running *running, const ContinuousQuery *query)
{
	if (!query->options.updates_late)
		return DT_NOEND;
	if (query->options.retention == OPTION_UNSET)
		return DT_NOBEGIN;
	return time_plus(running->state.watermark, -query->options.retention);
}

void
log_late_rows(Running *running, const ContinuousQuery *query)
{
	TimestampTz now;

	if (running->unlogged_late_rows == 0 || (now = GetCurrentTimestamp()) < running->next_late_log)
		return;
	ereport(LOG,
			errmsg_plural("weir rejected %lld late row of continuous query \"%s\"",
						  "weir rejected %lld late rows of continuous query \"%s\"",
						  running->unlogged_late_rows, (long long) running->unlogged_late_rows,
						  get_rel_name(query->result)),
			errhint("The view weir.rejects has them. This is logged at most once a minute."));
	running->unlogged_late_rows = 0;
	running->next_late_log = now + LOG_INTERVAL_US;
}
