/*
 * model.c
 *	  Fits a model to one column of a sample.
 */
#include "postgres.h"

#include <math.h>

#include "utils/datum.h"
#include "utils/float.h"

#include "column/hash.h"
#include "tuning/models/model.h"
#include "tuning/models/numbers.h"

/* A heavy hitter has this many rows of the sample, and this fraction of them. */
#define HEAVY_ROWS 8
#define HEAVY_FRACTION (1.0 / 256)

/* By Good and Turing, the fraction of values seen once is that of the values not seen. */
#define NEGLIGIBLE_UNSEEN 0.02
#define LEAST_LIGHT_ROWS 16

/* Keys are taken to leave gaps if there is room for this many times as many. */
#define SPARSE_RATIO 3

typedef struct Keyed
{
	double key;
	int row;
} Keyed;

uint64
value_hash(NullableDatum value, ValueType type)
{
	if (value.isnull)
		return 0;
	return hash_word(1 + (type.by_value ? (uint64) datum_word(value.value, type.length) :
										  datum_image_hash(value.value, false, type.length)));
}

static int
compare_keyed(const void *a, const void *b)
{
	const Keyed *left = a;
	const Keyed *right = b;

	return left->key != right->key ? (left->key > right->key) - (left->key < right->key) :
									 left->row - right->row;
}

static int
heavier_first(const ListCell *a, const ListCell *b)
{
	double left = ((const HeavyHitter *) lfirst(a))->fraction;
	double right = ((const HeavyHitter *) lfirst(b))->fraction;

	return (left < right) - (left > right);
}

static void
add_heavy(ColumnModel *model, int row, double fraction)
{
	HeavyHitter *hitter = palloc(sizeof(HeavyHitter));

	*hitter = (HeavyHitter){row, fraction};
	model->heavy = lappend(model->heavy, hitter);
}

/*
 * Gives the light rows rank 0, and estimates their number of distinct values from how many pairs of
 * them are equal.
 */
static void
count_values(ColumnModel *model, int nrows)
{
	ValueType type = value_type(model->column->type);
	Keyed *hashed = palloc(sizeof(Keyed) * nrows);
	int count = 0;
	double light = 0;
	double singles = 0;
	double pairs = 0;
	double values = 0;

	for (int row = 0; row < nrows; row++)
	{
		model->ranks[row] = -1;
		hashed[count] = (Keyed){(double) (value_hash(model->column->values[row], type) >> 11), row};
		count += !model->column->values[row].isnull;
	}
	qsort(hashed, count, sizeof(Keyed), compare_keyed);
	for (int first = 0, end = 0; first < count; first = end)
	{
		while (end < count && hashed[end].key == hashed[first].key)
			end++;
		if (end - first >= Max(HEAVY_ROWS, nrows * HEAVY_FRACTION))
		{
			add_heavy(model, hashed[first].row, (double) (end - first) / nrows);
			continue;
		}
		for (int i = first; i < end; i++)
			model->ranks[hashed[i].row] = 0;
		light += end - first;
		singles += end - first == 1;
		pairs += (end - first) * (end - first - 1) / 2.0;
		values++;
	}
	list_sort(model->heavy, heavier_first);
	model->null_fraction = 1 - (double) count / nrows;
	model->has_unseen = light >= LEAST_LIGHT_ROWS && singles > light * NEGLIGIBLE_UNSEEN;
	model->light_values = !model->has_unseen ? values :
						  pairs > 0			 ? Max(light * (light - 1) / 2 / pairs, values) :
											   get_float8_infinity();
}

/* Fits the rows whose rank is not negative, and sets it. */
static Density *
fit_numbers(const SampleColumn *column, int nrows, int *ranks)
{
	Keyed *numbers = palloc(sizeof(Keyed) * nrows);
	double *sorted = palloc(sizeof(double) * nrows);
	int count = 0;

	for (int row = 0; row < nrows; row++)
	{
		if (ranks[row] < 0)
			continue;
		ranks[row] = -1;
		numbers[count] = (Keyed){number_of(column->values[row].value, column->type), row};
		count += !isnan(numbers[count].key);
	}
	qsort(numbers, count, sizeof(Keyed), compare_keyed);
	for (int i = 0; i < count; i++)
	{
		sorted[i] = numbers[i].key;
		ranks[numbers[i].row] = i;
	}
	return density_fit(sorted, count);
}

static double
common_divisor(double a, double b)
{
	return b == 0 ? a : common_divisor(b, fmod(a, b));
}

/*
 * Finds the grid on which made-up keys lie.  For sparse keys it is a power of two that starts at 0,
 * so that two streams with the same keys make up the same ones, and still join.
 */
static void
find_grid(ColumnModel *model)
{
	const Density *density = model->density;
	double room = 2 *
				  (density->sorted[density->count * 3 / 4] - density->sorted[density->count / 4]) /
				  model->light_values;

	for (int i = 1; model->unit == 1 && i < density->count; i++)
		model->grid = common_divisor(rint(density->sorted[i] - density->low), model->grid);
	model->origin = density->low;
	if (room > SPARSE_RATIO * Max(model->grid, model->unit))
	{
		model->grid = exp2(rint(log2(room)));
		model->origin = 0;
	}
}

ColumnModel *
column_model(const Sample *sample, int column)
{
	ColumnModel *model = palloc0(sizeof(ColumnModel));

	model->column = &sample->columns[column];
	model->ranks = palloc(sizeof(int) * sample->nrows);
	count_values(model, sample->nrows);
	if (!type_is_number(model->column->type) || !model->has_unseen ||
		(model->density = fit_numbers(model->column, sample->nrows, model->ranks)) == NULL)
		return model;
	model->unit = 1;
	for (int row = 0; row < sample->nrows; row++)
	{
		if (model->ranks[row] >= 0)
			model->unit = fmin(model->unit,
							   number_unit(model->column->values[row].value, model->column->type));
	}
	find_grid(model);
	return model;
}

Density *
column_density(const Sample *sample, int column)
{
	int *ranks = palloc(sizeof(int) * sample->nrows);

	for (int row = 0; row < sample->nrows; row++)
		ranks[row] = sample->columns[column].values[row].isnull ? -1 : 0;
	return type_is_number(sample->columns[column].type) ?
			   fit_numbers(&sample->columns[column], sample->nrows, ranks) :
			   NULL;
}
