/*
 * batch_node.c
 *	  What the scan, join, aggregate and top nodes do alike.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/ruleutils.h"

#include "plan/algebra/algebra.h"
#include "scan/analytics/batch_node.h"

static bool
needs_rows(Node *node, void *context)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
			return ((Var *) node)->varattno <= 0;
		case T_ArrayCoerceExpr:
			return !IsA(((ArrayCoerceExpr *) node)->elemexpr, RelabelType) ||
				   needs_rows((Node *) ((ArrayCoerceExpr *) node)->arg, context);
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CoerceToDomain:
		case T_CoerceViaIO:
		case T_Const:
		case T_DistinctExpr:
		case T_FieldSelect:
		case T_FuncExpr:
		case T_List:
		case T_MinMaxExpr:
		case T_NullIfExpr:
		case T_NullTest:
		case T_OpExpr:
		case T_Param:
		case T_PlaceHolderVar:
		case T_RelabelType:
		case T_RowCompareExpr:
		case T_RowExpr:
		case T_SQLValueFunction:
		case T_ScalarArrayOpExpr:
		case T_SubscriptingRef:
		case T_TargetEntry:
			return expression_tree_walker(node, needs_rows, context);
		default:
			return true;
	}
}

bool
is_vectorizable(const void *expr)
{
	return !needs_rows((Node *) expr, NULL) && !contain_volatile_functions((Node *) expr) &&
		   !expression_returns_set((Node *) expr);
}

AttrNumber
plain_column(const void *expr)
{
	int column = expr_as_column((Expr *) expr);

	return (AttrNumber) Max(column, 0);
}

void *
batch_node_make(Size size, const CustomExecMethods *methods)
{
	BatchNode *node = palloc0(size);

	NodeSetTag(node, T_CustomScanState);
	node->base.methods = methods;
	return node;
}

void
batch_node_begin(BatchNode *node, int flags)
{
	const CustomScan *plan = (CustomScan *) node->base.ss.ps.plan;
	EState *executor = node->base.ss.ps.state;
	TupleTableSlot *slot = node->base.ss.ss_ScanTupleSlot;
	Program *program = palloc0(sizeof(Program));
	ListCell *cell;

	foreach(cell, plan->custom_plans)
		node->base.custom_ps = lappend(
			node->base.custom_ps,
			ExecInitNode(lfirst(cell), executor, flags & ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)));
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		PlanColumn *column = palloc0(sizeof(PlanColumn));

		column->kind = COLUMN_VECTOR;
		column->type = TupleDescAttr(slot->tts_tupleDescriptor, i)->atttypid;
		program->columns = lappend(program->columns, column);
		slot->tts_isnull[i] = true;
	}
	node->executable = executable_create(program, NULL, CurrentMemoryContext);
	node->executable->executor = executor;
	node->executable->memory_limit = SIZE_MAX;
	node->quals = plan->scan.plan.qual;
}

/* The stock executor has checked the right to call the functions of the targets and quals. */
static void
check_functions(BatchNode *node, List *exprs)
{
	ListCell *cell;

	foreach(cell, exprs)
	{
		if (lfirst(cell) != NULL && IsA(lfirst(cell), List))
			check_functions(node, lfirst(cell));
		else
			(void) ExecInitExpr(lfirst(cell), &node->base.ss.ps);
	}
}

static Bitmapset *
needed_columns(const BatchNode *node)
{
	return vectors_used(node->executable->program,
						list_make2(node->base.ss.ps.plan->targetlist, node->quals));
}

void
batch_node_compile(BatchNode *node, const Physical *plan)
{
	check_functions(node, ((CustomScan *) node->base.ss.ps.plan)->custom_exprs);
	node->op = op_create(node->executable, plan, needed_columns(node));
	op_rewind(node->op, ALL_ROWS);
}

bool
batch_node_connect(PlanState *state, BatchInput *consumer, List *appends)
{
	BatchNode *node = (BatchNode *) state;
	List *targets = NIL;
	ListCell *cell;

	if (!IsA(state, CustomScanState) || node->base.methods->EndCustomScan != batch_node_end ||
		node->accept_keys == NULL || state->state->es_epq_active != NULL ||
		!is_vectorizable(list_make2(state->plan->targetlist, node->quals)))
		return false;
	if (node->prepare_batches != NULL)
		node->prepare_batches(node, needed_columns(node));
	foreach(cell, state->plan->targetlist)
		targets = lappend(targets, lfirst_node(TargetEntry, cell)->expr);
	node->outputs = evaluators_compile(node->executable, node->op, targets);
	if (node->quals != NIL)
		node->qual = evaluator_compile(node->executable, node->op, make_ands_explicit(node->quals));
	node->consumer = consumer;
	node->appends = appends;
	node->token = ExecStoreVirtualTuple(
		ExecInitExtraTupleSlot(state->state, CreateTemplateTupleDesc(0), &TTSOpsVirtual));
	return true;
}

