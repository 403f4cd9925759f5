/*
 * aggregator.c
 *	  Kernels for count, integer sums, min and max; the aggregate's own
 *	  transition and final functions for the rest.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/execnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "engine/accumulator.h"

static Method
choose_method(const Aggref *call, const char *name, Retraction retraction)
{
	if (strcmp(name, "count") == 0)
		return call->aggsplit == AGGSPLIT_SIMPLE ? METHOD_COUNT : METHOD_SUM;
	if (call->aggfnoid == F_SUM_INT2 || call->aggfnoid == F_SUM_INT4)
		return METHOD_SUM;
	if (retraction != RETRACTION_NONE)
		return METHOD_FUNCTIONS;
	if (type_is_word(call->aggtype) && strcmp(name, "min") == 0)
		return METHOD_MIN;
	if (type_is_word(call->aggtype) && strcmp(name, "max") == 0)
		return METHOD_MAX;
	return METHOD_FUNCTIONS;
}

FunctionCallInfo
aggregate_support_call(MemoryContext context, Expr *expr, Oid collation)
{
	int nargs = list_length(castNode(FuncExpr, expr)->args);
	FunctionCallInfo call = palloc0(SizeForFunctionCallInfo(nargs));
	FmgrInfo *function = palloc(sizeof(FmgrInfo));

	/* AggCheckCallContext() asks of a window's state only where the groups' memory is. */
	WindowAggState *caller = makeNode(WindowAggState);

	caller->curaggcontext = context;
	fmgr_info(castNode(FuncExpr, expr)->funcid, function);
	fmgr_info_set_expr((Node *) expr, function);
	InitFunctionCallInfoData(*call, function, (short) nargs, collation, (Node *) caller, NULL);
	return call;
}

static void
load_initial(Aggregator *aggregator, HeapTuple tuple, AttrNumber attribute, Oid state_type)
{
	Datum initial = SysCacheGetAttr(AGGFNOID, tuple, attribute, &aggregator->initial.is_null);
	Oid input;
	Oid parameter;

	aggregator->initial.is_unset = aggregator->initial.is_null;
	if (aggregator->initial.is_null)
		return;
	getTypeInputInfo(state_type, &input, &parameter);
	aggregator->initial.value =
		OidInputFunctionCall(input, TextDatumGetCString(initial), parameter, -1);
}

static void
load_serialization(Aggregator *aggregator, const FormData_pg_aggregate *form)
{
	Oid state_type = INTERNALOID;
	Expr *expr;

	build_aggregate_serialfn_expr(form->aggserialfn, &expr);
	aggregator->serialize = aggregate_support_call(aggregator->context, expr, InvalidOid);
	build_aggregate_deserialfn_expr(form->aggdeserialfn, &expr);
	aggregator->deserialize = aggregate_support_call(aggregator->context, expr, InvalidOid);
	build_aggregate_transfn_expr(&state_type, 1, 0, false, state_type, InvalidOid,
								 form->aggcombinefn, InvalidOid, &expr, NULL);
	aggregator->combine = aggregate_support_call(aggregator->context, expr, InvalidOid);
}

static void
load_functions(Aggregator *aggregator, Aggref *call)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
	bool moving = aggregator->retraction == RETRACTION_INVERSE;
	Form_pg_aggregate form;
	Oid types[FUNC_MAX_ARGS];
	int ntypes = get_aggregate_argtypes(call, types);
	Oid state_type;
	Oid final;
	Expr *expr;
	Expr *inverse;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	state_type = resolve_aggregate_transtype(
		call->aggfnoid, moving ? form->aggmtranstype : form->aggtranstype, types, ntypes);
	aggregator->state_type = value_type(state_type);

	build_aggregate_transfn_expr(types, ntypes, 0, call->aggvariadic, state_type, call->inputcollid,
								 moving ? form->aggmtransfn : form->aggtransfn,
								 moving ? form->aggminvtransfn : InvalidOid, &expr, &inverse);
	aggregator->transition = aggregate_support_call(aggregator->context, expr, call->inputcollid);
	if (moving)
		aggregator->inverse =
			aggregate_support_call(aggregator->context, inverse, call->inputcollid);
	if (moving && state_type == INTERNALOID)
		load_serialization(aggregator, form);

	final = moving ? form->aggmfinalfn : form->aggfinalfn;
	if (OidIsValid(final))
	{
		bool extra = moving ? form->aggmfinalextra : form->aggfinalextra;

		build_aggregate_finalfn_expr(types, extra ? ntypes + 1 : 1, state_type, call->aggtype,
									 call->inputcollid, final, &expr);
		aggregator->final = aggregate_support_call(aggregator->context, expr, call->inputcollid);
	}
	load_initial(aggregator, tuple,
				 moving ? Anum_pg_aggregate_aggminitval : Anum_pg_aggregate_agginitval, state_type);
	ReleaseSysCache(tuple);
}

