/*
 * functions.c
 *	  The state that an aggregate's own functions keep: the plain ones, or the moving
 *	  ones, whose inverse retracts a row.
 *
 * A state of type internal is saved by the aggregate's serialisation functions.  An
 * extension's can be far larger than its serialised form, and none can be freed
 * alone.  So for STATE_SERIALIZED only a few megabytes of them are live at a time,
 * and the others wait as bytes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "engine/aggregates/states.h"

#define MAX_LIVE_BYTES ((Size) 4 * 1024 * 1024)

typedef enum Phase
{
	PHASE_EMPTY,
	PHASE_UNSET, /* a strict transition function takes its first input as the state */
	PHASE_LIVE,
	PHASE_SERIALIZED,
	PHASE_LOST /* the inverse function has given up */
} Phase;

typedef struct State
{
	Datum value;
	bool is_null : 1;
	Phase phase : 3;
	int64 inputs : 60; /* that are not null; counted only for the moving functions */
} State;

typedef struct FunctionStates
{
	States base;
	int nargs;
	ValueType type;
	NullableDatum initial;
	Portion *leftovers; /* its context serves a transition function that has filled the caller's */

	/* AggCheckCallContext() asks of a window's state only where the states' memory is. */
	WindowAggState *caller;
	FunctionCallInfo transition;
	FunctionCallInfo inverse;	/* NULL for the plain functions */
	FunctionCallInfo final;		/* NULL if the state is the result */
	FunctionCallInfo serialize; /* NULL unless the type is internal; so are the next two */
	FunctionCallInfo deserialize;
	FunctionCallInfo combine;

	bool limits_live;
	List *live; /* their indexes, if so */
} FunctionStates;

/* Transition functions may change a state in place, so each group needs its own. */
static Datum
copy_state(const FunctionStates *states, Datum value)
{
	MemoryContext previous = MemoryContextSwitchTo(states->caller->curaggcontext);

	value = datumCopy(value, states->type.by_value, states->type.length);
	MemoryContextSwitchTo(previous);
	return value;
}

/* A function such as array_append() expands its state among ours, to go on changing it in place. */
static bool
is_own_expanded(const FunctionStates *states, Datum value)
{
	return DatumIsReadWriteExpandedObject(value, false, states->type.length) &&
		   MemoryContextGetParent(DatumGetEOHP(value)->eoh_context) ==
			   states->caller->curaggcontext;
}

static void
free_state(const FunctionStates *states, const State *state)
{
	if (states->type.by_value || state->is_null)
		return;
	if (is_own_expanded(states, state->value))
		DeleteExpandedObject(state->value);
	else
		pfree(DatumGetPointer(state->value));
}

/* A live state's value, which is never an expanded object */
static NullableDatum
flat_state(const FunctionStates *states, const State *state)
{
	bool is_expanded = !state->is_null && is_own_expanded(states, state->value);

	return (NullableDatum){is_expanded ? datumCopy(state->value, false, -1) : state->value,
						   state->is_null};
}

static NullableDatum
invoke(FunctionCallInfo call, NullableDatum first)
{
	Datum value;

	call->args[0] = first;
	call->isnull = false;
	value = FunctionCallInvoke(call);
	return (NullableDatum){value, call->isnull};
}

/* A state that is changed in place must have a full header. */
static Datum
copy_varlena(const FunctionStates *states, Datum value)
{
	MemoryContext previous = MemoryContextSwitchTo(states->base.context);

	value = PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	MemoryContextSwitchTo(previous);
	return value;
}

static void
serialize_live(FunctionStates *states)
{
	MemoryContext previous = MemoryContextSwitchTo(states->caller->curaggcontext);
	ListCell *cell;

	foreach(cell, states->live)
	{
		State *state = (State *) states->base.each + lfirst_int(cell);

		if (!state->is_null)
			state->value = copy_varlena(
				states, invoke(states->serialize, (NullableDatum){state->value, false}).value);
		state->phase = state->is_null ? PHASE_EMPTY : PHASE_SERIALIZED;
	}
	MemoryContextReset(MemoryContextSwitchTo(previous));
	states->live = NIL;
}

