/*
 * op_stock.c
 *	  Runs PostgreSQL's own executor nodes over the rows of weir's operators,
 *	  for window functions and whatever else has no operator here.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/queryenvironment.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "catalog/inner_query.h"
#include "catalog/invalidation.h"
#include "engine/operators/op.h"
#include "engine/rows/spill.h"
#include "plan/algebra/make_expr.h"

typedef struct StockInput
{
	Op *plan;
	Evaluator **values;
	EphemeralNamedRelation relation;
} StockInput;

typedef struct StockOp
{
	Op op;
	int ninputs;
	StockInput *inputs;
	Evaluator **arguments;
	ParamListInfo parameters;
	QueryEnvironment *environment;
	PlannedStmt *planned;
	MemoryContext plan_context;
	uint64 plan_generation;
	MemoryContext state;

	bool started;
	MemoryContext result_context;
	RowBuffer result;
	uint32 emitted;
	Spill overflow; /* a continuous query's first rows, if they did not all fit */
} StockOp;

static void
stock_rewind(Op *self, int64 wanted)
{
	((StockOp *) self)->started = false;
}

/* In place of work_mem, which may be more than a continuous query has */
static int
work_kilobytes(const Executable *executable)
{
	return executable->flow ?
			   (int) Min(executable_work_memory(executable) / 1024, (Size) work_mem) :
			   work_mem;
}

static Tuplestorestate *
store_input(const StockInput *input, MemoryContext scratch)
{
	TupleDesc desc = input->relation->md.tupdesc;
	Tuplestorestate *store;
	Datum *values = palloc(sizeof(Datum) * desc->natts);
	bool *nulls = palloc(sizeof(bool) * desc->natts);
	MemoryContext previous;
	int count;

	op_rewind(input->plan, ALL_ROWS);
	count = op_next(input->plan);

	/*
	 * A sort below has taken its memory by now.  Giving up later would leak the tuplestore's files.
	 */
	input->plan->executable->may_give_up = false;
	store = tuplestore_begin_heap(false, false, work_kilobytes(input->plan->executable));
	previous = MemoryContextSwitchTo(scratch);
	for (; count > 0; count = op_next(input->plan))
	{
		count = op_evaluate(input->plan, input->values, desc->natts, count);
		for (int row = 0; row < count; row++)
		{
			for (int i = 0; i < desc->natts; i++)
			{
				values[i] = vector_value(input->values[i]->result, row);
				nulls[i] = vector_is_null(input->values[i]->result, row);
			}
			tuplestore_putvalues(store, desc, values, nulls);
		}
		context_empty(scratch);
	}
	MemoryContextSwitchTo(previous);
	return store;
}

static void
begin_result(StockOp *stock)
{
	context_empty(stock->result_context);
	rows_init(&stock->result, stock->result_context, stock->op.vectors, stock->op.ncolumns);
}

static void
bound_result(StockOp *stock)
{
	Op *op = &stock->op;
	uint32 done = 0;
	int count;

	if (op->executable->flow == NULL)
		executable_check_memory(op->executable, stock->state);
	else if (executable_work_is_full(op->executable, stock->result_context))
	{
		while ((count = rows_next_batch(&stock->result, NULL, stock->result.nrows, &done,
										op->vectors, op->ncolumns)) > 0)
			spill_write(&stock->overflow, stock->state, op->vectors, op->ncolumns,
						first_rows(count));
		begin_result(stock);
	}
}

static void
collect_result(StockOp *stock, QueryDesc *query)
{
	Op *op = &stock->op;
	MemoryContext previous = MemoryContextSwitchTo(query->estate->es_query_cxt);
	Size checked_bytes = 0;

	stock->result_context =
		AllocSetContextCreate(stock->state, "weir stock result", ALLOCSET_DEFAULT_SIZES);
	begin_result(stock);
	for (;;)
	{
		TupleTableSlot *slot;

		ResetPerTupleExprContext(query->estate);
		slot = ExecProcNode(query->planstate);
		if (TupIsNull(slot))
			break;
		slot_getallattrs(slot);
		for (int i = 0; i < op->ncolumns; i++)
			vector_set_scalar(op->vectors[i], slot->tts_values[i], slot->tts_isnull[i]);
		rows_append(&stock->result, op->vectors, first_rows(1));
		if (stock->result.nrows % BATCH_ROWS == 0 ||
			stock->result_context->mem_allocated > checked_bytes + LOOP_BYTES)
		{
			bound_result(stock);
			checked_bytes = stock->result_context->mem_allocated;
		}
	}
	MemoryContextSwitchTo(previous);
}

static void
plan_query(StockOp *stock)
{
	const StockPlan *plan = as_stock(stock->op.plan);
	MemoryContext previous = MemoryContextSwitchTo(stock->plan_context);
	Query *query;

	MemoryContextReset(stock->plan_context);
	query = copyObject(plan->query);
	AcquireRewriteLocks(query, true, false);
	stock->plan_generation = catalog_generation;
	stock->planned = inner_query_plan(query, inner_query_text());
	if (plan->presorted && IsA(stock->planned->planTree, WindowAgg) &&
		IsA(outerPlan(stock->planned->planTree), Sort))
		outerPlan(stock->planned->planTree) = outerPlan(outerPlan(stock->planned->planTree));
	MemoryContextSwitchTo(previous);
}

