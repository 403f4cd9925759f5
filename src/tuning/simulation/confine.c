/*
 * confine.c
 *	  The timer around simulations.
 */
#include "postgres.h"

#include <time.h>

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "storage/lock_waits.h"
#include "tuning/attempt.h"
#include "tuning/simulation/confine.h"

#define CHECK_EVERY_MS 20
#define MAX_TRAPPED_CANCELS 3

/* Work that waits, or gets no turn, may take this many times its allowance by the clock. */
#define ELAPSED_FACTOR 20
#define LEAST_ELAPSED_US (10.0 * USECS_PER_SEC)

typedef enum Ending
{
	ENDING_NONE,
	ENDING_SPENT,
	ENDING_GAVE_WAY
} Ending;

typedef struct Confined
{
	Oid owner;
	void (*work)(void *arg);
	void *arg;
	double allowed_us;
	MemoryContext context;
} Confined;

const volatile bool *confined_work_ends;

static bool is_confined;
static double processor_limit;
static TimestampTz clock_limit;
static const List *volatile held;
static volatile sig_atomic_t ending;
static volatile sig_atomic_t cancels;

double
processor_us(void)
{
	struct timespec used;

	(void) clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return (double) used.tv_sec * USECS_PER_SEC + (double) used.tv_nsec / 1000;
}

/* In a signal handler */
static void
check_time_limit(void)
{
	const List *relids = held;
	bool gives_way = confined_work_ends != NULL && *confined_work_ends;
	ListCell *cell;

	foreach(cell, relids)
		gives_way |= relation_is_awaited(lfirst_oid(cell), AccessExclusiveLock);
	if (!gives_way && processor_us() < processor_limit && GetCurrentTimestamp() < clock_limit)
		return;

	/* Users' code can trap the cancel, but must not keep a worker. */
	if (MyBackendType == B_BG_WORKER && !QueryCancelPending && ++cancels > MAX_TRAPPED_CANCELS)
		ProcDiePending = true;
	ending = gives_way ? ENDING_GAVE_WAY : ENDING_SPENT;
	QueryCancelPending = InterruptPending = true;
}

void
confined_work_holds(const List *relids)
{
	held = relids;
}

static void
switch_time_limit(bool on, double allowed_us)
{
	static TimeoutId timer = MAX_TIMEOUTS;
	TimestampTz now = GetCurrentTimestamp();

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, check_time_limit);
	if ((is_confined = on))
	{
		processor_limit = processor_us() + allowed_us;
		clock_limit = now + (int64) Max(allowed_us * ELAPSED_FACTOR, LEAST_ELAPSED_US);
		enable_timeout_every(timer, TimestampTzPlusMilliseconds(now, CHECK_EVERY_MS),
							 CHECK_EVERY_MS);
		return;
	}
	disable_timeout(timer, false);
	held = NIL;
	if (ending != ENDING_NONE)
		QueryCancelPending = false;
}

/* A cancel that the time limit caused is not for the caller. */
static void
run_with_time_limit(void *arg)
{
	const Confined *confined = arg;

	attempt_act_for(confined->owner);
	attempt_set("weir.placement", "fused");
	attempt_set("weir.require", "off");
	MemoryContextSwitchTo(confined->context);
	ending = ENDING_NONE;
	cancels = 0;
	PG_TRY();
	{
		switch_time_limit(true, confined->allowed_us);
		confined->work(confined->arg);
		switch_time_limit(false, 0);
	}
	PG_CATCH();
	{
		switch_time_limit(false, 0);
		if (ending == ENDING_NONE || geterrcode() != ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		MemoryContextSwitchTo(confined->context);
		FlushErrorState();
		if (ending == ENDING_SPENT)
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
					errmsg("the simulation used up its share of weir.tuning_budget"));
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the simulation gave way to other work"));
	}
	PG_END_TRY();
}

ErrorData *
run_confined(Oid owner, void (*work)(void *arg), void *arg, double allowed_us)
{
	Confined confined = {owner, work, arg, allowed_us, NULL};
	ErrorData *error;

	if (is_confined)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("a simulation cannot start another"),
				errhint("Do not tune plans from a function that they call."));
	confined.context =
		AllocSetContextCreate(CurrentMemoryContext, "weir simulation", ALLOCSET_DEFAULT_SIZES);
	error = attempt_and_undo(run_with_time_limit, &confined);
	MemoryContextDelete(confined.context);
	return error;
}