/* What is deserialised is fit only to be combined: a variance's would not add to its squares. */
static NullableDatum
deserialize(const FunctionStates *states, Datum bytes)
{
	states->combine->args[1] = invoke(states->deserialize, (NullableDatum){bytes, false});
	return invoke(states->combine, (NullableDatum){0, true});
}

static pg_noinline void
make_live(FunctionStates *states, uint32 index)
{
	State *state = (State *) states->base.each + index;
	MemoryContext memory = states->caller->curaggcontext;
	MemoryContext previous;
	NullableDatum value = states->initial;

	if (states->limits_live && MemoryContextMemAllocated(memory, true) > MAX_LIVE_BYTES)
		serialize_live(states);
	previous = MemoryContextSwitchTo(memory);
	if (states->limits_live)
		states->live = lappend_int(states->live, (int) index);
	if (state->phase == PHASE_SERIALIZED)
		value = deserialize(states, state->value);
	else if (!value.isnull)
		value.value = copy_state(states, value.value);
	MemoryContextSwitchTo(previous);
	*state =
		(State){value.value, value.isnull, value.isnull ? PHASE_UNSET : PHASE_LIVE, state->inputs};
}

static inline State *
live_state(FunctionStates *states, uint32 index)
{
	State *state = (State *) states->base.each + index;

	if (state->phase == PHASE_EMPTY || state->phase == PHASE_SERIALIZED)
		make_live(states, index);
	return state;
}

/* Calls the transition function, or its inverse, with a row of the arguments */
static inline void
advance(const FunctionStates *states, State *state, FunctionCallInfo call, Vector **vectors,
		int row)
{
	bool has_null = false;
	NullableDatum next;

	for (int i = 0; i < states->nargs; i++)
	{
		call->args[i + 1].value = vector_value(vectors[i], row);
		has_null |= call->args[i + 1].isnull = vector_is_null(vectors[i], row);
	}
	if (call->flinfo->fn_strict && (has_null || state->is_null))
	{
		if (!has_null && state->phase == PHASE_UNSET)
			*state =
				(State){copy_state(states, call->args[1].value), false, PHASE_LIVE, state->inputs};
		return;
	}
	next = invoke(call, (NullableDatum){state->value, state->is_null});
	if (!states->type.by_value && (next.isnull || state->is_null || next.value != state->value))
	{
		if (!next.isnull && !is_own_expanded(states, next.value))
			next.value = copy_state(states, next.value);
		free_state(states, state);
	}
	*state = (State){next.value, next.isnull, PHASE_LIVE, state->inputs};
}

/* A transition function may leave a copy of the whole state behind for each row. */
static void
plain_add(States *base, const Arguments *arguments, const Code *groups, Selection rows)
{
	FunctionStates *states = (FunctionStates *) base;
	MemoryContext previous = CurrentMemoryContext;
	MemoryGauge gauge = gauge_start();

	for (int k = 0; k < rows.count; k++)
	{
		CHECK_FOR_INTERRUPTS();
		advance(states, live_state(states, group_index(groups, rows.rows[k])), states->transition,
				arguments->vectors, rows.rows[k]);
		if (gauge_is_full(&gauge))
		{
			MemoryContextSwitchTo(portion_context(states->leftovers));
			context_empty(CurrentMemoryContext);
			gauge = gauge_start();
		}
	}
	if (CurrentMemoryContext != previous)
		context_empty(MemoryContextSwitchTo(previous));
}