static void
prepare_sort(Aggregator *aggregator, const Aggref *call)
{
	ListCell *cell;

	aggregator->distinct = call->aggdistinct != NIL;
	aggregator->sorted = palloc(sizeof(Vector *) * aggregator->nargs);
	for (int i = 0; i < aggregator->nargs; i++)
		aggregator->sorted[i] = vector_create(aggregator->vectors[i]->type);
	sorter_add_key(&aggregator->sorter, aggregator->ninputs, InvalidOid, InvalidOid, false);
	foreach(cell, call->aggdistinct ? call->aggdistinct : call->aggorder)
	{
		SortGroupClause *clause = lfirst(cell);
		const TargetEntry *target = get_sortgroupclause_tle(clause, call->args);

		sorter_add_key(&aggregator->sorter, target->resno - 1, clause->sortop,
					   exprCollation((Node *) target->expr), clause->nulls_first);
	}
}

static Aggregator *
make_aggregator(Executable *executable, const Op *input, Aggref *call, MemoryContext context,
				Retraction retraction)
{
	Aggregator *aggregator = palloc0(sizeof(Aggregator));
	const char *name = call->aggfnoid < FirstGenbkiObjectId ? get_func_name(call->aggfnoid) : "";
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, call->args)
	{
		exprs = lappend(exprs, lfirst_node(TargetEntry, cell)->expr);
		aggregator->nargs += !lfirst_node(TargetEntry, cell)->resjunk;
	}
	aggregator->method = choose_method(call, name, retraction);
	aggregator->retraction = retraction;
	aggregator->state_type = value_type(INT8OID);
	aggregator->context = context;
	aggregator->filter = evaluator_compile(executable, input, call->aggfilter);
	aggregator->passed = aggregator->filter ? palloc(sizeof(RowIndex) * BATCH_ROWS) : NULL;
	aggregator->leftovers = portion_create();
	aggregator->ninputs = list_length(exprs);
	aggregator->inputs = evaluators_compile(executable, input, exprs);
	aggregator->vectors = repalloc(evaluator_results(aggregator->inputs, aggregator->ninputs),
								   sizeof(Vector *) * (aggregator->ninputs + 1));
	aggregator->initial.is_null = strcmp(name, "count") != 0;
	if (aggregator->method == METHOD_FUNCTIONS)
		load_functions(aggregator, call);
	if (call->aggdistinct != NIL || call->aggorder != NIL)
	{
		aggregator->vectors[aggregator->ninputs] = vector_create(value_type(INT8OID));
		prepare_sort(aggregator, call);
	}
	return aggregator;
}

Aggregator *
aggregator_create(Executable *executable, const Op *input, Aggref *call, MemoryContext context)
{
	return make_aggregator(executable, input, call, context, RETRACTION_NONE);
}

Aggregator *
aggregator_create_retracting(Executable *executable, const Op *input, Aggref *call,
							 MemoryContext context)
{
	Retraction retraction = aggregate_retraction(call);

	if (retraction == RETRACTION_NONE)
		elog(ERROR, "aggregate %u cannot retract", call->aggfnoid);
	return make_aggregator(executable, input, call, context, retraction);
}

