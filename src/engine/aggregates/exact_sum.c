/*
 * exact_sum.c
 *	  The state of sum and avg over integers and numerics.
 *
 * Each group has a count and a sum in 64 bits, all at one scale, which keeps many
 * groups in the cache.  What that cannot hold goes into a Rest, made when first needed.
 *
 * A numeric sum shows the greatest scale among its inputs, and is NaN or infinite if
 * one of them is.  To retract, a group therefore counts its inputs of each such form.
 * It is saved as an array: the sum of the finite inputs, then for each form a specimen
 * and a count.  A specimen is NaN, an infinity, or a zero of that scale.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "engine/aggregates/states.h"

#define NO_SCALE (-1)

/* A form is a scale, or one of these. */
enum
{
	FORM_NAN = -1,
	FORM_INFINITY = -2,
	FORM_MINUS_INFINITY = -3
};

typedef struct FormCount
{
	int form;
	int64 count;
} FormCount;

typedef struct Total
{
	int64 units;
	int64 count;
} Total;

typedef struct Rest
{
	int128 units;
	Datum numeric; /* 0, or the sum of the inputs that had no units */
	int shown;	   /* the greatest scale of the others, unless forms are counted */
	List *forms;   /* of FormCount */
} Rest;

typedef struct SumStates
{
	States base;
	bool is_small; /* the inputs are smallint or integer, whose sum is a bigint */
	bool is_numeric;
	bool is_average;
	bool counts_forms;

	int scale; /* of all units; while there are no rests, also that of every input */
	Rest *rests;
	uint32 nrests;
} SumStates;

static Total *
total_at(const SumStates *states, uint32 index)
{
	return (Total *) states->base.each + index;
}

static pg_noinline Rest *
rest_at(SumStates *states, uint32 index)
{
	uint32 old = states->nrests;

	if (index >= old)
		states->rests = grow_zeroed(states->base.context, states->rests, sizeof(Rest), old,
									states->nrests = states->base.capacity);
	for (uint32 i = 0; old == 0 && i < states->nrests; i++)
		states->rests[i].shown = total_at(states, i)->count > 0 ? states->scale : 0;
	return &states->rests[index];
}

static void
sum_reset(States *base)
{
	SumStates *states = (SumStates *) base;

	states->scale = states->is_numeric ? NO_SCALE : 0;
	states->nrests = 0;
}

static inline void
add_to_group(SumStates *states, Total *total, int64 units)
{
	int64 sum;

	if (likely(!pg_add_s64_overflow(total->units, units, &sum)))
		total->units = sum;
	else
		rest_at(states, total - total_at(states, 0))->units += units;
	total->count++;
}

static void
add_to_only_group(SumStates *states, Selection rows, const int64 *units)
{
	Total *total = total_at(states, 0);
	int128 sum = total->units;

	for (int k = 0; k < rows.count; k++)
		sum += units[rows.rows[k]];
	total->count += rows.count;
	total->units = (int64) sum;
	if (sum != (int64) sum)
		rest_at(states, 0)->units += sum - (int64) sum;
}

static void
retract_units(SumStates *states, const Code *groups, Selection rows, const int64 *units)
{
	for (int k = 0; k < rows.count; k++)
	{
		uint32 index = group_index(groups, rows.rows[k]);
		Total *total = total_at(states, index);
		int64 left;

		if (!pg_sub_s64_overflow(total->units, units[rows.rows[k]], &left))
			total->units = left;
		else
			rest_at(states, index)->units -= units[rows.rows[k]];
		if (--total->count < 0)
			report_missing_input();
	}
}

static void
change_units(SumStates *states, const Code *groups, Selection rows, const int64 *units, int sign)
{
	Total *all = total_at(states, 0);

	if (sign < 0)
		retract_units(states, groups, rows, units);
	else if (groups == NULL)
		add_to_only_group(states, rows, units);
	else if (selection_is_whole(rows))
	{
		for (int row = 0; row < rows.count; row++)
			add_to_group(states, &all[groups[row] - 1], units[row]);
	}
	else
	{
		for (int k = 0; k < rows.count; k++)
			add_to_group(states, &all[groups[rows.rows[k]] - 1], units[rows.rows[k]]);
	}
}

