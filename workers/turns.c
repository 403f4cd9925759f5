/*
 * turns.c
 *	  The limit of weir.worker_timeout, and the time that each role has had in a pass.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "shmem/ledger.h"
#include "workers/turns.h"

static struct
{
	Oid payer;
	TimestampTz started;
	void (*give_up)(void *arg);
	void *arg;
	volatile TimeLimit limit;
} piece;

/* In microseconds */
static Ledger turns;
static bool has_turns;

static void
give_up_at_exit(int code, Datum arg)
{
	if (piece.limit.is_running && time_limit_ends_worker(&piece.limit) && piece.give_up != NULL)
		piece.give_up(piece.arg);
}

void
turn_start(Oid payer, void (*give_up)(void *arg), void *arg)
{
	turn_start_long(payer, 1, give_up, arg);
}

void
turn_start_long(Oid payer, int times, void (*give_up)(void *arg), void *arg)
{
	turn_stop(NULL);
	if (!OidIsValid(payer) || weir_worker_timeout_ms == 0)
		return;
	if (piece.started == 0)
		before_shmem_exit(give_up_at_exit, (Datum) 0);
	piece.payer = payer;
	piece.started = GetCurrentTimestamp();
	piece.give_up = give_up;
	piece.arg = arg;
	time_limit_start(
		&piece.limit,
		TimestampTzPlusMilliseconds(piece.started, (int64) weir_worker_timeout_ms * times), NULL);
}

const char *
overrun_message(void)
{
	return "the work took longer than weir.worker_timeout";
}

void
turn_stop(ErrorData *error)
{
	if (!piece.limit.is_running)
		return;
	if (time_limit_stop(&piece.limit) && error != NULL)
	{
		error->sqlerrcode = ERRCODE_INSUFFICIENT_RESOURCES;
		error->message = pstrdup(overrun_message());
		error->detail = NULL;
		error->hint = pstrdup("Simplify it, or have a superuser raise that setting.");
	}
	if (has_turns)
		account_charge(ledger_open(&turns, piece.payer), GetCurrentTimestamp() - piece.started);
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
