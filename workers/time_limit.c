/*
 * time_limit.c
 *	  The timer of weir.worker_timeout, and the time that each role has had in a pass.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "shmem/ledger.h"
#include "workers/time_limit.h"

#define CANCEL_AGAIN_MS 100
#define MAX_TRAPPED_CANCELS 3

static struct
{
	Oid payer; /* InvalidOid while it is off */
	TimestampTz started;
	void (*give_up)(void *arg);
	void *arg;
} time_limit;

static TimeoutId timer = MAX_TIMEOUTS;
static volatile sig_atomic_t cancels;

/* In microseconds */
static Ledger turns;
static bool has_turns;

/* In a signal handler.  A cancel that is still pending has not been trapped. */
static void
enforce_time_limit(void)
{
	if (!QueryCancelPending && ++cancels > MAX_TRAPPED_CANCELS)
		ProcDiePending = true;
	QueryCancelPending = InterruptPending = true;
}

static void
give_up_at_exit(int code, Datum arg)
{
	if (OidIsValid(time_limit.payer) && cancels > MAX_TRAPPED_CANCELS && time_limit.give_up != NULL)
		time_limit.give_up(time_limit.arg);
}

void
time_limit_start(Oid payer, void (*give_up)(void *arg), void *arg)
{
	time_limit_stop(NULL);
	if (!OidIsValid(payer) || weir_worker_timeout_ms == 0)
		return;
	if (timer == MAX_TIMEOUTS)
	{
		timer = RegisterTimeout(USER_TIMEOUT, enforce_time_limit);
		before_shmem_exit(give_up_at_exit, (Datum) 0);
	}
	time_limit.payer = payer;
	time_limit.started = GetCurrentTimestamp();
	time_limit.give_up = give_up;
	time_limit.arg = arg;
	enable_timeout_every(timer,
						 TimestampTzPlusMilliseconds(time_limit.started, weir_worker_timeout_ms),
						 CANCEL_AGAIN_MS);
}

const char *
time_limit_message(void)
{
	return "the work took longer than weir.worker_timeout";
}

void
time_limit_stop(ErrorData *error)
{
	if (!OidIsValid(time_limit.payer))
		return;
	disable_timeout(timer, false);
	if (has_turns)
		account_charge(ledger_open(&turns, time_limit.payer),
					   GetCurrentTimestamp() - time_limit.started);
	if (cancels > 0)
		QueryCancelPending = false;
	if (cancels > 0 && error != NULL)
	{
		error->sqlerrcode = ERRCODE_INSUFFICIENT_RESOURCES;
		error->message = pstrdup(time_limit_message());
		error->detail = NULL;
		error->hint = pstrdup("Simplify it, or have a superuser raise that setting.");
	}
	time_limit.payer = InvalidOid;
	cancels = 0;
}

void
turns_begin_pass(void)
{
	memset(&turns, 0, sizeof(turns));
	has_turns = true;
}

bool
turn_is_over(Oid payer)
{
	return OidIsValid(payer) && weir_worker_timeout_ms > 0 &&
		   ledger_find(&turns, payer)->used >= (int64) weir_worker_timeout_ms * 1000;
}
