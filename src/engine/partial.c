/*
 * partial.c
 *	  Kernels that stand in for transition functions.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "parser/parse_agg.h"
#include "utils/array.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "engine/partial.h"
#include "engine/totals.h"

typedef enum PartialKind
{
	PARTIAL_OTHER,
	PARTIAL_COUNT,
	PARTIAL_SMALL_SUM,	   /* of smallint or integer */
	PARTIAL_SMALL_AVERAGE, /* likewise */
	PARTIAL_BIGINT,		   /* sum and avg */
	PARTIAL_NUMERIC,	   /* likewise */
	PARTIAL_FLOAT_SUM,
	PARTIAL_FLOAT_MOMENTS /* avg, variance and their kin */
} PartialKind;

typedef struct Moments
{
	double count;
	double sum;
	double squares;
} Moments;

struct Partial
{
	PartialKind kind;
	MemoryContext context;
	Evaluator *filter;
	Evaluator *input; /* NULL for count(*) */

	/* The rows of the batch that pass the filter, and its buffer for them */
	Selection selected;
	RowIndex *passed;
	bool is_decimal; /* the batch's input is in "decimal" */

	/* One of these holds the states. */
	int64 *counts;
	Moments *moments;
	uint32 capacity; /* of those two */
	Totals *totals;
	Aggregator *aggregator;

	Decimal *decimal;
	FunctionCallInfo serialize; /* NULL unless the aggregator's state's type is internal */
};

static PartialKind
kind_of(Oid transition)
{
	switch (transition)
	{
		case F_INT8INC:
		case F_INT8INC_ANY:
			return PARTIAL_COUNT;
		case F_INT2_SUM:
		case F_INT4_SUM:
			return PARTIAL_SMALL_SUM;
		case F_INT2_AVG_ACCUM:
		case F_INT4_AVG_ACCUM:
			return PARTIAL_SMALL_AVERAGE;
		case F_INT8_AVG_ACCUM:
			return PARTIAL_BIGINT;
		case F_NUMERIC_AVG_ACCUM:
			return PARTIAL_NUMERIC;
		case F_FLOAT8PL:
			return PARTIAL_FLOAT_SUM;
		case F_FLOAT8_ACCUM:
			return PARTIAL_FLOAT_MOMENTS;
		default:
			return PARTIAL_OTHER;
	}
}

Partial *
partial_create(Executable *executable, const Op *input, Aggref *call, MemoryContext context,
			   DecodedColumns *shared)
{
	Partial *partial = palloc0(sizeof(Partial));
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
	Oid serialize;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);
	partial->kind = kind_of(((Form_pg_aggregate) GETSTRUCT(tuple))->aggtransfn);
	serialize = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggserialfn;
	ReleaseSysCache(tuple);

	partial->context = context;
	if (partial->kind == PARTIAL_OTHER)
	{
		partial->aggregator = aggregator_create(executable, input, call, context);
		if (OidIsValid(serialize))
		{
			Expr *expr;

			build_aggregate_serialfn_expr(serialize, &expr);
			partial->serialize = aggregate_support_call(context, expr, InvalidOid);
		}
		return partial;
	}
	partial->filter = evaluator_compile(executable, input, call->aggfilter);
	partial->passed = partial->filter ? palloc(sizeof(RowIndex) * BATCH_ROWS) : NULL;
	if (call->args != NIL)
		partial->input =
			evaluator_compile(executable, input, linitial_node(TargetEntry, call->args)->expr);
	if (partial->kind == PARTIAL_NUMERIC)
		partial->decimal = decimal_create(partial->input, partial->filter ? NULL : shared);
	return partial;
}

static bool
is_float(const Partial *partial)
{
	return partial->kind == PARTIAL_FLOAT_SUM || partial->kind == PARTIAL_FLOAT_MOMENTS;
}

void
partial_reset(Partial *partial)
{
	partial->capacity = 0;
	if (partial->aggregator != NULL)
		aggregator_reset(partial->aggregator);
	else if (partial->kind != PARTIAL_COUNT && !is_float(partial))
		partial->totals = totals_create(partial->context);
}

void
partial_grow(Partial *partial, uint32 ngroups)
{
	uint32 old = partial->capacity;

	if (partial->aggregator != NULL)
		aggregator_grow(partial->aggregator, ngroups);
	else if (partial->totals != NULL)
		totals_grow(partial->totals, ngroups);
	else if (ngroups > old)
	{
		partial->capacity = Max(ngroups, 2 * old);
		if (is_float(partial))
			partial->moments = grow_zeroed(partial->context, partial->moments, sizeof(Moments), old,
										   partial->capacity);
		else
			partial->counts = grow_zeroed(partial->context, partial->counts, sizeof(int64), old,
										  partial->capacity);
	}
}

static void
add_counts(int64 *counts, const Code *groups, Selection selection)
{
	if (groups == NULL)
		counts[0] += selection.count;
	for (int k = 0; groups != NULL && k < selection.count; k++)
		counts[groups[selection.rows[k]] - 1]++;
}