static void
change_integers(SumStates *states, const Code *groups, Selection rows, const Vector *input,
				int sign)
{
	int64 repeated[BATCH_ROWS];

	for (int k = 0; input->mask == 0 && k < rows.count; k++)
		repeated[rows.rows[k]] = (int64) input->values[0];
	change_units(states, groups, rows, input->mask == 0 ? repeated : (const int64 *) input->values,
				 sign);
}

static void
add_to_rest(const SumStates *states, Rest *rest, Datum value)
{
	Datum old = rest->numeric;
	MemoryContext previous;

	if (old != 0)
		value = DirectFunctionCall2(numeric_add, old, value);
	previous = MemoryContextSwitchTo(states->base.context);
	rest->numeric = PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	MemoryContextSwitchTo(previous);
	if (old == 0)
		return;
	pfree(DatumGetPointer(old));
	pfree(DatumGetPointer(value));
}

static int
form_of(Datum value)
{
	if (numeric_is_nan(DatumGetNumeric(value)))
		return FORM_NAN;
	if (!numeric_is_inf(DatumGetNumeric(value)))
		return DatumGetInt32(DirectFunctionCall1(numeric_scale, value));
	return DatumGetFloat8(DirectFunctionCall1(numeric_float8, value)) > 0 ? FORM_INFINITY :
																			FORM_MINUS_INFINITY;
}

