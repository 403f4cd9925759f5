/*
 * statement_scan.c
 *	  The WeirStatement custom scan.
 *
 * As a whole statement, it starts only once ExecutorStart has admitted it.  As
 * a LATERAL subquery it admits itself, once for all the outer rows, and if it
 * is refused it runs the subquery's stock plan for each of them.  Either kind
 * does so too for a request that outgrows work_mem before its first row.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "catalog/inner_query.h"
#include "engine/placement.h"
#include "plan/algebra/make_expr.h"
#include "engine/driver.h"
#include "scan/statements/admission.h"
#include "scan/statements/arguments.h"
#include "scan/statements/fallback.h"
#include "scan/statements/feed.h"
#include "scan/statements/sampling.h"
#include "scan/statements/statement_scan.h"

#define SCAN_NAME "WeirStatement"

#define HITS_PER_TIMED_HIT 16

typedef struct StatementScan
{
	CustomScanState state;
	Call *call;
	Admission *admission;
	Executable *executable;
	Vector **outputs;

	bool started;

	int nrows; /* in the current batch */
	int row;
	bool used_workers;
	FallbackReason last_fallback;
	bool is_timed;
	double microseconds; /* that a timed request has taken so far */

	/* For a lateral call */
	List *outer_values;
	ParamListInfo parameters;
	Feed *feed;			 /* NULL if the outer rows come one at a time */
	uint64 batch_serial; /* the feed's, when we last took its rows */
	MemoryContext batch_context;
	NullableDatum *batch; /* the plan's parameters for each row */
	bool *refused;		  /* for each row */
	MemoryContext request_context;
	QueryDesc *stock;
} StatementScan;

static bool
is_lateral(const StatementScan *scan)
{
	return scan->outer_values != NIL;
}

static void
begin_lateral(StatementScan *scan, EState *estate, List *exprs)
{
	scan->outer_values = ExecInitExprList(exprs, &scan->state.ss.ps);
	scan->parameters = parameters_for(exprs, PARAM_FLAG_CONST);
	scan->request_context =
		AllocSetContextCreate(CurrentMemoryContext, "weir request", ALLOCSET_DEFAULT_SIZES);
	scan->admission = admit(scan->call, estate->es_snapshot);
	scan->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "weir batch", ALLOCSET_DEFAULT_SIZES);
	scan->feed = feed_of(&scan->state);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	StatementScan *scan = (StatementScan *) node;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;

	scan->call = linitial(plan->custom_private);
	if (plan->custom_exprs != NIL)
		begin_lateral(scan, estate, plan->custom_exprs);
	else if ((scan->admission = scan->call->admission) == NULL)
		elog(ERROR, "an accelerated statement was started without weir's executor hook");
	else
		report_functions(scan->call);
	scan->call->admission = NULL;
	scan->last_fallback = scan->admission->refusal;
}

/* Sets the subquery's $n from the outer row. */
static void
read_outer_values(const StatementScan *scan)
{
	ListCell *cell;

	foreach(cell, scan->outer_values)
	{
		ParamExternData *parameter = &scan->parameters->params[foreach_current_index(cell)];

		parameter->value =
			ExecEvalExpr(lfirst(cell), scan->state.ss.ps.ps_ExprContext, &parameter->isnull);
	}
}

static void
start_stock(StatementScan *scan, FallbackReason reason)
{
	const EState *estate = scan->state.ss.ps.state;
	ParamListInfo parameters = is_lateral(scan) ? scan->parameters : estate->es_param_list_info;
	MemoryContext previous =
		MemoryContextSwitchTo(is_lateral(scan) ? scan->request_context : estate->es_query_cxt);

	note_fallback(scan->call, reason);
	scan->last_fallback = reason;
	if (is_lateral(scan))
	{
		MemoryContextReset(scan->request_context);
		read_outer_values(scan);
	}
	scan->stock = CreateQueryDesc(
		fallback_plan(scan->call, estate->es_sourceText, parameters, false), estate->es_sourceText,
		estate->es_snapshot, NULL, None_Receiver, parameters, NULL, 0);
	inner_query_start(scan->stock, EXEC_FLAG_SKIP_TRIGGERS, estate->es_plannedstmt);
	MemoryContextSwitchTo(previous);
}

static void
end_stock(StatementScan *scan)
{
	if (scan->stock == NULL)
		return;
	inner_query_end(scan->stock);
	scan->stock = NULL;
}

