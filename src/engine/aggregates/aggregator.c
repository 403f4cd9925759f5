/*
 * aggregator.c
 *	  Evaluates an aggregate call's filter and arguments, and hands the rows to its
 *	  kind of state.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "engine/aggregates/aggregator.h"

struct Aggregator
{
	States *states;
	RowsMethod add;
	ValueType saved_type;

	Evaluator *filter;
	RowIndex *passed;	/* a buffer for the rows that pass it */
	Selection selected; /* those of the current batch */
	int ninputs;
	Evaluator **inputs;
	Decimal *decimal; /* over the only input, for a sum of numerics */
	Arguments arguments;
};

static States *(*const constructors[])(const StateSetup *) = {
	[STATE_COUNT] = count_states,
	[STATE_WORD_EXTREME] = word_extreme_states,
	[STATE_TOP_VALUES] = top_value_states,
	[STATE_INTEGER_SUM] = exact_sum_states,
	[STATE_DECIMAL_SUM] = exact_sum_states,
	[STATE_FLOAT_SUM] = float_sum_states,
	[STATE_EXACT_FLOAT] = exact_float_states,
	[STATE_FUNCTIONS] = function_states,
	[STATE_MOVING_FUNCTIONS] = function_states,
	[STATE_SERIALIZED] = function_states};

static void
make_states(Aggregator *aggregator, const StateSetup *setup)
{
	const Aggref *call = setup->call;
	Oid saved_type = aggregate_saved_type(setup->call, setup->plan);
	States *states = constructors[setup->plan.kind](setup);

	aggregator->saved_type = value_type(OidIsValid(saved_type) ? saved_type : BYTEAOID);
	if (call->aggdistinct != NIL && setup->plan.retracts && setup->plan.kind != STATE_TOP_VALUES)
	{
		states = distinct_states(setup, states, aggregator->saved_type);
		aggregator->saved_type = value_type(BYTEAOID);
	}
	else if (!setup->plan.retracts && (call->aggdistinct != NIL || call->aggorder != NIL ||
									   setup->plan.kind == STATE_SERIALIZED))
		states = sorted_states(setup, states);
	aggregator->states = states;
	aggregator->add = call->aggsplit != AGGSPLIT_SIMPLE && states->methods->combine != NULL ?
						  states->methods->combine :
						  states->methods->add;
}

Aggregator *
aggregator_create(const Op *input, Aggref *call, StatePlan plan, MemoryContext context,
				  DecodedColumns *decoded)
{
	Aggregator *aggregator = palloc0(sizeof(Aggregator));
	StateSetup setup = {.call = call, .plan = plan, .context = context};
	List *exprs = NIL;
	ListCell *cell;

	if (plan.kind == STATE_NONE)
		elog(ERROR, "aggregate %u has no state of the kind needed", call->aggfnoid);
	foreach(cell, call->args)
	{
		exprs = lappend(exprs, lfirst_node(TargetEntry, cell)->expr);
		setup.nargs += !lfirst_node(TargetEntry, cell)->resjunk;
	}
	aggregator->filter = evaluator_compile(input->executable, input, call->aggfilter);
	aggregator->passed = aggregator->filter ? palloc(sizeof(RowIndex) * BATCH_ROWS) : NULL;
	aggregator->ninputs = setup.nvectors = list_length(exprs);
	aggregator->inputs = evaluators_compile(input->executable, input, exprs);
	aggregator->arguments.vectors = setup.vectors =
		evaluator_results(aggregator->inputs, aggregator->ninputs);
	if (plan.kind == STATE_DECIMAL_SUM && call->aggdistinct == NIL &&
		getBaseType(exprType(linitial(exprs))) == NUMERICOID)
	{
		aggregator->arguments.evaluator = aggregator->inputs[0];
		aggregator->decimal =
			decimal_create(aggregator->inputs[0], aggregator->filter ? NULL : decoded);
	}
	make_states(aggregator, &setup);
	return aggregator;
}