/* A continuous query keeps its operators from one transaction to the next. */
static void
renew_plan(StockOp *stock)
{
	ListCell *cell;

	foreach(cell, stock->planned->relationOids)
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
	if (stock->plan_generation != catalog_generation &&
		(stock->planned->relationOids != NIL || stock->planned->invalItems != NIL))
		plan_query(stock);
}

static void
execute_query(StockOp *stock)
{
	int kilobytes = work_kilobytes(stock->op.executable);
	int level = kilobytes < work_mem ? NewGUCNestLevel() : 0;
	QueryDesc *query;

	if (stock->op.executable->flow != NULL)
		renew_plan(stock);
	if (level > 0)
		(void) set_config_option("work_mem", psprintf("%d", kilobytes), PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
	query = CreateQueryDesc(stock->planned, inner_query_text(), GetActiveSnapshot(), NULL,
							None_Receiver, stock->parameters, stock->environment, 0);
	inner_query_start(query, EXEC_FLAG_SKIP_TRIGGERS, NULL);
	collect_result(stock, query);
	inner_query_end(query);
	if (level > 0)
		AtEOXact_GUC(true, level);
}

/* The query runs to its end at once, so that nothing of it is left open between our calls. */
static void
run_query(StockOp *stock)
{
	MemoryContext previous;
	bool may_give_up = stock->op.executable->may_give_up;

	context_empty(stock->state);
	previous = MemoryContextSwitchTo(stock->state);
	for (int i = 0; i < stock->parameters->numParams; i++)
	{
		const Vector *argument = evaluate(stock->arguments[i], first_rows(1));

		stock->parameters->params[i].value = vector_value(argument, 0);
		stock->parameters->params[i].isnull = vector_is_null(argument, 0);
	}
	for (int i = 0; i < stock->ninputs; i++)
		stock->inputs[i].relation->reldata = store_input(&stock->inputs[i], stock->op.scratch);

	/* Giving up would skip the cleanup of the running executor. */
	stock->op.executable->may_give_up = false;
	stock->result.nrows = 0;
	if (!as_stock(stock->op.plan)->needs_input ||
		tuplestore_tuple_count(stock->inputs[0].relation->reldata) > 0)
		execute_query(stock);

	for (int i = 0; i < stock->ninputs; i++)
		tuplestore_end(stock->inputs[i].relation->reldata);
	MemoryContextSwitchTo(previous);
	stock->op.executable->may_give_up = may_give_up;
	stock->started = true;
	stock->emitted = 0;
}

static int
stock_next(Op *self)
{
	StockOp *stock = (StockOp *) self;

	if (!stock->started)
		run_query(stock);
	if (stock->overflow.nrows > 0)
	{
		int count = spill_read(&stock->overflow, self->vectors, self->ncolumns);

		if (stock->overflow.nrows == 0)
			spill_close(&stock->overflow);
		return count;
	}
	return stock->result.nrows == 0 ?
			   0 :
			   rows_next_batch(&stock->result, NULL, stock->result.nrows, &stock->emitted,
							   self->vectors, self->ncolumns);
}

static void
add_input(StockOp *stock, const Physical *plan, List *exprs)
{
	Executable *executable = stock->op.executable;
	StockInput *input = &stock->inputs[stock->ninputs];

	input->plan = op_create(executable, plan, vectors_used(executable->program, exprs));
	input->values = evaluators_compile(executable, input->plan, exprs);
	input->relation = palloc0(sizeof(EphemeralNamedRelationData));
	input->relation->md.name = psprintf("%d", stock->ninputs++);
	input->relation->md.tupdesc = ExecTypeFromExprList(exprs);
	input->relation->md.enrtype = ENR_NAMED_TUPLESTORE;
	register_ENR(stock->environment, input->relation);
}

Op *
stock_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const StockPlan *node = as_stock(plan);
	StockOp *stock = op_make(sizeof(StockOp), executable, plan);
	ListCell *cell;

	stock->op.rewind = stock_rewind;
	stock->op.next = stock_next;
	stock->state = executable_add_context(executable);
	executable_claim_work_memory(executable);
	stock->environment = create_queryEnv();
	stock->inputs = palloc(sizeof(StockInput) * list_length(plan->inputs));
	foreach(cell, plan->inputs)
		add_input(stock, lfirst(cell), list_nth(node->input_exprs, foreach_current_index(cell)));
	stock->op.input = stock->ninputs > 0 ? stock->inputs[0].plan : NULL;
	foreach(cell, plan->columns)
		op_add_column(&stock->op, lfirst_int(cell));

	stock->arguments = evaluators_compile(executable, NULL, node->arguments);
	stock->parameters = parameters_for(node->arguments, 0);

	stock->plan_context =
		AllocSetContextCreate(CurrentMemoryContext, "weir stock plan", ALLOCSET_SMALL_SIZES);
	plan_query(stock);

	/* An inlined function may have brought in tables, whose locks end with this transaction. */
	if (stock->planned->relationOids != NIL || stock->planned->dependsOnRole)
		executable->reusable = false;
	return &stock->op;
}
