/*
 * float_sum.c
 *	  The state of sum, avg, variance and their kin over doubles.  The arithmetic is
 *	  PostgreSQL's own, rounded at each row, so nothing can be retracted.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/float.h"

#include "engine/aggregates/states.h"

typedef struct Moments
{
	double count;
	double sum;
	double squares;
} Moments;

typedef struct FloatStates
{
	States base;
	FmgrInfo *final; /* NULL for a plain sum, which needs no squares */
} FloatStates;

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
float_add(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	const Vector *input = arguments->vectors[0];
	bool has_moments = ((FloatStates *) states)->final != NULL;
	Moments *each = states->each;
	RowIndex present[BATCH_ROWS];

	rows = vector_rows_present(input, rows, present);
	for (int k = 0; k < rows.count; k++)
	{
		Moments *total = &each[group_index(groups, rows.rows[k])];
		double value = DatumGetFloat8(vector_value(input, rows.rows[k]));

		if (has_moments)
			add_moments(total, value);
		else
			total->sum = total->count++ == 0 ? value : float8_pl(total->sum, value);
	}
}

static SavedState
float_save(States *states, uint32 index)
{
	const Moments *total = (Moments *) states->each + index;
	Datum elements[] = {Float8GetDatum(total->count), Float8GetDatum(total->sum),
						Float8GetDatum(total->squares)};

	if (((FloatStates *) states)->final == NULL)
		return (SavedState){.value = {elements[1], total->count == 0}};
	return (SavedState){
		.value.value = PointerGetDatum(construct_array(elements, lengthof(elements), FLOAT8OID,
													   sizeof(float8), true, TYPALIGN_DOUBLE))};
}

static void
float_load(States *states, uint32 index, SavedState saved)
{
	Moments *total = (Moments *) states->each + index;

	if (((FloatStates *) states)->final != NULL)
		memcpy(total, saved_array(saved, 3), sizeof(Moments));
	else if (!saved.value.isnull)
		*total = (Moments){1, DatumGetFloat8(saved.value.value), 0};
}

static NullableDatum
float_finish(States *states, uint32 index)
{
	NullableDatum state = float_save(states, index).value;

	LOCAL_FCINFO(call, 1);

	if (((FloatStates *) states)->final == NULL)
		return state;
	InitFunctionCallInfoData(*call, ((FloatStates *) states)->final, 1, InvalidOid, NULL, NULL);
	call->args[0] = state;
	state.value = FunctionCallInvoke(call);
	return (NullableDatum){state.value, call->isnull};
}

States *
float_sum_states(const StateSetup *setup)
{
	static const StateMethods methods = {.size = sizeof(Moments),
										 .add = float_add,
										 .save = float_save,
										 .load = float_load,
										 .finish = float_finish};
	FloatStates *states = states_make(sizeof(FloatStates), &methods, setup);
	Oid final = aggregate_form(setup->call).aggfinalfn;

	if (OidIsValid(final))
		fmgr_info(final, states->final = palloc(sizeof(FmgrInfo)));
	return &states->base;
}
