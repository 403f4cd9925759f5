/*
 * aggregates.c
 *	  Classifies aggregate functions by their rows in pg_aggregate.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_agg.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/compat.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/keys.h"

FormData_pg_aggregate
aggregate_form(const Aggref *call)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
	FormData_pg_aggregate form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);
	form = *(Form_pg_aggregate) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	return form;
}

Aggref *
aggregate_make(Oid function, Oid type, List *arguments)
{
	Aggref *call = makeNode(Aggref);
	ListCell *cell;

	call->aggfnoid = function;
	call->aggtype = type;
	foreach(cell, arguments)
	{
		call->aggargtypes = lappend_oid(call->aggargtypes, exprType(lfirst(cell)));
		call->args =
			lappend(call->args,
					makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1),
									NULL, false));
	}
	call->aggstar = arguments == NIL;
	call->aggkind = AGGKIND_NORMAL;
	call->aggno = call->aggtransno = call->location = -1;
	return call;
}

bool
aggregate_can_serialize(const Aggref *call)
{
	FormData_pg_aggregate form = aggregate_form(call);

	return form.aggtranstype == INTERNALOID && OidIsValid(form.aggserialfn) &&
		   OidIsValid(form.aggcombinefn);
}

/*
 * An aggregate's serialisation functions are for its plain state.  So a moving state of type
 * internal can be saved only if the same transition function builds it.
 */
static bool
has_portable_inverse(const Aggref *call, const FormData_pg_aggregate *form)
{
	return OidIsValid(form->aggminvtransfn) &&
		   (form->aggmtranstype != INTERNALOID ||
			(aggregate_can_serialize(call) && form->aggmtransfn == form->aggtransfn));
}

/* The state of a count or an exact sum, which can both add and retract; else STATE_NONE */
static StateKind
reversible_kind(Oid transition)
{
	switch (transition)
	{
		case F_INT8INC:
		case F_INT8INC_ANY:
			return STATE_COUNT;
		case F_INT2_SUM:
		case F_INT4_SUM:
		case F_INT2_AVG_ACCUM:
		case F_INT4_AVG_ACCUM:
			return STATE_INTEGER_SUM;
		case F_INT8_AVG_ACCUM:
		case F_NUMERIC_AVG_ACCUM:
			return STATE_DECIMAL_SUM;
		default:
			return STATE_NONE;
	}
}

static StateKind
adding_kind(const Aggref *call)
{
	FormData_pg_aggregate form = aggregate_form(call);
	StateKind kind = reversible_kind(form.aggtransfn);
	const char *name = get_func_name(call->aggfnoid);

	/* A call that sorts its input gets numerics, which PostgreSQL's own functions add faster. */
	if (call->aggfnoid >= FirstGenbkiObjectId ||
		(kind == STATE_DECIMAL_SUM && (call->aggdistinct != NIL || call->aggorder != NIL)))
		return STATE_FUNCTIONS;
	if (form.aggtransfn == F_FLOAT8PL || form.aggtransfn == F_FLOAT8_ACCUM)
		return STATE_FLOAT_SUM;
	if (type_is_word(call->aggtype) && (strcmp(name, "min") == 0 || strcmp(name, "max") == 0))
		return STATE_WORD_EXTREME;
	return kind != STATE_NONE ? kind : STATE_FUNCTIONS;
}

/* The caller must still check the call's DISTINCT and ORDER BY. */
static StateKind
retracting_kind(const Aggref *call)
{
	FormData_pg_aggregate form = aggregate_form(call);
	Oid function = call->aggfnoid;

	/* The inverse function of an extension's aggregate may not be exact. */
	if (function >= FirstGenbkiObjectId)
		return STATE_NONE;
	if (OidIsValid(form.aggsortop))
		return STATE_TOP_VALUES;
	if (function == F_SUM_FLOAT4 || function == F_SUM_FLOAT8 || function == F_AVG_FLOAT4 ||
		function == F_AVG_FLOAT8)
		return STATE_EXACT_FLOAT;
	if (reversible_kind(form.aggtransfn) != STATE_NONE)
		return reversible_kind(form.aggtransfn);
	return has_portable_inverse(call, &form) ? STATE_MOVING_FUNCTIONS : STATE_NONE;
}

static Node *
first_argument(const Aggref *call)
{
	return (Node *) linitial_node(TargetEntry, call->args)->expr;
}

