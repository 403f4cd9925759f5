/*
 * time_limit.c
 *	  One timer serves all the limits that are running.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "catalog/time_limit.h"

#define POLL_MS 20
#define CANCEL_AGAIN_MS 100
#define MAX_TRAPPED_CANCELS 3

static volatile TimeLimit *volatile innermost;
static TimeoutId timer = MAX_TIMEOUTS;

/* In a signal handler */
static void
enforce_limits(void)
{
	TimestampTz now = GetCurrentTimestamp();

	for (volatile TimeLimit *limit = innermost; limit != NULL; limit = limit->outer)
	{
		if (now < limit->deadline && (limit->must_end == NULL || !limit->must_end()))
			continue;

		/* A cancel that is still pending has not been trapped. */
		if (!QueryCancelPending || limit->cancels == 0)
			limit->cancels++;
		if (time_limit_ends_worker(limit))
			ProcDiePending = true;
		QueryCancelPending = InterruptPending = true;
	}
}

/* A limit that is polled checks those around it too. */
static void
set_timer(void)
{
	if (innermost == NULL)
		disable_timeout(timer, false);
	else if (innermost->must_end == NULL)
		enable_timeout_every(timer, innermost->deadline, CANCEL_AGAIN_MS);
	else
		enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), POLL_MS),
							 POLL_MS);
}

void
time_limit_start(volatile TimeLimit *limit, TimestampTz deadline, bool (*must_end)(void))
{
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, enforce_limits);
	*limit = (TimeLimit){
		.deadline = deadline, .must_end = must_end, .is_running = true, .outer = innermost};
	innermost = limit;
	set_timer();
}

bool
time_limit_stop(volatile TimeLimit *limit)
{
	innermost = limit->outer;
	limit->is_running = false;
	if (limit->cancels > 0)
		QueryCancelPending = false;
	set_timer();
	return limit->cancels > 0;
}

bool
time_limit_ends_worker(const volatile TimeLimit *limit)
{
	return MyBackendType == B_BG_WORKER && limit->cancels > MAX_TRAPPED_CANCELS;
}
