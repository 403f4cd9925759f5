/*
 * progressive.c
 *	  weir.progressive: Trill's early results.
 *
 * The query runs over ever longer prefixes of the table that drives it, all under
 * the caller's snapshot.  Each is four times the last, so together the early runs
 * read a third as much as the exact one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "catalog/settings.h"
#include "compat/compat.h"
#include "compat/permissions.h"
#include "scan/analytics/block_scan.h"

#define FIRST_FRACTION (1.0 / 256)
#define GROWTH 4

/* What jsonb can hold */
#define MAX_RESULT_MB 256

typedef struct Progress
{
	char *text;
	double fraction; /* of the next run; above 1 after the last */
	List *relations; /* that the last run read */
} Progress;

typedef struct JsonReceiver
{
	DestReceiver receiver;
	StringInfoData rows;
	TupleDesc desc;
	MemoryContext scratch;
} JsonReceiver;

static void
start_rows(DestReceiver *self, int operation, TupleDesc desc)
{
	((JsonReceiver *) self)->desc = BlessTupleDesc(CreateTupleDescCopy(desc));
}

static bool
add_row(TupleTableSlot *slot, DestReceiver *self)
{
	JsonReceiver *json = (JsonReceiver *) self;
	MemoryContext previous = MemoryContextSwitchTo(json->scratch);
	Datum row = heap_copy_tuple_as_datum(ExecCopySlotHeapTuple(slot), json->desc);

	appendStringInfo(&json->rows, "%s%s", json->rows.len > 0 ? "," : "",
					 TextDatumGetCString(DirectFunctionCall1(row_to_json, row)));
	MemoryContextSwitchTo(previous);
	MemoryContextReset(json->scratch);
	if (json->rows.len >= MAX_RESULT_MB * 1024 * 1024)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a result of weir.progressive must be under %d MB", MAX_RESULT_MB),
				errhint("Aggregate the rows, or add a LIMIT."));
	return true;
}

static void
end_rows(DestReceiver *self)
{
}

static Query *
analyze_select(const char *text)
{
	List *statements = pg_parse_query(text);
	RawStmt *raw = list_length(statements) == 1 ? linitial(statements) : NULL;
	List *queries = raw != NULL && IsA(raw->stmt, SelectStmt) ?
						pg_analyze_and_rewrite_fixedparams(raw, text, NULL, 0, NULL) :
						NIL;
	Query *query = list_length(queries) == 1 ? linitial(queries) : NULL;

	if (query == NULL || query->commandType != CMD_SELECT || query->hasModifyingCTE ||
		query->hasForUpdate)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("weir.progressive takes one SELECT that changes and locks nothing"),
				errhint("It runs the query several times."));
	return query;
}

/* Follows the outer inputs, which are read once, down to scans.  Returns true if it found one. */
static bool
limit_driving_scans(PlanState *state, double fraction)
{
	bool found = false;

	check_stack_depth();
	if (state == NULL)
		return false;
	if (is_block_scan(state))
	{
		block_scan_limit(state, fraction);
		return true;
	}
	if (IsA(state, CustomScanState) && ((CustomScanState *) state)->custom_ps != NIL)
		return limit_driving_scans(linitial(((CustomScanState *) state)->custom_ps), fraction);
	if (IsA(state, SubqueryScanState))
		return limit_driving_scans(((SubqueryScanState *) state)->subplan, fraction);
	if (!IsA(state, AppendState))
		return limit_driving_scans(outerPlanState(state), fraction);
	for (int i = 0; i < ((AppendState *) state)->as_nplans; i++)
		found |= limit_driving_scans(((AppendState *) state)->appendplans[i], fraction);
	return found;
}

/*
 * The text is analysed each time, since DDL may come between two fetches.  A query that no scan of
 * blocks drives runs once, whole.
 */
static Datum
run_once(Progress *progress)
{
	JsonReceiver json = {.receiver = {add_row, start_rows, end_rows, end_rows, DestNone}};
	PlannedStmt *planned = pg_plan_query(analyze_select(progress->text), progress->text,
										 progress->fraction < 1 ? 0 : CURSOR_OPT_PARALLEL_OK, NULL);
	QueryDesc *run = CreateQueryDesc(planned, progress->text, GetActiveSnapshot(), InvalidSnapshot,
									 &json.receiver, NULL, NULL, 0);
	List *relations;

	initStringInfo(&json.rows);
	json.scratch = AllocSetContextCreate(CurrentMemoryContext, "weir row", ALLOCSET_DEFAULT_SIZES);

	/* To an auditor the runs are one read, unless DDL has changed what they read. */
	relations = planned_checked_relations(planned);
	if (progress->fraction > FIRST_FRACTION && equal(relations, progress->relations))
		start_without_permission_hook(run, 0, ExecutorStart);
	else
	{
		MemoryContext previous = MemoryContextSwitchTo(GetMemoryChunkContext(progress));

		progress->relations = list_copy(relations);
		MemoryContextSwitchTo(previous);
		ExecutorStart(run, 0);
	}
	if (!limit_driving_scans(run->planstate, progress->fraction))
		progress->fraction = 1;
	executor_run_once(run);
	ExecutorFinish(run);
	ExecutorEnd(run);
	FreeQueryDesc(run);
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("[%s]", json.rows.data)));
}

static void
begin_progress(FunctionCallInfo fcinfo)
{
	FuncCallContext *calls = SRF_FIRSTCALL_INIT();
	MemoryContext previous = MemoryContextSwitchTo(calls->multi_call_memory_ctx);
	Progress *progress = palloc0(sizeof(Progress));

	require_preload();
	if (get_call_result_type(fcinfo, NULL, &calls->tuple_desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	calls->tuple_desc = BlessTupleDesc(calls->tuple_desc);
	progress->text = text_to_cstring(PG_GETARG_TEXT_PP(0));
	progress->fraction = FIRST_FRACTION;
	calls->user_fctx = progress;
	MemoryContextSwitchTo(previous);
}

WEIR_FUNCTION(weir_progressive);
Datum
weir_progressive(PG_FUNCTION_ARGS)
{
	FuncCallContext *calls;
	Progress *progress;
	Datum values[2];
	bool nulls[2] = {false};

	if (SRF_IS_FIRSTCALL())
		begin_progress(fcinfo);
	calls = SRF_PERCALL_SETUP();
	progress = calls->user_fctx;
	if (progress->fraction > 1)
		SRF_RETURN_DONE(calls);
	values[1] = run_once(progress);
	values[0] = Float8GetDatum(progress->fraction);
	progress->fraction *= GROWTH;
	SRF_RETURN_NEXT(calls, HeapTupleGetDatum(heap_form_tuple(calls->tuple_desc, values, nulls)));
}
