/*
 * generator.h
 *	  Makes up a source's rows at any rate.
 *
 * A row starts as one of the sample's, which keeps what its columns have to do with
 * each other.  Its heavy hitters stay, and its light numbers move within their
 * density.  Other light values are made up only where they are keys, since there
 * only their variety matters.  Times keep their distance from the event time.
 */
#ifndef WEIR_GENERATOR_H
#define WEIR_GENERATOR_H

#include "tuning/models/model.h"

typedef enum ColumnUse
{
	COLUMN_UNUSED,
	COLUMN_REPLAYED, /* only the sample's own values */
	COLUMN_VARIED,
	COLUMN_KEY
} ColumnUse;

typedef struct GeneratedColumn
{
	ColumnUse use;
	ValueType type;
	const ColumnModel *model;
	Datum *values;
	bool *nulls;
} GeneratedColumn;

typedef struct Generator
{
	const Sample *sample;
	GeneratedColumn *columns;
	double rate;
	double gap_scale;
	TimestampTz start;
	double next_us; /* from the start to the next row */
	pg_prng_state random;
	int capacity;
	MemoryContext batch_context;
} Generator;

/* The rate is that of the starting hour; later ones follow the daily cycle. */
extern Generator *generator_create(const Sample *sample, const ColumnUse *uses, double rate,
								   TimestampTz start, uint64 seed);

/* Replaces the columns' values by the next rows that come before that time.  Returns how many. */
extern int generator_fill(Generator *generator, double until_us, int max_rows);

/* No row that is yet to come is before the time returned, which is at most so far from the start.
 */
extern TimestampTz generator_time(const Generator *generator, double until_us);

/* The sample's, or a stand-in while it is not known */
extern double sample_rate(const Sample *sample);

#endif