/* Every built-in function that can retract has one argument, and ignores a null. */
static void
move_rows(FunctionStates *states, Vector **vectors, const Code *groups, Selection rows, int sign)
{
	for (int k = 0; k < rows.count; k++)
	{
		int row = rows.rows[k];
		State *state;

		CHECK_FOR_INTERRUPTS();
		if (vector_is_null(vectors[0], row))
			continue;
		state = live_state(states, group_index(groups, row));
		if ((state->inputs += sign) < 0)
			report_missing_input();

		/* An internal state cannot be freed, so it is kept, and empties itself. */
		if (state->inputs == 0 && (states->serialize == NULL || state->phase == PHASE_LOST))
		{
			free_state(states, state);
			*state = (State){0};
		}
		else if (state->phase != PHASE_LOST)
		{
			advance(states, state, sign > 0 ? states->transition : states->inverse, vectors, row);
			state->phase = state->is_null ? PHASE_LOST : PHASE_LIVE;
		}
	}
}

static void
moving_add(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	move_rows((FunctionStates *) states, arguments->vectors, groups, rows, 1);
}

static void
moving_retract(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	move_rows((FunctionStates *) states, arguments->vectors, groups, rows, -1);
}

static bool
moving_is_exact(States *states, uint32 index)
{
	return ((State *) states->each)[index].phase != PHASE_LOST;
}

static void
plain_reset(States *base)
{
	FunctionStates *states = (FunctionStates *) base;

	states->live = NIL;
	if (states->limits_live)
		states->caller->curaggcontext =
			AllocSetContextCreate(base->context, "weir live states", ALLOCSET_DEFAULT_SIZES);
}

static SavedState
functions_save(States *base, uint32 index)
{
	FunctionStates *states = (FunctionStates *) base;
	const State *state = (State *) base->each + index;
	NullableDatum value;

	if (state->phase == PHASE_SERIALIZED)
		return (SavedState){{state->value, false}, state->inputs};
	state = live_state(states, index);
	value = flat_state(states, state);
	if (!value.isnull && states->serialize != NULL)
		value = invoke(states->serialize, value);
	else if (!value.isnull && states->final != NULL)
		value.value = value_retain(value.value, states->type);
	return (SavedState){value, states->inverse ? state->inputs : state->phase != PHASE_UNSET};
}

static void
functions_load(States *base, uint32 index, SavedState saved)
{
	const FunctionStates *states = (FunctionStates *) base;
	State state = {0, saved.value.isnull, PHASE_LIVE, saved.inputs};

	/* A strict function's state that has become null stays so, and takes no input as its first. */
	if (state.is_null && states->initial.isnull && saved.inputs == 0)
		state.phase = PHASE_EMPTY;
	else if (!state.is_null && states->serialize != NULL)
		state.phase = PHASE_SERIALIZED;
	if (!state.is_null)
		state.value = states->serialize != NULL || states->type.length == -1 ?
						  copy_varlena(states, saved.value.value) :
						  copy_state(states, saved.value.value);
	((State *) base->each)[index] = state;
}

static NullableDatum
functions_finish(States *base, uint32 index)
{
	FunctionStates *states = (FunctionStates *) base;
	NullableDatum value = flat_state(states, live_state(states, index));
	FunctionCallInfo call = states->final;

	if (call == NULL)
		return value;

	/* The extra arguments of a final function are always null. */
	if (call->flinfo->fn_strict && (value.isnull || call->nargs > 1))
		return (NullableDatum){0, true};
	for (int i = 1; i < call->nargs; i++)
		call->args[i].isnull = true;
	value = invoke(call, value);

	/* The result may point into the state, which can go before the batch of results does. */
	if (states->limits_live && !value.isnull)
		value.value = value_retain(value.value, value_type(exprType(call->flinfo->fn_expr)));
	return value;
}

static FunctionCallInfo
prepare_call(const FunctionStates *states, Expr *expr, Oid collation)
{
	int nargs = list_length(castNode(FuncExpr, expr)->args);
	FunctionCallInfo call = palloc0(SizeForFunctionCallInfo(nargs));
	FmgrInfo *function = palloc(sizeof(FmgrInfo));

	fmgr_info(castNode(FuncExpr, expr)->funcid, function);
	fmgr_info_set_expr((Node *) expr, function);
	InitFunctionCallInfoData(*call, function, (short) nargs, collation, (Node *) states->caller,
							 NULL);
	return call;
}

