/*
 * adviser.c
 *	  Keeps the time for weir.auto_accelerate.  The launcher does so, because a
 *	  database that is only read has no loader.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/timestamp.h"

#include "catalog/settings.h"
#include "tuning/advice/advice.h"
#include "workers/worker.h"

static void
ask_all_loaders(void)
{
	for (int i = 0; i < MAX_DATABASES; i++)
	{
		Oid dbid;

		LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
		dbid = registry->databases[i].dbid;
		registry->databases[i].advice_wanted = OidIsValid(dbid);
		LWLockRelease(segment_lock(LOCK_WORKERS));
		if (OidIsValid(dbid))
			database_request_pass(dbid);
	}
}

long
adviser_schedule(void)
{
	static TimestampTz last_asked;
	int interval_ms = weir_auto_accelerate_s * 1000;
	TimestampTz now;

	if (interval_ms == 0 || RecoveryInProgress())
		return -1;
	now = GetCurrentTimestamp();
	if (TimestampDifferenceExceeds(last_asked, now, interval_ms))
	{
		ask_all_loaders();
		last_asked = now;
	}
	return TimestampDifferenceMilliseconds(now,
										   TimestampTzPlusMilliseconds(last_asked, interval_ms));
}

static bool
take_request(void)
{
	DatabaseEntry *database;
	bool is_wanted = false;

	LWLockAcquire(segment_lock(LOCK_WORKERS), LW_EXCLUSIVE);
	if ((database = database_find(MyDatabaseId)) != NULL)
	{
		is_wanted = database->advice_wanted;
		database->advice_wanted = false;
	}
	LWLockRelease(segment_lock(LOCK_WORKERS));
	return is_wanted;
}

static void
apply_step(void *arg)
{
	pgstat_report_activity(STATE_RUNNING, "looking for a statement to accelerate");

	/* It analyses statements that any role may have sent, so it always has a time limit. */
	turn_start(GetUserId(), NULL, NULL);
	advice_apply();
}

void
adviser_run_if_asked(void)
{
	ErrorData *error;

	if (weir_auto_accelerate_s == 0 || !take_request())
		return;
	error = worker_attempt(apply_step, NULL);
	if (error != NULL && !worker_error_passes(error))
		ereport(LOG, errmsg("weir could not apply its advice: %s", error->message));
}