static void
acquire_executable(StatementScan *scan)
{
	MemoryContext previous = MemoryContextSwitchTo(scan->state.ss.ps.state->es_query_cxt);

	if (scan->executable == NULL)
		scan->executable = version_acquire(scan->admission->version);
	else
		executable_end(scan->executable);
	scan->outputs = scan->executable->outputs;
	MemoryContextSwitchTo(previous);
}

/* Gives the plan the parameters of all the outer rows at hand. */
static void
take_batch(StatementScan *scan)
{
	int nrows = scan->feed ? scan->feed->nrows : 1;
	int width = list_length(scan->call->types);
	MemoryContext previous = MemoryContextSwitchTo(scan->batch_context);

	MemoryContextReset(scan->batch_context);
	scan->batch = palloc(sizeof(NullableDatum) * width * nrows);
	scan->refused = palloc(sizeof(bool) * nrows);
	for (int row = 0; row < nrows; row++)
	{
		NullableDatum *values = scan->batch + (Size) row * width;

		if (scan->feed != NULL)
			feed_set_parameters(scan->feed, row);
		read_outer_values(scan);
		scan->refused[row] = !arguments_evaluate(scan->call, scan->parameters, values);
		for (int i = 0; scan->refused[row] && i < width; i++)
			values[i] = (NullableDatum){0, true};
	}
	MemoryContextSwitchTo(previous);
	executable_feed(scan->executable, scan->batch, nrows);
	if (scan->feed == NULL)
		return;
	feed_set_parameters(scan->feed, scan->feed->current);
	scan->batch_serial = scan->feed->serial;
}

static void
start_lateral_request(StatementScan *scan)
{
	FallbackReason refusal = scan->admission->refusal;
	int row = scan->feed ? scan->feed->current : 0;

	if (refusal == FALLBACK_NONE)
	{
		acquire_executable(scan);
		if (scan->feed == NULL || scan->feed->serial != scan->batch_serial)
			take_batch(scan);
		if (!scan->refused[row])
		{
			executable_begin(scan->executable, row);
			return;
		}
		refusal = FALLBACK_ARGUMENTS;
	}
	start_stock(scan, refusal);
}

/* Counted with the first batch, since a portal that is rolled back never ends its executor. */
static void
count_hit(StatementScan *scan)
{
	StatementEntry *entry = statement_entry(scan->call->statement.number);
	bool by_worker = scan->executable->statement->worker_requests > 0;
	uint64 hit;

	scan->used_workers |= by_worker;
	if (entry->serial != scan->call->statement.serial)
		return;
	if ((hit = pg_atomic_fetch_add_u64(&entry->hits, 1)) >= entry->next_sample)
		sample_request(scan->call->statement, scan->executable, hit);
	if (by_worker)
		pg_atomic_fetch_add_u64(&entry->worker_hits, 1);
}

/* Returns false if the request has outgrown work_mem. */
static bool
read_first_batch(StatementScan *scan)
{
	Executable *executable = scan->executable;
	MemoryContext context = CurrentMemoryContext;

	executable->statement->worker_requests = 0;
	executable->may_give_up = true;
	PG_TRY();
	{
		scan->nrows = executable_next(executable);
	}
	PG_CATCH();
	{
		if (!executable->gave_up)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
	}
	PG_END_TRY();
	executable->may_give_up = false;
	return !executable->gave_up;
}

/* Returns false if the request has fallen back. */
static bool
start_request(StatementScan *scan)
{
	scan->started = true;
	scan->nrows = scan->row = 0;
	if (is_lateral(scan))
		start_lateral_request(scan);
	else
	{
		acquire_executable(scan);
		executable_feed(scan->executable, scan->admission->values, 1);
		executable_begin(scan->executable, 0);
	}
	if (scan->stock != NULL)
		return false;
	if (read_first_batch(scan))
	{
		count_hit(scan);
		return true;
	}
	MemoryContextDelete(scan->executable->context);
	scan->executable = NULL;
	scan->batch_serial = 0;
	start_stock(scan, FALLBACK_WORK_MEM);
	return false;
}

/*
 * Chooses the requests that are timed.  Multiples of the golden ratio do not keep in step with any
 * cycle in an application's statements.  The pid gives a short session the same chance as a long
 * one.
 */
static bool
is_turn_to_time(void)
{
	static uint32 requests = 0;

	return (++requests + (uint32) MyProcPid) * 0x9E3779B9U < PG_UINT32_MAX / HITS_PER_TIMED_HIT;
}

/* Only the plan's work is timed, and not what the caller does between its batches. */
static bool
run_timed(StatementScan *scan, bool (*work)(StatementScan *))
{
	instr_time start;
	bool result;

	INSTR_TIME_SET_CURRENT(start);
	result = work(scan);
	scan->microseconds += microseconds_since(start);
	return result;
}