void
aggregator_reset(Aggregator *aggregator)
{
	states_reset(aggregator->states);
}

void
aggregator_grow(Aggregator *aggregator, uint32 ngroups)
{
	states_grow(aggregator->states, ngroups);
}

static int
evaluate_decimal(Aggregator *aggregator, Selection selection)
{
	Evaluator *input = aggregator->inputs[0];

	portion_open(input->portion);
	aggregator->arguments.decimal =
		decimal_evaluate(aggregator->decimal, selection) ? aggregator->decimal : NULL;
	if (aggregator->arguments.decimal == NULL)
		(void) evaluate(input, selection);
	return portion_close(input->portion);
}

int
aggregator_evaluate(Aggregator *aggregator, int count)
{
	Selection selection = first_rows(count);
	RowIndex *rows = aggregator->passed;
	int end;

	if (aggregator->filter != NULL)
		selection = (Selection){evaluator_filter(aggregator->filter, selection, rows), rows};
	aggregator->selected = selection;
	if (aggregator->ninputs == 0 || selection.count == 0)
		return count;
	end = aggregator->decimal ? evaluate_decimal(aggregator, selection) :
								evaluate_some(aggregator->inputs, aggregator->ninputs, selection);
	return Min(count, end);
}

void
aggregator_add(Aggregator *aggregator, const Code *groups, int count)
{
	Selection selection = selection_before(aggregator->selected, count);

	if (selection.count > 0)
		aggregator->add(aggregator->states, &aggregator->arguments, groups, selection);
}

void
aggregator_change(Aggregator *aggregator, const Code *groups, const int8 *signs, int count)
{
	Selection selection = selection_before(aggregator->selected, count);

	for (int start = 0, end; start < selection.count; start = end)
	{
		int8 sign = signs[selection.rows[start]];
		RowsMethod method = sign > 0 ? aggregator->add : aggregator->states->methods->retract;

		for (end = start + 1; end < selection.count && signs[selection.rows[end]] == sign;)
			end++;
		if (method == NULL)
			elog(ERROR, "a row cannot be retracted from this aggregate");
		method(aggregator->states, &aggregator->arguments, groups,
			   (Selection){end - start, selection.rows + start});
	}
}

bool
aggregator_is_exact(const Aggregator *aggregator, Code group)
{
	States *states = aggregator->states;

	return states->methods->is_exact == NULL || states->methods->is_exact(states, group - 1);
}

void
aggregator_finish(Aggregator *aggregator, uint32 first, int count, Vector *result)
{
	States *states = aggregator->states;
	bool any_null = false;

	for (int row = 0; row < count; row++)
	{
		NullableDatum value = states->methods->finish(states, first + row);

		result->values[row] = value.value;
		any_null |= result->null_buffer[row] = value.isnull;
	}
	result->nulls = any_null ? result->null_buffer : no_nulls;
}

void
aggregator_export(Aggregator *aggregator, uint32 first, int count, Vector *result)
{
	States *states = aggregator->states;
	const StateMethods *methods = states->methods;

	for (int row = 0; row < count; row++)
	{
		NullableDatum state = methods->export ? methods->export(states, first + row) :
												methods->save(states, first + row).value;

		vector_put(result, row, state.value, state.isnull);
	}
}

SavedState
aggregator_save(Aggregator *aggregator, Code group)
{
	return aggregator->states->methods->save(aggregator->states, group - 1);
}

void
aggregator_load(Aggregator *aggregator, Code group, SavedState saved)
{
	aggregator->states->methods->load(aggregator->states, group - 1, saved);
}

bool
aggregator_write(Aggregator *aggregator, Code group, StateSpace *space, StringInfo bytes)
{
	aggregator->states->space = space;
	saved_state_write(bytes, aggregator_save(aggregator, group), aggregator->saved_type);
	return aggregator->states->space != NULL;
}

void
aggregator_read(Aggregator *aggregator, Code group, char **cursor)
{
	aggregator_load(aggregator, group, saved_state_read(cursor));
}
