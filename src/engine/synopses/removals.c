/*
 * removals.c
 *	  A list of rows sorted by their hashes.  Of those with one hash, the ones that
 *	  are done come first, so that a search passes over them all at once.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"

#include "engine/synopses/removals.h"

static Datum
canonical_value(const BufferedColumn *column, uint32 row)
{
	return column->type.by_value ? (Datum) datum_word(column->values[row], column->type.length) :
								   column->values[row];
}

static uint32
hash_row(const Removals *removals, const RowBuffer *rows, uint32 row)
{
	uint64 hash = 0;

	for (int i = 0; i < removals->ncolumns; i++)
	{
		const BufferedColumn *column = &rows->columns[i];

		if (!buffered_is_null(column, row) && !bms_is_member(i, removals->ignored))
			hash = hash_word(hash + datum_image_hash(canonical_value(column, row),
													 column->type.by_value, column->type.length));
	}
	return (uint32) hash;
}

bool
rows_are_identical(const RowBuffer *a, uint32 a_row, const RowBuffer *b, uint32 b_row, int ncolumns,
				   const Bitmapset *ignored)
{
	for (int i = 0; i < ncolumns; i++)
	{
		const BufferedColumn *left = &a->columns[i];
		const BufferedColumn *right = &b->columns[i];

		if (bms_is_member(i, ignored))
			continue;
		if (buffered_is_null(left, a_row) != buffered_is_null(right, b_row) ||
			(!buffered_is_null(left, a_row) &&
			 compare_images(left->values[a_row], right->values[b_row], left->type) != 0))
			return false;
	}
	return true;
}

static int
compare_removals(const void *a, const void *b)
{
	return (((const Removal *) a)->hash > ((const Removal *) b)->hash) -
		   (((const Removal *) a)->hash < ((const Removal *) b)->hash);
}

void
removals_init(Removals *removals, const RowBuffer *rows, int ncolumns, const Bitmapset *ignored,
			  const uint32 *listed, uint32 count)
{
	*removals = (Removals){rows, ncolumns, ignored, palloc(sizeof(Removal) * count), count, count};
	for (uint32 k = 0; k < count; k++)
		removals->each[k] = (Removal){hash_row(removals, rows, listed[k]), listed[k], false};
	qsort(removals->each, count, sizeof(Removal), compare_removals);
}

bool
removals_take(Removals *removals, const RowBuffer *rows, uint32 row)
{
	uint32 hash = removals->left > 0 ? hash_row(removals, rows, row) : 0;
	uint32 low = 0;
	uint32 high = removals->left > 0 ? removals->count : 0;

	CHECK_FOR_INTERRUPTS();

	while (low < high)
	{
		const Removal *middle = &removals->each[low + (high - low) / 2];

		if (middle->hash < hash || (middle->hash == hash && middle->done))
			low = (uint32) (middle - removals->each) + 1;
		else
			high = (uint32) (middle - removals->each);
	}
	for (uint32 k = low;
		 removals->left > 0 && k < removals->count && removals->each[k].hash == hash; k++)
	{
		uint32 taken = removals->each[k].row;

		if (!rows_are_identical(removals->rows, taken, rows, row, removals->ncolumns,
								removals->ignored))
			continue;
		removals->each[k] = removals->each[low];
		removals->each[low] = (Removal){hash, taken, true};
		removals->left--;
		return true;
	}
	return false;
}
