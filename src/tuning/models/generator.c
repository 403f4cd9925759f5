/*
 * generator.c
 *	  Draws times from the gaps between arrivals, and values from columns' models.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "column/hash.h"
#include "flow/window.h"
#include "tuning/models/generator.h"
#include "tuning/models/numbers.h"

#define UNKNOWN_RATE 1000.0
#define MAX_MADE_UP_KEYS 1e12
#define LEAST_CYCLE_FACTOR 0.001

/* A century */
#define MAX_SPAN_US (36500.0 * USECS_PER_DAY)

double
sample_rate(const Sample *sample)
{
	return sample->rate > 0 ? sample->rate : UNKNOWN_RATE;
}

Generator *
generator_create(const Sample *sample, const ColumnUse *uses, double rate, TimestampTz start,
				 uint64 seed)
{
	Generator *generator = palloc0(sizeof(Generator));
	double total = 0;

	*generator =
		(Generator){.sample = sample, .rate = rate, .start = start, .capacity = BATCH_ROWS};
	generator->columns = palloc0(sizeof(GeneratedColumn) * sample->ncolumns);
	for (int i = 0; i < sample->ncolumns; i++)
	{
		if (uses[i] != COLUMN_UNUSED)
			generator->columns[i] =
				(GeneratedColumn){uses[i], value_type(sample->columns[i].type),
								  uses[i] == COLUMN_REPLAYED ? NULL : column_model(sample, i),
								  palloc(sizeof(Datum) * BATCH_ROWS), palloc(BATCH_ROWS)};
	}
	for (int i = 0; i < sample->ngaps; i++)
		total += sample->gaps[i];
	generator->gap_scale = total > 0 ? sample->ngaps / total : 0;
	pg_prng_seed(&generator->random, seed);
	generator->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "weir generated rows", ALLOCSET_DEFAULT_SIZES);
	return generator;
}

static int
draw_below(Generator *generator, int count)
{
	return (int) ((uint64) pg_prng_uint32(&generator->random) * count >> 32);
}

TimestampTz
generator_time(const Generator *generator, double until_us)
{
	return generator->start + (int64) Min(Min(generator->next_us, until_us), MAX_SPAN_US);
}

/* Without a sample of gaps, arrivals are a Poisson process. */
static double
draw_gap_us(Generator *generator)
{
	const Sample *sample = generator->sample;
	double at_start = sample->cycle[hour_of_day(generator->start)];
	double now = sample->cycle[hour_of_day(generator_time(generator, MAX_SPAN_US))];
	double factor = at_start > 0 && now >= 0 ? Max(now / at_start, LEAST_CYCLE_FACTOR) : 1;
	double gap = generator->gap_scale > 0 ?
					 sample->gaps[draw_below(generator, sample->ngaps)] * generator->gap_scale :
					 -log(1 - pg_prng_double(&generator->random));

	return gap * USECS_PER_SEC / (generator->rate * factor);
}

static Datum
draw_number(Generator *generator, const ColumnModel *model, int rank)
{
	const Density *density = model->density;
	double number = density_draw(density, rank, &generator->random);

	if (model->grid > 0)
		number = model->origin + rint((number - model->origin) / model->grid) * model->grid;
	return number_value(Max(Min(number, density->high), density->low), model->column->type,
						model->unit);
}

/* The nth key is the same in every stream, so that they join. */
static Datum
draw_key(Generator *generator, const ColumnModel *model, Datum sampled)
{
	Oid type = model->column->type;
	uint64 words[2] = {hash_word(1 + (uint64) (pg_prng_double(&generator->random) *
											   Min(model->light_values, MAX_MADE_UP_KEYS)))};
	char digits[2 * sizeof(uint64)];

	if (type == UUIDOID)
		return PointerGetDatum(memcpy(palloc(UUID_LEN), words, UUID_LEN));
	if (type != TEXTOID && type != VARCHAROID && type != BPCHAROID && type != BYTEAOID)
		return sampled;
	(void) hex_encode((const char *) words, sizeof(uint64), digits);
	return PointerGetDatum(cstring_to_text_with_len(digits, sizeof(digits)));
}

static Datum
draw_value(Generator *generator, int column, int row, TimestampTz time)
{
	const Sample *sample = generator->sample;
	const GeneratedColumn *generated = &generator->columns[column];
	const ColumnModel *model = generated->model;
	Datum sampled = sample->columns[column].values[row].value;

	if (sample->event_time >= 0 && type_is_time(sample->columns[column].type))
	{
		NullableDatum event = sample->columns[sample->event_time].values[row];
		TimestampTz moved = event.isnull || TIMESTAMP_NOT_FINITE((TimestampTz) event.value) ?
								DT_NOEND :
								time_plus((TimestampTz) sampled, time - (TimestampTz) event.value);

		return IS_VALID_TIMESTAMP(moved) ? TimestampTzGetDatum(moved) : sampled;
	}
	if (model == NULL || !model->has_unseen || model->ranks[row] < 0)
		return datum_normalized(sampled, generated->type);
	if (model->density != NULL)
		return draw_number(generator, model, model->ranks[row]);
	return datum_normalized(generated->use == COLUMN_KEY ? draw_key(generator, model, sampled) :
														   sampled,
							generated->type);
}

static void
grow(Generator *generator)
{
	generator->capacity *= 2;
	for (GeneratedColumn *column = generator->columns;
		 column < generator->columns + generator->sample->ncolumns; column++)
	{
		if (column->use == COLUMN_UNUSED)
			continue;
		column->values = repalloc(column->values, sizeof(Datum) * generator->capacity);
		column->nulls = repalloc(column->nulls, generator->capacity);
	}
}

static void
add_row(Generator *generator, int place)
{
	const Sample *sample = generator->sample;
	int row = draw_below(generator, sample->nrows);
	TimestampTz time = generator_time(generator, MAX_SPAN_US);

	for (int i = 0; i < sample->ncolumns; i++)
	{
		GeneratedColumn *column = &generator->columns[i];

		if (column->use == COLUMN_UNUSED)
			continue;
		column->nulls[place] = i != sample->event_time && sample->columns[i].values[row].isnull;
		column->values[place] = i == sample->event_time ? TimestampTzGetDatum(time) :
								column->nulls[place]	? 0 :
														  draw_value(generator, i, row, time);
	}

	/* At a tiny rate the gap may be infinite, or not a number. */
	generator->next_us = fmin(generator->next_us + draw_gap_us(generator), MAX_SPAN_US);
}

int
generator_fill(Generator *generator, double until_us, int max_rows)
{
	MemoryContext previous = MemoryContextSwitchTo(generator->batch_context);
	int count = 0;

	MemoryContextReset(generator->batch_context);
	for (; count < max_rows && generator->next_us < until_us; count++)
	{
		CHECK_FOR_INTERRUPTS();
		if (count == generator->capacity)
			grow(generator);
		add_row(generator, count);
	}
	MemoryContextSwitchTo(previous);
	return count;
}