void
aggregator_reset(Aggregator *aggregator)
{
	aggregator->ngroups = 0;
	aggregator->capacity = 16;
	aggregator->states =
		MemoryContextAlloc(aggregator->context, sizeof(Accumulator) * aggregator->capacity);
	if (aggregator->retraction != RETRACTION_NONE)
		aggregator->censuses =
			MemoryContextAlloc(aggregator->context, sizeof(Census) * aggregator->capacity);
	if (aggregator->sorter.nkeys > 0)
		rows_init(&aggregator->waiting, aggregator->context, aggregator->vectors,
				  aggregator->ninputs + 1);
}

/* Transition functions may change a state in place, so each group needs its own. */
static Datum
copy_state(const Aggregator *aggregator, Datum value)
{
	MemoryContext previous = MemoryContextSwitchTo(aggregator->context);

	value = datumCopy(value, aggregator->state_type.by_value, aggregator->state_type.length);
	MemoryContextSwitchTo(previous);
	return value;
}

void
accumulator_start(const Aggregator *aggregator, Accumulator *state)
{
	*state = aggregator->initial;
	if (aggregator->method == METHOD_FUNCTIONS && !state->is_null)
		state->value = copy_state(aggregator, state->value);
}

void
aggregator_grow(Aggregator *aggregator, uint32 ngroups)
{
	if (ngroups > aggregator->capacity)
	{
		aggregator->capacity = Max(ngroups, aggregator->capacity * 2);
		aggregator->states =
			repalloc_huge(aggregator->states, sizeof(Accumulator) * aggregator->capacity);
		if (aggregator->censuses != NULL)
			aggregator->censuses =
				repalloc_huge(aggregator->censuses, sizeof(Census) * aggregator->capacity);
	}
	for (; aggregator->ngroups < ngroups; aggregator->ngroups++)
	{
		accumulator_start(aggregator, &aggregator->states[aggregator->ngroups]);
		if (aggregator->censuses != NULL)
			aggregator->censuses[aggregator->ngroups] = (Census){0};
	}
}

void
accumulator_advance(const Aggregator *aggregator, Accumulator *state, FunctionCallInfo call,
					int row)
{
	bool has_null = false;
	Datum value;

	for (int i = 0; i < aggregator->nargs; i++)
	{
		call->args[i + 1].value = vector_value(aggregator->vectors[i], row);
		has_null |= call->args[i + 1].isnull = vector_is_null(aggregator->vectors[i], row);
	}
	if (call->flinfo->fn_strict && (has_null || state->is_null))
	{
		if (!has_null && state->is_unset)
			*state = (Accumulator){copy_state(aggregator, call->args[1].value), false, false};
		return;
	}
	call->args[0] = (NullableDatum){state->value, state->is_null};
	call->isnull = false;
	value = FunctionCallInvoke(call);
	if (!aggregator->state_type.by_value &&
		(call->isnull || state->is_null || value != state->value))
	{
		if (!call->isnull)
			value = copy_state(aggregator, value);
		if (!state->is_null)
			pfree(DatumGetPointer(state->value));
	}
	*state = (Accumulator){value, call->isnull, false};
}

/* A transition function may leave a copy of the whole state behind for each row. */
static void
add_by_functions(const Aggregator *aggregator, const Code *groups, Selection selection)
{
	MemoryContext previous = CurrentMemoryContext;
	MemoryGauge gauge = gauge_start();

	for (int k = 0; k < selection.count; k++)
	{
		int row = selection.rows[k];

		CHECK_FOR_INTERRUPTS();
		accumulator_advance(aggregator, &aggregator->states[groups ? groups[row] - 1 : 0],
							aggregator->transition, row);
		if (gauge_is_full(&gauge))
		{
			MemoryContextSwitchTo(portion_context(aggregator->leftovers));
			context_empty(CurrentMemoryContext);
			gauge = gauge_start();
		}
	}
	if (CurrentMemoryContext != previous)
		context_empty(MemoryContextSwitchTo(previous));
}