static Datum
specimen_of(int form)
{
	static const char *const specials[] = {"NaN", "Infinity", "-Infinity"};

	if (form >= 0 && form <= MAX_DECIMAL_SCALE)
		return numeric_from_units(0, form, form);
	return DirectFunctionCall3(
		numeric_in, CStringGetDatum(form < 0 ? specials[-form - 1] : psprintf("0e-%d", form)),
		ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

static void
count_form(const SumStates *states, Rest *rest, int form, int64 change)
{
	MemoryContext previous;
	FormCount *counted;
	ListCell *cell;

	foreach(cell, rest->forms)
	{
		if ((counted = lfirst(cell))->form != form)
			continue;
		if ((counted->count += change) == 0)
		{
			rest->forms = list_delete_cell(rest->forms, cell);
			pfree(counted);
		}
		return;
	}
	if (change < 0)
		report_missing_input();
	previous = MemoryContextSwitchTo(states->base.context);
	rest->forms = lappend(rest->forms, counted = palloc(sizeof(FormCount)));
	*counted = (FormCount){form, change};
	MemoryContextSwitchTo(previous);
}

static void
change_numerics(SumStates *states, const Code *groups, Selection rows, const Vector *input,
				int sign)
{
	states->scale = Max(states->scale, 0);
	for (int k = 0; k < rows.count; k++)
	{
		uint32 index = group_index(groups, rows.rows[k]);
		Datum value = vector_value(input, rows.rows[k]);
		Rest *rest = rest_at(states, index);
		int form = states->counts_forms ? form_of(value) : 0;

		CHECK_FOR_INTERRUPTS();
		total_at(states, index)->count += sign;
		if (states->counts_forms)
			count_form(states, rest, form, sign);
		if (form >= 0)
			add_to_rest(states, rest,
						sign > 0 ? value : DirectFunctionCall1(numeric_uminus, value));
	}
}

/* This visits every group, but the scale only rises and has a limit, so it is rare. */
static void
raise_scale(SumStates *states, int scale)
{
	for (uint32 i = 0; i < states->base.capacity; i++)
	{
		Rest *rest = rest_at(states, i);
		int128 units = rest->units + total_at(states, i)->units;

		CHECK_FOR_INTERRUPTS();
		if (units != (int64) units)
			add_to_rest(states, rest,
						numeric_from_units(units, states->scale,
										   states->counts_forms ? states->scale : rest->shown));
		rest->units = units == (int64) units ? units * powers_of_ten[scale - states->scale] : 0;
		total_at(states, i)->units = 0;
	}
	states->scale = scale;
}

/* Returns the units at the states' scale, perhaps in "buffer", or NULL if they do not fit. */
static const int64 *
fit_decimals(SumStates *states, const Decimal *input, Selection rows, int64 *buffer)
{
	const int64 *units;

	if (states->scale == NO_SCALE)
		states->scale = input->scale;
	if (input->scale > states->scale)
		raise_scale(states, input->scale);
	units = decimal_rescaled(input, rows, states->scale, buffer);
	if (units != NULL && (input->is_mixed || input->scale < states->scale || states->counts_forms))
		(void) rest_at(states, 0);
	return units;
}

/* Returns false, changing nothing, if they do not fit at the scale of earlier ones. */
static bool
change_decimals(SumStates *states, const Code *groups, Selection rows, const Decimal *input,
				int sign)
{
	RowIndex present[BATCH_ROWS];
	int64 buffer[BATCH_ROWS];
	const int64 *units;

	if ((rows = rows_present(input->nulls, rows, present)).count == 0)
		return true;
	if ((units = fit_decimals(states, input, rows, buffer)) == NULL)
		return false;
	change_units(states, groups, rows, units, sign);
	if (states->nrests == 0)
		return true;
	(void) rest_at(states, states->base.capacity - 1);
	for (int k = 0; k < rows.count; k++)
	{
		Rest *rest = &states->rests[group_index(groups, rows.rows[k])];

		rest->shown = Max(rest->shown, decimal_shown(input, rows.rows[k]));
		if (states->counts_forms)
			count_form(states, rest, decimal_shown(input, rows.rows[k]), sign);
	}
	return true;
}

static void
change_rows(SumStates *states, const Arguments *arguments, const Code *groups, Selection rows,
			int sign)
{
	const Vector *input = arguments->vectors[0];
	RowIndex present[BATCH_ROWS];

	if (arguments->decimal != NULL)
	{
		if (change_decimals(states, groups, rows, arguments->decimal, sign))
			return;
		input = evaluate(arguments->evaluator, rows);
	}
	rows = vector_rows_present(input, rows, present);
	if (states->is_numeric)
		change_numerics(states, groups, rows, input, sign);
	else
		change_integers(states, groups, rows, input, sign);
}

static void
sum_add(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	change_rows((SumStates *) states, arguments, groups, rows, 1);
}

static void
sum_retract(States *states, const Arguments *arguments, const Code *groups, Selection rows)
{
	change_rows((SumStates *) states, arguments, groups, rows, -1);
}

static const Rest *
rest_if_any(SumStates *states, uint32 index)
{
	return states->nrests > 0 ? rest_at(states, index) : NULL;
}

/* The group's sum.  If forms are counted, it leaves out NaN and infinities, and may have extra
 * zeros. */
static Datum
numeric_total(SumStates *states, uint32 index)
{
	const Rest *rest = rest_if_any(states, index);
	int scale = Max(states->scale, 0);
	Datum sum = numeric_from_units(total_at(states, index)->units + (rest ? rest->units : 0), scale,
								   rest && !states->counts_forms ? rest->shown : scale);

	return rest && rest->numeric != 0 ? DirectFunctionCall2(numeric_add, sum, rest->numeric) : sum;
}

/* It wraps, as the sum of small integers does in PostgreSQL. */
static int64
integer_total(SumStates *states, uint32 index)
{
	const Rest *rest = rest_if_any(states, index);

	return (int64) (total_at(states, index)->units + (rest ? rest->units : 0));
}

static Datum
count_as_numeric(int64 count)
{
	return numeric_from_units(count, 0, 0);
}

static NullableDatum
sum_finish(States *base, uint32 index)
{
	SumStates *states = (SumStates *) base;
	int64 count = total_at(states, index)->count;
	Datum sum;
	ListCell *cell;

	if (count == 0 || (states->is_small && !states->is_average))
		return (NullableDatum){Int64GetDatum(integer_total(states, index)), count == 0};
	sum = numeric_total(states, index);
	if (states->counts_forms)
	{
		sum = DirectFunctionCall1(numeric_trim_scale, sum);
		foreach(cell, rest_at(states, index)->forms)
			sum = DirectFunctionCall2(numeric_add, sum,
									  specimen_of(((FormCount *) lfirst(cell))->form));
	}
	if (states->is_average)
		sum = DirectFunctionCall2(numeric_div, sum, count_as_numeric(count));
	return (NullableDatum){sum, false};
}

/* PostgreSQL's own state, which for small integers is also the saved one */
static NullableDatum
sum_export(States *base, uint32 index)
{
	SumStates *states = (SumStates *) base;
	int64 count = total_at(states, index)->count;
	Datum elements[] = {Int64GetDatum(count), Int64GetDatum(integer_total(states, index))};

	if (states->is_small && states->is_average)
		return (NullableDatum){
			PointerGetDatum(construct_array(elements, lengthof(elements), INT8OID, sizeof(int64),
											true, TYPALIGN_DOUBLE)),
			false};
	if (states->is_small || count == 0)
		return (NullableDatum){elements[1], count == 0};
	return (NullableDatum){
		numeric_sum_state(count, numeric_total(states, index), states->is_numeric), false};
}

static SavedState
sum_save(States *base, uint32 index)
{
	SumStates *states = (SumStates *) base;
	FormCount only = {0, total_at(states, index)->count};
	const List *forms;
	Datum *parts;
	int nparts = 1;
	ListCell *cell;

	if (states->is_small)
		return (SavedState){sum_export(base, index), only.count};
	forms = states->counts_forms ? rest_at(states, index)->forms :
			only.count > 0		 ? list_make1(&only) :
								   NIL;
	parts = palloc(sizeof(Datum) * (1 + 2 * list_length(forms)));
	parts[0] = forms ? numeric_total(states, index) : count_as_numeric(0);
	foreach(cell, forms)
	{
		parts[nparts++] = specimen_of(((FormCount *) lfirst(cell))->form);
		parts[nparts++] = count_as_numeric(((FormCount *) lfirst(cell))->count);
	}
	return (SavedState){.value.value = PointerGetDatum(
							construct_array(parts, nparts, NUMERICOID, -1, false, TYPALIGN_INT))};
}

static void
load_small(SumStates *states, Total *total, SavedState saved)
{
	const int64 *pair = states->is_average ? saved_array(saved, 2) : NULL;

	if (pair != NULL)
		*total = (Total){pair[1], pair[0]};
	else if (!saved.value.isnull)
		*total = (Total){DatumGetInt64(saved.value.value), Max(saved.inputs, 1)};
}

static void
load_numeric_total(SumStates *states, uint32 index, Datum sum)
{
	Decimal decimal;
	int64 buffer[BATCH_ROWS];
	const int64 *units = NULL;

	decimal.nulls = no_nulls;
	decimal.is_mixed = false;
	if (decimals_from_numerics(&sum, no_nulls, first_rows(1), decimal.units, decimal.shown))
	{
		decimal.scale = decimal.shown[0];
		units = fit_decimals(states, &decimal, first_rows(1), buffer);
	}
	states->scale = Max(states->scale, 0);
	if (units == NULL)
		add_to_rest(states, rest_at(states, index), sum);
	else
		total_at(states, index)->units = units[0];
	if (units != NULL && states->nrests > 0)
		rest_at(states, index)->shown = decimal.scale;
}

static void
sum_load(States *base, uint32 index, SavedState saved)
{
	SumStates *states = (SumStates *) base;
	Datum *parts = NULL;
	int nparts = 0;

	if (states->is_small)
	{
		load_small(states, total_at(states, index), saved);
		return;
	}
	if (!saved.value.isnull)
		deconstruct_array(DatumGetArrayTypeP(saved.value.value), NUMERICOID, -1, false,
						  TYPALIGN_INT, &parts, NULL, &nparts);
	if (nparts % 2 == 0)
		report_damaged_state();
	if (nparts > 1)
		load_numeric_total(states, index, parts[0]);
	for (int i = 1; i < nparts; i += 2)
	{
		int64 count = DatumGetInt64(DirectFunctionCall1(numeric_int8, parts[i + 1]));

		total_at(states, index)->count += count;
		if (states->counts_forms)
			count_form(states, rest_at(states, index), form_of(parts[i]), count);
	}
}

States *
exact_sum_states(const StateSetup *setup)
{
	static const StateMethods methods = {.size = sizeof(Total),
										 .reset = sum_reset,
										 .add = sum_add,
										 .retract = sum_retract,
										 .save = sum_save,
										 .load = sum_load,
										 .finish = sum_finish,
										 .export = sum_export};
	SumStates *states = states_make(sizeof(SumStates), &methods, setup);

	states->is_small = setup->plan.kind == STATE_INTEGER_SUM;
	states->is_numeric = !setup->vectors[0]->type.by_value;
	states->is_average = strcmp(get_func_name(setup->call->aggfnoid), "avg") == 0;
	states->counts_forms = states->is_numeric && setup->plan.retracts;
	return &states->base;
}
