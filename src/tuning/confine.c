/*
 * confine.c
 *	  The subtransaction and the timer around simulations.
 */
#include "postgres.h"

#include <time.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "storage/lock_waits.h"
#include "tuning/confine.h"

#define CHECK_EVERY_MS 20

/* Work that waits, or gets no turn, may take this many times its allowance by the clock. */
#define ELAPSED_FACTOR 20
#define LEAST_ELAPSED_US (10.0 * USECS_PER_SEC)

typedef enum Ending
{
	ENDING_NONE,
	ENDING_SPENT,
	ENDING_GAVE_WAY
} Ending;

const volatile bool *confined_work_ends;

static bool is_confined;
static double processor_limit;
static TimestampTz clock_limit;
static const List *volatile held;
static volatile sig_atomic_t ending;

double
processor_us(void)
{
	struct timespec used;

	(void) clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return (double) used.tv_sec * USECS_PER_SEC + (double) used.tv_nsec / 1000;
}

/* In a signal handler */
static void
check_leash(void)
{
	const List *relids = held;
	bool gives_way = confined_work_ends != NULL && *confined_work_ends;
	ListCell *cell;

	foreach(cell, relids)
		gives_way |= relation_is_awaited(lfirst_oid(cell), AccessExclusiveLock);
	if (!gives_way && processor_us() < processor_limit && GetCurrentTimestamp() < clock_limit)
		return;
	ending = gives_way ? ENDING_GAVE_WAY : ENDING_SPENT;
	QueryCancelPending = InterruptPending = true;
}

void
confined_work_holds(const List *relids)
{
	held = relids;
}

static void
switch_leash(bool on, double allowed_us)
{
	static TimeoutId timer = MAX_TIMEOUTS;
	TimestampTz now = GetCurrentTimestamp();

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, check_leash);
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

static void
take_on_owner(Oid owner)
{
	static const char *const settings[][2] = {{"weir.placement", "fused"}, {"weir.require", "off"}};

	SetUserIdAndSecContext(owner, SECURITY_RESTRICTED_OPERATION);
	XactReadOnly = true;
	for (size_t i = 0; i < lengthof(settings); i++)
		(void) set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_LOCAL, true, 0, false);
}

static ErrorData *
explain_ending(ErrorData *error)
{
	if (error == NULL || error->sqlerrcode != ERRCODE_QUERY_CANCELED)
		return error;
	if (ending == ENDING_NONE)
		ReThrowError(error);
	error->sqlerrcode =
		ending == ENDING_SPENT ? ERRCODE_INSUFFICIENT_RESOURCES : ERRCODE_LOCK_NOT_AVAILABLE;
	error->message =
		pstrdup(ending == ENDING_SPENT ? "the simulation used up its share of weir.tuning_budget" :
										 "the simulation gave way to other work");
	return error;
}

ErrorData *
run_confined(Oid owner, void (*work)(void *arg), void *arg, double allowed_us)
{
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext inner = AllocSetContextCreate(outer, "weir simulation", ALLOCSET_DEFAULT_SIZES);
	ResourceOwner resources = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	if (is_confined)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("a simulation cannot start another"),
				errhint("Do not tune plans from a function that they call."));
	BeginInternalSubTransaction(NULL);
	ending = ENDING_NONE;
	PG_TRY();
	{
		MemoryContextSwitchTo(inner);
		take_on_owner(owner);
		switch_leash(true, allowed_us);
		work(arg);
		switch_leash(false, 0);
	}
	PG_CATCH();
	{
		switch_leash(false, 0);
		MemoryContextSwitchTo(outer);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(outer);
	CurrentResourceOwner = resources;
	MemoryContextDelete(inner);
	return explain_ending(error);
}