static pg_attribute_always_inline void
add_words(const Aggregator *aggregator, const Code *groups, Selection selection, Method method)
{
	const Vector *input = aggregator->nargs > 0 ? aggregator->vectors[0] : NULL;

	for (int k = 0; k < selection.count; k++)
	{
		int row = selection.rows[k];
		Accumulator *state = &aggregator->states[groups ? groups[row] - 1 : 0];
		int64 total = (int64) state->value;
		int64 value;

		if (input != NULL && vector_is_null(input, row))
			continue;
		value = method == METHOD_COUNT || input == NULL ? 1 : (int64) vector_value(input, row);
		if (method == METHOD_COUNT || method == METHOD_SUM)
			total += value;
		else if (state->is_null || (value < total) == (method == METHOD_MIN))
			total = value;
		state->value = (Datum) total;
		state->is_null = false;
	}
}

static void
add_rows(const Aggregator *aggregator, const Code *groups, Selection selection)
{
	if (aggregator->method == METHOD_COUNT && aggregator->nargs == 0 && groups == NULL)
		aggregator->states[0].value += selection.count;
	else if (aggregator->method == METHOD_COUNT)
		add_words(aggregator, groups, selection, METHOD_COUNT);
	else if (aggregator->method == METHOD_FUNCTIONS)
		add_by_functions(aggregator, groups, selection);
	else
		add_words(aggregator, groups, selection, aggregator->method);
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
	end = evaluate_some(aggregator->inputs, aggregator->ninputs, selection);
	return Min(count, end);
}

void
aggregator_add(Aggregator *aggregator, const Code *groups, int count)
{
	Selection selection = selection_before(aggregator->selected, count);

	if (selection.count == 0)
		return;
	if (aggregator->sorter.nkeys == 0)
	{
		add_rows(aggregator, groups, selection);
		return;
	}
	for (int row = 0; row < count; row++)
		aggregator->vectors[aggregator->ninputs]->values[row] = groups ? groups[row] : 1;
	rows_append(&aggregator->waiting, aggregator->vectors, selection);
}

void
aggregator_finish(Aggregator *aggregator)
{
	const RowBuffer *waiting = &aggregator->waiting;
	Aggregator replay;
	uint32 *order;

	if (aggregator->sorter.nkeys == 0)
		return;
	order = sorter_order(&aggregator->sorter, waiting, waiting->nrows);
	replay = *aggregator;
	replay.vectors = aggregator->sorted;
	for (uint32 first = 0; first < waiting->nrows; first += BATCH_ROWS)
	{
		int count = (int) Min(waiting->nrows - first, BATCH_ROWS);
		Code groups[BATCH_ROWS];
		RowIndex rows[BATCH_ROWS];
		int kept = 0;

		CHECK_FOR_INTERRUPTS();
		rows_read(waiting, order, first, count, replay.vectors, aggregator->nargs);
		for (int row = 0; row < count; row++)
		{
			const uint32 *at = &order[first + row];

			groups[row] = (Code) waiting->columns[aggregator->ninputs].values[*at];
			rows[kept] = (RowIndex) row;
			kept += !aggregator->distinct || at == order ||
					sorter_compare(&aggregator->sorter, waiting, at[-1], *at) != 0;
		}
		add_rows(&replay, groups, (Selection){kept, rows});
	}
}

void
aggregator_read(Aggregator *aggregator, uint32 first, int count, Vector *result)
{
	FunctionCallInfo call = aggregator->final;
	bool any_null = false;

	for (int row = 0; row < count; row++)
	{
		Accumulator state = aggregator->states[first + row];

		/* The extra arguments of a final function are always null. */
		if (call != NULL && call->flinfo->fn_strict && (state.is_null || call->nargs > 1))
			state.is_null = true;
		else if (call != NULL)
		{
			for (int i = 0; i < call->nargs; i++)
				call->args[i] = (NullableDatum){i == 0 ? state.value : 0, i > 0 || state.is_null};
			call->isnull = false;
			state.value = FunctionCallInvoke(call);
			state.is_null = call->isnull;
		}
		result->values[row] = state.value;
		any_null |= result->null_buffer[row] = state.is_null;
	}
	result->nulls = any_null ? result->null_buffer : no_nulls;
}