/* For EXPLAIN ANALYZE.  Each node has counted the batch's token as one row, so add the rest. */
static void
count_rows(BatchNode *node, int count)
{
	ListCell *cell;

	if (node->base.ss.ps.instrument == NULL)
		return;
	node->base.ss.ps.instrument->tuplecount += count - 1;
	foreach(cell, node->appends)
		((PlanState *) lfirst(cell))->instrument->tuplecount += count - 1;
}

static TupleTableSlot *
next_batch(BatchNode *node)
{
	PlanState *state = &node->base.ss.ps;
	RowIndex rows[BATCH_ROWS];
	int count;

	while ((count = op_next(node->op)) > 0)
	{
		MemoryContext previous =
			MemoryContextSwitchTo(state->ps_ExprContext->ecxt_per_tuple_memory);
		int kept = count;

		ResetExprContext(state->ps_ExprContext);

		/* Rows that the consumer handed back have passed the qual already. */
		if (node->qual != NULL && !node->op->is_holding)
			kept = op_keep_rows(node->op, count, rows,
								evaluator_filter(node->qual, first_rows(count), rows));
		InstrCountFiltered1(state, count - kept);
		kept = op_evaluate(node->op, node->outputs, list_length(state->plan->targetlist), kept);
		MemoryContextSwitchTo(previous);
		if (kept == 0)
			continue;
		batch_input_deliver(node->consumer, node->outputs, kept);
		count_rows(node, kept);
		return node->token;
	}
	return NULL;
}

static bool
load_row(BatchNode *node, TupleTableSlot *slot)
{
	const Op *op = node->op;

	if (node->next == node->count)
	{
		node->next = 0;
		if ((node->count = op_next(node->op)) == 0)
			return false;
	}
	ExecClearTuple(slot);
	for (int i = 0; i < op->ncolumns; i++)
	{
		slot->tts_values[op->ids[i] - 1] = op->vectors[i]->values[node->next];
		slot->tts_isnull[op->ids[i] - 1] = op->vectors[i]->nulls[node->next];
	}
	ExecStoreVirtualTuple(slot);
	node->next++;
	return true;
}

/* ExecScan() would take a node without a relation for a join that must recheck rows. */
TupleTableSlot *
batch_node_run(CustomScanState *state)
{
	BatchNode *node = (BatchNode *) state;
	PlanState *common = &state->ss.ps;
	TupleTableSlot *slot = state->ss.ss_ScanTupleSlot;

	if (node->consumer != NULL)
		return next_batch(node);
	while (load_row(node, slot))
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(common->ps_ExprContext);
		common->ps_ExprContext->ecxt_scantuple = slot;
		if (ExecQual(common->qual, common->ps_ExprContext))
			return common->ps_ProjInfo ? ExecProject(common->ps_ProjInfo) : slot;
		InstrCountFiltered1(common, 1);
	}
	return NULL;
}

bool
batch_node_pass_changes(BatchNode *node, int child)
{
	PlanState *state = list_nth(node->base.custom_ps, child);

	if (node->base.ss.ps.chgParam != NULL)
		UpdateChangedParamSet(state, node->base.ss.ps.chgParam);
	return state->chgParam != NULL;
}

/* With changed parameters, the child's next call rescans it. */
void
batch_node_rescan_child(BatchNode *node, int child)
{
	if (!batch_node_pass_changes(node, child))
		ExecReScan(list_nth(node->base.custom_ps, child));
}

void
batch_node_rescan(CustomScanState *state)
{
	BatchNode *node = (BatchNode *) state;

	batch_node_rescan_child(node, 0);
	node->count = node->next = 0;
	op_rewind(node->op, ALL_ROWS);
}

void
batch_node_end(CustomScanState *state)
{
	BatchNode *node = (BatchNode *) state;
	ListCell *cell;

	if (node->release != NULL)
		node->release(node);
	foreach(cell, state->custom_ps)
		ExecEndNode(lfirst(cell));
}

List *
batch_node_columns(const BatchNode *node, List *attributes)
{
	List *targets = ((CustomScan *) node->base.ss.ps.plan)->custom_scan_tlist;
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, attributes)
		columns = lappend(
			columns, makeVarFromTargetEntry(INDEX_VAR, list_nth(targets, lfirst_int(cell) - 1)));
	return columns;
}

void
batch_node_explain(BatchNode *node, const char *label, List *exprs, List *ancestors,
				   ExplainState *explain)
{
	List *context =
		set_deparse_context_plan(explain->deparse_cxt, node->base.ss.ps.plan, ancestors);
	bool qualify = list_length(explain->rtable) > 1 || explain->verbose;
	List *texts = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		texts = lappend(texts, deparse_expression(lfirst(cell), context, qualify, false));
	if (texts != NIL)
		ExplainPropertyList(label, texts, explain);
}