bool
aggregate_is_repeatable(const Aggref *call)
{
	StateKind kind = retracting_kind(call);

	/* A plain sum of floats, which fills a synopsis, rounds at each row. */
	if (kind == STATE_NONE || kind == STATE_EXACT_FLOAT)
		return false;

	/* Of two equal values, such as 1.0 and 1.00, min, max and DISTINCT may keep either. */
	return kind == STATE_COUNT || (kind != STATE_TOP_VALUES && call->aggdistinct == NIL) ||
		   equal_means_identical(first_argument(call));
}

StatePlan
aggregate_state_plan(const Aggref *call, bool retracts)
{
	StateKind kind = retracts ? retracting_kind(call) : adding_kind(call);
	KeySpec key;

	if (!retracts)
		return (StatePlan){kind, false};

	/*
	 * Under DISTINCT the row that retracts a value may not be the one that added it, so equal
	 * values must be identical.
	 */
	if (call->aggorder != NIL ||
		(call->aggdistinct != NIL && kind != STATE_TOP_VALUES &&
		 !(aggregate_is_repeatable(call) &&
		   key_spec_for_group(&key, first_argument(call), linitial(call->aggdistinct)))))
		kind = STATE_NONE;
	return (StatePlan){kind, true};
}

Oid
aggregate_transition_type(Aggref *call, bool moving)
{
	FormData_pg_aggregate form = aggregate_form(call);
	Oid types[FUNC_MAX_ARGS];
	int ntypes = get_aggregate_argtypes(call, types);

	return resolve_aggregate_transtype(
		call->aggfnoid, moving ? form.aggmtranstype : form.aggtranstype, types, ntypes);
}

Oid
aggregate_saved_type(Aggref *call, StatePlan plan)
{
	Oid type;

	if (plan.kind == STATE_DECIMAL_SUM)
		return NUMERICARRAYOID;
	if (plan.kind == STATE_TOP_VALUES || plan.kind == STATE_EXACT_FLOAT ||
		plan.kind == STATE_SERIALIZED)
		return BYTEAOID;
	type = aggregate_transition_type(call, plan.kind == STATE_MOVING_FUNCTIONS);
	if (type == INTERNALOID && plan.kind == STATE_MOVING_FUNCTIONS)
		return BYTEAOID;
	return get_typtype(type) == TYPTYPE_PSEUDO ? InvalidOid : type;
}

bool
aggregate_saves_result(const Aggref *call, StatePlan plan)
{
	FormData_pg_aggregate form = aggregate_form(call);

	return plan.kind != STATE_TOP_VALUES && plan.kind != STATE_EXACT_FLOAT &&
		   !OidIsValid(plan.kind == STATE_MOVING_FUNCTIONS ? form.aggmfinalfn : form.aggfinalfn);
}

bool
aggregate_can_turn_null(const Aggref *call)
{
	return call->aggfnoid >= FirstGenbkiObjectId && func_strict(aggregate_form(call).aggtransfn);
}

bool
aggregate_saves_inputs(StatePlan plan)
{
	return plan.retracts && plan.kind != STATE_DECIMAL_SUM && plan.kind != STATE_EXACT_FLOAT;
}

Oid
aggregate_sort_operator(const Aggref *call)
{
	return aggregate_form(call).aggsortop;
}

bool
aggregate_can_combine(const Aggref *call)
{
	const char *name = get_func_name(call->aggfnoid);

	return call->aggdistinct == NIL && call->aggorder == NIL &&
		   call->aggfnoid < FirstGenbkiObjectId &&
		   (strcmp(name, "count") == 0 || call->aggfnoid == F_SUM_INT2 ||
			call->aggfnoid == F_SUM_INT4 || call->aggfnoid == F_SUM_INT8 ||
			call->aggfnoid == F_SUM_NUMERIC || strcmp(name, "min") == 0 ||
			strcmp(name, "max") == 0);
}

Aggref *
aggregate_combining(const Aggref *call, Var *partial)
{
	Aggref *combining = copyObject(unconstify(Aggref *, call));

	combining->args = list_make1(makeTargetEntry((Expr *) partial, 1, NULL, false));
	combining->aggargtypes = list_make1_oid(partial->vartype);
	if (combining->aggfnoid == F_SUM_INT8)
		combining->aggfnoid = F_SUM_NUMERIC;
	combining->aggfilter = NULL;
	combining->aggsplit = AGGSPLIT_FINAL_DESERIAL;
	return combining;
}

bool
aggregate_is_count(const Aggref *call)
{
	return call->aggfnoid == F_COUNT_ || call->aggfnoid == F_COUNT_ANY ||
		   call->aggfnoid == F_REGR_COUNT;
}
