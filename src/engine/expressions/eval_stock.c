/*
 * eval_stock.c
 *	  The second tier: PostgreSQL's evaluator, over a slot of the columns that
 *	  the expression reads.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"

#include "engine/expressions/evaluator.h"
#include "plan/algebra/safety.h"

typedef struct StockEvaluator
{
	Evaluator evaluator;
	ExprState *state;
	ExprContext *context;
	const Vector *case_value;
} StockEvaluator;

static void
evaluate_stock(Evaluator *self, Selection selection)
{
	const StockEvaluator *stock = (StockEvaluator *) self;
	TupleTableSlot *slot = stock->context->ecxt_scantuple;
	Vector *result = self->result;
	bool any_null = false;
	Selection within;
	MemoryGauge gauge;

	evaluate_all(self->args, self->nargs, selection);
	within = selection_before(selection, self->portion->end);
	gauge = gauge_start();
	for (int k = 0; k < within.count; k++)
	{
		int row = within.rows[k];
		Datum value;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < self->nargs; i++)
		{
			slot->tts_values[i] = vector_value(self->args[i]->result, row);
			slot->tts_isnull[i] = vector_is_null(self->args[i]->result, row);
		}
		if (stock->case_value != NULL)
		{
			stock->context->caseValue_datum = vector_value(stock->case_value, row);
			stock->context->caseValue_isNull = vector_is_null(stock->case_value, row);
		}
		value = ExecEvalExpr(stock->state, stock->context, &result->null_buffer[row]);
		any_null |= result->null_buffer[row];
		value = datum_normalized(value, result->type);
		result->values[row] =
			MakeExpandedObjectReadOnly(value, result->null_buffer[row], result->type.length);
		if (portion_ends_at(self, &gauge, row))
			break;
	}
	result->nulls = any_null ? result->null_buffer : no_nulls;
	(void) rows_in_portion(self, selection);
}

static Node *
slot_column(Node *input, List **inputs)
{
	*inputs = lappend(*inputs, input);
	return (Node *) makeVar(1, (AttrNumber) list_length(*inputs), exprType(input),
							exprTypmod(input), exprCollation(input), 0);
}

static Node *
vars_to_slot_columns(Node *node, void *inputs)
{
	if (node == NULL)
		return NULL;
	return IsA(node, Var) ? slot_column(node, inputs) :
							expression_tree_mutator(node, vars_to_slot_columns, inputs);
}

/*
 * CASE and COALESCE stay on our side, where they keep a subplan from running
 * needlessly; but not below a row comparison, which may skip them altogether.
 */
static Node *
to_slot_columns(Node *node, void *inputs)
{
	if (node == NULL || IsA(node, Var) || IsA(node, RowCompareExpr))
		return vars_to_slot_columns(node, inputs);
	if (IsA(node, CaseExpr) || IsA(node, CoalesceExpr))
		return slot_column(node, inputs);
	return expression_tree_mutator(node, to_slot_columns, inputs);
}

Evaluator *
compile_stock(Compiler *compiler, Expr *expr)
{
	List *inputs = NIL;
	Node *over_slot = to_slot_columns((Node *) expr, &inputs);
	StockEvaluator *stock;

	if (compiler->case_value != NULL)
	{
		/* Only so that the result is a vector if the tested value is one */
		CaseTestExpr *tested = makeNode(CaseTestExpr);

		tested->typeId = INT4OID;
		tested->typeMod = -1;
		inputs = lappend(inputs, tested);
	}
	stock = evaluator_make(compiler, sizeof(StockEvaluator), exprType((Node *) expr), inputs);
	stock->evaluator.evaluate = evaluate_stock;
	stock->case_value = compiler->case_value;
	compiler->portion->allocates = true;
	stock->state = ExecInitExpr((Expr *) over_slot, NULL);
	stock->context = compiler->executable->executor ?
						 CreateExprContext(compiler->executable->executor) :
						 CreateStandaloneExprContext();
	stock->context->ecxt_scantuple = ExecStoreVirtualTuple(
		MakeSingleTupleTableSlot(ExecTypeFromExprList(inputs), &TTSOpsVirtual));

	/* Such a function may keep what holds only for one query in fn_extra. */
	if (calls_mutable_user_function(over_slot))
		compiler->executable->reusable = false;
	return &stock->evaluator;
}
