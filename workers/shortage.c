/*
 * shortage.c
 *	  How databases take turns when they want more sealers and runners than there
 *	  are slots.
 *
 * A new worker must connect, warm its caches and plan its queries, which costs as
 * much as a hundred small steps.  So a runner then does its database's ticks too,
 * which halves the demand, and workers are displaced only at a fixed pace.  The
 * cost of a shortage is then delay, and not processor time.
 *
 * The launcher calls all but shortage_rest(), with LOCK_WORKERS held.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "workers/worker.h"

#define TURN_US INT64CONST(500000)

/* So many turns may come at once, so that a brief shortage delays no one. */
#define TURN_BURST 5

/* A shortage is taken to last this long after a worker was displaced. */
#define SHORTAGE_MS (10 * 1000)

/* While databases queue for their turns, those that have one gather rows for so long. */
#define REST_MS 1000

static TimestampTz next_turn;
static TimestampTz shortage_until;

static bool
is_slow(WorkerSlot *slot)
{
	return (pg_atomic_read_u32(&slot->slowness) & STEP_IS_SLOW) != 0;
}

static WorkerSlot *
runner_that_could_seal(Oid dbid)
{
	for (WorkerSlot *slot = registry->workers; slot < registry->workers + weir_max_workers; slot++)
	{
		if (slot->role == ROLE_RUNNER && slot->dbid == dbid && slot->sealing == SEALING_NOT_YET &&
			!slot->dismissed && !is_slow(slot))
			return slot;
	}
	return NULL;
}

bool
shortage_is_on(TimestampTz now)
{
	return now < shortage_until;
}

bool
shortage_lend_runner(Oid dbid)
{
	WorkerSlot *slot = runner_that_could_seal(dbid);

	if (slot == NULL)
		return false;
	slot->sealing = SEALING_NOW;
	if (slot->latch != NULL)
		SetLatch(slot->latch);
	return true;
}

void
shortage_recall_slow_runner(WorkerSlot *slot, DatabaseEntry *database)
{
	if (slot->sealing != SEALING_NOW || !is_slow(slot))
		return;
	slot->sealing = SEALING_NO_MORE;
	(void) duty_add_work(database, ROLE_SEALER, ALL_WORK);
	SetLatch(MyLatch);
}

/* The lower, the less is lost by displacing it.  One in a slow step would not leave soon. */
typedef enum Loss
{
	LOSS_OF_SPARE_SEALER,
	LOSS_OF_SIDE_RUNNER,
	LOSS_OF_TURN,
	LOSS_OF_SLOW_RUNNER
} Loss;

static Loss
loss_of(WorkerSlot *slot)
{
	if (is_slow(slot))
		return LOSS_OF_SLOW_RUNNER;
	if (slot->role == ROLE_SEALER && runner_that_could_seal(slot->dbid) != NULL)
		return LOSS_OF_SPARE_SEALER;
	return slot->role == ROLE_SIDE_RUNNER ? LOSS_OF_SIDE_RUNNER : LOSS_OF_TURN;
}

/* Of equals, the one that has been here longest.  NULL if one is about to leave already. */
static WorkerSlot *
choose_displaced(void)
{
	WorkerSlot *chosen = NULL;

	for (WorkerSlot *slot = registry->workers; slot < registry->workers + weir_max_workers; slot++)
	{
		if (slot->role != ROLE_SEALER && slot->role != ROLE_RUNNER &&
			slot->role != ROLE_SIDE_RUNNER)
			continue;
		if (slot->dismissed && !is_slow(slot))
			return NULL;
		if (!slot->dismissed && slot->latch != NULL &&
			(chosen == NULL || loss_of(slot) < loss_of(chosen) ||
			 (loss_of(slot) == loss_of(chosen) && slot->serial < chosen->serial)))
			chosen = slot;
	}
	return chosen;
}

void
shortage_displace(TimestampTz now, bool is_awaited)
{
	WorkerSlot *slot = choose_displaced();

	shortage_until = TimestampTzPlusMilliseconds(now, SHORTAGE_MS);
	if (slot == NULL)
		return;
	if (!is_awaited && loss_of(slot) != LOSS_OF_SPARE_SEALER)
	{
		if (now < next_turn)
		{
			registry->queued_at = now;
			return;
		}
		next_turn = Max(next_turn, now - TURN_BURST * TURN_US) + TURN_US;
	}
	slot->dismissed = true;
	SetLatch(slot->latch);
}

static bool
may_rest(TimestampTz now)
{
	DatabaseEntry *database;
	bool may;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_SHARED);
	database = database_find(MyDatabaseId);
	may = database != NULL && !my_slot->dismissed && now >= database->eager_until &&
		  !TimestampDifferenceExceeds(registry->queued_at, now, REST_MS) &&
		  !duty_is_awaited(database_duty(database, ROLE_SEALER)) &&
		  !duty_is_awaited(database_duty(database, ROLE_RUNNER));
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return may;
}

void
shortage_rest(void)
{
	static TimestampTz until = 0;
	TimestampTz now;

	while ((now = GetCurrentTimestamp()) < until && may_rest(now))
	{
		(void) worker_sleep_until(until, REST_MS);
		ResetLatch(MyLatch);
		worker_handle_interrupts();
	}
	until = TimestampTzPlusMilliseconds(now, REST_MS);
}