static void
end_request(StatementScan *scan)
{
	if (scan->is_timed)
	{
		StatementEntry *entry = statement_entry(scan->call->statement.number);

		if (entry->serial == scan->call->statement.serial)
			statement_count_time(entry, scan->microseconds);
	}
	end_stock(scan);
	scan->started = scan->is_timed = false;
	scan->microseconds = 0;
}

static TupleTableSlot *
next_stock_row(const StatementScan *scan, TupleTableSlot *slot)
{
	MemoryContext previous = MemoryContextSwitchTo(scan->stock->estate->es_query_cxt);
	TupleTableSlot *row = ExecProcNode(scan->stock->planstate);
	int ncolumns = slot->tts_tupleDescriptor->natts;

	MemoryContextSwitchTo(previous);
	if (TupIsNull(row))
		return slot;
	slot_getsomeattrs(row, ncolumns);
	memcpy(slot->tts_values, row->tts_values, sizeof(Datum) * ncolumns);
	memcpy(slot->tts_isnull, row->tts_isnull, sizeof(bool) * ncolumns);
	return ExecStoreVirtualTuple(slot);
}

/* An empty batch was the last. */
static bool
next_batch(StatementScan *scan)
{
	scan->row = 0;
	if (scan->nrows > 0)
		scan->nrows = executable_next(scan->executable);
	return scan->nrows > 0;
}

static TupleTableSlot *
next_row(ScanState *node)
{
	StatementScan *scan = (StatementScan *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);

	if (!scan->started && is_turn_to_time())
		scan->is_timed = run_timed(scan, start_request);
	else if (!scan->started)
		(void) start_request(scan);
	if (scan->stock != NULL)
		return next_stock_row(scan, slot);
	if (scan->row == scan->nrows &&
		!(scan->is_timed ? run_timed(scan, next_batch) : next_batch(scan)))
		return slot;
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		slot->tts_values[i] = vector_value(scan->outputs[i], scan->row);
		slot->tts_isnull[i] = vector_is_null(scan->outputs[i], scan->row);
	}
	scan->row++;
	return ExecStoreVirtualTuple(slot);
}

static bool
recheck_row(ScanState *node, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	if (unlikely(ScanDirectionIsBackward(node->ss.ps.state->es_direction)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cursor can only scan forward"),
				errhint("Declare it with SCROLL to fetch backward."));
	if (!is_lateral((StatementScan *) node))
		return next_row(&node->ss);
	return ExecScan(&node->ss, next_row, recheck_row);
}

static void
rescan(CustomScanState *node)
{
	end_request((StatementScan *) node);
}

static void
end_scan(CustomScanState *node)
{
	StatementScan *scan = (StatementScan *) node;

	end_request(scan);
	if (scan->executable != NULL)
		version_release(scan->executable);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	const StatementScan *scan = (StatementScan *) node;
	NameData name = statement_entry(scan->call->statement.number)->name;

	ExplainPropertyText("Statement", NameStr(name), explain);
	if (scan->last_fallback != FALLBACK_NONE)
		ExplainPropertyText("Fallback", fallback_reason_text(scan->last_fallback), explain);
	else if (explain->analyze)
		ExplainPropertyText("Placement", scan->used_workers ? "worker" : "fused", explain);
}

static Node *
create_scan_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = SCAN_NAME,
											  .BeginCustomScan = begin_scan,
											  .ExecCustomScan = execute_scan,
											  .EndCustomScan = end_scan,
											  .ReScanCustomScan = rescan,
											  .ExplainCustomScan = explain_scan};
	StatementScan *scan = (StatementScan *) newNode(sizeof(StatementScan), T_CustomScanState);

	scan->state.methods = &methods;
	return (Node *) scan;
}

static const CustomScanMethods scan_methods = {SCAN_NAME, create_scan_state};

void
statement_scan_register(void)
{
	RegisterCustomScanMethods(&scan_methods);
}

CustomScan *
statement_scan_make(Call *call)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->methods = &scan_methods;
	scan->custom_private = list_make1(call);
	return scan;
}

bool
is_statement_scan(const Plan *plan)
{
	return IsA(plan, CustomScan) && ((const CustomScan *) plan)->methods == &scan_methods;
}

Call *
whole_statement_call(const Plan *top)
{
	const Plan *plan = IsA(top, Material) ? top->lefttree : top;

	if (!is_statement_scan(plan) || ((const CustomScan *) plan)->custom_exprs != NIL)
		return NULL;
	return linitial(((const CustomScan *) plan)->custom_private);
}
