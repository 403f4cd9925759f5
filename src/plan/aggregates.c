/*
 * aggregates.c
 *	  Classifies aggregate functions by their rows in pg_aggregate.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_agg.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/compat.h"
#include "plan/aggregates.h"
#include "plan/keys.h"

static FormData_pg_aggregate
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

/* The serialisation functions are those of the plain state, so the moving one must be the same. */
static bool
has_portable_inverse(const FormData_pg_aggregate *form)
{
	return OidIsValid(form->aggminvtransfn) &&
		   (form->aggmtranstype != INTERNALOID ||
			(OidIsValid(form->aggserialfn) && OidIsValid(form->aggcombinefn) &&
			 form->aggmtransfn == form->aggtransfn));
}

/* Whether or not the call sorts its input */
static Retraction
function_retraction(const Aggref *call)
{
	FormData_pg_aggregate form = aggregate_form(call);

	/* Nothing says that another's inverse is exact. */
	if (call->aggfnoid >= FirstGenbkiObjectId)
		return RETRACTION_NONE;
	if (OidIsValid(form.aggsortop))
		return RETRACTION_EXTREME;
	return has_portable_inverse(&form) ? RETRACTION_INVERSE : RETRACTION_NONE;
}

Retraction
aggregate_retraction(const Aggref *call)
{
	return call->aggdistinct || call->aggorder ? RETRACTION_NONE : function_retraction(call);
}

bool
aggregate_is_repeatable(const Aggref *call)
{
	Retraction retraction = function_retraction(call);

	if (retraction == RETRACTION_NONE)
		return false;

	/* Of equal values, an extreme and DISTINCT keep either. */
	return (retraction == RETRACTION_INVERSE && call->aggdistinct == NIL) ||
		   strcmp(get_func_name(call->aggfnoid), "count") == 0 ||
		   equal_means_identical((Node *) linitial_node(TargetEntry, call->args)->expr);
}

Oid
aggregate_state_type(Aggref *call, bool retracting, bool *is_result)
{
	FormData_pg_aggregate form = aggregate_form(call);
	Oid types[FUNC_MAX_ARGS];
	int ntypes = get_aggregate_argtypes(call, types);
	Oid type = resolve_aggregate_transtype(
		call->aggfnoid, retracting ? form.aggmtranstype : form.aggtranstype, types, ntypes);

	/* The aggregator sums small integers itself. */
	*is_result = !OidIsValid(retracting ? form.aggmfinalfn : form.aggfinalfn) ||
				 call->aggfnoid == F_SUM_INT2 || call->aggfnoid == F_SUM_INT4;
	if (type == INTERNALOID)
		return retracting ? BYTEAOID : InvalidOid;
	return get_typtype(type) == TYPTYPE_PSEUDO ? InvalidOid : type;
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
