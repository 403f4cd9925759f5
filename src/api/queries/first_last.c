/*
 * first_last.c
 *	  weir.first and weir.last, as PostgreSQL's executor runs them.  A continuous query's
 *	  groups do without these functions: see continuous/planning/plan_group.c.
 *
 * A row whose time is null is ignored.  A null value is a value like any other.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "api/api.h"
#include "compat/compat.h"

typedef struct KeptValue
{
	NullableDatum datum;
	int16 length;
	bool by_value;
} KeptValue;

/* The row that wins so far */
typedef struct FirstState
{
	Oid time_type;
	KeptValue time;
	KeptValue value;
} FirstState;

static MemoryContext
aggregate_context(FunctionCallInfo fcinfo)
{
	MemoryContext context;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "aggregate function called in non-aggregate context");
	return context;
}

static FirstState *
state_argument(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NULL : (FirstState *) PG_GETARG_POINTER(number);
}

static void
keep_value(KeptValue *kept, NullableDatum datum, MemoryContext context)
{
	MemoryContext previous = MemoryContextSwitchTo(context);

	if (!kept->datum.isnull && !kept->by_value)
		pfree(DatumGetPointer(kept->datum.value));
	if (!datum.isnull)
		datum.value = datumCopy(datum.value, kept->by_value, kept->length);
	kept->datum = datum;
	MemoryContextSwitchTo(previous);
}

static FmgrInfo *
time_comparison(FunctionCallInfo fcinfo, Oid type)
{
	TypeCacheEntry *entry = fcinfo->flinfo->fn_extra;

	if (entry == NULL || !OidIsValid(entry->cmp_proc_finfo.fn_oid))
		fcinfo->flinfo->fn_extra = entry = lookup_type_cache(type, TYPECACHE_CMP_PROC_FINFO);
	if (!OidIsValid(entry->cmp_proc_finfo.fn_oid))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
			errmsg("could not identify a comparison function for type %s", format_type_be(type)),
			errhint("The second argument of weir.first and weir.last must be sortable."));
	return &entry->cmp_proc_finfo;
}

static Datum
offer_row(FunctionCallInfo fcinfo, FirstState *state, NullableDatum value, NullableDatum time,
		  bool takes_last)
{
	FmgrInfo *compare = time_comparison(fcinfo, state->time_type);
	bool wins = !time.isnull;

	if (wins && !state->time.datum.isnull)
	{
		int order = DatumGetInt32(
			FunctionCall2Coll(compare, PG_GET_COLLATION(), time.value, state->time.datum.value));

		wins = takes_last ? order > 0 : order < 0;
	}
	if (wins)
	{
		keep_value(&state->time, time, aggregate_context(fcinfo));
		keep_value(&state->value, value, aggregate_context(fcinfo));
	}
	PG_RETURN_POINTER(state);
}

static FirstState *
make_state(FunctionCallInfo fcinfo, const FirstState *like)
{
	FirstState *state = MemoryContextAlloc(aggregate_context(fcinfo), sizeof(FirstState));

	*state = *like;
	state->time.datum = state->value.datum = (NullableDatum){0, true};
	return state;
}

static Datum
add_row(FunctionCallInfo fcinfo, bool takes_last)
{
	FirstState *state = state_argument(fcinfo, 0);

	if (state == NULL)
	{
		FirstState types = {.time_type = get_fn_expr_argtype(fcinfo->flinfo, 2)};

		get_typlenbyval(get_fn_expr_argtype(fcinfo->flinfo, 1), &types.value.length,
						&types.value.by_value);
		get_typlenbyval(types.time_type, &types.time.length, &types.time.by_value);
		state = make_state(fcinfo, &types);
	}
	return offer_row(fcinfo, state, fcinfo->args[1], fcinfo->args[2], takes_last);
}

static Datum
combine_states(FunctionCallInfo fcinfo, bool takes_last)
{
	FirstState *state = state_argument(fcinfo, 0);
	const FirstState *other = state_argument(fcinfo, 1);

	if (other == NULL)
	{
		fcinfo->isnull = state == NULL;
		PG_RETURN_POINTER(state);
	}
	return offer_row(fcinfo, state ? state : make_state(fcinfo, other), other->value.datum,
					 other->time.datum, takes_last);
}

WEIR_FUNCTION(weir_first_add);
Datum
weir_first_add(PG_FUNCTION_ARGS)
{
	return add_row(fcinfo, false);
}

WEIR_FUNCTION(weir_last_add);
Datum
weir_last_add(PG_FUNCTION_ARGS)
{
	return add_row(fcinfo, true);
}

WEIR_FUNCTION(weir_first_combine);
Datum
weir_first_combine(PG_FUNCTION_ARGS)
{
	return combine_states(fcinfo, false);
}

WEIR_FUNCTION(weir_last_combine);
Datum
weir_last_combine(PG_FUNCTION_ARGS)
{
	return combine_states(fcinfo, true);
}

WEIR_FUNCTION(weir_kept_value);
Datum
weir_kept_value(PG_FUNCTION_ARGS)
{
	const FirstState *state = state_argument(fcinfo, 0);

	if (state == NULL || state->value.datum.isnull)
		PG_RETURN_NULL();
	return datumCopy(state->value.datum.value, state->value.by_value, state->value.length);
}

static Size
serialized_size(const KeptValue *kept)
{
	return datumEstimateSpace(kept->datum.value, kept->datum.isnull, kept->by_value, kept->length);
}

static void
serialize_value(const KeptValue *kept, char **cursor)
{
	datumSerialize(kept->datum.value, kept->datum.isnull, kept->by_value, kept->length, cursor);
}

/* These bytes only pass from a parallel worker to its leader.  They are never stored. */
WEIR_FUNCTION(weir_kept_serialize);
Datum
weir_kept_serialize(PG_FUNCTION_ARGS)
{
	const FirstState *state = state_argument(fcinfo, 0);
	Size size = VARHDRSZ + sizeof(FirstState) + serialized_size(&state->time) +
				serialized_size(&state->value);
	bytea *bytes = palloc(size);
	char *cursor = VARDATA(bytes) + sizeof(FirstState);

	SET_VARSIZE(bytes, size);
	memcpy(VARDATA(bytes), state, sizeof(FirstState));
	serialize_value(&state->time, &cursor);
	serialize_value(&state->value, &cursor);
	PG_RETURN_BYTEA_P(bytes);
}

WEIR_FUNCTION(weir_kept_deserialize);
Datum
weir_kept_deserialize(PG_FUNCTION_ARGS)
{
	bytea *bytes = PG_GETARG_BYTEA_PP(0);
	FirstState *state = memcpy(palloc(sizeof(FirstState)), VARDATA_ANY(bytes), sizeof(FirstState));
	char *cursor = VARDATA_ANY(bytes) + sizeof(FirstState);

	state->time.datum.value = datumRestore(&cursor, &state->time.datum.isnull);
	state->value.datum.value = datumRestore(&cursor, &state->value.datum.isnull);
	PG_RETURN_POINTER(state);
}
