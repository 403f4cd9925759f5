/*
 * eval_subplan.c
 *	  A subquery in an expression: a plan of its own, run for each row with
 *	  that row's values as its parameters.
 */
#include "postgres.h"

#include "utils/array.h"

#include "engine/operators/op.h"

typedef struct Subplan
{
	Evaluator evaluator;
	SubLinkType kind;
	Op *plan;
	Evaluator *output;
	Oid output_type;
	Vector **scalars; /* that the arguments set */

	/* Without arguments, the result holds for the whole request. */
	MemoryContext kept;
	uint64 tick;
} Subplan;

static Datum
only_value(const Subplan *subplan, bool *is_null)
{
	int count = op_next(subplan->plan);
	const Vector *output;
	Datum value;

	*is_null = true;
	if (count == 0)
		return 0;
	output = evaluate(subplan->output, first_rows(1));
	*is_null = vector_is_null(output, 0);
	value = *is_null ? 0 : value_retain(vector_value(output, 0), output->type);
	if (count > 1 || op_next(subplan->plan) > 0)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("more than one row returned by a subquery used as an expression"));
	return value;
}

static Datum
all_values(const Subplan *subplan)
{
	ArrayBuildStateAny *array =
		initArrayResultAny(subplan->output_type, CurrentMemoryContext, true);
	const Vector *output = subplan->output->result;
	MemoryContext previous = MemoryContextSwitchTo(portion_context(subplan->output->portion));
	int count;

	while ((count = op_next(subplan->plan)) > 0)
	{
		count = op_evaluate(subplan->plan, &subplan->output, 1, count);
		for (int row = 0; row < count; row++)
			accumArrayResultAny(array, vector_value(output, row), vector_is_null(output, row),
								subplan->output_type, previous);
		context_empty(CurrentMemoryContext);
	}
	MemoryContextSwitchTo(previous);
	return makeArrayResultAny(array, CurrentMemoryContext, true);
}

static void
run_subplan(const Subplan *subplan, int row)
{
	Vector *result = subplan->evaluator.result;

	result->null_buffer[row] = false;
	result->nulls = result->null_buffer;
	op_rewind(subplan->plan, subplan->kind == EXISTS_SUBLINK ? 1 : ALL_ROWS);
	if (subplan->kind == EXISTS_SUBLINK)
		result->values[row] = BoolGetDatum(op_next(subplan->plan) > 0);
	else if (subplan->kind == EXPR_SUBLINK)
		result->values[row] = only_value(subplan, &result->null_buffer[row]);
	else
		result->values[row] = all_values(subplan);
}

static void
evaluate_correlated(Evaluator *self, Selection selection)
{
	const Subplan *subplan = (Subplan *) self;
	Selection within;
	MemoryGauge gauge;

	evaluate_all(self->args, self->nargs, selection);
	within = selection_before(selection, self->portion->end);
	gauge = gauge_start();
	for (int k = 0; k < within.count; k++)
	{
		set_scalars(subplan->scalars, self->args, self->nargs, within.rows[k]);
		run_subplan(subplan, within.rows[k]);
		if (portion_ends_at(self, &gauge, within.rows[k]))
			break;
	}
	(void) rows_in_portion(self, selection);
}

static void
evaluate_once(Evaluator *self, Selection selection)
{
	Subplan *subplan = (Subplan *) self;
	MemoryContext previous;

	if (subplan->tick == subplan->plan->executable->tick)
		return;
	previous = MemoryContextSwitchTo(subplan->kept);
	run_subplan(subplan, 0);
	MemoryContextSwitchTo(previous);
	subplan->tick = subplan->plan->executable->tick;
}

Evaluator *
compile_subplan(Compiler *compiler, const PlanColumn *column)
{
	Executable *executable = compiler->executable;
	Subplan *subplan = evaluator_make(compiler, sizeof(Subplan), column->type, column->arguments);

	subplan->evaluator.evaluate = column->arguments ? evaluate_correlated : evaluate_once;
	subplan->kind = (SubLinkType) column->sublink;
	compiler->portion->allocates |= subplan->kind != EXISTS_SUBLINK;
	subplan->scalars = op_scalars(executable, column->argument_columns);
	subplan->plan =
		op_create(executable, column->plan, vectors_used(executable->program, column->output));
	subplan->output = evaluator_compile(executable, subplan->plan, column->output);
	subplan->output_type = exprType((Node *) column->output);
	if (column->arguments == NIL)
		subplan->kept = executable_add_context(executable);
	return &subplan->evaluator;
}