static void
prepare_serialization(FunctionStates *states, const FormData_pg_aggregate *form)
{
	Oid type = INTERNALOID;
	Expr *expr;

	build_aggregate_serialfn_expr(form->aggserialfn, &expr);
	states->serialize = prepare_call(states, expr, InvalidOid);
	build_aggregate_deserialfn_expr(form->aggdeserialfn, &expr);
	states->deserialize = prepare_call(states, expr, InvalidOid);
	build_aggregate_transfn_expr(&type, 1, 0, false, type, InvalidOid, form->aggcombinefn,
								 InvalidOid, &expr, NULL);
	states->combine = prepare_call(states, expr, InvalidOid);
}

static NullableDatum
initial_value(Oid aggregate, bool moving, Oid type)
{
	HeapTuple tuple = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(aggregate));
	NullableDatum initial;
	Oid input;
	Oid parameter;

	initial.value = SysCacheGetAttr(
		AGGFNOID, tuple, moving ? Anum_pg_aggregate_aggminitval : Anum_pg_aggregate_agginitval,
		&initial.isnull);
	if (initial.isnull)
		return initial;
	getTypeInputInfo(type, &input, &parameter);
	initial.value = OidInputFunctionCall(input, TextDatumGetCString(initial.value), parameter, -1);
	return initial;
}

static void
prepare_functions(FunctionStates *states, Aggref *call, bool moving)
{
	FormData_pg_aggregate form = aggregate_form(call);
	Oid types[FUNC_MAX_ARGS];
	int ntypes = get_aggregate_argtypes(call, types);
	Oid type = aggregate_transition_type(call, moving);
	Oid final = moving ? form.aggmfinalfn : form.aggfinalfn;
	bool extra = moving ? form.aggmfinalextra : form.aggfinalextra;
	Expr *expr;
	Expr *inverse;

	states->type = value_type(type);
	states->initial = initial_value(call->aggfnoid, moving, type);
	build_aggregate_transfn_expr(types, ntypes, 0, call->aggvariadic, type, call->inputcollid,
								 moving ? form.aggmtransfn : form.aggtransfn,
								 moving ? form.aggminvtransfn : InvalidOid, &expr, &inverse);
	states->transition = prepare_call(states, expr, call->inputcollid);
	if (moving)
		states->inverse = prepare_call(states, inverse, call->inputcollid);
	if (type == INTERNALOID && aggregate_can_serialize(call))
		prepare_serialization(states, &form);
	if (!OidIsValid(final))
		return;
	build_aggregate_finalfn_expr(types, extra ? ntypes + 1 : 1, type, call->aggtype,
								 call->inputcollid, final, &expr);
	states->final = prepare_call(states, expr, call->inputcollid);
}

States *
function_states(const StateSetup *setup)
{
	static const StateMethods plain = {.size = sizeof(State),
									   .reset = plain_reset,
									   .add = plain_add,
									   .save = functions_save,
									   .load = functions_load,
									   .finish = functions_finish};
	static const StateMethods moving = {.size = sizeof(State),
										.add = moving_add,
										.retract = moving_retract,
										.is_exact = moving_is_exact,
										.save = functions_save,
										.load = functions_load,
										.finish = functions_finish};
	StateKind kind = setup->plan.kind;
	FunctionStates *states = states_make(sizeof(FunctionStates),
										 kind == STATE_MOVING_FUNCTIONS ? &moving : &plain, setup);

	states->nargs = setup->nargs;
	states->limits_live = kind == STATE_SERIALIZED;
	states->leftovers = portion_create();
	states->caller = makeNode(WindowAggState);
	states->caller->curaggcontext = setup->context;
	prepare_functions(states, setup->call, kind == STATE_MOVING_FUNCTIONS);
	return &states->base;
}
