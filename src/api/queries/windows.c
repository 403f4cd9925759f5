/*
 * windows.c
 *	  weir.tumble, weir.hop and weir.session.  A timestamp without time zone
 *	  counts as UTC, and a null or infinite time is in no window.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/timestamp.h"
#include "windowapi.h"

#include "api/api.h"
#include "flow/window.h"

typedef struct Hops
{
	WindowSpec spec;
	int64 next;
	int64 last;
} Hops;

/* The rows before "end" are in the session that began last. */
typedef struct Session
{
	int64 end;
	TimestampTz first;
	TimestampTz last;
} Session;

static bool
has_window(FunctionCallInfo fcinfo, int lengths)
{
	return !PG_ARGISNULL(0) && !PG_ARGISNULL(1) && !PG_ARGISNULL(lengths) &&
		   !TIMESTAMP_NOT_FINITE(PG_GETARG_TIMESTAMPTZ(0));
}

WEIR_FUNCTION(weir_tumble);
Datum
weir_tumble(PG_FUNCTION_ARGS)
{
	WindowSpec spec;
	int64 first;
	int64 last;

	if (!has_window(fcinfo, 1))
		PG_RETURN_NULL();
	spec = window_spec(PG_GETARG_DATUM(1), PG_GETARG_DATUM(1), fcinfo->args[2], fcinfo->args[3]);
	windows_holding(&spec, PG_GETARG_TIMESTAMPTZ(0), &first, &last);
	return window_range(window_start(&spec, last), window_end(&spec, last));
}

WEIR_FUNCTION(weir_hop);
Datum
weir_hop(PG_FUNCTION_ARGS)
{
	FuncCallContext *calls;
	Hops *hops;
	int64 number;

	if (SRF_IS_FIRSTCALL())
	{
		MemoryContext previous;

		calls = SRF_FIRSTCALL_INIT();
		if (!has_window(fcinfo, 2))
			SRF_RETURN_DONE(calls);
		previous = MemoryContextSwitchTo(calls->multi_call_memory_ctx);
		calls->user_fctx = hops = palloc(sizeof(Hops));
		hops->spec =
			window_spec(PG_GETARG_DATUM(1), PG_GETARG_DATUM(2), fcinfo->args[3], fcinfo->args[4]);
		windows_holding(&hops->spec, PG_GETARG_TIMESTAMPTZ(0), &hops->next, &hops->last);
		MemoryContextSwitchTo(previous);
	}
	calls = SRF_PERCALL_SETUP();
	hops = calls->user_fctx;
	if (hops->next > hops->last)
		SRF_RETURN_DONE(calls);
	number = hops->next++;
	SRF_RETURN_NEXT(
		calls, window_range(window_start(&hops->spec, number), window_end(&hops->spec, number)));
}

/* Continuous queries group by a fixed window's start, and make the range only for their output. */
WEIR_FUNCTION(weir_window_start);
Datum
weir_window_start(PG_FUNCTION_ARGS)
{
	TimestampTz time = PG_GETARG_TIMESTAMPTZ(0);
	int64 size = PG_GETARG_INT64(1);
	int64 origin = PG_GETARG_INT64(2);

	if (TIMESTAMP_NOT_FINITE(time) || !fixed_window_is_valid(size, origin))
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(fixed_window_start(time, size, origin));
}

WEIR_FUNCTION(weir_window_from);
Datum
weir_window_from(PG_FUNCTION_ARGS)
{
	return window_range(PG_GETARG_TIMESTAMPTZ(0),
						(TimestampTz) (PG_GETARG_DATUM(0) + PG_GETARG_DATUM(1)));
}

static void
find_session(WindowObject window, Session *session, TimestampTz time, int64 gap)
{
	*session = (Session){WinGetCurrentPosition(window) + 1, time, time};
	for (;; session->end++)
	{
		bool is_null;
		bool is_past_end;
		TimestampTz next = DatumGetTimestampTz(WinGetFuncArgInPartition(
			window, 0, (int) session->end, WINDOW_SEEK_HEAD, false, &is_null, &is_past_end));

		if (is_past_end || is_null || TIMESTAMP_NOT_FINITE(next) || next >= session->last + gap)
			return;
		if (next < session->last)
			ereport(ERROR, errcode(ERRCODE_WINDOWING_ERROR),
					errmsg("weir.session needs its rows in order of time"),
					errhint("Write weir.session(ts, gap) OVER (PARTITION BY ... ORDER BY ts)."));
		session->last = next;
	}
}

WEIR_FUNCTION(weir_session);
Datum
weir_session(PG_FUNCTION_ARGS)
{
	WindowObject window = PG_WINDOW_OBJECT();
	Session *session;
	bool time_is_null;
	bool gap_is_null;
	TimestampTz time;
	Datum gap;

	/* CREATE OPERATOR takes a window function too. */
	if (!WindowObjectIsValid(window))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("weir.session must be called as a window function"),
				errhint("Write weir.session(ts, gap) OVER (PARTITION BY ... ORDER BY ts)."));
	session = WinGetPartitionLocalMemory(window, sizeof(Session));
	time = DatumGetTimestampTz(WinGetFuncArgCurrent(window, 0, &time_is_null));
	gap = WinGetFuncArgCurrent(window, 1, &gap_is_null);
	if (time_is_null || gap_is_null || TIMESTAMP_NOT_FINITE(time))
		PG_RETURN_NULL();
	if (WinGetCurrentPosition(window) >= session->end)
	{
		WinSetMarkPosition(window, WinGetCurrentPosition(window));
		find_session(window, session, time, window_gap(gap));
	}
	return window_range(session->first, session->last + window_gap(gap));
}
