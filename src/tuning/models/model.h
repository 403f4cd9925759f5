/*
 * model.h
 *	  What a column's sample says of all its values: which are heavy hitters,
 *	  how many others there are, and how those are distributed.
 */
#ifndef WEIR_MODEL_H
#define WEIR_MODEL_H

#include "tuning/models/density.h"
#include "tuning/models/sample.h"

typedef struct HeavyHitter
{
	int row; /* of the sample, that has it */
	double fraction;
} HeavyHitter;

typedef struct ColumnModel
{
	const SampleColumn *column;
	double null_fraction;
	List *heavy; /* the heaviest first */

	/* Light values stand for others that the sample lacks. */
	bool has_unseen;
	double light_values; /* infinite if none was seen twice */
	int *ranks;			 /* for each row, its place among the light ones; else -1 */
	Density *density;	 /* of those, or NULL */
	double unit;
	double grid; /* numbers are multiples of this from the origin, if it is not 0 */
	double origin;
} ColumnModel;

extern ColumnModel *column_model(const Sample *sample, int column);

/* Of all the column's finite numbers, heavy or light; or NULL */
extern Density *column_density(const Sample *sample, int column);

/* 0 for a null */
extern uint64 value_hash(NullableDatum value, ValueType type);

#endif
