/*
 * runner_outcome.c
 *	  What follows from a query's step: its figures, the rows that the next step
 *	  takes, and whether it is paused.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "continuous/errors/search.h"
#include "workers/runner.h"
#include "workers/worker.h"

#define WHOLE_AFTER_ERROR_MS (10 * 1000)
#define SCREEN_AFTER_BAD_ROW_MS (60 * 1000)

/* A side runner waits for another slow step this many times as long as the last one took. */
#define ASIDE_FACTOR 10
#define MAX_ASIDE_US (60 * USECS_PER_SEC)

#define RATE_SPAN_US USECS_PER_SEC
#define WRITING_DECAY 0.95

/* A step that runs out of time, or gives way, is followed by one that is so many times shorter. */
#define SHORTENING 64

/* One that cannot be shorter gets so many times as long, up to a limit. */
#define LENGTHENING 4
#define MOST_TIMEOUTS 64

/* Bad rows seldom come alone.  A step that has screened them out need not fail and load again. */
static void
choose_search(RunQuery *query, TimestampTz now)
{
	if (query->running.bad_rows > 0)
		query->screens_until = TimestampTzPlusMilliseconds(now, SCREEN_AFTER_BAD_ROW_MS);
	query->running.search = now < query->screens_until ? SEARCH_SCREEN : SEARCH_NONE;
}

void
note_success(RunQuery *query, uint64 serial, TimestampTz now)
{
	Running *running = &query->running;
	QueryStatus *status = &query->status;
	bool is_timed = OidIsValid(query->payer) && weir_worker_timeout_ms > 0;

	if (running->cut.is_moment && !running->wants_own_transaction)
		running->recovery = RECOVERY_NONE;
	if (running->recovery == RECOVERY_NONE)
		choose_search(query, now);
	query->give_ways = query->timeouts = 0;
	query->is_wanted = running->is_behind || !running->has_surveyed;
	if (running->has_surveyed)
		query->chasing = serial;
	if (!running->is_behind)
		query->caught_up = query->chasing;

	if (running->max_rows > 0 &&
		(!is_timed ||
		 !TimestampDifferenceExceeds(now, GetCurrentTimestamp(), weir_worker_timeout_ms / 4)))
		running->max_rows = Max(running->max_rows, 2 * running->rows_in);
	if (!is_timed && !running->is_behind)
		running->max_rows = 0;

	query->rate_rows += running->rows_in;
	if (now - query->rate_since >= RATE_SPAN_US)
	{
		status->rows_per_second =
			(double) query->rate_rows * USECS_PER_SEC / (double) (now - query->rate_since);
		query->rate_since = now;
		query->rate_rows = 0;
	}
	build_status_set(&status->failure, BUILD_READY, NULL);
	status->last_step = now;
	status->watermark = running->state.watermark;
	status->rows_in += running->rows_in;
	status->rows_out += running->rows_out;
	status->state_rows = running->stored_rows;
	status->memory_bytes = running->memory_bytes;
	status->workers = shares_count(running);
	status->leader = running->leader ? running->leader->anchor : InvalidOid;
	if (running->written > 0)
	{
		status->written = status->written * WRITING_DECAY + (double) running->written;
		status->writing_us = status->writing_us * WRITING_DECAY + running->writing_us;
	}
}

void
note_heavy_step(RunQuery *query, TimestampTz start, TimestampTz end)
{
	query->aside_until = end + Min((end - start) * ASIDE_FACTOR, MAX_ASIDE_US);
}

/*
 * Repeats the step without assistants.  The runner then either succeeds, or meets the error itself
 * and can act on it.
 */
static void
keep_whole(Running *running, const ErrorData *error)
{
	running->whole_until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), WHOLE_AFTER_ERROR_MS);
	ereport(
		LOG,
		errmsg(
			"weir repeats a step of the continuous query whose anchor has OID %u without assistants: %s",
			running->anchor, error->message));
}

static void
mark_paused(RunQuery *query, const char *why)
{
	query->status.failed_epoch = query->epoch;
	query->status.state_rows = query->status.memory_bytes = query->status.workers = 0;
	build_status_set(&query->status.failure, BUILD_INVALID, why);
	query_status_set(query->running.anchor, query->payer, &query->status);
}

static void
pause_query(RunQuery *query, const ErrorData *error)
{
	Running *running = &query->running;

	running->search = SEARCH_NONE;
	running->recovery = RECOVERY_NONE;
	query->timeouts = 0;
	mark_paused(query, error->message);
	ereport(LOG, errcode(error->sqlerrcode),
			errmsg("weir paused the continuous query whose anchor has OID %u: %s", running->anchor,
				   error->message),
			error->detail ? errdetail_internal("%s", error->detail) : 0,
			error->hint ? errhint("%s", error->hint) : 0);
}

void
pause_for_overrun(void *query)
{
	mark_paused(query, overrun_message());
}

bool
shorten_steps(Running *running)
{
	int64 tried = running->max_rows ? Min(running->max_rows, running->rows_in) : running->rows_in;

	if (running->max_rows == 1)
		return false;
	running->max_rows = Max(tried / SHORTENING, 1);
	return true;
}

/* A transaction cannot be divided, so a large one gets more time.  No row gets more than one has.
 */
static bool
make_step_fit(RunQuery *query)
{
	Running *running = &query->running;
	int timeouts = Max(query->timeouts, 1);

	if (running->rows_in <= 1 || !running->cut.is_least)
		return shorten_steps(running);
	running->max_rows = running->rows_in;
	query->timeouts = (int) Min(timeouts * LENGTHENING, Min(running->rows_in, MOST_TIMEOUTS));
	return query->timeouts > timeouts;
}

/* Computing again would only meet a constraint of the result, or a limit, once more. */
static bool
try_to_recover(Running *running, const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	if (!row_may_cause(error) || running->rows_in == 0 ||
		running->recovery >= running->last_recovery)
		return false;
	if (running->recovery == RECOVERY_BACKLOG &&
		(running->is_filling || category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		 category == ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION ||
		 category == ERRCODE_PROGRAM_LIMIT_EXCEEDED))
		return false;
	running->recovery++;
	running->recovery_moment = moment_now();
	return true;
}

void
note_error(RunQuery *query, const ErrorData *error)
{
	Running *running = &query->running;

	query_unload(running);
	query->is_wanted = true;
	if (running->used_crew)
		keep_whole(running, error);
	if ((running->is_blocked = (is_overrun(error) && make_step_fit(query)) || running->used_crew ||
							   worker_error_passes(error)))
		return;
	if (query->skips_errors && row_may_cause(error) && running->rows_in > 0 &&
		running->search != SEARCH_TRIALS)
		running->search++;
	else if (!try_to_recover(running, error))
		pause_query(query, error);
}