/* Youngs and Cramer's method, with the special cases of float8_accum() */
static inline void
add_moments(Moments *total, double value)
{
	double sum = total->sum + value;
	double count = ++total->count;

	if (total->count > 1)
	{
		double deviation = value * count - sum;

		total->squares += deviation * deviation / (count * (count - 1));
		if (unlikely(isinf(sum) || isinf(total->squares)))
		{
			if (!isinf(total->sum) && !isinf(value))
				float_overflow_error();
			total->squares = get_float8_nan();
		}
	}
	else if (!isfinite(value))
		total->squares = get_float8_nan();
	total->sum = sum;
}

static void
add_floats(Partial *partial, const Code *groups, Selection selection, const Vector *input)
{
	for (int k = 0; k < selection.count; k++)
	{
		Moments *total = &partial->moments[group_index(groups, selection.rows[k])];
		double value = DatumGetFloat8(vector_value(input, selection.rows[k]));

		if (partial->kind == PARTIAL_FLOAT_MOMENTS)
			add_moments(total, value);
		else
			total->sum = total->count++ == 0 ? value : float8_pl(total->sum, value);
	}
}

int
partial_evaluate(Partial *partial, int count)
{
	Selection selection = first_rows(count);
	RowIndex *rows = partial->passed;
	int end;

	if (partial->aggregator != NULL)
		return aggregator_evaluate(partial->aggregator, count);
	if (partial->filter != NULL)
		selection = (Selection){evaluator_filter(partial->filter, selection, rows), rows};
	partial->selected = selection;
	if (partial->input == NULL || selection.count == 0)
		return count;

	portion_open(partial->input->portion);
	partial->is_decimal = partial->decimal != NULL && decimal_evaluate(partial->decimal, selection);
	if (!partial->is_decimal)
		(void) evaluate(partial->input, selection);
	end = portion_close(partial->input->portion);
	return Min(count, end);
}

void
partial_add(Partial *partial, const Code *groups, int count)
{
	RowIndex rows[BATCH_ROWS];
	Selection selection = selection_before(partial->selected, count);
	const Vector *input = NULL;

	if (partial->aggregator != NULL)
	{
		aggregator_add(partial->aggregator, groups, count);
		return;
	}
	if (selection.count == 0 ||
		(partial->is_decimal &&
		 totals_add_decimals(partial->totals, groups, selection, partial->decimal)))
		return;
	if (partial->input != NULL)
	{
		input = partial->is_decimal ? evaluate(partial->input, selection) : partial->input->result;
		selection = vector_rows_present(input, selection, rows);
	}
	if (partial->kind == PARTIAL_COUNT || input == NULL)
		add_counts(partial->counts, groups, selection);
	else if (partial->kind == PARTIAL_NUMERIC)
		totals_add_numerics(partial->totals, groups, selection, input);
	else if (is_float(partial))
		add_floats(partial, groups, selection, input);
	else
		totals_add_integers(partial->totals, groups, selection, input);
}

static Datum
array_state(Datum *elements, int count, Oid type)
{
	return PointerGetDatum(
		construct_array(elements, count, type, sizeof(Datum), true, TYPALIGN_DOUBLE));
}

static NullableDatum
aggregator_state(const Partial *partial, uint32 group)
{
	FunctionCallInfo call = partial->serialize;
	int64 inputs;
	NullableDatum state = aggregator_export(partial->aggregator, group + 1, &inputs);

	if (call == NULL || state.isnull)
		return state;
	call->args[0] = state;
	call->isnull = false;
	state.value = FunctionCallInvoke(call);
	state.isnull = call->isnull;
	return state;
}

static NullableDatum
float_state(const Partial *partial, const Moments *moments)
{
	Datum elements[] = {Float8GetDatum(moments->count), Float8GetDatum(moments->sum),
						Float8GetDatum(moments->squares)};

	if (partial->kind == PARTIAL_FLOAT_SUM)
		return (NullableDatum){elements[1], moments->count == 0};
	return (NullableDatum){array_state(elements, lengthof(elements), FLOAT8OID), false};
}

static NullableDatum
total_state(const Partial *partial, uint32 group)
{
	int64 count = totals_count(partial->totals, group);
	Datum elements[] = {Int64GetDatum(count),
						Int64GetDatum(totals_integer(partial->totals, group))};

	if (partial->kind == PARTIAL_SMALL_AVERAGE)
		return (NullableDatum){array_state(elements, lengthof(elements), INT8OID), false};
	if (partial->kind == PARTIAL_SMALL_SUM || count == 0)
		return (NullableDatum){elements[1], count == 0};
	return (NullableDatum){numeric_sum_state(count, totals_numeric(partial->totals, group),
											 partial->kind == PARTIAL_NUMERIC),
						   false};
}

static NullableDatum
group_state(const Partial *partial, uint32 group)
{
	if (partial->aggregator != NULL)
		return aggregator_state(partial, group);
	if (partial->kind == PARTIAL_COUNT)
		return (NullableDatum){Int64GetDatum(partial->counts[group]), false};
	return is_float(partial) ? float_state(partial, &partial->moments[group]) :
							   total_state(partial, group);
}

void
partial_read(Partial *partial, uint32 first, int count, Vector *result)
{
	for (int row = 0; row < count; row++)
	{
		NullableDatum state = group_state(partial, first + row);

		vector_put(result, row, state.value, state.isnull);
	}
}
