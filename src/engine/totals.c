/*
 * totals.c
 *	  Sums in 64 bits at one scale, which keeps many groups in the cache.  What
 *	  that cannot hold goes into a rest, which is made when first needed.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#include "engine/totals.h"

#define NO_SCALE (-1)

typedef struct Total
{
	int64 units;
	int64 count;
} Total;

typedef struct Rest
{
	int128 units;
	Datum numeric; /* 0, or the sum of the inputs that had no units */
	int shown;	   /* the greatest scale of the others */
} Rest;

struct Totals
{
	MemoryContext context;
	uint32 capacity;
	Total *totals;
	Rest *rests;
	int scale; /* of all units; while there are no rests, also that of every input */
};

Totals *
totals_create(MemoryContext context)
{
	Totals *totals = MemoryContextAlloc(context, sizeof(Totals));

	*totals = (Totals){.context = context, .scale = NO_SCALE};
	return totals;
}

void
totals_grow(Totals *totals, uint32 ngroups)
{
	uint32 old = totals->capacity;

	if (ngroups <= old)
		return;
	totals->capacity = Max(ngroups, 2 * old);
	totals->totals =
		grow_zeroed(totals->context, totals->totals, sizeof(Total), old, totals->capacity);
	if (totals->rests != NULL)
		totals->rests =
			grow_zeroed(totals->context, totals->rests, sizeof(Rest), old, totals->capacity);
}

static pg_noinline Rest *
rests_of(Totals *totals)
{
	if (totals->rests != NULL)
		return totals->rests;
	totals->rests = grow_zeroed(totals->context, NULL, sizeof(Rest), 0, totals->capacity);
	for (uint32 i = 0; i < totals->capacity; i++)
		totals->rests[i].shown = totals->totals[i].count > 0 ? totals->scale : 0;
	return totals->rests;
}

static inline void
add_to_group(Totals *totals, Total *total, int64 units)
{
	int64 sum;

	if (likely(!pg_add_s64_overflow(total->units, units, &sum)))
		total->units = sum;
	else
		rests_of(totals)[total - totals->totals].units += units;
	total->count++;
}

static void
add_to_only_group(Totals *totals, Selection selection, const int64 *units)
{
	int128 sum = totals->totals->units;

	for (int k = 0; k < selection.count; k++)
		sum += units[selection.rows[k]];
	totals->totals->count += selection.count;
	totals->totals->units = (int64) sum;
	if (sum != (int64) sum)
		rests_of(totals)->units += sum - (int64) sum;
}

static void
add_units(Totals *totals, const Code *groups, Selection selection, const int64 *units)
{
	Total *all = totals->totals;

	if (groups == NULL)
		add_to_only_group(totals, selection, units);
	else if (selection_is_whole(selection))
	{
		for (int row = 0; row < selection.count; row++)
			add_to_group(totals, &all[groups[row] - 1], units[row]);
	}
	else
	{
		for (int k = 0; k < selection.count; k++)
			add_to_group(totals, &all[groups[selection.rows[k]] - 1], units[selection.rows[k]]);
	}
}

void
totals_add_integers(Totals *totals, const Code *groups, Selection selection, const Vector *input)
{
	int64 repeated[BATCH_ROWS];

	totals->scale = 0;
	for (int row = 0; input->mask == 0 && row < BATCH_ROWS; row++)
		repeated[row] = (int64) input->values[0];
	add_units(totals, groups, selection,
			  input->mask == 0 ? repeated : (const int64 *) input->values);
}

static void
add_to_rest(Totals *totals, Rest *rest, Datum value)
{
	Datum old = rest->numeric;
	MemoryContext previous;

	if (old != 0)
		value = DirectFunctionCall2(numeric_add, old, value);
	previous = MemoryContextSwitchTo(totals->context);
	rest->numeric = PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	MemoryContextSwitchTo(previous);
	if (old == 0)
		return;
	pfree(DatumGetPointer(old));
	pfree(DatumGetPointer(value));
}

void
totals_add_numerics(Totals *totals, const Code *groups, Selection selection, const Vector *input)
{
	Rest *rests = rests_of(totals);

	totals->scale = Max(totals->scale, 0);
	for (int k = 0; k < selection.count; k++)
	{
		uint32 index = group_index(groups, selection.rows[k]);

		CHECK_FOR_INTERRUPTS();
		totals->totals[index].count++;
		add_to_rest(totals, &rests[index], vector_value(input, selection.rows[k]));
	}
}

/* It can rise only so many times. */
static void
raise_scale(Totals *totals, int scale)
{
	Rest *rests = rests_of(totals);

	for (uint32 i = 0; i < totals->capacity; i++)
	{
		int128 units = rests[i].units + totals->totals[i].units;

		CHECK_FOR_INTERRUPTS();
		if (units != (int64) units)
			add_to_rest(totals, &rests[i],
						numeric_from_units(units, totals->scale, rests[i].shown));
		rests[i].units = units == (int64) units ? units * powers_of_ten[scale - totals->scale] : 0;
		totals->totals[i].units = 0;
	}
	totals->scale = scale;
}

bool
totals_add_decimals(Totals *totals, const Code *groups, Selection selection, const Decimal *input)
{
	RowIndex rows[BATCH_ROWS];
	int64 buffer[BATCH_ROWS];
	const int64 *units;

	if ((selection = rows_present(input->nulls, selection, rows)).count == 0)
		return true;
	if (totals->scale == NO_SCALE)
		totals->scale = input->scale;
	if (input->scale > totals->scale)
		raise_scale(totals, input->scale);
	if ((units = decimal_rescaled(input, selection, totals->scale, buffer)) == NULL)
		return false;
	if (input->is_mixed || input->scale < totals->scale)
		(void) rests_of(totals);
	add_units(totals, groups, selection, units);
	for (int k = 0; totals->rests != NULL && k < selection.count; k++)
	{
		Rest *rest = &totals->rests[group_index(groups, selection.rows[k])];

		rest->shown = Max(rest->shown, decimal_shown(input, selection.rows[k]));
	}
	return true;
}

int64
totals_count(const Totals *totals, uint32 index)
{
	return totals->totals[index].count;
}

static int128
all_units(const Totals *totals, uint32 index)
{
	return totals->totals[index].units + (totals->rests ? totals->rests[index].units : 0);
}

int64
totals_integer(const Totals *totals, uint32 index)
{
	return (int64) all_units(totals, index);
}

Datum
totals_numeric(const Totals *totals, uint32 index)
{
	const Rest *rest = totals->rests ? &totals->rests[index] : NULL;
	Datum sum = numeric_from_units(all_units(totals, index), totals->scale,
								   rest ? rest->shown : totals->scale);

	return rest != NULL && rest->numeric != 0 ?
			   DirectFunctionCall2(numeric_add, sum, rest->numeric) :
			   sum;
}
